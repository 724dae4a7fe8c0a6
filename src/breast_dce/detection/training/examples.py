"""Labelled candidates, found in hosts in just the way in which an analysis finds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import torch
from numpy.random import Generator

from breast_dce.anatomy.segmenter import Segmenter
from breast_dce.core.candidates import KINDS, Kind
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Array, Volume
from breast_dce.core.tissues import Tissue
from breast_dce.detection.patches import Patches, cut_patches
from breast_dce.detection.profiles import spot_shapes
from breast_dce.detection.proposals import propose
from breast_dce.detection.scene import Scene, background_levels
from breast_dce.detection.search import heated_scene
from breast_dce.detection.training.host import Host, Truth
from breast_dce.detection.training.planting import plant_lesions, plant_nodes, plant_vessels, vessel_rise
from breast_dce.detection.training.simulation import add_scan_faults, simulate_enhancement
from breast_dce.detection.training.sources import Source
from breast_dce.imaging.resample import resample
from breast_dce.inference.heatmaps import Detectors
from breast_dce.training.augment import log_uniform

PARTS = 4
"""How many arrays ``Finder.examples`` returns."""
_KINDS_OF_TRUTH: dict[int, tuple[Kind, ...]] = {
    Truth.LESION: ("lesion",),
    Truth.VESSEL: ("vessel",),
    Truth.NODE: ("lymph node",),
    Truth.BACKGROUND: ("background enhancement",),
}
_KINDS_IN_TISSUE: dict[int, tuple[Kind, ...]] = {
    Tissue.AIR: ("artefact",),
    Tissue.SKIN: ("nipple or skin", "vessel"),
    Tissue.OTHER_SKIN: ("nipple or skin", "vessel"),
    Tissue.NIPPLE: ("nipple or skin",),
    Tissue.GLAND: ("background enhancement", "vessel"),
    Tissue.MUSCLE: ("artefact", "vessel"),
    Tissue.CHEST_CAVITY: ("artefact",),
    Tissue.NODE: ("lymph node",),
    Tissue.IMPLANT: ("artefact",),
}
"""What an unnamed spot may be, by the tissue that it lies in. In fat it is a vessel, an artefact or a thin gland."""
_IN_FAT: tuple[Kind, ...] = ("vessel", "artefact", "background enhancement")
_IN_AXILLA: tuple[Kind, ...] = ("vessel", "artefact")
_LEAST_CONTRAST, _MOST_AROUND, _LEAST_FULLNESS = 0.12, 0.5, 0.55
"""Of a spot that stands alone, and of one that is about 5 mm wide or more. The terms are those of ``spot_shapes``."""
_NEIGHBOUR_VOXELS = 8
_MOST_OF_OTHERS = 44
"""Candidates of each host that are no lesion. Half are the hottest, and half are drawn at random."""


@dataclass(frozen=True, eq=False)
class Finder:
    """The models that come before the classifier."""

    segmenter: Segmenter
    detectors: Detectors

    @torch.inference_mode()
    def examples(self, source: Source, copies: int, tumours: Sequence[Array], rng: Generator) -> list[Array]:
        """Return the arrays of ``Patches``, and an (n, kinds) mask of what each candidate may be. It may be empty.

        They are all the candidates of a dynamic exam as it was scanned, and some of each varied copy of a breast.
        """
        sides = rng.permutation(source.sides).tolist()
        wanted = [(side, False) for side in sides if source.is_dynamic]
        wanted += [(side, True) for side in islice(cycle(sides), copies)]
        hosts = [self._of_host(source, side, tumours, rng, varied) for side, varied in wanted]
        return [np.concatenate(parts) for parts in zip(*filter(None, hosts), strict=True)]

    def _of_host(
        self, source: Source, side: int, tumours: Sequence[Array], rng: Generator, varied: bool
    ) -> list[Array]:
        host = source.host(side, rng, varied=varied)
        if not source.is_dynamic:
            simulate_enhancement(host, rng)
        usual_rise = vessel_rise(host)
        if varied and rng.random() < (0.4 if source.is_dynamic else 0.8):
            plant_vessels(host, usual_rise, rng)
        healthy_rise = (host.phases[1] - host.phases[0]) * np.isin(
            host.truth, (Truth.LESION, Truth.UNKNOWN), invert=True
        )
        if varied:
            plant_nodes(host, rng)
            plant_lesions(host, tumours, usual_rise, rng)
            # Dose, timing and sequence change all enhancement together.
            strength = log_uniform(rng, *((0.6, 1.7) if source.is_dynamic else (0.4, 1.2)))
            host.phases[1:] = host.phases[0] + strength * (host.phases[1:] - host.phases[0])
            healthy_rise *= strength
            add_scan_faults(host, rng, noisy=not source.is_dynamic)
        scene = self._scene(host, has_late=host.has_late and not (varied and rng.random() < 0.2))
        _set_other_breast(scene, Volume(healthy_rise, host.grid), rng if varied else None)
        places = propose(scene)
        allowed = np.reshape([_allowed(host, scene, place) for place in places], (-1, len(KINDS)))
        if not source.is_complete:
            allowed[~allowed[:, KINDS.index("lesion")]] = False
        kept = (
            _some(places, allowed, scene.heat[*_voxels(places, scene.heat).T], rng) if varied else allowed.any(axis=1)
        )
        if not kept.any():
            return []
        patches = cut_patches(scene, places[kept])
        in_axilla = scene.zones.axillae[*_voxels(places[kept], scene.heat).T]
        allowed = _named_by_shape(allowed[kept], patches, in_axilla, was_read=source.is_dynamic)
        arrays = patches.images.clamp(max=1000).half().numpy(), patches.labels.numpy(), patches.context.numpy(), allowed
        return [array[allowed.any(axis=1)] for array in arrays]

    def _scene(self, host: Host, has_late: bool) -> Scene:
        pre, early, late = host.phases
        exam = DceExam(host.grid, (Phase(pre), Phase(early, 0), Phase(late, 300))[: 2 + has_late])
        prediction = self.segmenter.predict(exam.pre)
        tissues = Volume(prediction.labels, prediction.grid)
        # The box holds one breast, so the other is not missing, and the sternum is where it was in the whole exam.
        mammary = resample(Volume(host.mammary, host.grid), tissues.grid, labels=True)
        return heated_scene(exam, tissues, np.inf, self.detectors, mammary=mammary)[1]


def _set_other_breast(scene: Scene, healthy_rise: Volume, rng: Generator | None) -> None:
    """Let the breast, as it was without lesions, stand in for the other one. Some exams show no other."""
    if rng is None or rng.random() < 0.65:
        levels = background_levels(resample(healthy_rise, scene.grid) / scene.level, scene.tissues, scene.sides)
        for label, values in levels.items():
            scene.background[3 - label] = values * (np.exp(rng.normal(0, 0.2)) if rng else 1)


def _allowed(host: Host, scene: Scene, place: Array) -> Array:
    """Tell which kinds the candidate at a place may be. It is none where it may or may not be a lesion."""
    center = host.grid.to_index(scene.grid.to_lps(place))
    box, offsets_mm = host.box_around(center, 2)
    distance_mm = np.linalg.norm(offsets_mm, axis=-1)
    near = set(host.truth[box][distance_mm <= max(1.8, distance_mm.min())].tolist())
    (voxel,) = _voxels(place[None], scene.heat)
    if Truth.LESION not in near and Truth.UNKNOWN in near:
        return np.zeros(len(KINDS), bool)
    named = next((truth for truth in (Truth.LESION, Truth.NODE, Truth.VESSEL, Truth.BACKGROUND) if truth in near), None)
    in_tissue = _KINDS_IN_TISSUE.get(scene.tissues[*voxel], _IN_AXILLA if scene.zones.axillae[*voxel] else _IN_FAT)
    return np.isin(KINDS, in_tissue if named is None else _KINDS_OF_TRUTH[named])


def _named_by_shape(allowed: Array, patches: Patches, in_axilla: Array, *, was_read: bool) -> Array:
    """Keep round spots that nobody named from being taught as vessels.

    In the axilla they are nodes, and elsewhere foci of background enhancement. A wide spot stays unknown if it may be
    a node on a vessel, or a lesion in a scan that nobody read for those.
    """
    contrast, around, fullness = (one.numpy() for one in spot_shapes(patches.images[:, 0, 1] - patches.images[:, 0, 0]))
    unnamed = (allowed.sum(axis=1) > 1) & ~allowed[:, KINDS.index("nipple or skin")] & (contrast > _LEAST_CONTRAST)
    alone, wide = unnamed & (around < _MOST_AROUND), unnamed & (fullness > _LEAST_FULLNESS)
    named = allowed.copy()
    named[alone] = np.isin(KINDS, "background enhancement")
    named[wide & (in_axilla | alone & (not was_read))] = False
    named[alone & in_axilla] = np.isin(KINDS, "lymph node")
    return named


def _voxels(places: Array, image: Array) -> Array:
    return np.rint(places).astype(int).clip(0, np.subtract(image.shape, 1))


def _some(places: Array, allowed: Array, heat: Array, rng: Generator) -> Array:
    """Choose the candidates to keep: lesions, nodes, and some of the many others."""
    kept = allowed[:, KINDS.index("lymph node")] & (allowed.sum(axis=1) == 1)
    lesions = rng.permutation(np.flatnonzero(allowed[:, 0]))
    # A large tumour holds many candidates, which must not crowd out the small ones.
    neighbours = (np.linalg.norm(places[lesions, None] - places[lesions], axis=2) < _NEIGHBOUR_VOXELS).sum(axis=1)
    kept[lesions[rng.random(len(lesions)) < 1.5 / neighbours]] = True
    others = np.flatnonzero(allowed.any(axis=1) & ~allowed[:, 0] & ~kept)
    hottest = others[np.argsort(-heat[others], kind="stable")]
    half = _MOST_OF_OTHERS // 2
    kept[hottest[:half]] = kept[rng.permutation(hottest[half:])[:half]] = True
    return kept
