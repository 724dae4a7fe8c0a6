"""Scanning the phantom: signal, enhancement, motion, shading and noise."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.masks import SIDE_LABELS, Masks, Side
from breast_dce.core.orientation import Reorientation
from breast_dce.phantom.anatomy import Anatomy, Build, Tissue, coordinates, draw_anatomy, texture
from breast_dce.phantom.spec import Curve, PhantomSpec

GLAND_SIGNAL = 400.0
_SATURATED_FAT, _PLAIN_FAT = 0.3, 2.4
_RESTING_ENHANCEMENT = 0.05
FIRST_POST_AFTER_INJECTION_S = 90.0
_KNOTS_S = (0, FIRST_POST_AFTER_INJECTION_S, 450)
_LESION_ENHANCEMENT: dict[Curve, tuple[float, ...]] = {
    "persistent": (0, 0.9, 1.6),
    "plateau": (0, 1.3, 1.3),
    "washout": (0, 1.8, 1.1),
}
_SAGITTAL = Reorientation(axes=(2, 0, 1), steps=(-1, -1, 1))


@dataclass(frozen=True, eq=False)
class Phantom:
    """An exam with its true masks and ``Tissue`` labels, all in the order in which a scanner would store them.

    ``enhancing`` is the gland that shows background enhancement.
    """

    spec: PhantomSpec
    exam: DceExam
    masks: Masks
    tissues: Array
    enhancing: Array

    def fgt_percent(self, side: Side) -> float:
        """The gland's true share of a breast, without lesions."""
        breast = (self.masks.breast == SIDE_LABELS[side]) & (self.masks.lesions == 0)
        return float(100 * self.masks.fgt[breast].mean())

    def enhancing_percent(self, side: Side) -> float:
        """The true share of a breast's gland that rises by ``background_enhancement``."""
        return float(100 * self.enhancing[(self.masks.breast == SIDE_LABELS[side]) & (self.masks.fgt != 0)].mean())

    def displacement_mm(self, phase: int, lps_mm: Array) -> Array:
        """For (..., 3) positions in a phase: the LPS step to where that tissue was before contrast."""
        return np.stack(_displacement_mm(self.spec, phase, *np.moveaxis(lps_mm, -1, 0)), axis=-1)


def make_phantom(spec: PhantomSpec | None = None) -> Phantom:
    spec = spec or PhantomSpec()
    rng = np.random.default_rng(spec.seed)
    grid = spec.standard_grid()
    anatomy = draw_anatomy(spec, grid, rng)
    x, y, _ = coordinates(grid)
    shading = 1 + spec.bias * (0.4 * np.sin(x / 90) - np.tanh((y + 20) / 70))
    mottle = texture(grid, 1.5, rng)
    mottle = 1 + 0.07 * mottle * (anatomy.tissues != Tissue.IMPLANT)
    baseline = _baseline(anatomy, _fat_signal(spec, grid)) * mottle

    phases = []
    for index in range(spec.posts + 1):
        time_s = (index - 1) * spec.interval_s if index else None
        since_injection_s = 0 if time_s is None else time_s + FIRST_POST_AFTER_INJECTION_S
        signal = baseline * (1 + spec.contrast * _enhancement(spec, anatomy, since_injection_s))
        signal = _moved(ndimage.gaussian_filter(signal, 0.5), spec, index, grid) * shading
        phases.append(Phase(_magnitude(signal, spec, rng), time_s, f"phantom phase {index}"))

    plain_t1 = _plain_t1(_baseline(anatomy, _PLAIN_FAT) * mottle * shading, spec, rng) if spec.plain_t1 else None
    phantom = Phantom(spec, DceExam(grid, tuple(phases), plain_t1), anatomy.masks, anatomy.tissues, anatomy.enhancing)
    if spec.plane == "axial":
        return phantom
    return replace(
        phantom,
        exam=phantom.exam.reoriented(_SAGITTAL),
        masks=phantom.masks.reoriented(_SAGITTAL),
        tissues=_SAGITTAL.array(phantom.tissues),
        enhancing=_SAGITTAL.array(phantom.enhancing),
    )


def _magnitude(signal: Array, spec: PhantomSpec, rng: np.random.Generator) -> Array:
    real, imaginary = spec.noise * rng.standard_normal((2, *signal.shape), np.float32)
    return np.rint(GLAND_SIGNAL * np.hypot(signal + real, imaginary)).astype(np.float32)


def _plain_t1(signal: Array, spec: PhantomSpec, rng: np.random.Generator) -> Volume:
    grid = spec.standard_grid()
    own = grid.respaced(grid.spacing_mm * (1.1, 0.9, 0.9))
    to_scan = np.linalg.inv(grid.affine) @ own.affine
    offset = to_scan[:3, 3] + spec.motion_mm * np.array([0.48, 0.64, 0.6]) / grid.spacing_mm
    signal = ndimage.gaussian_filter(signal, 0.4)
    signal = ndimage.affine_transform(signal, to_scan[:3, :3], offset, own.shape, order=1, mode="nearest")
    return Volume(_magnitude(signal, spec, rng), own)


def _fat_signal(spec: PhantomSpec, grid: Grid) -> Array | float:
    if not spec.fat_saturated:
        return _PLAIN_FAT
    x, y, z = coordinates(grid)
    build = Build.of(spec)
    medial_x = (build.x_mm - 0.8 * build.radius_mm) * (-1 if x.max() < 0 else 1)
    failure = np.exp(-(((x - medial_x) / 24) ** 2 + ((y + 25) / 36) ** 2 + (z / 40) ** 2))
    return _SATURATED_FAT + spec.failed_saturation * (_PLAIN_FAT - _SATURATED_FAT) * failure


def _baseline(anatomy: Anatomy, fat: Array | float) -> Array:
    signal = dict.fromkeys(Tissue, 1.0) | {
        Tissue.AIR: 0.0,
        Tissue.VESSEL: 0.8,
        Tissue.MUSCLE: 0.85,
        Tissue.LUNG: 0.06,
        Tissue.HEART: 0.8,
        Tissue.IMPLANT: 0.75,
    }
    image = np.array(list(signal.values()), np.float32)[anatomy.tissues]
    np.copyto(image, fat, where=anatomy.tissues == Tissue.FAT)
    image[anatomy.masks.lesions != 0] = 0.95
    return image


def _enhancement(spec: PhantomSpec, anatomy: Anatomy, since_injection_s: float) -> Array:
    """The rise in signal as a share of the unenhanced signal."""
    gland = min(spec.background_enhancement, _RESTING_ENHANCEMENT)
    curves = dict.fromkeys(Tissue, (0.0, 0.0, 0.0)) | {
        Tissue.FAT: (0, 0.02, 0.03),
        Tissue.SKIN: (0, 0.1, 0.2),
        Tissue.GLAND: (0, gland, 2 * gland),
        Tissue.NIPPLE: (0, 0.4, 0.7),
        Tissue.VESSEL: (0, 2.2, 1.4),
        Tissue.MUSCLE: (0, 0.1, 0.15),
        Tissue.HEART: (0, 3.0, 1.8),
    }
    image = np.array([np.interp(since_injection_s, _KNOTS_S, curve) for curve in curves.values()], np.float32)
    image = image[anatomy.tissues]
    image[anatomy.enhancing] = np.interp(since_injection_s, _KNOTS_S, np.arange(3) * spec.background_enhancement)
    for number, lesion in enumerate(spec.lesions, start=1):
        image[anatomy.masks.lesions == number] = np.interp(
            since_injection_s, _KNOTS_S, _LESION_ENHANCEMENT[lesion.curve]
        )
    return image


def _displacement_mm(spec: PhantomSpec, phase: int, x: Array, y: Array, z: Array) -> list[Array]:
    """A slow sag that grows with each phase, differs between the breasts and changes volume very little."""
    size = spec.motion_mm * phase / max(spec.posts, 1)
    # Each part is constant along its own axis, so the field is free of divergence. Its length is at most ``size``.
    parts = (0.6 * np.sin(y / 50 + z / 90), 0.6 * np.sin(x / 55 + z / 70), 0.53 * np.cos(y / 60 - x / 110 + 1.5))
    return list(np.broadcast_arrays(*(size * part for part in parts)))


def _moved(image: Array, spec: PhantomSpec, phase: int, grid: Grid) -> Array:
    if phase == 0 or spec.motion_mm == 0:
        return image
    steps_mm = _displacement_mm(spec, phase, *coordinates(grid))[::-1]
    indices = np.indices(grid.shape, np.float32)
    for axis, step_mm in enumerate(steps_mm):
        indices[axis] += step_mm / grid.spacing_mm[axis]
    return ndimage.map_coordinates(image, indices, order=2, mode="nearest")
