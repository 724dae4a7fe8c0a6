"""How many small lesions are found, when shrunken real tumours are planted in real breasts.

    python benchmarks/planted.py cancer-windows/slices.csv truth.json EXAM... [--model FOLDER]...

The tumours are the masses of the table's test patients. ``truth.json`` gives the ``box_lps_mm`` of an exam's own cancer
under its folder's name. Every mark that is on neither that cancer nor a planted lesion counts as false. The exit status
is 1 if under 92% of the 8 mm lesions or 60% of the 5 mm ones are found, or with more than one false mark an exam.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from breast_dce.anatomy.masks import Anatomy, find_anatomy
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.detection.search import LesionSearch
from breast_dce.detection.training.tumours import is_mass, read_tumours
from breast_dce.imaging.registration.phases import registered
from breast_dce.imaging.resample import CPU, resample
from breast_dce.io.load import load_standard
from breast_dce.io.slice_table import SliceRow, read_slice_table
from breast_dce.measure.timing import early_and_late_of
from breast_dce.networks.inputs import tissue_level
from breast_dce.training.splits import split_patients
from breast_dce.training.targets import LESION
from breast_dce.workflows.models import named_search, named_segmenter

SIZES_MM = (5, 8, 10)
LEAST_FOUND = {5: 0.6, 8: 0.92}
PASSES, LESIONS_PER_PASS = 2, 15
VESSEL_PERCENTILE = 99.9
"""Of the early subtraction in the breasts, away from the cancer. So high a value lies in a vessel's core."""
APART_MM, DEPTH_MM, CANCER_MARGIN_MM = 25.0, 6.0, 10.0


@dataclass(frozen=True, eq=False)
class Host:
    """A registered exam. ``places`` are voxel indices, and ``cancer`` is the box of its own, if it has one."""

    exam: DceExam
    anatomy: Anatomy
    cancer_lps_mm: Array | None
    places: Array
    tissue: float
    vessel_rise: float


def read_donors(rows: Sequence[SliceRow]) -> list[Array]:
    return list(filter(is_mass, read_tumours(rows)))


def make_host(exam: DceExam, anatomy: Anatomy, cancer_lps_mm: Array | None) -> Host:
    grid = exam.grid.respaced(2.0)
    breast = resample(Volume(anatomy.breast, exam.grid), grid, labels=True) > 0
    healthy = ~_in_box(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)), cancer_lps_mm, CANCER_MARGIN_MM)
    deep = healthy & (ndimage.distance_transform_edt(np.pad(breast, 1), grid.spacing_mm)[1:-1, 1:-1, 1:-1] > DEPTH_MM)
    inside = resample(Volume(deep, grid), exam.grid, labels=True)
    early, _ = early_and_late_of(exam.phases)
    rise = exam.phases[early].array[inside] - exam.pre.array[inside]
    places = exam.grid.to_index(grid.to_lps(np.argwhere(deep)))
    level = tissue_level(exam.pre.array[anatomy.breast > 0][::7])
    return Host(exam, anatomy, cancer_lps_mm, places, level, float(np.percentile(rise, VESSEL_PERCENTILE)))


def plant(host: Host, donors: Sequence[Array], size_mm: float, rng: Generator) -> tuple[DceExam, Array]:
    """The exam with up to ``LESIONS_PER_PASS`` lesions at random places, and their positions.

    ``size_mm`` is the longest side of a lesion's box. Its median early rise is that of the exam's vessels. Every other
    lesion brings its own pre-contrast signal, and the rest keep that of the tissue that they replace.
    """
    exam, grid = host.exam, host.exam.grid
    early, _ = early_and_late_of(exam.phases)
    arrays = [phase.array.copy() for phase in exam.phases]
    free, centers = host.places, []
    while len(free) and len(centers) < LESIONS_PER_PASS:
        center, donor = rng.choice(free), donors[rng.integers(len(donors))]
        free = free[np.linalg.norm((free - center) * grid.spacing_mm, axis=1) > APART_MM]
        reach = size_mm / grid.spacing_mm + 1
        ends = zip(center - reach, center + reach, grid.shape, strict=True)
        box = tuple(slice(max(int(low), 0), min(int(high) + 1, size)) for low, high, size in ends)
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - center
        own_pre, own_early, own_late, share = _shrunk(donor, size_mm, offsets, grid.spacing_mm, rng)
        gain = host.vessel_rise / np.median((donor[1] - donor[0])[donor[LESION] > 0])
        pre = exam.pre.array[box]
        new_pre = own_pre * host.tissue if len(centers) % 2 else share * pre
        arrays[0][box] += new_pre - share * pre
        for index in range(1, len(arrays)):
            lateness = max(index - early, 0) / max(len(arrays) - 1 - early, 1)
            rise = gain * (own_early + lateness * (own_late - own_early) - own_pre)
            arrays[index][box] += new_pre + rise - share * arrays[index][box]
        centers.append(center)
    phases = tuple(replace(phase, array=array) for phase, array in zip(exam.phases, arrays, strict=True))
    return replace(exam, phases=phases), grid.to_lps(centers)


def _shrunk(donor: Array, size_mm: float, offsets: Array, spacing_mm: Array, rng: Generator) -> Array:
    """The tumour alone, turned at random, and averaged over each voxel as a scanner would."""
    step_mm = size_mm / max(donor.shape[1:])
    within = (np.indices((4, 4, 4)).reshape(3, -1).T - 1.5) / 4
    points = ((offsets[..., None, :] + within) * spacing_mm) @ Rotation.random(rng=rng).as_matrix()
    indices = np.moveaxis(points / step_mm + ndimage.center_of_mass(donor[LESION]), -1, 0)
    layers = (ndimage.map_coordinates(layer, indices, order=0, mode="grid-constant") for layer in donor * donor[LESION])
    return np.stack([layer.mean(axis=-1) for layer in layers])


def count_marks(host: Host, lesions: Array, centers_lps_mm: Array, size_mm: float) -> tuple[Array, int]:
    """Which planted lesions were found, and how many marks are false.

    A mark finds a lesion if its centre is within the lesion's size of the lesion's, so one that swallows it does not.
    """
    marks = [
        host.exam.grid.cropped(box).to_lps(np.argwhere(lesions[box] == label).mean(axis=0))
        for label, box in enumerate(ndimage.find_objects(lesions), start=1)
    ]
    marks_lps_mm = np.reshape(marks, (-1, 3))
    hits = np.linalg.norm(marks_lps_mm[:, None] - centers_lps_mm, axis=2) <= size_mm
    return hits.any(axis=0), int(np.sum(~hits.any(axis=1) & ~_in_box(marks_lps_mm, host.cancer_lps_mm, 0)))


def _in_box(lps_mm: Array, corners_lps_mm: Array | None, margin_mm: float) -> Array:
    if corners_lps_mm is None:
        return np.zeros(lps_mm.shape[:-1], bool)
    low, high = np.sort(corners_lps_mm, axis=0)
    return np.all((lps_mm > low - margin_mm) & (lps_mm < high + margin_mm), axis=-1)


def search(host: Host, donors: Sequence[Array], size_mm: float, seed: int, models: LesionSearch) -> tuple[Array, int]:
    """Plant, look for lesions as ``analyze`` does, and count."""
    exam, centers_lps_mm = plant(host, donors, size_mm, np.random.default_rng(seed))
    return count_marks(host, models.run(exam, host.anatomy)[1].lesions, centers_lps_mm, size_mm)


def held_out_rows(table: Path) -> list[SliceRow]:
    rows = read_slice_table(table)
    parts = split_patients(rows)
    return [row for row in rows if parts[row.patient] == "test"]


@torch.inference_mode()
def main(table: Path, truth: Path, exams: Sequence[Path], model: Sequence[str]) -> bool:
    donors, models = read_donors(held_out_rows(table)), named_search(model, CPU)
    cancers = {name: np.array(known["box_lps_mm"]) for name, known in json.loads(truth.read_text()).items()}
    print(f"{len(donors)} tumours")
    passes: dict[int, list[tuple[Array, int]]] = {size_mm: [] for size_mm in SIZES_MM}
    untouched = []
    for number, folder in enumerate(exams):
        exam, _ = load_standard([folder])
        anatomy = find_anatomy(exam, named_segmenter(model, CPU))
        host = make_host(registered(exam, anatomy.breast), anatomy, cancers.get(folder.name))
        untouched.append(count_marks(host, models.run(host.exam, anatomy)[1].lesions, np.empty((0, 3)), 0)[1])
        print(f"{folder.name:12} with nothing planted: {untouched[-1]} false marks")
        for size_mm in SIZES_MM:
            own = [search(host, donors, size_mm, number * PASSES + turn, models) for turn in range(PASSES)]
            _report(folder.name, size_mm, own)
            passes[size_mm] += own
    shares = {size_mm: _report("all", size_mm, own) for size_mm, own in passes.items()}
    return all(shares[size_mm][0] >= least for size_mm, least in LEAST_FOUND.items()) and np.mean(untouched) <= 1


def _report(name: str, size_mm: int, passes: Sequence[tuple[Array, int]]) -> tuple[float, float]:
    found, false = np.concatenate([one for one, _ in passes]), float(np.mean([count for _, count in passes]))
    print(f"{name:12} {size_mm:2} mm: {found.sum():3} of {len(found):3} found, {false:.1f} false marks", flush=True)
    return float(found.mean()), false


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("exams", type=Path, nargs="+")
    parser.add_argument("--model", action="append", default=[])
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
