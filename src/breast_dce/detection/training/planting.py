"""Planting lesions, lymph nodes and vessels in a host."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from breast_dce.core.grid import Array, Box
from breast_dce.core.tissues import AROUND_BREAST, BREAST, Tissue, is_any
from breast_dce.detection.training.host import Host, Truth, random_places
from breast_dce.detection.training.simulation import smooth_noise
from breast_dce.detection.training.tumours import is_mass
from breast_dce.imaging.resample import smoothed
from breast_dce.training.augment import log_uniform

_INNER = (Tissue.FAT, Tissue.GLAND, Tissue.VESSEL)
_ML_PER_LESION = 22.0
_LEAST_EXCESS = 1.25
"""A planted lesion enhances at least this many times as much as the tissue that it replaces."""


def vessel_rise(host: Host) -> float:
    """Measure how much the cores of a host's own vessels enhance, or its brightest healthy tissue."""
    healthy = _healthy(host)
    return float(np.percentile((host.phases[1] - host.phases[0])[healthy], 99.9)) if healthy.any() else 1.0


def plant_lesions(host: Host, tumours: Sequence[Array], usual_rise: float, rng: Generator) -> None:
    """Plant many small lesions, and at times one or two large ones. Most enhance about as much as ``usual_rise``."""
    healthy = _healthy(host)
    sizes_mm = [log_uniform(rng, 14, 65) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))]
    most = np.clip(np.count_nonzero(healthy) * host.grid.voxel_ml / _ML_PER_LESION, 12, 45)
    sizes_mm += [log_uniform(rng, 4.3, 13) for _ in range(int(most * rng.uniform(0.3, 1)))]
    for size_mm in sizes_mm:
        room = healthy & (host.gland if rng.random() < 0.4 + 0.4 * (size_mm > 14) else True)
        for center in random_places(room & ~host.axillae if rng.random() < 0.8 else room, 4, rng):
            box, offsets_mm = host.box_around(center, 0.7 * size_mm + 5)
            if not np.isin(host.truth[box], (Truth.LESION, Truth.UNKNOWN, Truth.NODE)).any():
                wanted = (usual_rise if rng.random() < 0.7 else 1.2) * log_uniform(rng, 0.6, 1.6)
                _plant(host, box, _lesion(offsets_mm, size_mm, host, box, tumours, rng), max(wanted, 0.4), rng)
                break


def plant_nodes(host: Host, rng: Generator) -> None:
    """Plant oval nodes, some with a fatty hilum, in the axilla and beside the sternum."""
    places = [(center, 14) for center in random_places(host.axillae & ~host.gland, int(rng.integers(1, 6)), rng)]
    places += [(center, 5) for center in random_places(host.mammary, int(rng.integers(2)), rng)]
    for center, largest_mm in places:
        radii_mm = log_uniform(rng, 2.2, largest_mm) * np.array([1, rng.uniform(1, 1.3), rng.uniform(1, 1.9)])
        box, offsets_mm = host.box_around(center, radii_mm.max() + 3)
        if np.isin(host.truth[box], (Truth.LESION, Truth.UNKNOWN)).any():
            continue
        turned = offsets_mm @ Rotation.random(rng=rng).as_matrix() / radii_mm
        share = _soft(radii_mm[0] * (1 - np.linalg.norm(turned, axis=-1)), host)
        if rng.random() < 0.45:
            hilum = 0.6 - np.linalg.norm(turned - (rng.uniform(0.3, 0.8), 0, 0), axis=-1)
            share *= 1 - _soft(radii_mm[0] * hilum, host)
        share *= (host.tissues[box] != Tissue.AIR) & ((largest_mm < 10) | (host.tissues[box] != Tissue.MUSCLE))
        pre, rise = rng.uniform(0.6, 1.2), log_uniform(rng, 0.35, 1.7)
        _replace(host, box, share, pre + rise * np.array([0, 1, rng.uniform(0.7, 1.15)]).reshape(3, 1, 1, 1), rng)
        host.truth[box][share > 0.3] = Truth.NODE


def plant_vessels(host: Host, usual_rise: float, rng: Generator) -> None:
    """Draw winding, branching tubes of uneven width, with hairpin bends that look like beads."""
    room = is_any(host.tissues, (*_INNER, *AROUND_BREAST)) & (host.tissues != Tissue.OTHER_SKIN) | host.mammary
    spacing_mm, lines = host.grid.spacing_mm, np.zeros((2, *host.grid.shape), np.float32)
    starts = list(random_places(room, int(rng.integers(3, 22)), rng))
    for number in range(2 * len(starts)):
        count, radius_mm = int(rng.integers(60, 300)), log_uniform(rng, 0.5, 1.9)
        bends = rng.normal(0, log_uniform(rng, 0.03, 0.3), (count, 3)) * (1 + 4 * (rng.random((count, 1)) < 0.02))
        heading = ndimage.gaussian_filter1d(rng.normal(0, (0.6, 1, 0.6)) + np.cumsum(bends, axis=0), 2, axis=0)
        path = starts[number] + np.cumsum(0.5 * heading / np.linalg.norm(heading, axis=1)[:, None], axis=0) / spacing_mm
        starts.append(path[rng.integers(count)])
        width = np.exp(4 * ndimage.gaussian_filter1d(rng.normal(0, 0.3, count), 6)) * np.hanning(count) ** 0.25
        inside = ((path > -0.5) & (path < np.subtract(host.grid.shape, 0.5))).all(axis=1)
        filled = np.pi * radius_mm**2 * 0.5 * width / spacing_mm.prod()
        np.add.at(lines[int(radius_mm > 1.1)], tuple(np.rint(path[inside]).astype(int).T), filled[inside])
    share = smoothed(lines[0], np.maximum(0.65 / spacing_mm, 0.4)) + smoothed(lines[1], 1.0 / spacing_mm)
    share = share.clip(0, 1) * room * (host.truth != Truth.LESION)
    rise = (
        max(usual_rise, 0.5)
        * log_uniform(rng, 0.8, 2)
        * np.array([0, 1, rng.uniform(0.6, 1.05)], np.float32).reshape(3, 1)
    )
    drawn = share > 0.01
    host.phases[:, drawn] += share[drawn] * (rise + 0.5 * np.maximum(0.8 - host.phases[0][drawn], -0.5))
    host.truth[(share > 0.15) & np.isin(host.truth, (Truth.UNNAMED, Truth.BACKGROUND))] = Truth.VESSEL


def _healthy(host: Host) -> Array:
    return is_any(host.tissues, _INNER) & (host.truth != Truth.LESION) & (host.truth != Truth.UNKNOWN)


def _lesion(
    offsets_mm: Array, size_mm: float, host: Host, box: Box, tumours: Sequence[Array], rng: Generator
) -> tuple[Array, Array]:
    """Return a lesion's share of each voxel, and its (3, z, y, x) signal, with an early rise of about 1."""
    turned = offsets_mm @ Rotation.random(rng=rng).as_matrix().astype(np.float32)
    suitable = [tumour for tumour in tumours if (is_mass(tumour) if size_mm < 14 else max(tumour.shape) > size_mm / 2)]
    if suitable and rng.random() < 0.7:
        return _real_lesion(suitable[rng.integers(len(suitable))], turned, size_mm, host)
    radii = size_mm / 2 * np.array([1, *rng.uniform(0.6 if size_mm < 14 else 0.35, 1, 2)])
    texture = smooth_noise(host.grid.cropped(box), max(size_mm / rng.uniform(3, 9), 2.5), rng)
    depth_mm = radii.min() * (1 - np.linalg.norm(turned / radii, axis=-1) + rng.uniform(0, 0.25) * texture)
    share = _soft(depth_mm, host)
    if size_mm > 18 and rng.random() < 0.4:
        # Non-mass enhancement is clumped, and follows the gland.
        clumps = (
            smooth_noise(host.grid.cropped(box), rng.uniform(2.5, 6), rng) + host.gland[box] + rng.uniform(-0.7, 0.6)
        )
        share *= clumps.clip(0, 1)
    rise = (
        1 + rng.uniform(0, 0.2) * texture - max(rng.uniform(-0.8, 0.8), 0) * _soft(depth_mm - 0.45 * radii.min(), host)
    )
    pre = np.full_like(rise, rng.uniform(0.75, 1.1))
    return share, np.stack([pre, pre + rise, pre + rise * rng.uniform(0.6, 1.7)])


def _real_lesion(tumour: Array, offsets_mm: Array, size_mm: float, host: Host) -> tuple[Array, Array]:
    step_mm = size_mm / max(tumour.shape[1:])
    # Each voxel of the host averages the part of the tumour that it covers, as a scanner would.
    blur = np.hypot(0.33 * float(np.mean(host.grid.spacing_mm)) / step_mm, (1.2, 0.4, 0.4))
    pad = int(2 * blur.max()) + 1
    layers = np.pad(np.concatenate([tumour[:3] * tumour[3], tumour[3:]]), ((0, 0), *((pad, pad),) * 3))
    indices = np.moveaxis(offsets_mm / step_mm + ndimage.center_of_mass(layers[3]), -1, 0)
    *signal, share = (ndimage.map_coordinates(layer, indices, order=1) for layer in smoothed(layers, blur))
    pre, early, late = np.divide(signal, share + 1e-4)
    usual = max(float(np.median((tumour[1] - tumour[0])[tumour[3] > 0])), 0.1)
    return share, np.stack([pre, pre + (early - pre) / usual, pre + (late - pre) / usual])


def _plant(host: Host, box: Box, lesion: tuple[Array, Array], rise: float, rng: Generator) -> None:
    share, signal = lesion
    share = share * is_any(host.tissues[box], (*BREAST, *AROUND_BREAST))
    if share.max() < 0.3:
        return
    before = host.phases[:, *box]
    rise = max(rise, _LEAST_EXCESS * float(np.average(before[1] - before[0], weights=share)))
    pre = signal[0] if rng.random() < 0.55 else smoothed(before[0], 0.6)
    _replace(host, box, share, pre + rise * (signal - signal[0]), rng)
    truth = host.truth[box]
    truth[smoothed(share, 1.5 / host.grid.spacing_mm) > 0.06 * share.max()] = Truth.UNKNOWN
    truth[share > 0.35 * share.max()] = Truth.LESION


def _replace(host: Host, box: Box, share: Array, signal: Array, rng: Generator) -> None:
    """Most findings keep the noise of their place, or a network would learn that a finding is what has none."""
    before = host.phases[:, *box]
    before += share * (signal - (smoothed(before, 0.8) if rng.random() < 0.7 else before))


def _soft(depth_mm: Array, host: Host) -> Array:
    """Estimate how much of each voxel lies inside a surface, from its signed distance."""
    return np.clip(depth_mm / (1.3 * host.grid.spacing_mm.mean()) + 0.5, 0, 1).astype(np.float32)
