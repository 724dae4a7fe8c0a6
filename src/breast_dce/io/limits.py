"""How much input is accepted. Each limit is checked against a header's claim, before anything is allocated."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid

MAX_FILES = 100_000
"""Files in a folder or zip, and images in a study. 100 ultrafast phases with their subtractions are about 30,000."""
MAX_ZIP_BYTES = 32 * 2**30
MAX_UNPACKED_FILE_BYTES = 2 * 2**30
MAX_AXIS_VOXELS = 4096
MAX_VOLUME_VOXELS = 2**29
"""1024 x 1024 x 512."""
MAX_EXAM_VOXELS = 2**31
"""8 GiB as float32: 100 phases of 384 x 384 x 144."""
MAX_PHASES = 500
VOXEL_MM = (0.05, 25.0)
FIELD_OF_VIEW_MM = (40.0, 1200.0)
"""Along the longest axis."""
MAX_SHEAR_DEG = 10.0


def check_size(name: str, shape: Sequence[int], phases: int = 1) -> None:
    """Refuse ``phases`` volumes of a 3D shape if they are more than can be held."""
    claim = f"{name} claims {phases:,} volume(s) of {' x '.join(map(str, shape))} voxels"
    if max(shape) > MAX_AXIS_VOXELS or prod(shape) > MAX_VOLUME_VOXELS:
        raise InputError(
            f"{claim}. The limit is {MAX_AXIS_VOXELS} along an axis and {MAX_VOLUME_VOXELS:,} in a volume. "
            "If the header is right, crop or downsample the images; otherwise export them again."
        )
    if phases > MAX_PHASES or phases * prod(shape) > MAX_EXAM_VOXELS:
        raise InputError(
            f"{claim}. The limit is {MAX_PHASES} phases and {MAX_EXAM_VOXELS:,} voxels in all. Give fewer phases."
        )


def check_geometry(name: str, grid: Grid) -> None:
    """Refuse an image whose voxel size no breast scan has, as when metres were stored as millimetres."""
    spacing_mm = grid.spacing_mm
    longest_mm = float((spacing_mm * grid.shape).max())
    plausible_voxels = VOXEL_MM[0] <= spacing_mm.min() and spacing_mm.max() <= VOXEL_MM[1]
    if not (plausible_voxels and FIELD_OF_VIEW_MM[0] <= longest_mm <= FIELD_OF_VIEW_MM[1]):
        raise InputError(
            f"{name} has a voxel size of {' x '.join(f'{size:.3g}' for size in spacing_mm[::-1])} mm, and is "
            f"{longest_mm:.4g} mm across. No breast scan is, so its header is wrong or in another unit. "
            "Export or convert it again."
        )
    directions = grid.affine[:3, :3] / spacing_mm
    shear_deg = float(np.degrees(np.arcsin(min(np.abs(directions.T @ directions - np.eye(3)).max(), 1))))
    if shear_deg > MAX_SHEAR_DEG:
        raise InputError(
            f"The axes of {name} are {shear_deg:.0f}° from right angles. The limit is {MAX_SHEAR_DEG:.0f}°. "
            "Resample it to a rectangular grid."
        )
