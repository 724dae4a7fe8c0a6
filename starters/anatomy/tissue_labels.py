"""Turn a subject's outlines and its image into a tissue map. ``README.md`` describes the outlines."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage
from skimage.draw import polygon2mask

from breast_dce.core.grid import Array, Volume
from breast_dce.core.tissues import Partial, Tissue
from breast_dce.imaging.resample import smoothed

SKIN_MM, THICK_SKIN_MM, NIPPLE_MM = 2.0, 5.0, 7.0
SHORTEST_VESSEL_MM = 18.0


def tissue_labels(image: Volume, subject: dict[str, Any]) -> Array:
    """Return the labels on the image's grid, which is in standard order."""
    spacing_mm = image.grid.spacing_mm
    region = {name: region_mask(subject, name, image) for name in subject["regions"]}
    empty = np.zeros(image.grid.shape, bool)
    body, chest = region["body"], region.get("chest", empty)
    superficial = body & ~chest
    depth_mm = ndimage.distance_transform_edt(body, spacing_mm)
    breast, zone = superficial & region["breast"], superficial & region["breast"] & region.get("gland", empty)
    signal = smoothed(image.array, 0.6 / spacing_mm)
    if subject["gland"] == "dark":
        signal = 1 / np.maximum(signal, 0.1 * signal.max())
    water, contrast = _water_share(signal, superficial & (depth_mm > 3), zone, spacing_mm, subject)

    skin = (depth_mm <= SKIN_MM) | (~zone & (water > 0.5) & (depth_mm <= THICK_SKIN_MM))
    gland = zone & (water > 0.5) & ~skin
    lining = superficial & ~zone & ~skin & (water > 0.5) & (smoothed(chest, 1.5 / spacing_mm) > 0.1)
    ridge = (smoothed(signal, 0.7 / spacing_mm) - smoothed(signal, 3 / spacing_mm)) / contrast
    vessel = superficial & ~skin & ~zone & ~lining & (water > 0.6) & (ridge > 0.35)
    # Fat that escaped saturation is bright too, but thick.
    thick = smoothed(smoothed(vessel, 2.5 / spacing_mm) > 0.55, 3 / spacing_mm) > 0.02
    vessel = _long_parts(vessel & ~thick, spacing_mm)
    if subject["after_contrast"]:
        vessel |= _tubes(signal, gland & (water > 0.8) & (ridge > 0.4), spacing_mm)

    labels = np.zeros(image.grid.shape, np.uint8)
    for mask, label in (
        (body, Tissue.OTHER_FAT),
        (superficial & region.get("axilla", empty), Tissue.AXILLA),
        (superficial & skin, Tissue.OTHER_SKIN),
        (vessel, Tissue.OTHER_VESSEL),
        (superficial & region.get("maybe_breast", empty), Partial.ANY_SUPERFICIAL),
        (breast, Tissue.FAT),
        (gland, Tissue.GLAND),
        (breast & vessel, Tissue.VESSEL),
        (breast & skin, Tissue.SKIN),
        (breast & (depth_mm > SKIN_MM) & (subject["gland"] == "unclear"), Partial.ANY_BREAST),
        (body & chest | lining, Tissue.MUSCLE),
        (body & chest & region.get("cavity", empty), Tissue.CHEST_CAVITY),
        (region.get("unclear", empty) & ~breast, Partial.NOT_BREAST),
    ):
        labels[mask] = label
    for center in subject["nipples"]:
        labels[superficial & (_distance_mm(image, center) <= NIPPLE_MM)] = Tissue.NIPPLE
    for *center, radius_mm in subject["nodes"]:
        distance_mm = _distance_mm(image, center)
        core, shell = distance_mm <= max(0.6 * radius_mm, 2), (distance_mm > radius_mm) & (distance_mm < radius_mm + 5)
        cut = (np.percentile(signal[core], 80) + np.median(signal[shell])) / 2
        labels[superficial & (distance_mm <= 1.4 * radius_mm) & (signal > cut)] = Tissue.NODE
    return labels


def region_mask(subject: dict[str, Any], name: str, image: Volume) -> Array:
    """Fill a region's polygons, and interpolate their signed distances between the outlined slices."""
    axis, outlined = subject["axis"], {int(key): value for key, value in subject["regions"][name].items()}
    count, *shape = np.moveaxis(image.array, axis, 0).shape
    distances = []
    for polygons in outlined.values():
        inside = np.zeros(shape, bool)
        for corners in polygons:
            inside ^= polygon2mask(shape, np.reshape(corners, (-1, 2)))
        # An empty slice has no distance to an edge, so all are limited to a few voxels.
        near = [ndimage.distance_transform_edt(part).clip(0, 8) if not part.all() else 8 for part in (inside, ~inside)]
        distances.append((near[0] * inside - near[1] * ~inside).astype(np.float32))
    places = np.interp(np.arange(count), list(outlined), np.arange(len(outlined)))
    slices = [(1 - at % 1) * distances[int(at)] + at % 1 * distances[int(np.ceil(at))] > 0 for at in places]
    return np.stack(slices, axis)


def _water_share(
    signal: Array, inner: Array, zone: Array, spacing_mm: Array, subject: dict[str, Any]
) -> tuple[Array, Array]:
    """Scale the signal to 0 in the nearby fat and 1 in the nearby gland. Also return the step between the two."""
    # Without a floor under gland's brightness, the noise of a fatty breast would be split into fat and gland.
    least = subject["least_gland_to_fat"]

    def local_mean(mask: Array, sigma_mm: float, elsewhere: Array | float, image: Array = signal) -> Array:
        total, weight = smoothed(np.stack([image * mask, mask]), sigma_mm / spacing_mm)
        return (total + 0.003 * elsewhere) / (weight + 0.003)

    # Halfway up the nearby edges is a fair first cut, however much of the breast is gland.
    window = 2 * np.rint(2 / spacing_mm).astype(int) + 1
    high = ndimage.maximum_filter(signal * inner, window)
    low = ndimage.minimum_filter(np.where(inner, signal, signal.max()), window)
    usual = float(np.percentile(signal[inner], 30))
    cut = local_mean(zone & inner & (high > least * low), 12, 1.4 * usual, (high + low) / 2)
    may_be_fat = inner & np.where(zone, signal < cut, signal < 1.15 * smoothed(signal, 3 / spacing_mm))
    fat = local_mean(may_be_fat, 15, usual)
    for _ in range(2):
        is_fat = may_be_fat & (~zone | (signal < 1.15 * fat))
        fat = local_mean(is_fat, 6, local_mean(is_fat, 15, fat))
    fat = np.where(zone, np.minimum(fat, 0.85 * cut), fat)
    bright = zone & (signal > 1.35 * fat)
    gland = local_mean(bright & (signal > 0.9 * local_mean(bright, 20, fat)), 20, least * fat)
    contrast = np.maximum(gland, least * fat) - fat + 1e-9
    return (signal - fat) / contrast, contrast


def _tubes(signal: Array, tried: Array, spacing_mm: Array) -> Array:
    """Find the tried voxels where the signal falls off in two directions and not in the third."""
    slopes = np.gradient(smoothed(signal, 1.2 / spacing_mm), *spacing_mm)
    hessians = np.array([[second[tried] for second in np.gradient(slope, *spacing_mm)] for slope in slopes])
    strongest, middle, weakest = np.linalg.eigvalsh(hessians.transpose(2, 0, 1)).T
    tubes = np.zeros(tried.shape, bool)
    tubes[tried] = (middle < 0.5 * strongest) & (np.abs(weakest) < -0.3 * middle)
    return _long_parts(ndimage.binary_dilation(tubes) & tried, spacing_mm)


def _long_parts(mask: Array, spacing_mm: Array) -> Array:
    parts, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    lengths_mm = [np.linalg.norm(np.shape(parts[box]) * spacing_mm) for box in ndimage.find_objects(parts)]
    return (np.array([0, *lengths_mm]) > SHORTEST_VESSEL_MM)[parts]


def _distance_mm(image: Volume, center: list[float]) -> Array:
    axes = zip(np.indices(image.grid.shape, sparse=True), center, image.grid.spacing_mm, strict=True)
    z, y, x = (np.float32((index - at) * step) ** 2 for index, at, step in axes)
    return np.sqrt(z + y + x)
