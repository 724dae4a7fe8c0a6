"""Reading the public collections that come as JPEG files."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from PIL import Image

from breast_dce.core.grid import Grid, Volume
from breast_dce.core.orientation import standardized

SLICE_PIXEL_MM = 0.7
"""The slices carry no pixel size. This is that of a field of view of 18 cm."""


def uta_volume(data: Path, name: str) -> Volume:
    """Stack the slices of one of ``uta-volumes``, in standard order."""
    facts = json.loads((data / "uta-volumes" / "volumes.json").read_text())[name]
    slices = np.stack([Image.open(file) for file in sorted((data / "uta-volumes" / name).glob("*.jpg"))])
    affine = np.eye(4)
    affine[:3] = np.c_[(np.reshape(facts["direction"], (3, 3)) * facts["spacing"])[:, ::-1], facts["origin"]]
    return standardized(Volume(np.rint(slices * (facts["white"] / 255)).astype(np.float32), Grid(slices.shape, affine)))


def sagittal_slice(path: Path) -> Volume:
    """Read one of ``sagittal-slices`` as a volume of one slice, in standard order."""
    pixels = np.asarray(Image.open(path).convert("L"), np.float32)[::-1, :, None]
    return Volume(pixels.copy(), Grid.axial(pixels.shape, (SLICE_PIXEL_MM, SLICE_PIXEL_MM, 2), (1, -90, -90)))


def axial_slice(path: Path) -> Volume:
    """Read one of ``t1-slices`` as a volume of one slice, in standard order. Some are stored with the chest on top."""
    pixels = np.asarray(Image.open(path).convert("L"), np.float32)
    pixels = pixels[::-1] if pixels[:60].mean() > pixels[-60:].mean() else pixels
    return Volume(pixels[None].copy(), Grid.axial((1, *pixels.shape), (1.5, 0.96, 0.96), (-177, -177, 0)))
