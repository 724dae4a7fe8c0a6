"""Fat that escaped saturation, and is as bright as gland. Arrays are in standard order, with voxels of ``FIELD_MM``."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array
from breast_dce.imaging.levels import FIELD_MM, blurred, signal_floor
from breast_dce.imaging.morphology import dilate, grow, shrink
from breast_dce.imaging.resample import smoothed

SHADING_PER_MM, EDGE_PER_MM = 0.02, 0.13
"""Slopes of the log signal. Failed saturation lies between the coil's shading and the edge of gland."""
AGREEMENT = 0.4
OUTSHINING = 1.35
LEAST_CONTACT_MM2 = 400.0
FLANK_STEPS = 8
DEEP_STEPS, LEAST_DEEP_SHARE = 5, 0.25


def brightens_toward_skin(image: Array, region: Array, air: Array) -> Array:
    """Saturation fails from the surface inward, so such fat is a steady ramp that ends at the skin.

    Gland is level, or has sharp edges that face all ways.
    """
    shade = np.log(np.maximum(image, 0) + signal_floor(image, region))
    outward = _slopes(blurred(air, 12), np.ones_like(region))
    outward /= np.linalg.norm(outward, axis=0) + 1e-4
    slopes = _slopes(shade, region)
    steepness = np.linalg.norm(slopes, axis=0)
    votes = (slopes * outward).sum(axis=0) / (steepness + SHADING_PER_MM) * (steepness < EDGE_PER_MM)
    total, weight = smoothed(np.stack([votes * region, region]), 4 / FIELD_MM)
    return _touching(region & (total > AGREEMENT * weight), grow(air, 2), 0)


def outshines_gland(image: Array, gland: Array, air: Array, beside_skin: Array) -> Array:
    """Where saturation fails altogether the ramp levels off, and fat is brighter than the gland deep in the breast."""
    deep = gland & ~grow(air, DEEP_STEPS)
    if not deep.any():
        return deep
    return broad_patches(gland & (image > OUTSHINING * np.median(image[deep])), beside_skin)


def is_thin(region: Array, air: Array) -> bool:
    """Whether most lies by the skin. What little is deep is then far from the coil, and any gland outshines it."""
    return bool(np.mean(~grow(air, DEEP_STEPS)[region]) < LEAST_DEEP_SHARE)


def with_flanks(patches: Array, image: Array, allowed: Array) -> Array:
    """The patches and the gentle slopes that lead down from them."""
    steepest = np.exp(-EDGE_PER_MM * FIELD_MM)
    for _ in range(FLANK_STEPS if patches.any() else 0):
        above = dilate(image * patches)
        patches = patches | allowed & grow(patches, 1) & (image < 0.95 * above) & (image > steepest * above)
    return patches


def broad_patches(mask: Array, beside_skin: Array) -> Array:
    """The thick parts that lie broadly against the skin, where gland has a layer of fat."""
    return _touching(grow(shrink(mask, 1), 2) & mask, beside_skin, LEAST_CONTACT_MM2)


def _touching(mask: Array, layer: Array, least_mm2: float) -> Array:
    parts, count = ndimage.label(mask)
    return (np.bincount(parts[mask & layer], minlength=count + 1) * FIELD_MM**2 > least_mm2)[parts]


def _slopes(image: Array, region: Array) -> Array:
    """Per millimetre along each axis, from neighbours in the region alone."""
    slopes = np.zeros((3, *image.shape), np.float32)
    for axis in range(3):
        values, inside, slope = (np.moveaxis(array, axis, 0) for array in (image, region, slopes[axis]))
        pairs, count = inside[1:] & inside[:-1], np.zeros(values.shape, np.float32)
        steps = (values[1:] - values[:-1]) * pairs / FIELD_MM
        for end in (slice(1, None), slice(-1)):
            slope[end] += steps
            count[end] += pairs
        slope /= np.maximum(count, 1)
    return slopes
