"""The lesions in the mask of an exam table's row, whichever program drew it."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid, bounding_box
from breast_dce.io.annotation import read_annotation
from breast_dce.measure.regions import Region, cut_region

GAP_MM = 6.0
"""Pieces of one segment that lie closer than this are one lesion."""
_SPECK_ML = 0.01
_LESION = re.compile(r"lesion|tumou?r|mass|cancer|carcinoma|focus|adenoma", re.IGNORECASE)
_ANATOMY = re.compile(r"breast|fgt|gland|parenchyma|\bfat|skin|nipple|vessel|muscle|chest|background", re.IGNORECASE)


def read_lesions(path: Path, grid: Grid) -> list[Region]:
    """The largest first. Segments that are named as anatomy, as an export has some, are no lesions."""
    segments = read_annotation(_lone_file(path), grid, unnamed=True)
    wanted = [mask for name, mask in segments.items() if _LESION.search(name) or not _ANATOMY.search(name)]
    if segments and not wanted:
        raise InputError(
            f"{path.name} outlines only anatomy ({', '.join(segments)}). Name each lesion's segment 'Lesion', or give "
            "an empty mask for an exam without one."
        )
    lesions = [lesion for mask in wanted if mask.any() for lesion in _apart(mask, grid)]
    return sorted(lesions, key=lambda lesion: -lesion.volume_ml)


def _lone_file(path: Path) -> Path:
    """Archives deliver a DICOM SEG in a folder of its own."""
    files = [file for file in path.glob("[!.]*") if file.is_file()] if path.is_dir() else [path]
    if len(files) != 1:
        raise InputError(f"{path} is a folder with {len(files)} files. Name the one that holds the mask.")
    return files[0]


def _apart(mask: Array, grid: Grid) -> list[Region]:
    """A binary mask may hold a lesion in each breast. The stray voxels that thresholds leave are no lesions."""
    box = bounding_box(mask)
    reach = np.maximum(np.round(GAP_MM / grid.spacing_mm), 1).astype(int)
    labels, _ = ndimage.label(ndimage.maximum_filter(mask[box], reach, mode="constant"), np.ones((3, 3, 3)))
    labels *= mask[box]
    counts = np.bincount(labels[mask[box]])
    kept = np.flatnonzero(counts >= min(_SPECK_ML / grid.voxel_ml, counts.max()))
    return [cut_region(labels == label, box, grid) for label in kept]
