"""Nested cross-validation of the malignancy recipe.

    python benchmarks/malignancy.py SLICES.csv DIR [--design "KEY=VALUE ..."]... [--device cuda] [--jobs 4]

A whole ensemble is trained five times, each time without a fifth of the patients, and then scores that fifth. Of
several designs, each fifth is scored by the one that did best in its own folds, which hold none of those patients.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from breast_dce.io.slice_table import read_slice_table
from breast_dce.io.table import csv_writer, read_table
from breast_dce.metrics.classification import Case, classification_figures
from breast_dce.metrics.intervals import with_intervals
from breast_dce.training.lesions import find_lesion_rows, load_crops
from breast_dce.training.splits import deal_folds
from breast_dce.workflows.evaluate import PREDICTIONS, evaluate_model
from breast_dce.workflows.train import train_model

FOLDS = 5


def train_and_score(split, model, design, device):
    """The ROC AUC within the training patients, and each test patient's score."""
    card = train_model("malignancy", split, model, settings=design.split(), device=device)
    scored = model.with_name(f"{model.name}-test")
    evaluate_model(model, split, scored, seen="skip", device=device)
    scores = read_table(scored / PREDICTIONS, ["score"], lambda _, row: (row["patient"], float(row["score"])))
    return card.held_out["cross_validated_roc_auc"], dict(scores)


def main(table, folder, designs, device, jobs):
    rows = read_slice_table(table.resolve(), ["malignancy"])
    unit = "mm" if rows[0].mm_per_px else "px"
    lesions = find_lesion_rows(rows, 1, unit)
    folds = deal_folds({one.patient: (one.malignant, one.site) for one in lesions}, FOLDS)
    folder.mkdir(parents=True)
    runs, scores = [], {}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for fold in range(FOLDS):
            split = folder / f"split-{fold}.csv"
            with csv_writer(split, list(rows[0].columns | {"split": ""})) as write:
                for row in (row for one in lesions for row in one.rows):
                    part = "test" if folds[row.patient] == fold else "train"
                    write(map(str, (row.columns | row.images | {"split": part}).values()))
            models = {design: folder / f"model-{fold}-{number}" for number, design in enumerate(designs)}
            runs.append({one: pool.submit(train_and_score, split, model, one, device) for one, model in models.items()})
        for fold, own in enumerate(runs, start=1):
            inner = {design: run.result()[0] for design, run in own.items()}
            best = max(inner, key=inner.get)
            print(f"fold {fold}: ROC AUC within the training patients {inner}, so '{best}' scores it", flush=True)
            scores |= own[best].result()[1]
    cases = [Case(scores[one.patient], one.malignant, load_crops(one, 1, unit).size) for one in lesions]
    print(json.dumps(with_intervals(classification_figures, cases), indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--design", action="append", help="settings, with spaces between them")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="ensembles to train at once")
    options = parser.parse_args()
    main(options.table, options.folder, options.design or [""], options.device, options.jobs)
