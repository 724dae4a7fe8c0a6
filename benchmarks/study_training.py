"""Our default detector against a published recipe that is given ten times its training time.

python benchmarks/study_training.py SLICES.csv DIR [--device cuda] [--set KEY=VALUE]... [--published-set KEY=VALUE]...

Times are the processor's on a CPU, and the clock's on a GPU. Ours counts from reading the table to the saved model. The
published recipe's counts only its epochs, and it finishes the one in which its time runs out. It keeps its best epoch.
Both are then scored on the same off-centre windows of the same held-out patients.
"""

import argparse
import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from breast_dce.core.masks import OTSU_BREAST
from breast_dce.inference.slice_heat import CELL_PX, SliceDetector
from breast_dce.inference.study_detectors import load_study_detector
from breast_dce.inference.study_slices import StudySlice
from breast_dce.io.slice_table import read_slice_table
from breast_dce.networks.device import choose_device
from breast_dce.networks.inputs import PIXEL_MM
from breast_dce.networks.model_folder import load_model, save_model
from breast_dce.networks.study_models import slice_image
from breast_dce.training.scoring import held_out_figures
from breast_dce.training.slices import load_slices
from breast_dce.training.splits import split_patients
from breast_dce.workflows.jobs import TrainingJob
from breast_dce.workflows.train import load_recipe, train_model

SMOOTHING_MM = (0, 3, 6, 9)


class TimeIsUpError(Exception):
    pass


def now(device):
    return time.process_time() if device.type == "cpu" else time.perf_counter()


def train_for(seconds, name, settings, table, folder, device):
    """Its learning rate is constant, so a run that is stopped and resumed as a shorter one is that shorter run."""
    task, recipe = load_recipe(name, settings, table.name)
    times = []

    def watch(progress):
        print(progress.message, flush=True)
        if progress.stage == "load":
            times[:] = [now(device)]
        elif progress.loss is not None:
            times.append(now(device))
            if times[-1] - times[0] >= seconds:
                raise TimeIsUpError

    job = TrainingJob(
        table, device, watch, folder.with_name("checkpoints"), recipe.settings(), cache=folder.with_name("exams")
    )
    with suppress(TimeIsUpError):
        task.train(replace(recipe, epochs=10**6), job)
    network, card = task.train(replace(recipe, epochs=len(times) - 1), replace(job, on_progress=lambda _: None))
    folder.mkdir()
    save_model(network, card, folder)
    return times[-1] - times[0]


def published_heats(detector):
    """Its heat as published and smoothed, since the spline's flat tops ring and every ripple is a candidate."""
    known = {}

    def search(inputs):
        # The protocol hands over our input, which is turned back into subtractions.
        rises = (2 * inputs[0, :2] / (4 - inputs[0, :2].abs())).numpy()[: detector.card.phases]
        tissue = np.full(rises.shape[1:], OTSU_BREAST)
        return detector.search(StudySlice(slice_image(0 * rises[0], rises, 1), tissue, PIXEL_MM)).peaked()

    def heat(sigma_mm, inputs):
        if (key := inputs.numpy().tobytes()) not in known:
            known[key] = search(inputs)
        smooth = ndimage.gaussian_filter(known[key], sigma_mm / PIXEL_MM, mode="constant")
        return functional.avg_pool2d(torch.from_numpy(smooth)[None], CELL_PX).numpy()

    return {sigma_mm: partial(heat, sigma_mm) for sigma_mm in SMOOTHING_MM}


def main(options):
    table, ours, published = options.table.resolve(), options.folder / "ours", options.folder / "published"
    options.folder.mkdir(parents=True)
    device = choose_device(options.device)
    began = now(device)
    train_model("resnet-detector", table, ours, settings=options.set, device=options.device)
    our_s = now(device) - began
    print(f"resnet-detector took {our_s:.0f} s", flush=True)
    published_s = train_for(options.times * our_s, options.recipe, options.published_set, table, published, device)

    rows = read_slice_table(table)
    parts = split_patients(rows)
    test = load_slices([row for row in rows if parts[row.patient] == "test"])
    model, detector = load_model(ours), load_study_detector(published, device)
    dense = SliceDetector(model.network, model.info.kind, device)
    runs = {"resnet-detector": (our_s, model.card, lambda inputs: dense(inputs)[0])}
    for sigma_mm, heat in published_heats(detector).items():
        runs[f"{options.recipe}, smoothed by {sigma_mm} mm"] = (published_s, detector.card, heat)
    figures = {
        name: {"training_s": round(seconds), "recipe": card.recipe} | held_out_figures(heat, card.threshold, test)
        for name, (seconds, card, heat) in runs.items()
    }
    (options.folder / "figures.json").write_text(json.dumps(figures, indent=2), encoding="utf-8")
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--set", action="append", default=[], help="a setting of resnet-detector")
    parser.add_argument("--recipe", default="RD18", help="RD18 is RD20 without the thorax, which cut-outs do not show")
    parser.add_argument("--published-set", action="append", default=[], help="a setting of the published recipe")
    parser.add_argument("--times", type=float, default=10, help="its training time, in multiples of ours")
    main(parser.parse_args())
