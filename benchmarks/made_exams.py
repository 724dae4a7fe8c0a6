"""Write phantoms as DICOM studies, in sizes that nothing was tuned to: ``python benchmarks/made_exams.py NAME DIR``."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from breast_dce.core.exam import Phase
from breast_dce.core.grid import Volume
from breast_dce.imaging.resample import resample
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.phantom.dicom import write_dicom

SIZES = {
    "small": ((50, 110, 160), PhantomSpec(pixel_mm=2)),
    "tenth": ((119, 238, 238), PhantomSpec(posts=7, interval_s=60)),
    "large": ((256, 512, 512), PhantomSpec(posts=7, interval_s=60)),
    "ultrafast": ((100, 256, 256), PhantomSpec(pixel_mm=1.6, posts=39, interval_s=6)),
}


def rescanned(volume, grid, seed):
    """With noise as fine as the new voxels."""
    noise = np.random.default_rng(seed).standard_normal(grid.shape, np.float32)
    return np.abs(resample(volume, grid) + 6 * noise)


def main(name, folder):
    shape, spec = SIZES[name]
    exam = make_phantom(spec).exam
    grid = exam.grid.resized(shape)
    phases = [
        Phase(partial(rescanned, Volume(phase.array, exam.grid), grid, seed), phase.time_s)
        for seed, phase in enumerate(exam.phases)
    ]
    write_dicom(replace(exam, grid=grid, phases=tuple(phases)), folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
