"""Duke-Breast-Cancer-MRI: its DICOM studies, with the radiologists' boxes as masks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.core.grid import Box, Grid, Volume
from breast_dce.io.nifti import write_volume
from breast_dce.io.scan import Scan
from breast_dce.training.labels import COMPLETE
from breast_dce.workflows.importing.dicom import Study, each_study
from breast_dce.workflows.importing.table import Entry, LeftOut, Made, published_rows

_AXES = ("slice", "row", "column")
_BOX_COLUMNS = ("patient id", *(f"{end} {axis}" for axis in _AXES for end in ("start", "end")))
_CLINICAL_COLUMNS = ("patient id", "bilateral information", "tumor location", "mol subtype")
CLINICAL_TABLE = "Clinical_and_Other_Features"
_OTHER_TUMOURS = ("multicentric/multifocal", "contralateral breast involvement")
_SIDES = {"R": "right", "L": "left"}
_SUBTYPES = {"0": "luminal-like", "1": "ER/PR and HER2 positive", "2": "HER2", "3": "triple negative"}
_STUDY_MIN_POSTS = 3


def duke_entries(root: Path, tables: Sequence[Path], select: bool, on_progress: OnProgress) -> Iterator[Entry]:
    """``select`` applies the study's rule: cancer in one breast, and at least three post-contrast phases."""
    boxes = published_rows(tables, "Annotation_Boxes", _BOX_COLUMNS)
    clinical = clinical_rows(tables)
    for study in each_study(root, on_progress):
        if isinstance(study, LeftOut):
            yield study
        elif (patient := study.patient.lower()) not in boxes or patient not in clinical:
            yield LeftOut(study.id, "Duke's box or clinical table has no such patient.")
        else:
            try:
                yield _entry(study, boxes[patient], clinical[patient], select)
            except InputError as error:
                yield LeftOut(study.id, str(error))


def has_one_tumour(clinical: dict[str, str]) -> bool:
    """Returns whether Duke's clinical table rules out further tumours. Its boxes mark only one for each patient."""
    return clinical["bilateral information"] != "1" and all(clinical.get(name) == "0" for name in _OTHER_TUMOURS)


def clinical_rows(tables: Sequence[Path]) -> dict[str, dict[str, str]]:
    return published_rows(tables, CLINICAL_TABLE, _CLINICAL_COLUMNS)


def _entry(study: Study, published: dict[str, str], clinical: dict[str, str], select: bool) -> Entry:
    bilateral = {"0": "no", "1": "yes"}.get(clinical["bilateral information"])
    if select and bilateral == "yes":
        return LeftOut(study.id, "the cancer is bilateral, which the study left out. --all takes it.")
    plan = study.plan()
    if select and (posts := len(plan.phases) - 1) < _STUDY_MIN_POSTS:
        return LeftOut(study.id, f"it has {posts} post-contrast phase(s), and the study asked for 3. --all takes it.")
    grid, box = plan.phases[0].grid, _box(published, plan.phases[0], study)
    side = "left" if grid.to_lps([(part.start + part.stop - 1) / 2 for part in box])[0] > 0 else "right"
    if bilateral != "yes" and _SIDES.get(clinical["tumor location"], side) != side:
        plan.notes.warnings.append(f"The box lies on the {side}, and the clinical table names the other breast.")
    return study.row(plan) | {
        "lesions": Made(f"{study.id}.nii.gz", partial(_write_box, grid, box)),
        "outline": "box",
        COMPLETE: "yes" if has_one_tumour(clinical) else "no",
        "malignancy": "malignant",
        "site": "Duke",
        "side": side,
        "bilateral": bilateral,
        "subtype": _SUBTYPES.get(clinical["mol subtype"]),
    }


def _box(published: dict[str, str], pre: Scan, study: Study) -> Box:
    """The table counts from 1, with both ends: rows and columns as the files store them, slices by InstanceNumber.

    A scan keeps the files' rows and columns, whichever way they point, but its slices run along their normal.
    """
    box = []
    for axis, size in zip(_AXES, pre.grid.shape, strict=True):
        first, last = published[f"start {axis}"], published[f"end {axis}"]
        if not (first.isdecimal() and last.isdecimal() and 1 <= int(first) <= int(last) <= size):
            raise InputError(f"its box runs from {axis} '{first}' to '{last}', and the images have 1 to {size}.")
        box.append(slice(int(first) - 1, int(last)))
    if not (first_image := study.first_images.get(pre.origin()["images"][0]["SeriesInstanceUID"])):
        raise InputError("its images have no InstanceNumber, by which the box's slices are counted.")
    if pre.grid.to_index(first_image[1])[0] > (depth := pre.grid.shape[0]) / 2:
        box[0] = slice(depth - box[0].stop, depth - box[0].start)
    return tuple(box)


def _write_box(grid: Grid, box: Box, path: Path) -> None:
    mask = np.zeros(grid.shape, np.uint8)
    mask[box] = 1
    write_volume(path, Volume(mask, grid))
