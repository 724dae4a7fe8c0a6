"""Reading all the masks that were given with an exam."""

from __future__ import annotations

import hashlib

from breast_dce.core.exam import DceExam
from breast_dce.io.masks.lesions import read_lesions
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.masks.reading import PlacedMask, Target
from breast_dce.io.masks.tissues import read_breasts, read_fgt

GivenMasks = dict[str, PlacedMask]
"""By "lesions", "breast" and "fgt"."""


def read_given_masks(paths: MaskPaths, exam: DceExam, *, split_all: bool = False) -> GivenMasks:
    """Read each mask onto the grid of an exam in standard order. ``split_all`` is as in ``read_lesions``."""

    def target(name: str) -> Target:
        return Target(exam.grid, exam.origin, paths.roles_in(name))

    masks: GivenMasks = {}
    if paths.lesions:
        masks["lesions"] = read_lesions(paths.lesions, target("lesions"), split_all=split_all)
    if paths.breast:
        masks["breast"] = read_breasts(paths.breast, target("breast"))
    if paths.fgt:
        masks["fgt"] = read_fgt(paths.fgt, target("fgt"))
    return masks


def labels_sha256(mask: PlacedMask) -> str:
    """Give a digest of the voxels, which is the same in whatever format they came."""
    return hashlib.sha256(mask.labels.data).hexdigest()
