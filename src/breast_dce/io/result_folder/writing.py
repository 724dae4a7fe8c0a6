"""Filling a result folder while the analysis goes on."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce import __version__
from breast_dce.core.findings import Findings
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.masks import Masks
from breast_dce.core.orientation import Reorientation
from breast_dce.core.result import Analysis
from breast_dce.io.masks.given import GivenMasks, labels_sha256
from breast_dce.io.nifti import write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.candidates import candidate_records
from breast_dce.io.result_folder.choice import phase_records
from breast_dce.io.result_folder.edits import edited_files, unused_masks
from breast_dce.io.result_folder.identity import present_edits_sha256
from breast_dce.io.staging import staged


@dataclass(frozen=True)
class MaskSources:
    """Where the measured masks came from, as ``result.json`` tells it. ``edits_sha256`` is as in ``identity``."""

    edited: list[str]
    given: list[str]
    mask_notes: list[str]
    unused_masks: list[str]
    edits_sha256: str

    @classmethod
    def of_folder(cls, folder: Path) -> MaskSources:
        given = layout.read_record(folder).get("given", {})
        edited = edited_files(folder)
        notes = [note for kind, mask in given.items() if kind not in edited for note in mask["notes"]]
        digest = present_edits_sha256(folder)
        return cls(sorted(edited), sorted(given), notes, unused_masks(folder), digest)


class ResultWriter:
    """Takes arrays in standard order, and writes them in the background in the voxel order of ``grid``.

    An array must not change once it has been handed over.
    """

    def __init__(self, stage: Path, grid: Grid, pool: Executor, on_written: Callable[[Path], None]) -> None:
        self._on_written = on_written
        self.stage = stage
        self._grid = grid
        self._turn = Reorientation.to_standard(grid).inverse()
        self._pool = pool
        self._jobs: list[Future[None]] = []

    def phase(self, index: int, array: Array) -> None:
        self._later(self._write, f"phase-{index}.nii", array)

    def raw_phase(self, index: int, array: Array) -> None:
        self._later(lambda: self._write(f"raw-{index}.nii", _narrowed(array)))

    def volume(self, name: str, array: Array) -> None:
        """A mask is compressed. A map is mostly noise, on which that gains little and takes seconds."""
        self._later(self._write, f"{name}.nii" if array.dtype.kind == "f" else f"{name}.nii.gz", array)

    def plain_t1(self, volume: Volume) -> None:
        self._later(lambda: self._save(layout.PLAIN_T1, Volume(_narrowed(volume.array), volume.grid)))

    def tissues(self, labels: Volume) -> None:
        self._later(self._save, "tissues.nii.gz", labels)

    def heatmaps(self, heatmaps: dict[str, Volume]) -> None:
        for name, volume in heatmaps.items():
            self._later(self._save, f"heatmap-{name}.nii.gz", volume)

    def proposal(self, masks: Masks) -> None:
        automatic = self.stage / layout.AUTOMATIC
        automatic.mkdir()
        layout.write_json(automatic / layout.NIPPLES, {s: list(map(float, p)) for s, p in masks.nipples_lps_mm.items()})
        for name in layout.EDITABLE_MASKS:
            if (array := getattr(masks, name)) is not None:
                self.volume(f"{layout.AUTOMATIC}/{name}", array)

    def working_copies(self, edited: Collection[str]) -> None:
        """Put the proposal where readers edit it, except where they already have."""
        self.wait()
        for path in (self.stage / layout.AUTOMATIC).iterdir():
            if path.name.partition(".")[0] not in edited:
                shutil.copyfile(path, self.stage / path.name)

    def record(self, analysis: Analysis, given: GivenMasks | None = None) -> None:
        self.wait()
        exam = analysis.exam
        record = {
            "format_version": layout.FORMAT_VERSION,
            "fingerprint": layout.fingerprint(exam.phases[0].array),
            "checksums": layout.fixed_mask_checksums(self.stage),
            "phases": phase_records(exam),
            "motion": [motion and asdict(motion) for motion in analysis.motion],
            "contrast": asdict(analysis.contrast),
            "heatmaps": list(analysis.heatmaps),
            "models": [asdict(model) for model in analysis.models],
            "exam_warnings": exam.warnings,
            "warnings": analysis.warnings,
            "origin": exam.origin,
            "yolo_boxes": [np.round([*np.ravel(b.corners_lps_mm), b.confidence], 3).tolist() for b in analysis.boxes],
            "given": {name: {"sha256": labels_sha256(one), "notes": one.notes} for name, one in (given or {}).items()},
            "mask_doubt": analysis.masks.doubt,
            "candidates": candidate_records(analysis.candidates),
            "doubtful_marks": analysis.doubtful,
            "gains": analysis.gains,
        }
        layout.write_json(self.stage / layout.RECORD, record)

    def summary(self, findings: Findings, report: str, sources: MaskSources, timings_s: dict[str, float]) -> None:
        write_result(self.stage / layout.RESULT, findings, sources, timings_s)
        (self.stage / layout.REPORT).write_text(report, encoding="utf-8")

    def wait(self) -> None:
        while self._jobs:
            self._jobs.pop().result()

    def _later(self, job: Callable[..., None], *arguments: Any) -> None:
        self._jobs.append(self._pool.submit(job, *arguments))

    def _write(self, name: str, array: Array) -> None:
        self._save(name, Volume(self._turn.array(array), self._grid))

    def _save(self, name: str, volume: Volume) -> None:
        write_volume(self.stage / name, volume)
        self._on_written(self.stage / name)


@contextmanager
def result_writer(
    folder: Path,
    grid: Grid,
    on_written: Callable[[Path], None],
    before_commit: Callable[[ResultWriter], None] = lambda _: None,
) -> Iterator[ResultWriter]:
    """Give a writer whose files appear in ``folder`` together, if the block ends without an error.

    ``before_commit`` is as in ``staged``.
    """
    with staged(folder, lambda _: before_commit(writer)) as stage:
        pool = ThreadPoolExecutor(2)
        try:
            writer: ResultWriter = ResultWriter(stage, grid, pool, on_written)
            yield writer
            writer.wait()
        finally:
            pool.shutdown(cancel_futures=True)


def write_result(path: Path, findings: Findings, sources: MaskSources, timings_s: dict[str, float]) -> None:
    content: dict[str, Any] = {"format_version": layout.FORMAT_VERSION, "software": f"breast-dce {__version__}"}
    layout.write_json(path, content | findings.as_json() | asdict(sources) | {"timings_s": timings_s})


def _narrowed(array: Array) -> Array:
    """Scanners mostly store small integers, which take half the space."""
    narrow = np.empty(array.shape, np.int16)
    for plane, out in zip(array, narrow, strict=True):
        np.clip(plane, -(2**15), 2**15 - 1, out=out, casting="unsafe")
        if not np.array_equal(plane, out):
            return array
    return narrow
