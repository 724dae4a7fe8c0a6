"""Phantoms in standard order, exams as files, and the outlines that come with the real exams."""

from functools import cache

import numpy as np
import pydicom

from breast_dce.core.grid import Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.nifti import write_volume
from breast_dce.phantom import PhantomSpec, make_phantom


@cache
def standard_phantom(**spec):
    """The phantom, its exam and its true masks. Callers must not change the arrays."""
    phantom = make_phantom(PhantomSpec(**{"pixel_mm": 2.0, "posts": 1} | spec))
    turn = Reorientation.to_standard(phantom.exam.grid)
    return phantom, phantom.exam.reoriented(turn), phantom.masks.reoriented(turn)


@cache
def starter_segmenter():
    from breast_dce.anatomy.segmenter import load_segmenter
    from breast_dce.imaging.resample import CPU

    return load_segmenter("starter-anatomy", CPU)


def find_anatomy(exam):
    from breast_dce.anatomy import masks

    return masks.find_anatomy(exam, starter_segmenter())


def write_phases(exam, folder):
    folder.mkdir(parents=True)
    paths = [folder / f"phase{index}.nii" for index in range(len(exam.phases))]
    for path, phase in zip(paths, exam.phases, strict=True):
        write_volume(path, Volume(phase.array, exam.grid))
    return paths


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def outlines(path, grid):
    """Each segment of a DICOM SEG as a mask on the grid, by its number."""
    seg = pydicom.dcmread(path)
    shared = seg.SharedFunctionalGroupsSequence[0]
    along_row, along_column = np.array(shared.PlaneOrientationSequence[0].ImageOrientationPatient, float).reshape(2, 3)
    row_mm, column_mm = map(float, shared.PixelMeasuresSequence[0].PixelSpacing)
    masks = {}
    for frame, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        rows, columns = np.nonzero(pixels)
        # I-SPY's frames start at the corner of the first pixel, not at its centre: a tie goes forward.
        steps = np.outer((rows + 0.1) * row_mm, along_column) + np.outer((columns + 0.1) * column_mm, along_row)
        indices = grid.to_index(np.array(frame.PlanePositionSequence[0].ImagePositionPatient, float) + steps)
        number = frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        if number not in masks:
            masks[number] = np.zeros(grid.shape, bool)
        masks[number][tuple(np.rint(indices).astype(int).T)] = True
    return masks
