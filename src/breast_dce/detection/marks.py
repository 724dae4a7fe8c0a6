"""From the classified places to outlined lesions, lymph nodes and dismissed candidates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from breast_dce.core.candidates import KINDS, Candidate, NodePlace
from breast_dce.core.grid import Array, Box, Volume
from breast_dce.detection.classifier import Classifier
from breast_dce.detection.outlines import Outliner
from breast_dce.detection.proposals import propose
from breast_dce.detection.scene import Scene
from breast_dce.measure.regions import Region, cut_region
from breast_dce.measure.scores import peak_heat

MAX_MARKS = 30
SURE_PROBABILITY = 0.9
"""A mark is doubtful unless the detectors pass their threshold on it and the classifier is this sure."""
NODE_PROBABILITY = 0.7
LEAST_NODE_ML = 0.03
_LESION, _NODE = KINDS.index("lesion"), KINDS.index("lymph node")
_TOUCHING_MM = 1.0
_COLD_ODDS = 4.0
"""A spot that the detectors did not pass needs this many times the odds of the classifier's threshold."""
_RIM_MM = 7.0
"""A small spot this near to a hot mark is part of its rim, or a vessel that feeds it."""
_SAME_NODE_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Marks:
    """The ids in ``lesions`` count up from the hottest. ``doubtful`` are ids, and ``candidates`` is all the rest."""

    lesions: Array
    doubtful: tuple[int, ...]
    candidates: tuple[Candidate, ...]
    warnings: tuple[str, ...]


def find_marks(scene: Scene, body: Array, classifier: Classifier) -> Marks:
    """``body`` is labelled as in ``Masks``."""
    places = propose(scene)
    return marks_from(scene, body, places, classifier.probabilities(scene, places), classifier.threshold)


def marks_from(scene: Scene, body: Array, places: Array, chances: Array, threshold: float) -> Marks:
    """Outline the hot spots that the classifier takes for lesions, then such small spots, and then all the others."""
    found, outliner = _Found(scene), Outliner(scene, body)
    voxels = tuple(np.rint(places).astype(int).clip(0, np.subtract(scene.grid.shape, 1)).T)
    chances = _without_nodes_in_breast(chances, scene.zones.axillae[voxels] | scene.zones.mammary[voxels])
    warm, _ = ndimage.label(scene.heat > 0.5)
    weights = scene.heat[voxels] ** 2 * scene.rise[voxels].clip(1e-6)
    unmarked_spots = []
    for label in _hottest_first(warm[voxels], scene.heat[voxels]):
        own = warm[voxels] == label
        verdict = np.average(chances[own], axis=0, weights=weights[own])
        if outline := outliner.of_hot_spot(warm == label):
            if verdict[_LESION] >= threshold:
                found.mark(outline, float(verdict[_LESION]))
            else:
                unmarked_spots.append((outline, verdict))

    may_be_lesion = scene.zones.lesions[voxels] & ~found.near_marks(places, _RIM_MM)
    order = np.argsort(-chances[:, _LESION], kind="stable")
    stricter = _COLD_ODDS * threshold / (1 + (_COLD_ODDS - 1) * threshold)
    may_be_lesion &= chances[:, _LESION] >= np.where(scene.heat[voxels] > 1, threshold, stricter)
    for index in order[may_be_lesion[order]]:
        if not found.is_taken(places[index]) and (outline := outliner.of_small_spot(places[index])):
            found.mark(outline, float(chances[index, _LESION]))
    # A diseased node looks like a lesion.
    node_like = chances[:, _NODE] + chances[:, _LESION] * (~scene.zones.lesions[voxels] | (chances.argmax(1) == _NODE))
    for index in np.argsort(-node_like, kind="stable"):
        place = _node_place(scene, tuple(axis[index] for axis in voxels))
        if place and node_like[index] >= NODE_PROBABILITY and not found.is_taken(places[index]):
            outline = outliner.of_node(places[index], in_chest=place == "internal mammary")
            found.keep(outline, chances[index], place if outline.volume_ml >= LEAST_NODE_ML else None)
    for outline, verdict in unmarked_spots:
        found.keep(outline, verdict)
    for index in order:
        if not found.is_taken(places[index]):
            found.keep(outliner.roughly(places[index]), chances[index])
    return found.finished()


def _without_nodes_in_breast(chances: Array, may_be_node: Array) -> Array:
    """Count a node inside the breast as a lesion. The classifier knows nodes by their place, so it cannot tell."""
    moved, chances = chances[:, _NODE] * ~may_be_node, chances.copy()
    chances[:, _LESION] += moved
    chances[:, _NODE] -= moved
    return chances


def _hottest_first(labels: Array, heat: Array) -> list[int]:
    """List the warm spots that hold a place above the detectors' threshold."""
    order = np.argsort(-heat, kind="stable")
    return list(dict.fromkeys(labels[order][heat[order] > 1].tolist()))


def _node_place(scene: Scene, voxel: tuple[int, ...]) -> NodePlace | None:
    return "axillary" if scene.zones.axillae[voxel] else "internal mammary" if scene.zones.mammary[voxel] else None


def _placed(mask: Array, box: Box, larger: Box) -> Array:
    return np.pad(mask, [(own.start - wide.start, wide.stop - own.stop) for own, wide in zip(box, larger, strict=True)])


class _Found:
    """The marks and candidates so far. No voxel belongs to two."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._heat = scene, Volume(scene.heat, scene.grid)
        self._lesions, self._kept = (np.zeros(scene.exam_grid.shape, kind) for kind in (np.uint8, bool))
        self._marks: list[tuple[float, float]] = []
        self._outlines: list[Region] = []
        self._candidates: list[Candidate] = []
        self._overflowed = False

    def is_taken(self, place: Array) -> bool:
        grid = self._scene.exam_grid
        voxel = np.rint(grid.to_index(self._scene.grid.to_lps(place))).astype(int).clip(0, np.subtract(grid.shape, 1))
        return bool(self._lesions[*voxel] or self._kept[*voxel])

    def near_marks(self, places: Array, distance_mm: float) -> Array:
        """Tell which places lie within a distance of a mark."""
        if not self._outlines:
            return np.zeros(len(places), bool)
        marked = np.concatenate(
            [one.grid.cropped(one.box).to_lps(np.argwhere(one.mask)[::3]) for one in self._outlines]
        )
        return KDTree(marked).query(self._scene.grid.to_lps(places), distance_upper_bound=distance_mm)[0] < np.inf

    def mark(self, outline: Region, probability: float) -> None:
        """An outline that overlaps or touches a mark is joined to it."""
        box, mask = outline.widened(_TOUCHING_MM)
        marks = self._lesions[box]
        if (beside := marks[ndimage.binary_dilation(mask)]).any():
            marks[mask & (marks == 0)] = beside[beside > 0].min()
        elif len(self._marks) < MAX_MARKS:
            self._marks.append((peak_heat(Volume(mask, outline.grid.cropped(box)), self._heat), probability))
            marks[mask] = len(self._marks)
        else:
            self._overflowed = True
            return
        self._outlines.append(outline)

    def keep(self, outline: Region, chances: Array, node_place: NodePlace | None = None) -> None:
        """Store what is no mark, under its likeliest kind other than lesion. Overlapping nodes become one."""
        free = outline.mask & ~self._kept[outline.box] & (self._lesions[outline.box] == 0)
        if node_place and self._joined_node(outline, free):
            return
        if 2 * np.count_nonzero(free) >= np.count_nonzero(outline.mask):
            self._kept[outline.box] |= free
            region = cut_region(free, outline.box, outline.grid)
            kind = KINDS[_NODE if node_place else 1 + int(chances[1:].argmax())]
            column = int(self._scene.grid.to_index(region.center_lps_mm)[2].clip(0, len(self._scene.sides) - 1))
            side, probability = int(self._scene.sides[column]), round(float(chances[_LESION]), 4)
            self._candidates.append(Candidate(0, kind, side, probability, region.box, region.mask, node_place))

    def _joined_node(self, outline: Region, free: Array) -> bool:
        """Add the free part of an outline to the node that it overlaps, if there is one."""
        for number, node in enumerate(self._candidates):
            sides = list(zip(node.box, outline.box, strict=True))
            if not node.node_place or any(a.start >= b.stop or b.start >= a.stop for a, b in sides):
                continue
            box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
            old, new = _placed(node.mask, node.box, box), _placed(outline.mask, outline.box, box)
            if np.count_nonzero(old & new) > _SAME_NODE_SHARE * min(np.count_nonzero(old), np.count_nonzero(new)):
                self._kept[outline.box] |= free
                self._candidates[number] = replace(node, box=box, mask=old | _placed(free, outline.box, box))
                return True
        return False

    def finished(self) -> Marks:
        ids = np.zeros(len(self._marks) + 1, np.uint8)
        ids[1 + np.argsort([-heat for heat, _ in self._marks], kind="stable")] = np.arange(1, len(ids))
        before = [self._lesions[outline.box][outline.mask] for outline in self._outlines]
        for outline, labels in zip(self._outlines, before, strict=True):
            self._lesions[outline.box][outline.mask] = ids[labels]
        marks = zip(ids[1:].tolist(), self._marks, strict=True)
        doubtful = sorted(one for one, (heat, probability) in marks if heat <= 1 or probability < SURE_PROBABILITY)
        ranked = sorted(self._candidates, key=lambda one: -one.lesion_probability)
        candidates = tuple(replace(one, id=number) for number, one in enumerate(ranked, start=1))
        warning = f"Over {MAX_MARKS} spots look like lesions. The rest are among the dismissed candidates."
        return Marks(self._lesions, tuple(doubtful), candidates, (warning,) if self._overflowed else ())
