"""Make the exam table that ``starter-anatomy`` is trained on, with its images and tissue maps.

    python starters/anatomy/make_cohort.py DATA OUT

DATA holds the unpacked collections that ``README.md`` names. OUT gets ``exams.csv``, and ``exams-without-dynamic.csv``,
in which the three dynamic exams are held out too.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from breast_dce.core.grid import Volume
from breast_dce.io.load import load_standard
from breast_dce.io.nifti import write_volume
from breast_dce.io.table import csv_writer
from public_images import sagittal_slice, uta_volume
from tissue_labels import tissue_labels

OUTLINES = Path(__file__).parent / "outlines"
HELD_OUT = ("v3", "v6", "v9")
DYNAMIC = {"ispy1-1002": "ISPY1_1002", "nact-06": "UCSF-BR-06", "uta-24": "uta-24"}
"""Each exam's patient, as her collection names her."""


def subjects(data: Path) -> Iterator[tuple[str, dict[str, Any], list[Volume]]]:
    """Give each subject's patient, outlines and images. The first image is the one that was outlined."""
    for path in sorted(OUTLINES.glob("*.json")):
        outlines = json.loads(path.read_text())
        if path.stem == "sagittal-slices":
            yield from ((one["patient"], one, [sagittal_slice(data / path.stem / one["slice"])]) for one in outlines)
        elif path.stem in DYNAMIC:
            exam, _ = load_standard([data / path.stem])
            yield DYNAMIC[path.stem], outlines, [exam.pre, Volume(exam.phases[-1].array, exam.grid)]
        else:
            yield f"uta-{path.stem}", outlines, [uta_volume(data, path.stem)]


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for patient, outlines, images in subjects(data):
        write_volume(out / f"{patient}-tissues.nii.gz", Volume(tissue_labels(images[0], outlines), images[0].grid))
        for number, image in enumerate(images):
            write_volume(out / f"{patient}-{number}.nii", image)
            rows.append((patient, f"{patient}-{number}.nii", f"{patient}-tissues.nii.gz"))
    held_out = {f"uta-{name}" for name in HELD_OUT}
    for name, test in (("exams", held_out), ("exams-without-dynamic", held_out | set(DYNAMIC.values()))):
        with csv_writer(out / f"{name}.csv", ("patient", "exam", "tissues", "split")) as write:
            for row in rows:
                write((*row, "test" if row[0] in test else "train"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    main(**vars(parser.parse_args()))
