"""Time the measurement of FGT and BPE on a real exam, and check both against phantoms.

    python benchmarks/tissue.py EXAM_FOLDER

The time is that from registered phases and the anatomy to both figures, the BPE map and the slab MIPs. The exit status
is 1 if it, or an error on the phantoms, is over its limit.
"""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from breast_dce.core.exam import DceExam
from breast_dce.core.findings import Findings
from breast_dce.core.masks import SIDE_LABELS, Masks
from breast_dce.core.result import Analysis, Contrast
from breast_dce.imaging.anatomy import Anatomy, find_anatomy
from breast_dce.imaging.registration.phases import register_phases
from breast_dce.imaging.tissue import find_tissue
from breast_dce.io.load import load_standard
from breast_dce.measure.background import bpe_map, slab_mips
from breast_dce.measure.findings import measure_findings
from breast_dce.phantom import PhantomSpec, make_phantom

REPEATS = 3
MOST_S, MOST_FGT_POINTS, MOST_BPE_POINTS = 3.0, 3.0, 5.0
SHARES = ((0.02, 0.3), (0.08, 0.9), (0.2, 0.6), (0.4, 0.15), (0.6, 0.45))
"""Of the breast that is gland, and of the gland that enhances."""


def measure(exam: DceExam, anatomy: Anatomy) -> Findings:
    tissue = find_tissue(exam, anatomy)
    masks = Masks(exam.grid, anatomy.body, tissue.breast, tissue.fgt, None, anatomy.nipples_lps_mm)
    analysis = Analysis(exam, (), (), Contrast(True, ""), masks, tissue.breast)
    bpe_map(analysis)
    slab_mips(analysis)
    return measure_findings(analysis)


def seconds(folder: Path) -> float:
    exam, _ = load_standard([folder])
    anatomy = find_anatomy(exam)
    posts = zip(exam.posts, register_phases(exam, anatomy.breast), strict=True)
    exam = replace(exam, phases=(exam.phases[0], *(replace(phase, array=array) for phase, (array, _) in posts)))
    runs = []
    for _ in range(REPEATS):
        wall, processor = time.perf_counter(), time.process_time()
        findings = measure(exam, anatomy)
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    wall_s, processor_s = np.median(runs, axis=0)
    print(f"{folder.name}: {wall_s:.2f} s, and {processor_s:.2f} s of processor time")
    for side, density in findings.density.items():
        print(f"  {side}: FGT {density.percent:.1f}%, BPE {findings.bpe[side].percent:.1f}%")
    return float(wall_s)


def phantom_errors() -> np.ndarray:
    """The largest error, in points, of FGT and of BPE."""
    errors = []
    for seed, ((share, enhancing), fat_saturated) in enumerate(product(SHARES, (True, False)), start=100):
        still = PhantomSpec(posts=1, motion_mm=0, lesions=(), varied=True, background_enhancement=0.6, seed=seed)
        phantom = make_phantom(replace(still, fgt_share=share, enhancing_share=enhancing, fat_saturated=fat_saturated))
        findings = measure(phantom.exam, find_anatomy(phantom.exam))
        for side in SIDE_LABELS:
            fgt = findings.density[side].percent - phantom.fgt_percent(side)
            bpe = findings.bpe[side].percent - phantom.enhancing_percent(side)
            print(
                f"phantom, {share:.0%} gland, {'' if fat_saturated else 'un'}saturated, {side}: {fgt:+.1f}, {bpe:+.1f}"
            )
            errors.append((fgt, bpe))
    return np.abs(errors).max(axis=0)


if __name__ == "__main__":
    wall_s, (fgt_points, bpe_points) = seconds(Path(sys.argv[1])), phantom_errors()
    print(f"largest errors: FGT {fgt_points:.1f} points, BPE {bpe_points:.1f} points")
    sys.exit(int(wall_s > MOST_S or fgt_points > MOST_FGT_POINTS or bpe_points > MOST_BPE_POINTS))
