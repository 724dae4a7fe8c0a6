"""What a reader can do to an open result. Each function is one step of undo."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Box
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.core.review import LESION_TERMS, BreastMask, LesionReview, Review, highest
from breast_dce.io.masks.lesions import MAX_LESIONS, PlacedLesions
from breast_dce.measure.candidates import standing_candidates
from breast_dce.measure.regions import as_triple, lesion_regions
from breast_dce.measure.reshape import Thresholder, grow_lesion, split_off, voxel_at
from breast_dce.measure.review import side_of_each_column
from breast_dce.workflows.history import Patch
from breast_dce.workflows.session import Session


def assess_lesion(session: Session, lesion_id: int, **terms: Any) -> None:
    """Set fields of the lesion's ``LesionReview``, such as ``status="accepted"`` or ``birads="4B"``."""
    typing = ("note", lesion_id) if terms.keys() == {"note"} else None
    session.edit(review=_with_lesion(session.review, lesion_id, **terms), gesture=typing)


def assess_breast(session: Session, side: Side, **terms: Any) -> None:
    """Set fields of the breast's ``BreastReview``."""
    review = session.review
    session.edit(review=replace(review, breasts=review.breasts | {side: replace(review.breast(side), **terms)}))


def accept_registration(session: Session, phase: int, accepted: bool) -> None:
    source = {session.stored.exam.phases[phase].source}
    rejected = set(session.review.rejected_phases)
    rejected = rejected - source if accepted else rejected | source
    session.edit(review=replace(session.review, rejected_phases=tuple(sorted(rejected))))


def choose_breast_mask(session: Session, mask: BreastMask) -> None:
    session.edit(review=replace(session.review, breast_mask=mask))


def move_nipple(session: Session, side: Side, lps_mm: ArrayLike) -> None:
    sides = side_of_each_column(session.masks["breast"])
    if SIDE_LABELS[side] not in sides:
        raise InputError(f"The breast mask has no {side} breast, so there is no {side} nipple to place.")
    column = int(np.clip(np.rint(session.grid.to_index(lps_mm)[2]), 0, len(sides) - 1))
    if sides[column] != SIDE_LABELS[side]:
        raise InputError(f"That point is on the side of the other breast. Put the {side} nipple on the {side} breast.")
    session.edit(nipples_lps_mm=session.nipples_lps_mm | {side: as_triple(np.round(np.asarray(lps_mm), 2))})


def redraw(session: Session, mask: str, box: Box, labels: Array) -> None:
    """Take in a part of a mask from an editor, whose brush may have had any label and which may have added some."""
    if mask == "breast":
        painted = (labels != 0) & (labels != session.masks[mask][box])
        labels = np.where(painted, _sides_for(session, box, labels), labels) if painted.any() else labels
    elif mask != "lesions":
        labels = np.minimum(labels, 1)
    session.edit(session.patch(mask, box, labels))


def lesion_at(session: Session, lps_mm: ArrayLike) -> int | None:
    index = voxel_at(session.grid, lps_mm)
    return (int(session.masks["lesions"][index]) or None) if index and "lesions" in session.masks else None


def new_lesion_id(session: Session) -> int:
    if session.findings.lesions is None:
        raise InputError(f"No lesion can be marked. {session.findings.unknown['lesions']}")
    if len(session.regions) >= MAX_LESIONS:
        raise InputError(f"There are {MAX_LESIONS} lesions, the limit. Merge some first.")
    return max(session.review.last_lesion_id, *session.regions, *session.review.lesions, 0) + 1


def grow(session: Session, lps_mm: ArrayLike) -> int:
    """Outline the enhancement at a point as a new, accepted lesion, and return its id."""
    lesion_id, index = new_lesion_id(session), voxel_at(session.grid, lps_mm)
    if index is None:
        raise InputError("That point is outside the images. Click inside the enhancement.")
    if there := lesion_at(session, lps_mm):
        raise InputError(f"That point is in lesion {there} already. Change its threshold, or split it.")
    region = grow_lesion(session.analysis, session.masks["lesions"], index)
    review = _with_lesion(session.review, lesion_id, status="accepted")
    session.edit(_relabelled(session, region.box, region.mask, lesion_id), review=review)
    return lesion_id


def restore(session: Session, candidate_id: int) -> int:
    """Make a lymph node or a dismissed candidate a new, accepted lesion, and return its id."""
    lesion_id = new_lesion_id(session)
    candidate = next((one for one in standing_candidates(session.analysis) if one.id == candidate_id), None)
    if candidate is None:
        raise InputError(f"There is no candidate {candidate_id} to restore. The report lists those that there are.")
    free = candidate.mask & (session.masks["lesions"][candidate.box] == 0)
    review = _with_lesion(session.review, lesion_id, status="accepted")
    session.edit(_relabelled(session, candidate.box, free, lesion_id), review=review)
    return lesion_id


def split(session: Session, lps_mm: ArrayLike) -> int:
    """Make the part of a lesion around a point a new lesion, and return its id."""
    index, old_id = voxel_at(session.grid, lps_mm), lesion_at(session, lps_mm)
    if index is None or old_id is None:
        raise InputError("There is no lesion at that point. Click inside the part that should be split off.")
    lesion_id, region = new_lesion_id(session), session.regions[old_id]
    review = _with_lesion(session.review, lesion_id, status=session.review.lesion(old_id).status)
    session.edit(_relabelled(session, region.box, split_off(region, index), lesion_id), review=review)
    return lesion_id


def merge(session: Session, lesion_id: int, other_id: int) -> None:
    """``other_id`` becomes part of ``lesion_id``, and so does its assessment. The graver of two categories stays."""
    if lesion_id == other_id or not {lesion_id, other_id} <= session.regions.keys():
        raise InputError("Merging takes two lesions. Select one, and click inside the other.")
    own, other = map(session.review.lesion, (lesion_id, other_id))
    if (own.status == "rejected") != (other.status == "rejected"):
        rejected = lesion_id if own.status == "rejected" else other_id
        raise InputError(f"Lesion {rejected} is rejected, and the other is not. Accept it, or reject both, first.")
    if {session.lesions[i].side for i in (lesion_id, other_id) if i in session.lesions} >= SIDE_LABELS.keys():
        raise InputError(f"Lesions {lesion_id} and {other_id} are in different breasts, and cannot be merged.")
    terms = {name: getattr(own, name) or getattr(other, name) for name in LESION_TERMS}
    terms |= {name: highest(name, (own, other)) for name in ("status", "birads", "pathology")}
    if "6" in (own.birads, other.birads):
        terms["birads"] = "6"  # It is one lesion now, and that one is a proven cancer.
    terms["note"] = "; ".join(dict.fromkeys(filter(None, (own.note, other.note))))
    review = _with_lesion(_with_lesion(session.review, other_id, **asdict(LesionReview())), lesion_id, **terms)
    region = session.regions[other_id]
    session.edit(_relabelled(session, region.box, region.mask, lesion_id), review=review)


def take_outlines(session: Session, imported: PlacedLesions) -> tuple[dict[int, int], dict[int, int]]:
    """Make lesions of outlines from another program.

    Each replaces the lesion that it overlaps most, and takes over its assessment. The others lose the shared voxels.
    Its id is the one in its segment's name, else that of the lesion it replaces. A lesion elsewhere that has the named
    id gives it up, unless the reader has assessed it.

    Returns the id that each outline got, largest first, and the new id of each lesion that gave its own up.
    """
    first_new, before = new_lesion_id(session), session.masks["lesions"]
    outlines = dict(sorted(lesion_regions(imported.labels, session.grid).items(), key=lambda one: -one[1].volume_ml))
    named = [own for own in outlines if own in imported.named_ids]
    under = {own: Counter(before[outline.box][outline.mask].tolist()) for own, outline in outlines.items()}
    replaced = {own: own for own in named if own in under[own]}
    for own in outlines:
        if old := next((i for i, _ in under[own].most_common() if i and i not in replaced.values()), None):
            replaced.setdefault(own, old)
    ids = {own: own for own in named if own in replaced.values() or own not in session.review.lesions}
    ids |= {own: old for own, old in replaced.items() if own not in ids and old not in ids}
    new_ids = count(max([first_new - 1, *ids.values()]) + 1)
    ids = {own: ids.get(own) or next(new_ids) for own in outlines}
    moved = {i: next(new_ids) for i in session.regions if i in ids.values() and i not in replaced.values()}

    labels, review = np.where(np.isin(before, list(replaced.values())), np.uint16(0), before), session.review
    for old, new in moved.items():
        labels[before == old] = new
    for old in replaced.values():
        review = _with_lesion(review, old, **asdict(LesionReview()))
    for own, outline in outlines.items():
        labels[outline.box][outline.mask] = ids[own]
        assessment = asdict(session.review.lesion(replaced.get(own, 0)))
        review = _with_lesion(review, ids[own], **assessment | {"status": "accepted"})
    session.edit(session.patch("lesions", tuple(slice(0, size) for size in labels.shape), labels), review=review)
    return ids, moved


class Threshold:
    """Moves one lesion's outline with a slider. It holds until the next edit of another kind, or an undo."""

    def __init__(self, session: Session, lesion_id: int) -> None:
        self.lesion_id = lesion_id
        self._session = session
        self._outlines = Thresholder(session.analysis, session.masks["lesions"], session.regions[lesion_id])
        self._revision = session.revisions.total()
        self.share = self._outlines.present_share()

    @property
    def holds(self) -> bool:
        return self._revision == self._session.revisions.total()

    def move(self, share: float) -> None:
        """Keep what enhances by more than this share (0 to 1) of the lesion's peak."""
        session, box = self._session, self._outlines.box
        labels = session.masks["lesions"][box].copy()
        labels[labels == self.lesion_id] = 0
        labels[self._outlines.outline(share)] = self.lesion_id
        session.edit(session.patch("lesions", box, labels), gesture=self._outlines)
        self.share, self._revision = share, session.revisions.total()


def _sides_for(session: Session, box: Box, labels: Array) -> Array:
    """A voxel keeps the side that it has or had, and a new one takes that of the nearer automatic breast."""
    automatic = session.automatic_breast
    columns = side_of_each_column(automatic)
    sides = columns[box[2]]
    if not set(SIDE_LABELS.values()) <= set(columns.tolist()):
        # A breast that was not found can be painted, with its own label, beside the one that was.
        beside = ~automatic[:, :, box[2]].any(axis=(0, 1))
        sides = np.where(beside & np.isin(labels, list(SIDE_LABELS.values())), labels, sides)
    for known in (automatic[box], session.masks["breast"][box]):
        sides = np.where(known != 0, known, sides)
    return np.asarray(sides)


def _with_lesion(review: Review, lesion_id: int, **terms: Any) -> Review:
    lesions = review.lesions | {lesion_id: replace(review.lesion(lesion_id), **terms)}
    return replace(review, lesions={key: entry for key, entry in lesions.items() if entry != LesionReview()})


def _relabelled(session: Session, box: Box, mask: Array, lesion_id: int) -> tuple[Patch, ...]:
    return session.patch("lesions", box, np.where(mask, np.uint16(lesion_id), session.masks["lesions"][box]))
