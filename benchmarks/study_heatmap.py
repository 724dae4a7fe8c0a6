"""Our heatmaps against the published sliding window: python benchmarks/study_heatmap.py EXAM [EVERY_NTH_SLICE]

Both search one exam on the CPU in this process, at the same precision. The sliding window is RD20's: a ResNet-34 at
224 pixels. Its weights are random, which does not change its time, and its heatmap is not used. Registration and masks
are not timed.
"""

import json
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from breast_dce.anatomy.masks import find_anatomy
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.inference.heatmaps import detect, load_detectors
from breast_dce.inference.slice_heat import CELL_PX, SliceDetector
from breast_dce.inference.study_detectors import SliceSearch
from breast_dce.inference.study_slices import Field, Windows, check_exam, exam_slices
from breast_dce.io.load import load_standard
from breast_dce.networks.device import network_dtype
from breast_dce.networks.patch_resnet import PatchResNet
from breast_dce.workflows.models import named_segmenter
from breast_dce.workflows.train import load_recipe

CPU = torch.device("cpu")


class NoYolo(SliceDetector):
    """Leaves the dense ResNet to be timed alone."""

    def __init__(self):
        pass

    def on(self, _):
        return self

    def __call__(self, inputs):
        return np.zeros_like(inputs[:, 0, ::CELL_PX, ::CELL_PX].numpy()), []


def seconds(work):
    """On the clock, and of the processor."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}


def main(path, every):
    exam, _ = load_standard([path])
    check_exam(exam, 1, "RD20")
    recipe = load_recipe("RD20")[1]
    slices = list(exam_slices(exam, otsu_mask(exam.pre.array), recipe.time_points))
    field = Field(slices[0].width_mm, own=True)
    windows = [int(Windows.sliding(one, field).in_breast(one.tissue).sum()) for one in slices]
    network = PatchResNet(recipe.architecture, recipe.classes).eval().to(memory_format=torch.channels_last)
    search = SliceSearch(network, field, recipe.input_px, CPU)
    run, both = partial(detect, exam, find_anatomy(exam, named_segmenter((), CPU)).breast), load_detectors([], CPU)

    # Each runs once untimed, since kernels are compiled on first use.
    run(both)
    search(slices[len(slices) // 2])
    ours = {"dense_resnet": replace(both, yolo=NoYolo()), "dense_resnet_and_yolo": both}
    ours = {name: seconds(partial(run, detectors)) for name, detectors in ours.items()}
    timed = slice(every // 2, None, every)
    sliding = seconds(lambda: [search(one) for one in slices[timed]])
    sliding = {name: value * sum(windows) / sum(windows[timed]) for name, value in sliding.items()}
    figures = {
        "method": f"{sum(windows[timed])} of {sum(windows)} windows were timed (one slice in {every}), and their time "
        "is scaled by that count. Ours searches the whole exam, with resampling and the ResNet's second plane.",
        "threads": torch.get_num_threads(),
        "precision": str(network_dtype(CPU)),
        "sliding_window": {name: round(value, 1) for name, value in sliding.items()},
    }
    for name, own in ours.items():
        figures[name] = {clock: round(value, 2) for clock, value in own.items()}
        figures[name]["times_faster"] = {clock: round(sliding[clock] / own[clock], 1) for clock in own}
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
