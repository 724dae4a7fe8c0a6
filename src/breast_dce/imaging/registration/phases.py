"""Registering a whole exam, and judging the outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume, bounding_box
from breast_dce.core.result import Motion
from breast_dce.imaging.registration.ants import affine_fast
from breast_dce.imaging.registration.fast import FastRegistration
from breast_dce.imaging.registration.warp import FADE_MM, warp
from breast_dce.imaging.resample import CPU, as_tensor, smooth

Method = Literal["fast", "ants"]
MARGIN_MM = FADE_MM + 6
POOR_RESIDUE, UNRELATED_RESIDUE = 0.04, 0.10
"""Shares of the mean signal. Real phases leave up to 0.01, and flipped ones 0.07 to 0.4."""
Displacement = Callable[[Array], Array]
"""From (N, 3) z-y-x indices of the pre-contrast image to the LPS step, in mm, to the same tissue in the phase."""


def register_phases(
    exam: DceExam, breast: Array, method: Method = "fast", device: torch.device = CPU
) -> Iterator[tuple[Array, Motion]]:
    """Each post-contrast phase on the pre-contrast one, or as scanned where that matches better."""
    if not exam.posts:
        return
    residue = MotionResidue(exam.phases[0].array, breast, device)
    probes = np.argwhere(breast[::3, ::3, ::3]) * 3
    for phase, (post, moved, displacement) in zip(exam.posts, _on_device(exam, breast, method, device), strict=True):
        before, after = residue(post), residue(moved)
        lengths = np.linalg.norm(displacement(probes), axis=1)
        applied = after < before
        motion = Motion(method, float(lengths.mean()), float(lengths.max()), before, after, applied)
        yield (moved.cpu().numpy() if applied else phase.array), motion


def registered(exam: DceExam, breast: Array, device: torch.device = CPU) -> DceExam:
    """Return the exam with each post-contrast phase as ``register_phases`` gives it."""
    outcomes = register_phases(exam, breast, "fast", device)
    posts = (replace(phase, array=array) for phase, (array, _) in zip(exam.posts, outcomes, strict=True))
    return replace(exam, phases=(exam.phases[0], *posts))


def check_alignment(exam: DceExam, breast: Array, motions: Sequence[Motion | None]) -> tuple[str, ...]:
    """Warnings of phases that still match the pre-contrast image poorly. One that does not match at all is refused."""
    level = float(exam.phases[0].array[::3, ::3, ::3][breast[::3, ::3, ::3] > 0].mean())
    warnings = []
    for index, motion in enumerate(motions, start=1):
        share = min(motion.residue_before, motion.residue_after) / level if motion else 0
        found = f"Even after registration, phase {index} lacks {share:.0%} of the breasts' pre-contrast signal"
        if share > UNRELATED_RESIDUE:
            raise InputError(
                f"{found}, so it does not show the same anatomy in the same way. Check that it is not flipped, a "
                "subtraction or another sequence, or leave it out with --phases."
            )
        if share > POOR_RESIDUE:
            warnings.append(f"{found}. Marks and curves may be artefacts of motion.")
    return tuple(warnings)


def corrected(
    exam: DceExam, breast: Array, method: Method, device: torch.device = CPU
) -> Iterator[tuple[Array, Displacement]]:
    """Each post-contrast phase as the method leaves it, good or bad."""
    return ((moved.cpu().numpy(), displacement) for _, moved, displacement in _on_device(exam, breast, method, device))


def _on_device(
    exam: DceExam, breast: Array, method: Method, device: torch.device
) -> Iterator[tuple[Tensor, Tensor, Displacement]]:
    """Each phase as scanned and as corrected. It goes to the device once, and stays there until it is judged."""
    if method == "ants":
        for phase in exam.posts:
            moved, displacement = affine_fast(exam.pre, Volume(phase.array, exam.grid))
            yield as_tensor(phase.array, device), as_tensor(moved, device), displacement
        return
    box = bounding_box(breast, MARGIN_MM / exam.grid.spacing_mm)
    pre, region = as_tensor(exam.phases[0].array, device)[box], as_tensor(breast[box] > 0, device)
    registration = FastRegistration(pre, region, exam.grid.cropped(box))
    corner, size = np.array([(part.start, part.stop - part.start) for part in box]).T
    directions = exam.grid.affine[:3, :3] / exam.grid.spacing_mm

    def displacement_of(field: Tensor) -> Displacement:
        def displacement(indices: Array) -> Array:
            points = as_tensor(2 * (indices - corner + 0.5) / size - 1, device).flip(1)[None, None, None]
            steps = functional.grid_sample(field[None], points, align_corners=True).view(3, -1)
            return (directions @ steps.cpu().numpy()).T

        return displacement

    for phase in exam.posts:
        post = as_tensor(phase.array, device)
        field = registration.fit(post[box])
        yield post, warp(post, field, box, exam.grid.spacing_mm), displacement_of(field)


class MotionResidue:
    """The mean of max(pre - post, 0) inside the breasts, after smoothing the difference by one voxel.

    It is taken at every third voxel along each axis.
    """

    def __init__(self, pre: Array, breast: Array, device: torch.device = CPU) -> None:
        self._rows = bounding_box(breast, 4)[:1]
        self._inside = torch.from_numpy(breast[self._rows][::3, ::3, ::3] > 0).to(device)
        self._pre = self._samples(pre)

    def __call__(self, post: Array | Tensor) -> float:
        return float((self._pre - self._samples(post)).clamp(min=0).mean())

    def _samples(self, image: Array | Tensor) -> Tensor:
        return smooth(as_tensor(image[self._rows], self._inside.device), 1, stride=3)[self._inside]
