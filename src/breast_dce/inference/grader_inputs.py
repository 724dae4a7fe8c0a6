"""What a grader sees. Training and inference both make their input here, in two steps.

``make_samples`` draws a source from an analysis, at no more than the size that its study used, so that a cohort's can
be kept on disk. ``network_input`` brings it to a recipe's view and size.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from breast_dce.core.errors import InputError
from breast_dce.core.findings import Findings
from breast_dce.core.grid import Array, Volume, bounding_box
from breast_dce.core.masks import CHEST, SIDE_LABELS, Side
from breast_dce.core.orientation import standardized
from breast_dce.core.result import Analysis
from breast_dce.imaging.resample import as_tensor
from breast_dce.io.grades import Part
from breast_dce.measure.background import bpe_map, slab_mips
from breast_dce.measure.parenchyma import BPE_THRESHOLD_PERCENT, Parenchyma, gland_mask
from breast_dce.measure.regions import lesion_regions
from breast_dce.measure.timing import early_and_late_of

GRADER_INPUTS = "projections of each breast without its lesions, or an axial T1 of both, and the measurements"
"""Written on model cards, so that a model made for another input is refused."""
T1_RANGE = 4.0
"""From the darkest voxel of a T1 to the brightest. It stands for the study's 255, and gives about unit deviation."""
_SLABS_PX, _MAPS_PX, _SLICES_PX, _VOLUME_SHAPE = 224, 128, 512, (72, 128, 128)
_THICKNESS_UNIT_MM = 20.0


class Sample(NamedTuple):
    """``picture`` is (channel or slice, y, x). Only the default graders have ``measures``."""

    picture: Tensor
    measures: Tensor


Samples = dict[Part, Sample]


def make_samples(source: str, analysis: Analysis, findings: Findings) -> Samples:
    """Of one of ``SOURCES``. An exam that cannot supply it is refused with the reason."""
    if not findings.density:
        raise InputError(findings.unknown["density"])
    if analysis.masks.doubt and not analysis.masks.checked:
        raise InputError(analysis.masks.doubt)
    return SOURCES[source](analysis, findings)


def network_input(view: str, picture: Tensor, size_px: int) -> Tensor:
    """The (n, channel or slice, y, x) pictures whose scores are averaged."""
    picture = picture.float()
    if view == "t1-volume":
        return _resized(picture, (round(size_px * _VOLUME_SHAPE[0] / _VOLUME_SHAPE[1]), size_px, size_px))[None]
    if view == "mip":
        picture = picture.amax(dim=0, keepdim=True)
    picture = _resized(picture, (len(picture), size_px, size_px))
    if view not in ("slabs", "mip"):
        return picture[None]
    spread, mean = torch.std_mean(picture, dim=(1, 2), keepdim=True)
    return ((picture - mean) / spread.clamp_min(1e-6))[:, None].expand(-1, 3, -1, -1)


def kmeans_breasts(analysis: Analysis) -> Array:
    """The BPE study's mask, with side labels: all but the darkest of three clusters of the pre-contrast signal.

    The study does not say how it cut off the chest. Here the anatomical masks do that, and give each breast's box.
    """
    from scipy.cluster.vq import kmeans2

    pre, masks = analysis.exam.pre.array, analysis.masks
    # On square roots, saturated fat is a cluster of its own, and not part of the air's.
    values = np.sqrt(np.maximum(pre[::3, ::3, ::3], 0), dtype=float).ravel()
    centres, _ = kmeans2(values, np.linspace(0.1, 0.9, 3) * np.percentile(values, 99), minit="matrix")
    darkest_tissue = np.sort(centres)[:2].mean() ** 2
    labels = np.zeros_like(masks.breast)
    for label in SIDE_LABELS.values():
        box = bounding_box(masks.breast == label)
        for image, body, into in zip(pre[box], masks.body[box], labels[box], strict=True):
            into[ndimage.binary_fill_holes((image > darkest_tissue) | (body == CHEST)) & (body != CHEST)] = label
    return labels


def _study_slabs(analysis: Analysis, findings: Findings) -> Samples:
    if findings.bpe is None:
        raise InputError(findings.unknown["bpe"])
    masks = replace(analysis.masks, breast=_without_lesions(analysis, kmeans_breasts(analysis)))
    mips = {side: slabs.stacked() for side, slabs in slab_mips(replace(analysis, masks=masks)).items()}
    if not mips:
        raise InputError("The k-means mask found no breast.")
    return {side: _sample(_squared(one / max(one.max(), 1e-6), analysis, _SLABS_PX)) for side, one in mips.items()}


def _bpe_maps(analysis: Analysis, findings: Findings) -> Samples:
    """The MIP in units of the gland's own signal, and how deep the enhancing gland and all gland are."""
    if findings.bpe is None or findings.density is None or (enhancement := bpe_map(analysis)) is None:
        raise InputError(findings.unknown["bpe"])
    masks, samples = analysis.masks, Samples()
    early = analysis.exam.phases[early_and_late_of(analysis.exam.phases)[0]].array
    background, fgt = _without_lesions(analysis, masks.breast), gland_mask(analysis)
    for side, bpe in findings.bpe.items():
        if bpe.percent is None:
            continue
        box, inside = _breast(analysis, side)
        inside &= background[box] != 0
        pre, gland = analysis.exam.pre.array[box], inside & (fgt[box] != 0)
        mip = ((early[box] - pre) * inside).max(axis=0, initial=0) / np.median(pre[gland & (pre > 0)])
        enhancing = gland & (enhancement.array[box] > BPE_THRESHOLD_PERCENT)
        maps = np.stack([mip.clip(max=4), _depth(enhancing, analysis), _depth(gland, analysis)])
        measures = [math.sqrt(bpe.percent), bpe.percent, math.asinh((bpe.median_enhancement_percent or 0) / 20)]
        measures += [math.log1p(bpe.enhancing_ml or 0), math.log1p(findings.density[side].percent or 0)]
        samples[side] = _sample(_squared(maps, analysis, _MAPS_PX), measures)
    if not samples:
        raise InputError(findings.unknown[f"bpe.{next(iter(findings.bpe))}"])
    return samples


def _density_maps(analysis: Analysis, findings: Findings) -> Samples:
    """How deep the breast and its gland are, and their ratio. They look alike with and without fat saturation."""
    masks, fgt, samples = analysis.masks, gland_mask(analysis), Samples()
    for side, density in (findings.density or {}).items():
        box, inside = _breast(analysis, side)
        gland = inside & (fgt[box] != 0)
        if masks.lesions is not None:
            gland &= masks.lesions[box] == 0
        whole, dense = _depth(inside, analysis), _depth(gland, analysis)
        maps = np.stack([whole / 4, dense, 4 * dense / np.maximum(whole, 1)])
        percent = density.percent or 0
        measures = [math.log1p(percent), percent, math.log1p(density.fgt_ml or 0), math.log1p(density.breast_ml or 0)]
        samples[side] = _sample(_squared(maps, analysis, _MAPS_PX), measures)
    return samples


def _study_t1(saturated: bool, whole: bool, analysis: Analysis, findings: Findings) -> Samples:
    if len(findings.density or {}) < len(SIDE_LABELS):
        raise InputError("The exam shows one breast, and the published density graders need both in one picture.")
    image = _t1(analysis, saturated).array
    low, high, mean = float(image.min()), float(image.max()), float(image.mean())
    middle = len(image) // 2
    shown = image if whole else image.take([middle - 1, middle, middle + 1], axis=0, mode="clip")
    shape = np.minimum(shown.shape, _VOLUME_SHAPE if whole else _SLICES_PX).tolist()
    return {"both": _sample((_resized(as_tensor(shown), shape) - mean) * T1_RANGE / (high - low))}


def _t1(analysis: Analysis, saturated: bool) -> Volume:
    exam = analysis.exam
    if exam.plain_t1 is not None and not saturated:
        return standardized(exam.plain_t1)
    if _is_fat_saturated(analysis) != saturated:
        raise InputError(
            f"The exam has no T1 {'with' if saturated else 'without'} fat saturation, which the grader needs."
        )
    return exam.pre


def _is_fat_saturated(analysis: Analysis) -> bool:
    """Without saturation, fat is brighter than gland and far brighter than what lies behind the chest wall."""
    masks, sample = analysis.masks, (slice(None, None, 2),) * 3
    pre, gland = analysis.exam.pre.array[sample], masks.fgt[sample] != 0
    fat = pre[(masks.breast[sample] != 0) & ~gland]
    water = pre[gland] if gland.any() else pre[masks.body[sample] == CHEST]
    return bool(not water.size or np.median(fat) < np.percentile(water, 50 if gland.any() else 95))


def _without_lesions(analysis: Analysis, breasts: Array) -> Array:
    """With the same margin around them as the measurement of BPE leaves out."""
    masks = analysis.masks
    if masks.lesions is None or not (lesions := lesion_regions(masks.lesions, masks.grid)):
        return breasts
    kept = Parenchyma(replace(masks, breast=breasts, fgt=breasts), lesions.values()).background()
    background = np.zeros_like(breasts)
    background[kept] = breasts[kept]
    return background


def _breast(analysis: Analysis, side: Side) -> tuple[tuple[slice, ...], Array]:
    inside = analysis.masks.breast == SIDE_LABELS[side]
    box = bounding_box(inside)
    return box, inside[box]


def _depth(mask: Array, analysis: Analysis) -> Array:
    return mask.sum(axis=0) * analysis.masks.grid.spacing_mm[0] / _THICKNESS_UNIT_MM


def _squared(maps: Array, analysis: Analysis, most_px: int) -> Tensor:
    """Axial maps in the middle of a field that is square in millimetres."""
    pixel_mm = analysis.masks.grid.spacing_mm[1:]
    rows, columns = (np.rint(np.max(pixel_mm * maps.shape[1:]) / pixel_mm) - maps.shape[1:]).astype(int).tolist()
    padded = functional.pad(as_tensor(maps), (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2))
    return _resized(padded, np.minimum(padded.shape, most_px).tolist())


def _resized(picture: Tensor, shape: list[int] | tuple[int, ...]) -> Tensor:
    """Linear, and averaged where it shrinks."""
    picture = functional.interpolate(picture[None], shape[1:], mode="bilinear", antialias=True)
    if picture.shape[1] == shape[0]:
        return picture[0]
    across = functional.interpolate(picture.transpose(1, 2), (shape[0], shape[2]), mode="bilinear", antialias=True)
    return across[0].transpose(0, 1)


def _sample(picture: Tensor, measures: list[float] | None = None) -> Sample:
    return Sample(picture.half().contiguous(), torch.tensor(measures or []))


SOURCES: dict[str, Callable[[Analysis, Findings], Samples]] = {
    "slabs": _study_slabs,
    "bpe-maps": _bpe_maps,
    "density-maps": _density_maps,
    "plain-slices": partial(_study_t1, False, False),
    "plain-volume": partial(_study_t1, False, True),
    "saturated-slices": partial(_study_t1, True, False),
    "saturated-volume": partial(_study_t1, True, True),
}
