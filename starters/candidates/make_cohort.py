"""Make the exam tables that ``starter-candidates`` is trained and cross-validated on, with their lesion masks.

    python starters/candidates/make_cohort.py DATA ANATOMY OUT

DATA holds the unpacked collections, and ANATOMY is what ``starters/anatomy/make_cohort.py`` wrote. OUT gets
``exams.csv``, and for each dynamic exam a table ``without-NAME.csv``, in which it is held out.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.imaging.registration.phases import registered
from breast_dce.imaging.resample import smoothed
from breast_dce.io.load import load_standard
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.io.table import csv_writer

SPHERES = json.loads((Path(__file__).parent / "lesions.json").read_text())["spheres"]
MASS_RADIUS_MM, VESSEL_RADIUS_MM = 20.0, 3.0
VOLUMES = ("v1", "v2", "v4", "v5", "v7", "v8")
DYNAMIC = {"ispy1-1002": "ISPY1_1002", "nact-06": "UCSF-BR-06", "uta-24": "uta-24"}


def bright_parts(image: Array, grid: Grid, spheres: list[list[float]], share: float) -> Array:
    """Outline what is brighter, within each sphere, than a share of the sphere's bright voxels, without its vessels."""
    mask, image = np.zeros(grid.shape, np.uint8), smoothed(image, 0.7 / grid.spacing_mm)
    for *center, radius_mm in spheres:
        steps = zip(np.ogrid[*map(slice, grid.shape)], grid.to_index(center), grid.spacing_mm, strict=True)
        inside = sum(((index - at) * step) ** 2 for index, at, step in steps) <= radius_mm**2
        bright = inside & (image > share * np.percentile(image[inside], 97))
        if radius_mm > MASS_RADIUS_MM:
            core = ndimage.distance_transform_edt(bright, grid.spacing_mm) > VESSEL_RADIUS_MM
            bright &= ndimage.distance_transform_edt(~core, grid.spacing_mm) <= VESSEL_RADIUS_MM + 1
        parts, _ = ndimage.label(bright)
        mask[parts == np.bincount(parts[bright]).argmax()] = 1
    return mask


def outlined_spheres(facts: dict) -> list[list[float]]:
    """Give a sphere for each finding of one of ``uta-volumes``."""
    radii_px = (np.ptp(one["polygon_xy"], axis=0).mean() / 2 for one in facts["findings"])
    return [
        [*one["center_lps_mm"], px * facts["spacing"][0]] for one, px in zip(facts["findings"], radii_px, strict=True)
    ]


def main(data: Path, anatomy: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    facts, rows = json.loads((data / "uta-volumes" / "volumes.json").read_text()), []
    for name in VOLUMES:
        volume = read_volume(path := anatomy.resolve() / f"uta-{name}-0.nii")
        mask = bright_parts(volume.array, volume.grid, outlined_spheres(facts[name]), 0.6)
        write_volume(out / f"{name}.nii.gz", Volume(mask, volume.grid))
        rows.append((name, f"uta-{name}", path))
    for name, patient in DYNAMIC.items():
        exam, _ = load_standard([data / name])
        exam = registered(exam, read_volume(anatomy / f"{patient}-tissues.nii.gz").array)
        mask = bright_parts(exam.posts[0].array - exam.pre.array, exam.grid, SPHERES[name], 0.4)
        write_volume(out / f"{name}.nii.gz", Volume(mask, exam.grid))
        rows.append((name, patient, data.resolve() / name))
    for table, test in [("exams", ""), *((f"without-{name}", name) for name in DYNAMIC)]:
        with csv_writer(out / f"{table}.csv", ("id", "patient", "exam", "lesions", "split")) as write:
            for name, patient, exam_path in rows:
                write((name, patient, exam_path, f"{name}.nii.gz", "test" if name == test else "train"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("anatomy", type=Path)
    parser.add_argument("out", type=Path)
    main(**vars(parser.parse_args()))
