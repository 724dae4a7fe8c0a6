"""Using a user's breast and FGT masks in place of the automatic ones."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from breast_dce.anatomy.checks import NoBreast
from breast_dce.anatomy.masks import Anatomy, find_anatomy
from breast_dce.anatomy.network import VOXEL_MM
from breast_dce.anatomy.segmenter import Segmenter
from breast_dce.anatomy.sides import has_no_position
from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.findings import Triple
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.masks import SIDE_LABELS, SUPERFICIAL, Side
from breast_dce.core.tissues import BREAST, Tissue, is_any
from breast_dce.imaging.resample import resample
from breast_dce.io.masks.sides import NO_SIDE
from breast_dce.measure.findings import NIPPLE_REACH_MM
from breast_dce.measure.review import side_of_each_column

if TYPE_CHECKING:
    from breast_dce.io.masks.given import GivenMasks

_MIN_AGREEMENT = 0.8
"""The automatic skin and chest wall are trusted if this share of the given breasts lies between them."""
_MIN_COVERAGE = 0.3
_NO_GLAND = "The segmenter recognised no breast in the image, so its tissues, skin and chest wall are unknown."
_OWN_SURFACE = (
    "The skin and chest wall that fit the given breast mask were not found. Distances to the skin are to the mask's "
    "front surface, and those to the chest wall are unknown."
)


def anatomy_with(given: GivenMasks, exam: DceExam, segmenter: Segmenter) -> Anatomy:
    """Find the anatomy. A given breast or FGT mask takes the place of the automatic one."""
    if "breast" in given:
        anatomy = _with_breast(given["breast"].labels, exam, segmenter)
    else:
        anatomy = find_anatomy(exam, segmenter)
    if "fgt" not in given:
        return anatomy
    fgt, warnings = given["fgt"].labels, anatomy.warnings
    if outside_ml := np.count_nonzero(anatomy.breast[fgt != 0] == 0) * exam.grid.voxel_ml:
        warnings += (f"{outside_ml:.3g} ml of the FGT mask lies outside the breast mask, and is not counted.",)
    return replace(anatomy, fgt=fgt, warnings=warnings)


def _with_breast(breast: Array, exam: DceExam, segmenter: Segmenter) -> Anatomy:
    """The given mask is the breast, also where none would be found."""
    try:
        automatic = find_anatomy(exam, segmenter)
    except NoBreast:
        automatic = None
    warnings = automatic.warnings if automatic and (has_no_position(exam.grid) or breast.max() == NO_SIDE) else ()
    if breast.max() == NO_SIDE:
        if automatic is None:
            raise InputError(
                "Nothing tells whether the breast mask is of the right or the left breast. Say so with --segment, or "
                "in a table's column use_segments, as in breast:1=left."
            )
        breast = np.where(breast == NO_SIDE, side_of_each_column(automatic.breast), breast)
    inside, midline = breast != 0, _midline(breast)
    if automatic is None:
        body, grid = _body_behind(inside), exam.grid.respaced(VOXEL_MM)
        tissues = Volume(resample(Volume(body, exam.grid), grid, labels=True) * np.uint8(Tissue.OTHER_FAT), grid)
        tissues = _relabelled(tissues, Volume(inside, exam.grid))
        return Anatomy(body, breast, np.zeros_like(body), tissues, {}, midline, _NO_GLAND, warnings)
    if np.mean(automatic.body[inside] == SUPERFICIAL) < _MIN_AGREEMENT:
        automatic, warnings = replace(automatic, body=_body_behind(inside)), (*warnings, _OWN_SURFACE)
    automatic.body[inside] = SUPERFICIAL
    nipples = _nipples(Volume(breast, exam.grid), list(automatic.nipples_lps_mm.values()))
    for side, label in SIDE_LABELS.items():
        if 0 < np.count_nonzero(breast == label) < _MIN_COVERAGE * np.count_nonzero(automatic.breast == label):
            warnings += (f"The given mask covers only a small part of the {side} breast, and so do density and BPE.",)
            nipples |= {one: point for one, point in automatic.nipples_lps_mm.items() if one == side}
    tissues = _relabelled(automatic.tissues, Volume(inside, exam.grid))
    return Anatomy(automatic.body, breast, automatic.fgt * inside, tissues, nipples, midline, automatic.doubt, warnings)


def given_warnings(given: GivenMasks) -> tuple[str, ...]:
    """Give what a reader of the report has to know about the masks."""
    warnings = tuple(warning for mask in given.values() for warning in mask.warnings)
    if "lesions" in given:
        return ("The lesions are those of a given mask. The detectors did not look for others.", *warnings)
    return warnings


def _midline(breast: Array) -> float:
    """Give the ``midline`` of ``Anatomy`` for a given mask, so that a breast that it leaves out is not searched."""
    is_right = side_of_each_column(breast) == SIDE_LABELS["right"]
    return np.inf if is_right.all() else float(is_right.mean()) if is_right.any() else -np.inf


def _relabelled(tissues: Volume, breast: Volume) -> Volume:
    """Make the tissue labels agree with a given breast mask."""
    inside, labels = resample(breast, tissues.grid, labels=True), tissues.array.copy()
    was_breast = is_any(labels, BREAST)
    labels[inside & ~was_breast], labels[was_breast & ~inside] = Tissue.FAT, Tissue.OTHER_FAT
    return Volume(labels, tissues.grid)


def _back_surface(breast: Array) -> Array:
    """For each z-x column, give the y index behind the breast, or that of the nearest column that has any."""
    behind = breast.shape[1] - breast[:, ::-1].argmax(axis=1)
    nearest = ndimage.distance_transform_edt(~breast.any(axis=1), return_distances=False, return_indices=True)
    return np.asarray(behind[*nearest])


def _body_behind(breast: Array) -> Array:
    """Make a body label map that has air in front of the breasts, and no chest wall."""
    front = np.where(breast.any(axis=1), breast.argmax(axis=1), _back_surface(breast))
    return np.asarray((np.arange(breast.shape[1])[:, None] >= front[:, None]) * np.uint8(SUPERFICIAL))


def _nipples(breast: Volume, found: list[Triple]) -> dict[Side, Triple]:
    """Keep each nipple that was ``found`` on a given breast."""
    grid = breast.grid.respaced(VOXEL_MM)
    labels = resample(breast, grid, labels=True)
    return {side: at for side, label in SIDE_LABELS.items() for at in found if _is_near(at, labels == label, grid)}


def _is_near(lps_mm: Triple, mask: Array, grid: Grid) -> bool:
    reach = NIPPLE_REACH_MM / VOXEL_MM
    return bool(mask[*(slice(max(int(i - reach), 0), max(int(i + reach), 0)) for i in grid.to_index(lps_mm))].any())
