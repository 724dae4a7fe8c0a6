"""Phantoms whose BPE and density grades are known, for proving graders and scales."""

from __future__ import annotations

import numpy as np

from breast_dce.phantom.spec import PhantomSpec

FGT_SHARES = ((0.02, 0.06), (0.11, 0.18), (0.26, 0.36), (0.47, 0.60))
ENHANCING_SHARES = ((0.0, 0.08), (0.18, 0.30), (0.45, 0.60), (0.80, 1.0))
"""The range of each category. The gaps between them keep a grade from being a matter of taste."""


def graded_spec(number: int, pixel_mm: float) -> tuple[PhantomSpec, int, int]:
    """A phantom of its own shape, with its BPE and density grade from 0. Each run of 16 holds every pair of grades."""
    rng = np.random.default_rng(number)
    bpe, density = number % 4, (number + number // 4) % 4
    spec = PhantomSpec(
        pixel_mm=pixel_mm,
        posts=1,
        motion_mm=0,
        lesions=(),
        fgt_share=rng.uniform(*FGT_SHARES[density]),
        enhancing_share=rng.uniform(*ENHANCING_SHARES[bpe]),
        background_enhancement=rng.uniform(0.5, 0.8),
        bias=rng.uniform(0.1, 0.3),
        plain_t1=True,
        varied=True,
        seed=number,
    )
    return spec, bpe, density
