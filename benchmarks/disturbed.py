"""How far breast volume and FGT percent move when an exam is disturbed, and how long the masks take.

    python benchmarks/disturbed.py EXAM... [--model FOLDER]

The exit status is 1 if a breast's volume moves by 5% or more, or its FGT percent by a fifth of itself.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from breast_dce.anatomy.masks import Anatomy, find_anatomy
from breast_dce.anatomy.segmenter import Segmenter, load_segmenter
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Array
from breast_dce.core.masks import AIR, SIDE_LABELS
from breast_dce.imaging.resample import CPU
from breast_dce.io.load import load_standard

MOST_VOLUME, MOST_FGT = 0.05, 0.2


def noisy(pre: Array, anatomy: Anatomy) -> Array:
    """Add Rician noise of a tenth of the gland's signal."""
    noise = (
        np.random.default_rng(0).standard_normal((2, *pre.shape), np.float32) * np.median(pre[anatomy.fgt != 0]) / 10
    )
    return np.hypot(pre + noise[0], noise[1])


def shaded(axis: int, brighter_at_end: bool) -> Callable[[Array, Anatomy], Array]:
    """Make a disturbance in which the signal changes fourfold across the breasts."""

    def disturb(pre: Array, anatomy: Anatomy) -> Array:
        first, *_, last = np.flatnonzero(np.moveaxis(anatomy.breast, axis, 0).any(axis=(1, 2)))
        along = np.clip((np.arange(pre.shape[axis], dtype=np.float32) - first) / (last - first), -0.2, 1.2) - 0.5
        return pre * np.expand_dims(
            4 ** (along if brighter_at_end else -along), [one for one in range(3) if one != axis]
        )

    return disturb


def blanked(pre: Array, anatomy: Anatomy) -> Array:
    """Set the air to zero, as some scanners do."""
    return pre * ndimage.binary_dilation(anatomy.body != AIR, iterations=2)


def wrapped(pre: Array, _: Anatomy) -> Array:
    """Fold the last tenth of the image, behind the breasts, onto its front."""
    rows, folded = pre.shape[1] // 10, pre.copy()
    folded[:, :rows] += 0.5 * pre[:, -rows:]
    return folded


DISTURBANCES = {
    "noise": noisy,
    "brighter in front": shaded(1, False),
    "brighter behind": shaded(1, True),
    "brighter on the left": shaded(2, True),
    "brighter above": shaded(0, True),
    "blanked air": blanked,
    "wrap-around": wrapped,
}


def changes(exam: DceExam, anatomy: Anatomy, name: str, segmenter: Segmenter) -> Array:
    """Return the largest relative change of any breast's volume, and of any breast's FGT percent."""
    pre = Phase(DISTURBANCES[name](exam.pre.array, anatomy).astype(np.float32))
    ratios = _figures(find_anatomy(replace(exam, phases=(pre,)), segmenter)) / _figures(anatomy) - 1
    return np.take_along_axis(ratios, np.abs(ratios).argmax(axis=0)[None], axis=0)[0]


def _figures(anatomy: Anatomy) -> Array:
    sides = (anatomy.breast == label for label in SIDE_LABELS.values())
    return np.array([(np.count_nonzero(side), anatomy.fgt[side].mean()) for side in sides if side.any()])


def main(exams: Sequence[Path], model: str) -> bool:
    segmenter, worst = load_segmenter(model, CPU), np.zeros(2)
    for path in exams:
        exam, _ = load_standard([path])
        start = time.perf_counter()
        anatomy = find_anatomy(exam, segmenter)
        print(f"{path.name}: {time.perf_counter() - start:.2f} s, FGT {(100 * _figures(anatomy)[:, 1]).round(1)}%")
        for name in DISTURBANCES:
            volume, fgt = change = changes(exam, anatomy, name, segmenter)
            print(f"  {name:22} volume {volume:+6.1%}, FGT percent {fgt:+4.0%}", flush=True)
            worst = np.maximum(worst, np.abs(change))
    return bool((worst < (MOST_VOLUME, MOST_FGT)).all())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exams", type=Path, nargs="+")
    parser.add_argument("--model", default="starter-anatomy")
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
