"""Named segments for scripts and for Slicer: reading them as arrays, and writing a ``.seg.nrrd``."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.io.masks.reading import OpenMask, Target


def read_annotation(path: str | Path, grid: Grid) -> dict[str, Array]:
    """Read a boolean mask on the grid for each segment name, placed by position. Segments of one name are merged.

    What lies beyond the grid is reported as a Python warning.
    """
    file = OpenMask(Path(path), Target(grid), "given")
    masks = {segment.key: np.zeros(grid.shape, bool) for segment in file.file.segments}
    for segment, region in zip(file.meanings, file.place([[segment] for segment in file.meanings]), strict=True):
        if region:
            masks[segment.key][region.box] |= region.mask
    for warning in file.warnings:
        warnings.warn(warning, stacklevel=2)
    return masks


def write_seg_nrrd(path: Path, labels: Volume, names: Mapping[int, str]) -> None:
    """A label map that Slicer opens as a segmentation, with a named segment for each given label."""
    import SimpleITK

    grid = labels.grid
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(labels.array))
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    image.SetMetaData("Segmentation_ContainedRepresentationNames", "Binary labelmap|")
    for index, (label, name) in enumerate(names.items()):
        extent = " ".join(f"{part.start} {part.stop - 1}" for part in bounding_box(labels.array == label)[::-1])
        fields = {"ID": f"Segment_{label}", "Name": name, "LabelValue": label, "Layer": 0, "Extent": extent}
        for key, value in (fields | {"Color": "0.9 0.24 0.2"}).items():
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    SimpleITK.WriteImage(image, path, useCompression=True)
