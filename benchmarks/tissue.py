"""Check FGT percent and BPE on lesion-free phantoms, through the whole analysis.

    python benchmarks/tissue.py

The exit status is 1 if an error is over its limit.
"""

from __future__ import annotations

import sys
from itertools import product
from unittest.mock import Mock

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.orientation import Reorientation
from breast_dce.imaging.resample import CPU
from breast_dce.measure.findings import measure_findings
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.workflows.engine import run_engine
from breast_dce.workflows.models import Models, load_models
from breast_dce.workflows.stages import Stages

MOST_FGT_POINTS, MOST_BPE_POINTS = 3.0, 5.0
SHARES = ((0.02, 0.3), (0.08, 0.9), (0.2, 0.6), (0.4, 0.15), (0.6, 0.45))
"""Of the breast that is gland, and of the gland that enhances."""


def lesion_free(share: float, enhancing: float, fat_saturated: bool, seed: int) -> PhantomSpec:
    return PhantomSpec(
        posts=1,
        motion_mm=0,
        lesions=(),
        varied=True,
        background_enhancement=0.6,
        fgt_share=share,
        enhancing_share=enhancing,
        fat_saturated=fat_saturated,
        seed=seed,
    )


def errors(spec: PhantomSpec, models: Models) -> Array:
    """Return each side's error of FGT and of BPE, in points. That of an unknown figure is NaN."""
    phantom = make_phantom(spec)
    exam = phantom.exam.reoriented(Reorientation.to_standard(phantom.exam.grid))
    analysis = run_engine(exam, "fast", models.segmenter, lambda: models.search, CPU, Mock(), Stages(None))
    findings = measure_findings(analysis)
    found = [
        [getattr(one.get(side), "percent", None) for one in (findings.density, findings.bpe)] for side in SIDE_LABELS
    ]
    return np.array(found, float) - [
        [phantom.fgt_percent(side), phantom.enhancing_percent(side)] for side in SIDE_LABELS
    ]


def main() -> bool:
    models, found = load_models([], CPU), []
    for seed, ((share, enhancing), fat_saturated) in enumerate(product(SHARES, (True, False)), start=100):
        found.append(own := errors(lesion_free(share, enhancing, fat_saturated, seed), models))
        fgt, bpe = own.T.round(1)
        print(f"{share:4.0%} gland, {'' if fat_saturated else 'un'}saturated: FGT {fgt}, BPE {bpe}", flush=True)
    fgt_points, bpe_points = np.abs(found).max(axis=(0, 1))
    print(f"largest errors: FGT {fgt_points:.1f} points, BPE {bpe_points:.1f} points")
    return bool(fgt_points <= MOST_FGT_POINTS and bpe_points <= MOST_BPE_POINTS)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
