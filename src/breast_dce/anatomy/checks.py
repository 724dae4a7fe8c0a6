"""Knowing when the segmenter has failed: an image that lies the wrong way or is no breast, and a doubtful mask."""

from __future__ import annotations

import numpy as np

from breast_dce.anatomy.network import Pose
from breast_dce.anatomy.segmenter import Prediction, Segmenter
from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Volume
from breast_dce.imaging.morphology import grow, shrink

LEAST_BREAST_ML = 20.0
MOST_UNCERTAIN = 0.1
"""The share of the breasts' volume that may lie in patches where the segmenter cannot tell air, breast and chest."""
MOST_AT_EDGE = 0.5
_UNDECIDED = 0.25
_WRONG_GEOMETRY = (
    "Left and right cannot be trusted either. Export the exam again with its true geometry, or check the patient "
    "position that was entered at the scanner."
)


class NoBreast(InputError):
    """No breast was found. A given breast mask makes up for that."""


def check_values(image: Array) -> None:
    """Refuse an image that was normalised or subtracted."""
    if np.mean(image < -0.02 * image.max()) > 0.1:
        raise InputError(
            "Much of the pre-contrast image is negative, as after normalising or subtracting, so enhancement cannot "
            "be measured. Give the images as the scanner wrote them."
        )


def check_pose(prediction: Prediction, segmenter: Segmenter) -> None:
    """Refuse an image that is no breast exam, or whose header gives the wrong directions.

    A flip and a half turn look alike and differ in their sides, so such an image cannot be set right.
    """
    pose, image = prediction.pose, prediction.image
    breast_ml = np.count_nonzero(prediction.shares["breast"] > 0.5) * image.grid.voxel_ml
    if pose[Pose.TURNED] > 0.5:
        raise InputError(f"By the image's geometry, the breasts do not point to the patient's front. {_WRONG_GEOMETRY}")
    if pose[Pose.NO_BREAST] > 0.5 or breast_ml < LEAST_BREAST_ML:
        raise NoBreast("No breast was found in the pre-contrast image. Is it a T1-weighted breast exam?")
    if pose[Pose.UPSIDE_DOWN] > 0.5:
        flipped = segmenter.predict(Volume(image.array[::-1], image.grid)).pose
        if flipped[Pose.UPSIDE_DOWN] < 0.5:
            raise InputError(f"By the image's geometry, the patient is upside down. {_WRONG_GEOMETRY}")


def uncertain_share(prediction: Prediction, breast: Array) -> float:
    """Measure the patches in and beside the breasts of which it is unclear whether they are air or behind the wall.

    Every edge has a layer of mixed voxels, so only what is thicker counts. The result is a share of the breasts.
    """
    shares = prediction.shares
    undecided = np.abs(shares["body"] - shares["behind_wall"] - 0.5) < 0.5 - _UNDECIDED
    patches = grow(shrink(undecided, 1), 1) & grow(breast, 5)
    return int(np.count_nonzero(patches)) / max(int(np.count_nonzero(breast)), 1)


def is_cut_off(breast: Array) -> bool:
    """Tell whether the field of view ends where a breast has half of its largest cross-section, or more."""
    areas = (np.count_nonzero(breast, axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    return any(max(own[0], own[-1]) > MOST_AT_EDGE * own.max() for own in areas)


def doubt_about(prediction: Prediction, breast: Array) -> str | None:
    """Say why the masks cannot be trusted, if they cannot. ``breast`` is on the prediction's grid."""
    if prediction.pose[Pose.UPRIGHT] < 0.2:
        return "The image does not look like the breast exams that the segmenter knows, so the masks are doubtful."
    if uncertain_share(prediction, breast) > MOST_UNCERTAIN:
        return "The skin or the chest wall is unclear in much of the image, so the masks are doubtful."
    return None
