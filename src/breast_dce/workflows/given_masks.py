"""Using a user's breast and FGT masks in place of the automatic ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.findings import Triple
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.masks import SIDE_LABELS, SUPERFICIAL, Side
from breast_dce.imaging.anatomy import VOXEL_MM, Anatomy, find_anatomy
from breast_dce.imaging.nipple import find_nipple
from breast_dce.imaging.resample import resample
from breast_dce.imaging.side import has_no_position
from breast_dce.imaging.skin import is_fat_saturated
from breast_dce.imaging.tissue import Tissue, find_tissue
from breast_dce.io.masks.given import GivenMasks
from breast_dce.io.masks.sides import NO_SIDE
from breast_dce.measure.findings import NIPPLE_REACH_MM
from breast_dce.measure.review import side_of_each_column

_MIN_AGREEMENT = 0.8
"""The automatic skin and chest wall are trusted if this share of the given breasts lies between them."""
_MIN_COVERAGE = 0.3
_OWN_SURFACE = (
    "The skin and chest wall that fit the given breast mask were not found. Distances to the skin are to the mask's "
    "front surface, and those to the chest wall are unknown."
)


def anatomy_with(given: GivenMasks, exam: DceExam) -> Anatomy:
    """Find the anatomy. A given breast mask is the breast, also where none would be found."""
    if "breast" not in given:
        return find_anatomy(exam)
    breast, automatic = given["breast"].labels, _automatic_anatomy(exam)
    warnings = automatic.warnings if automatic and (has_no_position(exam.grid) or breast.max() == NO_SIDE) else ()
    if breast.max() == NO_SIDE:
        if automatic is None:
            raise InputError(
                "Nothing tells whether the breast mask is of the right or the left breast. Say so with --segment, or "
                "in a table's column use_segments, as in breast:1=left."
            )
        breast = np.where(breast == NO_SIDE, side_of_each_column(automatic.breast), breast)
    inside = breast != 0
    if automatic is None or np.mean(automatic.body[inside] == SUPERFICIAL) < _MIN_AGREEMENT:
        body, coarse = _body_behind(inside), exam.grid.respaced(VOXEL_MM)
        in_body = resample(Volume(body, exam.grid), coarse, labels=True) != 0
        saturated = is_fat_saturated(resample(exam.pre, coarse), in_body, VOXEL_MM)
        return Anatomy(body, breast, _nipples(Volume(breast, exam.grid), []), saturated, (*warnings, _OWN_SURFACE))
    automatic.body[inside] = SUPERFICIAL
    nipples = _nipples(Volume(breast, exam.grid), list(automatic.nipples_lps_mm.values()))
    for side, label in SIDE_LABELS.items():
        if 0 < np.count_nonzero(breast == label) < _MIN_COVERAGE * np.count_nonzero(automatic.breast == label):
            warnings += (f"The given mask covers only a small part of the {side} breast, and so do density and BPE.",)
            # The front of a part of a breast is no nipple.
            nipples = {one: point for one, point in nipples.items() if one != side}
            nipples |= {one: point for one, point in automatic.nipples_lps_mm.items() if one == side}
    return replace(automatic, breast=breast, nipples_lps_mm=nipples, warnings=warnings)


def tissue_with(given: GivenMasks, exam: DceExam, anatomy: Anatomy) -> Tissue:
    """Find the breasts proper and their FGT, except for what was given."""
    if {"breast", "fgt"} <= given.keys():
        tissue = Tissue(anatomy.breast, given["fgt"].labels)
    elif "breast" in given:
        tissue = Tissue(anatomy.breast, find_tissue(exam, anatomy).fgt)
    elif "fgt" in given:
        tissue = replace(find_tissue(exam, anatomy), fgt=given["fgt"].labels)
    else:
        return find_tissue(exam, anatomy)
    if "fgt" in given and (outside := np.count_nonzero(tissue.breast[tissue.fgt != 0] == 0)):
        warning = (
            f"{outside * exam.grid.voxel_ml:.3g} ml of the FGT mask lies outside the breast mask, and is not counted."
        )
        return replace(tissue, warnings=(*tissue.warnings, warning))
    return tissue


def given_warnings(given: GivenMasks) -> tuple[str, ...]:
    """Give what a reader of the report has to know about the masks."""
    warnings = tuple(warning for mask in given.values() for warning in mask.warnings)
    if "lesions" in given:
        return ("The lesions are those of a given mask. The detectors did not look for others.", *warnings)
    return warnings


def _automatic_anatomy(exam: DceExam) -> Anatomy | None:
    try:
        return find_anatomy(exam)
    except InputError:
        # No mask makes up for normalised values, or for images that have lost their geometry.
        sample = exam.pre.array[::3, ::3, ::3]
        if has_no_position(exam.grid) or np.mean(sample < -0.02 * sample.max()) > 0.05:
            raise
        return None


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
    """Keep each nipple that was ``found`` on a given breast, and look for the others on the mask."""
    grid = breast.grid.respaced(VOXEL_MM)
    labels, nipples = resample(breast, grid, labels=True), {}
    for side, label in SIDE_LABELS.items():
        if (own := labels == label).any():
            near = next((point for point in found if _is_near(point, own, grid)), None)
            if nipple := near or find_nipple(own, _back_surface(own).astype(float), grid):
                nipples[side] = nipple
    return nipples


def _is_near(lps_mm: Triple, mask: Array, grid: Grid) -> bool:
    reach = NIPPLE_REACH_MM / VOXEL_MM
    return bool(mask[*(slice(max(int(i - reach), 0), max(int(i + reach), 0)) for i in grid.to_index(lps_mm))].any())
