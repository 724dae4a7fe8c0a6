"""Check a GPU's results against the CPU's on the phantom, and time both.

    python benchmarks/gpu_check.py [--device cuda] [--pixel-mm 0.8] [--repeats 3]

It runs from a checkout that is not installed, and needs only torch, timm, numpy, scipy and scikit-image. Without
ultralytics it leaves out YOLO, and so the lesions. The exit status is 1 if a result differs by more than its limit.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from breast_dce.anatomy.segmenter import load_segmenter
from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.detection.classifier import load_classifier
from breast_dce.detection.search import LesionSearch
from breast_dce.imaging.registration.phases import register_phases
from breast_dce.imaging.resample import CPU, as_tensor, resample
from breast_dce.inference.heatmaps import load_detectors
from breast_dce.inference.slice_heat import SliceDetector
from breast_dce.networks.device import choose_device, network_dtype
from breast_dce.networks.inputs import PIXEL_MM, detector_input, tissue_level
from breast_dce.networks.model_folder import load_model
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.workflows.engine import run_engine
from breast_dce.workflows.stages import Stages

Results = dict[str, Array]
Work = Callable[[], Results]


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable[[Array, Array], float]
    limit: float


IMAGE = Measure("RMS error / RMS", lambda a, b: float(np.linalg.norm(a - b) / np.linalg.norm(a)), 1e-4)
REGISTERED = replace(IMAGE, limit=0.01)
"""A GPU sums in another order, and the fit's iterations carry that on."""
HEAT = Measure("largest error", lambda a, b: float(np.abs(a - b).max()), 0.1)
"""The two devices may compute in different precisions."""
MASK = Measure("1 - Dice", lambda a, b: float(((a > 0) != (b > 0)).sum() / max((a > 0).sum() + (b > 0).sum(), 1)), 0.02)
COUNT = Measure("difference", lambda a, b: float(abs(a - b)), 0)
MEASURES = {
    "aligned": IMAGE,
    "oblique": IMAGE,
    "last phase": REGISTERED,
    "heat": HEAT,
    "breast": MASK,
    "fgt": MASK,
    "lesions": MASK,
    "lesion count": COUNT,
}


def jobs(exam: DceExam, breast: Array, device: torch.device, kinds: list[str]) -> Iterator[tuple[str, Work]]:
    """Models are loaded here, outside the timed work. Results end on the CPU, so a GPU has finished when they do."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("zx", (20, 10), degrees=True).as_matrix()
    aligned = exam.grid.respaced(2.0)
    grids = {"aligned": aligned, "oblique": Grid(aligned.shape, turn @ aligned.affine)}
    yield "resampling", lambda: {name: resample(exam.pre, grid, device=device) for name, grid in grids.items()}
    yield "registration", lambda: {"last phase": list(register_phases(exam, breast, "fast", device))[-1][0]}

    slices = exam.grid.respaced(np.array([8.0, PIXEL_MM, PIXEL_MM]))
    phases = np.stack([resample(Volume(exam.phases[index].array, exam.grid), slices) for index in (0, 1, -1)], axis=1)
    inputs = detector_input(as_tensor(phases / tissue_level(exam.pre.array[breast > 0]), device))
    for kind in kinds:
        detector = SliceDetector(load_model(f"starter-{kind}").network, kind, device)
        yield kind, lambda detector=detector: {"heat": detector(inputs)[0]}

    segmenter, search = load_segmenter("starter-anatomy", device), None
    if "yolo" in kinds:
        search = LesionSearch(load_detectors((), device), load_classifier("starter-candidates", device))

    def whole() -> Results:
        masks = run_engine(exam, "fast", segmenter, lambda: search, device, Mock(), Stages(None)).masks
        found = {"lesions": masks.lesions, "lesion count": np.array(int(masks.lesions.max()))} if search else {}
        return {"breast": masks.breast, "fgt": masks.fgt, **found}

    yield "whole exam" if search else "exam to masks", whole


def timed(work: Work, repeats: int) -> tuple[Results, float]:
    """The best time leaves out the first run's compiling of kernels."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        results = work()
        seconds.append(time.perf_counter() - start)
    return results, min(seconds)


@torch.inference_mode()
def main(device: torch.device, pixel_mm: float, repeats: int) -> bool:
    phantom = make_phantom(PhantomSpec(pixel_mm=pixel_mm))
    exam, breast = phantom.exam, phantom.masks.breast
    kinds = ["resnet", "yolo"] if find_spec("ultralytics") else ["resnet"]
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)
    print(f"torch {torch.__version__}; {len(exam.phases)} phases of {exam.grid.shape} voxels; best of {repeats}")
    print(f"CPU: {torch.get_num_threads()} thread(s), {network_dtype(CPU)}. Device: {name}, {network_dtype(device)}.")
    if "yolo" not in kinds:
        print("ultralytics is not installed, so YOLO and the lesions are not checked.")
    agreed = True
    pairs = zip(jobs(exam, breast, CPU, kinds), jobs(exam, breast, device, kinds), strict=True)
    for (job, on_cpu), (_, on_device) in pairs:
        (expected, cpu_s), (found, device_s) = timed(on_cpu, repeats), timed(on_device, repeats)
        print(f"{job}: CPU {cpu_s:.2f} s, {device} {device_s:.2f} s")
        for result in expected:
            measure = MEASURES[result]
            error = measure.of(expected[result], found[result])
            agreed &= (close := error <= measure.limit)
            print(f"  {'ok' if close else 'DIFFERS':8}{result}: {measure.name} {error:.2g}, limit {measure.limit:g}")
    return agreed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, mps, or cpu to try the script itself")
    parser.add_argument("--pixel-mm", type=float, default=0.8, help="0.8 is about the size of a clinical exam")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    try:
        sys.exit(0 if main(choose_device(options.device), options.pixel_mm, options.repeats) else 1)
    except InputError as refusal:
        parser.error(str(refusal))
