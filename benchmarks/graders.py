"""Whether each grader learns graded phantoms, and not shuffled grades: python benchmarks/graders.py DIR [RECIPE]...

The phantoms are written as DICOM studies, and go through the same commands as a site's exams. They are kept in DIR, as
are the runs that are done. The status is 1 if a grader fails either way.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from breast_dce.core.grid import Volume
from breast_dce.io.nifti import write_volume
from breast_dce.io.table import csv_writer
from breast_dce.phantom import make_phantom
from breast_dce.phantom.dicom import write_dicom
from breast_dce.phantom.graded import graded_spec
from breast_dce.workflows.evaluate import METRICS, evaluate_model
from breast_dce.workflows.train import train_model

TRAINED, HELD_OUT, PIXEL_MM = 64, 48, 2.5
CHANCE = 0.25
_VGG = "start=scratch width=0.125 size_px=64 learning_rate=0.01 annealed=true"
_RESNET_2D = "folds=1 size_px=64 epochs=12 learning_rate=0.002 annealed=true"
_RESNET_3D = "folds=1 width=0.25 epochs=20 learning_rate=0.01 annealed=true"
SETTINGS = {
    "bpe": "",
    "bpe-scale": "",
    "bpe-slab": f"{_VGG} size_px=32 learning_rate=0.005 epochs=45",
    "bpe-mip": f"{_VGG} epochs=70",
    "density": "",
    "density-scale": "",
    "density-2d": _RESNET_2D,
    "density-2d-weighted": _RESNET_2D,
    "density-3d-slices": f"{_RESNET_3D} size_px=64",
    "density-3d": f"{_RESNET_3D} size_px=32",
}


def write_cohort(folder):
    """One table has the true grades. The other has them shuffled among the trained, and among the held-out phantoms."""
    specs = [graded_spec(number, PIXEL_MM) for number in range(TRAINED + HELD_OUT)]
    for number, (spec, *_) in enumerate(specs):
        if not (mask := folder / f"{number}-lesions.nii.gz").exists():
            phantom = make_phantom(spec)
            (folder / str(number)).mkdir(parents=True, exist_ok=True)
            write_dicom(phantom.exam, folder / str(number))
            write_volume(mask, Volume(phantom.masks.lesions, phantom.masks.grid))
    rng = np.random.default_rng(0)
    orders = {"true": range(len(specs)), "shuffled": [*rng.permutation(TRAINED), *TRAINED + rng.permutation(HELD_OUT)]}
    for name, order in orders.items():
        with csv_writer(folder / f"{name}.csv", ["patient", "exam", "lesions", "bpe", "density", "split"]) as write:
            for number, other in enumerate(order):
                _, bpe, density = specs[other]
                part = "train" if number < TRAINED else "test"
                write([f"phantom-{number}", number, f"{number}-lesions.nii.gz", bpe + 1, density + 1, part])


def run(folder, recipe, labels):
    table, model, scored = folder / f"{labels}.csv", folder / f"{recipe}-{labels}", folder / f"{recipe}-{labels}-test"
    cache = folder / "prepared"
    if not model.exists():
        train_model(recipe, table, model, settings=[*SETTINGS[recipe].split(), "trained_on=phantoms"], cache=cache)
    if not scored.exists():
        evaluate_model(model, table, scored, seen="skip", cache=cache)
    return json.loads((scored / METRICS).read_bytes())


def main(folder, recipes):
    write_cohort(folder)
    print("| recipe | accuracy (95%) | kappa | AUC, high | shuffled: accuracy | kappa | CPU s | passed |")
    passed = []
    for recipe in recipes:
        began = time.process_time()
        true, shuffled = run(folder, recipe, "true"), run(folder, recipe, "shuffled")
        low, high = true["intervals"]["accuracy"]
        learnt = low > CHANCE and true["weighted_kappa"] > 0.6
        passed.append(learnt and shuffled["intervals"]["accuracy"][0] <= CHANCE and shuffled["weighted_kappa"] < 0.3)
        print(
            f"| `{recipe}` | {true['accuracy']:.2f} ({low:.2f}–{high:.2f}) | {true['weighted_kappa']:.2f} "
            f"| {true['pooled_roc_auc']:.2f} | {shuffled['accuracy']:.2f} | {shuffled['weighted_kappa']:.2f} "
            f"| {time.process_time() - began:.0f} | {passed[-1]} |",
            flush=True,
        )
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:] or SETTINGS))
