"""Collected only where there is a GPU. There, most other tests run on it too, as their device is "auto"."""

import gc

import numpy as np
import pytest
import torch

import breast_dce
from breast_dce.io.nifti import read_volume
from breast_dce.phantom import PhantomSpec, make_phantom
from exams import dice, write_phases


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    root = tmp_path_factory.mktemp("devices")
    exam = write_phases(make_phantom(PhantomSpec(pixel_mm=1.5, posts=2)).exam, root / "exam")

    def run(name, device):
        findings = breast_dce.analyze(exam, root / name, device=device)
        return findings, {part: read_volume(next((root / name).glob(f"{part}.nii*"))).array for part in PARTS}

    return run, run("cpu", "cpu"), run("cuda", "cuda")


PARTS = ("phase-2", "lesions", "fgt")


def assert_alike(first, second):
    assert len(first[0].lesions) == len(second[0].lesions) > 0
    assert all(dice(first[1][part] > 0, second[1][part] > 0) > 0.97 for part in ("lesions", "fgt"))
    assert np.linalg.norm(first[1]["phase-2"] - second[1]["phase-2"]) < 0.01 * np.linalg.norm(first[1]["phase-2"])


def test_a_gpu_finds_what_the_cpu_finds(analysed):
    _, on_cpu, on_gpu = analysed
    assert_alike(on_cpu, on_gpu)
    assert on_cpu[0].warnings == on_gpu[0].warnings


def test_a_gpu_gives_the_same_result_twice(analysed):
    run, _, (_, first) = analysed
    _, second = run("again", "cuda")
    assert all(np.array_equal(first[part], second[part]) for part in PARTS)


def test_a_gpu_without_room_gives_way_to_the_cpu(analysed):
    run, on_cpu, _ = analysed
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        fallen = run("full", "cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert_alike(on_cpu, fallen)
    assert sum("ran on the CPU" in warning for warning in fallen[0].warnings) == 2
