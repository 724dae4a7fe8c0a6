"""The built-in phantom as a labelled scan, so that the demonstration and the tests get sound masks."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from breast_dce.core.grid import Array, Volume
from breast_dce.core.tissues import Tissue
from breast_dce.phantom import Phantom, PhantomSpec, make_phantom
from breast_dce.phantom.anatomy import Tissue as PhantomTissue

_AS_TISSUE = {
    PhantomTissue.LUNG: Tissue.CHEST_CAVITY,
    PhantomTissue.HEART: Tissue.CHEST_CAVITY,
}


def phantom_tissues(phantom: Phantom) -> Array:
    """Return a phantom's true tissue map."""
    table = np.array([_AS_TISSUE.get(one) or Tissue[one.name] for one in PhantomTissue], np.uint8)
    labels, outside = table[phantom.tissues], phantom.masks.breast == 0
    labels[outside & (labels == Tissue.FAT)] = Tissue.OTHER_FAT
    labels[outside & (labels == Tissue.SKIN)] = Tissue.OTHER_SKIN
    if phantom.masks.lesions is not None:
        labels[(phantom.masks.lesions != 0) & ~outside] = Tissue.GLAND
    return labels


def labelled_phantom(rng: Generator, pixel_mm: float) -> tuple[Volume, Array]:
    """Draw a phantom of a random build and density, and return its pre-contrast image and its tissue map."""
    spec = PhantomSpec(
        pixel_mm=pixel_mm,
        posts=0,
        fgt_share=rng.uniform(0.15, 0.78) ** 2,
        implants=rng.random() < 0.2,
        fat_saturated=rng.random() < 0.75,
        varied=rng.random() < 0.8,
        seed=int(rng.integers(2**20, 2**30)),
    )
    phantom = make_phantom(spec)
    return phantom.exam.pre, phantom_tissues(phantom)
