"""Opening a mask file for an exam, and keeping a record of what becomes of each segment."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid
from breast_dce.io.files import is_volume_name
from breast_dce.io.masks.belonging import check_geometry, check_identifiers
from breast_dce.io.masks.placing import place, volume_outside_ml
from breast_dce.io.masks.roles import Meaning, Role, meaning_of, stated_role
from breast_dce.io.masks.segment import MaskFile, Segment
from breast_dce.io.masks.volume_files import METAIMAGE_SUFFIXES, read_label_volume
from breast_dce.measure.regions import Region


@dataclass(frozen=True, eq=False)
class Target:
    """The exam that a mask is read for: its grid, its ``DceExam.origin``, and what the user said of any segment."""

    grid: Grid
    origin: Mapping[str, Any] = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class PlacedMask:
    """A label map on the exam's grid.

    ``notes`` say what each segment became. ``warnings`` say what was left out, cut off or is in doubt. Neither names
    the file, since both go into results and a file's name may be a patient's.
    """

    labels: Array
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    has_names: bool = field(default=False, kw_only=True)


class UnclearSegments(InputError):
    """The user has to say what the segments in ``names`` outline."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


class OpenMask:
    """A mask file that belongs to the exam. ``subject`` is what it is read as: "lesion", "breast" or "FGT"."""

    def __init__(self, path: Path, target: Target, subject: str) -> None:
        self.grid, self.subject = target.grid, subject
        self.file = read_mask_file(path, target.grid)
        doubts = check_identifiers(self.file.identifiers, target.origin, self.file.name)
        marked = [segment for segment in self.file.segments if segment.pieces]
        self._stated = {one: role for one in marked if (role := stated_role(one, target.roles))}
        self.meanings: dict[Segment, Meaning] = {one: self._stated.get(one) or meaning_of(one) for one in marked}
        if self.meanings and self.file.grid:
            doubts += check_geometry(self.file.grid, target.grid, self.file.name)
        self.notes: list[str] = []
        self.warnings = [f"The {subject} mask {doubt}" for doubt in doubts]

    def select(self, wanted: Collection[Meaning], role: Role) -> list[Segment]:
        """Give the segments with one of these meanings. A file that marks only other things is refused."""
        if "unclear" not in wanted and (unclear := self._unclear(wanted)):
            raise self.question(unclear, role)
        chosen = [one for one, meaning in self.meanings.items() if meaning in wanted]
        if self.meanings and not chosen:
            raise InputError(
                f"{self.file.name} has no {self.subject} segment, only {_listed(self.meanings)}. Give another file, "
                f"or an empty mask if there is nothing to mark. {self._how_to_say(next(iter(self.meanings)), role)}"
            )
        if others := [one for one in self.meanings if one not in chosen]:
            self.warnings.append(f"Left out of the {self.subject} mask: {_listed(others)}.")
        return chosen

    def question(self, segments: Sequence[Segment], role: Role) -> UnclearSegments:
        return UnclearSegments(
            f"It is not clear whether these parts of {self.file.name} belong in the {self.subject} mask: "
            f"{_listed(segments)}. {self._how_to_say(segments[0], role)} The role 'ignore' leaves one out.",
            list(dict.fromkeys(segment.key for segment in segments)),
        )

    def place(self, groups: Sequence[Sequence[Segment]]) -> list[Region | None]:
        """Put each group of segments on the exam's grid, and say how much lies beyond it."""
        regions, whole_ml, lost_ml = [], 0.0, 0.0
        for group in groups:
            pieces = [piece for segment in group for piece in segment.pieces]
            regions.append(place(pieces, self.grid, keep_thin_parts=self.subject == "lesion"))
            if outside_ml := sum(volume_outside_ml(piece, self.grid) for piece in pieces):
                self.warnings.append(
                    f"In the {self.subject} mask, {outside_ml:.3g} ml of {_listed(group)} lies outside the images, and "
                    "is not measured."
                )
            whole_ml, lost_ml = (
                whole_ml + outside_ml + (regions[-1].volume_ml if regions[-1] else 0),
                lost_ml + outside_ml,
            )
        if any(groups) and (not any(regions) or lost_ml > 0.75 * whole_ml):
            raise InputError(
                f"The segments of {self.file.name} lie outside the images, wholly or mostly. Check that they belong "
                "to this exam."
            )
        return regions

    def result(self, labels: Array) -> PlacedMask:
        has_names = any(segment.name for segment in self.meanings)
        return PlacedMask(labels, tuple(dict.fromkeys(self.notes)), tuple(self.warnings), has_names=has_names)

    def _unclear(self, wanted: Collection[Meaning]) -> list[Segment]:
        """An unnamed segment is what the file is given as, unless the file tells tissues apart or the user picked."""
        picked = any(role in wanted for role in self._stated.values())
        named = {meaning for one, meaning in self.meanings.items() if one not in self._stated} - {"unnamed", "unclear"}
        mixed = named - {"lesion"} if self.subject == "lesion" else named
        doubtful = ("unclear", "unnamed") if picked or mixed else ("unclear",)
        return [one for one, meaning in self.meanings.items() if meaning in doubtful]

    def _how_to_say(self, segment: Segment, role: Role) -> str:
        key = segment.name or f"{'lesions' if self.subject == 'lesion' else self.subject.lower()}:{segment.label}"
        return (
            f'To say what a segment is, rename it, or give "{key}={role}" to --segment or in the column use_segments.'
        )


def read_mask_file(path: Path, exam_grid: Grid) -> MaskFile:
    """Read a mask in any format. A folder stands for its only file, as archives deliver a DICOM SEG."""
    if path.is_dir():
        if len(files := [file for file in path.rglob("[!.]*") if file.is_file()]) != 1:
            raise InputError(f"{path} is a folder with {len(files)} files. Name the one that holds the mask.")
        (path,) = files
    if not path.is_file():
        raise InputError(f"There is no mask {path}. Check the path.")
    if is_volume_name(path.name) or path.suffix.lower() in METAIMAGE_SUFFIXES:
        return read_label_volume(path)
    from breast_dce.io.masks.dicom_seg import read_dicom_seg

    return read_dicom_seg(path, exam_grid)


def _listed(segments: Collection[Segment]) -> str:
    return ", ".join(dict.fromkeys(segment.title for segment in segments))
