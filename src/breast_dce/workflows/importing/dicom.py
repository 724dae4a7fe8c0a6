"""A tree of DICOM studies, however its folders and zips are arranged."""

from __future__ import annotations

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.orientation import Reorientation
from breast_dce.io.cohort import free_id
from breast_dce.io.dicom.header import Header, read_header
from breast_dce.io.dicom.study import why_no_image
from breast_dce.io.files import list_files
from breast_dce.io.patients import archive_id
from breast_dce.io.plan import Plan, plan_exam
from breast_dce.io.selection import Selection
from breast_dce.io.sources import why_not_dicom
from breast_dce.reports.panels import PLANE_NAMES
from breast_dce.workflows.importing.table import Entry, LeftOut

_NAMED_FILES = 5

_ID_LETTERS = 26
"""So much of a PatientID fits an exam's id, beside the date and the digest."""


@dataclass(eq=False)
class Study:
    """``path`` is the zip, or the lowest folder, that holds all its images. ``number`` picks it among others there.

    ``first_images`` has, by series UID, the lowest InstanceNumber and that image's position in LPS millimetres.
    """

    header: Header
    path: Path
    places: set[Path] = field(default_factory=set)
    first_images: dict[str, tuple[float, tuple[float, ...]]] = field(default_factory=dict)
    id: str = ""
    number: int | None = None

    @property
    def patient(self) -> str:
        return self.header.prose("PatientID") or self.path.name

    @property
    def key(self) -> tuple[bytes, str, str]:
        """Sorts studies as ``--study`` numbers them."""
        tags = self.header.tags
        return tags.raw("PatientID").strip(), tags.text("StudyDate"), tags.text("StudyInstanceUID")

    @property
    def lasting_id(self) -> str:
        """An id that depends on this study alone, so that importing more visits never changes it.

        The date is not enough, since de-identification often gives every visit the same one.
        """
        digest = hashlib.sha256(self.header.tags.text("StudyInstanceUID").encode()).hexdigest()[:4]
        return "-".join(filter(None, (self.patient[:_ID_LETTERS], self.header.prose("StudyDate")[:8], digest)))

    def plan(self) -> Plan:
        """For its geometry and notes only: the files are closed."""
        with ExitStack() as closing:
            return plan_exam([self.path], Selection(self.number), closing)

    def row(self, plan: Plan) -> dict[str, object]:
        grid, posts = plan.phases[0].grid, len(plan.phases) - 1
        protocol = (
            self.header.prose("Manufacturer"),
            PLANE_NAMES[Reorientation.to_standard(grid).axes.index(0)],
            f"{grid.shape[2]}x{grid.shape[1]}",
            f"pre + {posts}" if posts else "no post-contrast phase",
        )
        return {
            "id": self.id,
            "patient": archive_id(self.patient) if self.patient.startswith("ACRIN-6698-") else self.patient,
            "exam": self.path,
            "use_study": self.number,
            "protocol": ", ".join(filter(None, protocol)),
            "import_warnings": " ".join(plan.notes.warnings),
            "series_left_out": "; ".join(
                " ".join(filter(None, (entry["label"], entry["description"]))) + f": {entry['reason']}"
                for entry in plan.notes.ignored
            ),
        }


def dicom_entries(root: Path, on_progress: OnProgress) -> Iterator[Entry]:
    taken = set[str]()
    for study in each_study(root, on_progress):
        if isinstance(study, LeftOut):
            yield study
            continue
        study.id = free_id(study.lasting_id, taken)
        try:
            yield study.row(study.plan())
        except InputError as error:
            yield LeftOut(f"{study.id} in {study.path}", str(error))


def each_study(root: Path, on_progress: OnProgress) -> Iterator[Study | LeftOut]:
    """Every study with MR images, the places that could not be read, and the files that hold no such image."""
    studies, problems, other_files = _search(root, on_progress)
    if not studies and not problems:
        found = "".join(f"\n  {entry.name}: {entry.reason}" for entry in other_files[:_NAMED_FILES])
        raise InputError(
            f"There is no MR image in DICOM files or zips under {root}. Give the top folder of the studies.{found}"
        )
    yield from problems + other_files
    below: dict[Path, set[Study]] = defaultdict(set)
    for study in studies:
        for place in study.places:
            for folder in (place, *place.parents) if place.is_dir() else (place,):
                below[folder].add(study)
    taken = set[str]()
    for index, study in enumerate(studies):
        if len(below[study.path]) > 1:
            study.number = 1 + sum(other.key < study.key for other in below[study.path])
        study.id = free_id(study.patient, taken)
        on_progress(Progress("import", f"Study {index + 1} of {len(studies)}", (1 + index / len(studies)) / 2))
        yield study


def _search(root: Path, on_progress: OnProgress) -> tuple[list[Study], list[LeftOut], list[LeftOut]]:
    warnings.filterwarnings("ignore", module=r"pydicom\.")
    studies: dict[tuple[bytes, str], Study] = {}
    problems: dict[Path, str] = {}
    unused: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for path in _files(root, problems):
        place = path if path.suffix.lower() == ".zip" else path.parent
        try:
            with ExitStack() as closing:
                headers = {file.name: read_header(file) for file in list_files([path], closing)}
        except InputError as error:
            problems[path] = str(error)
            continue
        for name, header in headers.items():
            if not (header and header.frames):
                unused[place, f"it is {why_no_image(header)}" if header else why_not_dicom(name)].append(name)
                continue
            key = header.tags.raw("PatientID").strip(), header.tags.text("StudyInstanceUID")
            if key not in studies:
                studies[key] = Study(header, place)
                on_progress(Progress("import", f"Searching: {len(studies)} found", 0))
            if not _add(studies[key], header, place):
                problems[place] = f"its study is also in {studies[key].path}. If the two are parts, unpack them."
    return (
        sorted(studies.values(), key=lambda study: study.key),
        [LeftOut(str(place), why) for place, why in problems.items()],
        [LeftOut(_file_names(place, names), f"{why}.") for (place, why), names in unused.items()],
    )


def _file_names(place: Path, names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_FILES} more" if len(names) > _NAMED_FILES else ""
    return f"{', '.join(names[:_NAMED_FILES])}{more} in {place}"


def _add(study: Study, header: Header, place: Path) -> bool:
    """An exam is one path, so it cannot be partly in a zip."""
    if place not in study.places:
        if study.places and not (place.is_dir() and study.path.is_dir()):
            return False
        study.places.add(place)
        study.path = Path(os.path.commonpath([study.path, place]))
    if (instance := header.tags.number("InstanceNumber")) is not None:
        image, series = (
            (instance, header.frames[0].numbers("ImagePositionPatient")),
            header.tags.text("SeriesInstanceUID"),
        )
        study.first_images[series] = min(image, study.first_images.get(series, image))
    return True


def _files(root: Path, problems: dict[Path, str]) -> Iterator[Path]:
    """Links are followed, but no folder is visited twice."""
    seen: set[Path] = set()

    def unreadable(error: OSError) -> None:
        problems[Path(error.filename)] = f"it cannot be read ({error.strerror})."

    for parent, folders, names in os.walk(root.absolute(), onerror=unreadable, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if name[0] != "." and name.upper() != "DICOMDIR")
