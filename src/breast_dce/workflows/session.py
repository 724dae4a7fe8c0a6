"""A result folder that is open for review. Light enough to run inside a viewer: it loads no torch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.findings import Findings, Lesion
from breast_dce.core.grid import Array, Box
from breast_dce.core.masks import OTSU_BREAST, Masks, Side
from breast_dce.core.result import Analysis
from breast_dce.core.review import Review
from breast_dce.io.masks.lesions import MAX_LESIONS
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edited_masks import check_sides
from breast_dce.io.result_folder.identity import check_same_exam
from breast_dce.io.result_folder.predictions import read_predictions
from breast_dce.io.result_folder.reading import read_as_edited, read_automatic_mask
from breast_dce.io.result_folder.saving import save_findings, stage_edits
from breast_dce.io.staging import staged
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.lesion import measure_lesion
from breast_dce.measure.location import Locator, body_surfaces
from breast_dce.measure.projection import with_nodes_shown
from breast_dce.measure.regions import Region, lesion_regions
from breast_dce.measure.review import apply_review, with_chosen_phases
from breast_dce.measure.scores import lesion_scores
from breast_dce.workflows.history import History, Patch, Step, apply_patches

_DERIVED = ("analysis", "findings", "lesions", "regions")


class Session:
    """``stored`` is the folder as it was opened. ``masks``, ``nipples_lps_mm`` and ``review`` are the reader's.

    ``masks`` holds "breast", "otsu", "fgt" and, where they were looked for, "lesions" with the rejected ones. Change
    these through ``edit`` alone. ``revisions`` counts the changes to each mask, to "nipples" and to "review".
    A ``blind`` folder has no proposal, and its reader must see no score or estimate. ``lean`` is as in ``read_lean``.
    """

    def __init__(self, folder: Path, *, lean: bool = False) -> None:
        self.folder = folder
        record = layout.read_record(folder)
        self.stored, self.native_grid, _ = read_as_edited(folder, lean=lean)
        self.blind, self.fingerprint = bool(record.get("blind")), record["fingerprint"]
        self._has_proposal = layout.has_lesion_proposal(record)
        stored = self.stored.masks
        self.grid = stored.grid
        self.masks = {"breast": stored.breast, "otsu": (self.stored.otsu == OTSU_BREAST).view(np.uint8)}
        self.masks |= {"fgt": stored.fgt} | ({} if stored.lesions is None else {"lesions": stored.lesions})
        self.nipples_lps_mm = stored.nipples_lps_mm
        self.review = self.stored.review
        self.history = History()
        self.revisions: Counter[str] = Counter()
        self._saved: Counter[str] = Counter()
        self._phases = with_chosen_phases(self.stored)

    @cached_property
    def analysis(self) -> Analysis:
        """What ``read_analysis`` gives once this is saved, but for the Otsu thorax."""
        masks = self.edited_masks()
        scores = lesion_scores(masks, self.stored.heatmaps.get("fused"))
        return apply_review(
            replace(self._phases, masks=masks, otsu=self.masks["otsu"], scores=scores, review=self.review)
        )

    @cached_property
    def findings(self) -> Findings:
        return measure_findings(self.analysis, self._locator())

    @cached_property
    def regions(self) -> dict[int, Region]:
        return lesion_regions(self.masks["lesions"], self.grid) if "lesions" in self.masks else {}

    @cached_property
    def lesions(self) -> dict[int, Lesion]:
        """The rejected ones too, each in its place in the ranking."""
        lesions = list(self.findings.lesions or ())
        if self.findings.lesions is not None:
            rejected = self.regions.keys() & self.review.rejected_lesions
            lesions += [measure_lesion(self.analysis, i, self.regions[i], self._locator()) for i in rejected]
        return {lesion.id: lesion for lesion in sorted(lesions, key=lambda x: (-(x.score or 0), -x.volume_ml))}

    @property
    def is_measured(self) -> bool:
        """Whether ``findings`` and ``lesions`` can be had without measuring."""
        return "lesions" in vars(self)

    @property
    def is_saved(self) -> bool:
        return self.revisions == self._saved

    def measure(self) -> tuple[Findings, dict[int, Lesion]]:
        return self.findings, self.lesions

    def edited_masks(self) -> Masks:
        """Before the reader's decisions are followed."""
        stored, edited = self.stored.masks, {name: self.masks.get(name) for name in layout.EDITABLE_MASKS}
        checked = stored.checked or self.revisions["breast"] > 0
        return replace(stored, nipples_lps_mm=self.nipples_lps_mm, checked=checked, **edited)  # type: ignore[arg-type]

    def projected_masks(self) -> Masks:
        """Give the masks that say what a projection shows."""
        return with_nodes_shown(self.edited_masks(), self.stored.candidates)

    def posts_in_use(self) -> list[tuple[Array, Array | None]]:
        """Each post-contrast phase, and where that is corrected, the same as scanned."""
        chosen = self._phases
        return [
            (phase.array, raw if motion and motion.applied else None)
            for phase, raw, motion in zip(chosen.exam.posts, chosen.raw_posts, chosen.motion, strict=True)
        ]

    def pending_lesions(self) -> list[int]:
        """The proposals that stand as they were, under any id, without a decision."""
        undecided = {i: region for i, region in self.regions.items() if self.review.lesion(i).status == "unreviewed"}
        if not (undecided and self._has_proposal):
            return []
        proposed = lesion_regions(read_automatic_mask(self.folder, "lesions"), self.grid).values()
        return [
            i
            for i, region in undecided.items()
            if any(one.box == region.box and np.array_equal(one.mask, region.mask) for one in proposed)
        ]

    def take_predictions(self) -> bool:
        """Read them again, after another process has asked the models. False if they are the same."""
        if (predictions := read_predictions(self.folder)) == self.stored.predictions:
            return False
        self.stored, self._phases = (replace(one, predictions=predictions) for one in (self.stored, self._phases))
        self._forget_figures()
        return True

    def patch(self, mask: str, box: Box, labels: Array) -> tuple[Patch, ...]:
        """What it takes for ``masks[mask][box]`` to become ``labels``."""
        differs = np.flatnonzero(self.masks[mask][box] != labels)
        if not differs.size:
            return ()
        index = [i + part.start for i, part in zip(np.unravel_index(differs, labels.shape), box, strict=True)]
        return (Patch(mask, np.ravel_multi_index(index, self.grid.shape), labels.take(differs)),)

    def edit(
        self,
        patches: tuple[Patch, ...] = (),
        *,
        nipples_lps_mm: dict[Side, tuple[float, float, float]] | None = None,
        review: Review | None = None,
        gesture: Hashable = None,
    ) -> None:
        """Make one change that can be undone."""
        nipples = self.nipples_lps_mm if nipples_lps_mm is None else nipples_lps_mm
        review = review or self.review
        if not patches and (nipples, review) == (self.nipples_lps_mm, self.review):
            return
        changed = {patch.mask for patch in patches}
        if "breast" in changed:
            # A folder with such a mask would not open again.
            trial = {"breast": self.masks["breast"].copy()}
            apply_patches(trial, patches)
            check_sides(trial["breast"], self.automatic_breast, "That edit")
        if "lesions" in changed:
            self._check_count(patches)
            highest = max(int(self.masks["lesions"].max()), *(int(patch.labels.max()) for patch in patches))
            review = replace(review, last_lesion_id=max(review.last_lesion_id, highest))
        self.history.record(self._go(Step(patches, nipples, review)), gesture)

    def undo(self) -> None:
        self._travel(self.history.undoing, self.history.redoing)

    def redo(self) -> None:
        self._travel(self.history.redoing, self.history.undoing)

    def save(self) -> None:
        """Write the edits, and then the figures. ``remeasure`` makes the report and the maps."""
        self.save_edits()
        if not (self.folder / layout.RESULT).exists():
            save_findings(self.folder, self.findings, self.fingerprint)

    def save_edits(self) -> None:
        """Quick, since nothing is measured."""
        if not self.is_saved:
            with self._changing() as stage:
                self._stage_edits(stage, self.revisions - self._saved)
            self._saved = self.revisions.copy()

    def _changing(self) -> AbstractContextManager[Path]:
        return staged(self.folder, lambda _: check_same_exam(self.folder, self.fingerprint))

    def _stage_edits(self, stage: Path, names: Collection[str]) -> None:
        masks = {name: array for name, array in self.masks.items() if name in names}
        nipples = self.nipples_lps_mm if "nipples" in names else None
        stage_edits(stage, self.folder, self.native_grid, masks, nipples, self.review)

    def _forget_figures(self) -> None:
        for name in _DERIVED:
            vars(self).pop(name, None)

    def _check_count(self, patches: tuple[Patch, ...]) -> None:
        """A folder with more lesions would not open again."""
        ids = set(self.regions).union(*(np.unique(patch.labels).tolist() for patch in patches)) - {0}
        if len(ids) > MAX_LESIONS:
            trial = {name: mask.copy() for name, mask in self.masks.items()}
            apply_patches(trial, patches)
            if (count := len(lesion_regions(trial["lesions"], self.grid))) > MAX_LESIONS:
                raise InputError(
                    f"That edit would make {count} lesions, and the limit is {MAX_LESIONS}, so it was taken back. "
                    "Remove the small pieces first."
                )

    def _travel(self, source: list[Step], target: list[Step]) -> None:
        if source:
            target.append(self._go(source.pop()))
            self.history.gesture = None

    def _go(self, step: Step) -> Step:
        """Returns the step that leads back."""
        back = Step(apply_patches(self.masks, step.patches), self.nipples_lps_mm, self.review)
        self.nipples_lps_mm, self.review = step.nipples_lps_mm, step.review
        self.revisions.update({patch.mask for patch in step.patches})
        if step.nipples_lps_mm != back.nipples_lps_mm:
            self.revisions["nipples"] += 1
        if step.review != back.review:
            self.revisions["review"] += 1
        if step.review.rejected_phases != back.review.rejected_phases:
            self._phases = with_chosen_phases(replace(self.stored, review=step.review))
        cached = vars(self)
        if step.patches or step.nipples_lps_mm != back.nipples_lps_mm or self._basis(step) != self._basis(back):
            self._forget_figures()
        for name in cached.keys() & {"analysis", "findings"}:
            cached[name] = replace(cached[name], review=step.review)
        return back

    def _basis(self, step: Step) -> tuple[object, ...]:
        """List the decisions that figures depend on. Typing a note must not set off a measurement."""
        review = step.review
        accepted = [review.lesion(lesion_id).status == "accepted" for lesion_id in self.stored.doubtful]
        return review.rejected_lesions, review.rejected_phases, review.breast_mask, review.breasts, accepted

    def _locator(self) -> Locator:
        return Locator(self.analysis.masks, self._surfaces_lps_mm)

    @cached_property
    def _surfaces_lps_mm(self) -> dict[int, Array]:
        return body_surfaces(self.stored.masks)

    @cached_property
    def automatic_breast(self) -> Array:
        return read_automatic_mask(self.folder, "breast")
