from dataclasses import replace

import numpy as np
import pytest
import torch

from breast_dce.inference import heatmaps
from breast_dce.networks.fallback import within_memory
from exams import standard_phantom

CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.mark.parametrize(
    ("room", "tried", "said"),
    [
        (4, [(GPU, 4)], []),
        (1, [(GPU, 4), (GPU, 2), (GPU, 1)], ["it ran in batches of 1 instead of 4."]),
        (0, [(GPU, 4), (GPU, 2), (GPU, 1), (CPU, 4)], ["it ran on the CPU."]),
    ],
)
def test_a_full_gpu_halves_the_batch_and_then_gives_way_to_the_cpu(room, tried, said):
    calls = []

    def run(device, batch):
        calls.append((device, batch))
        if device == GPU and batch > room:
            raise torch.OutOfMemoryError
        return "result"

    result, warnings = within_memory(run, GPU, 4, "it")
    assert (result, calls) == ("result", tried)
    assert list(warnings) == [f"The GPU ran out of memory, so {text}" for text in said]


def failing_on_the_gpu(message):
    def run(device, _):
        if device == GPU:
            raise RuntimeError(message)

    return run


@pytest.mark.parametrize("message", ["CUDA error: out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"])
def test_a_gpu_that_is_too_full_to_start_gives_way_too(message):
    assert "ran on the CPU" in within_memory(failing_on_the_gpu(message), GPU, 1, "it")[1][0]


def test_another_error_is_not_hidden():
    with pytest.raises(ZeroDivisionError):
        within_memory(lambda *_: 1 / 0, GPU, 4, "it")
    with pytest.raises(RuntimeError, match="illegal"):
        within_memory(failing_on_the_gpu("CUDA error: an illegal memory access"), GPU, 4, "it")


def test_detectors_that_find_no_room_on_the_gpu_give_the_heatmaps_of_the_cpu_and_a_warning(monkeypatch):
    _, exam, masks = standard_phantom(plane="sagittal", pixel_mm=3.0)
    detectors, as_tensor = heatmaps.load_detectors([], CPU), heatmaps.as_tensor

    def no_room(array, device):
        if device == GPU:
            raise torch.OutOfMemoryError
        return as_tensor(array, device)

    monkeypatch.setattr(heatmaps, "as_tensor", no_room)
    on_gpu = replace(detectors, resnet=detectors.resnet.on(GPU), yolo=detectors.yolo.on(GPU), device=GPU)
    usual, fallen = (heatmaps.detect(exam, masks.breast, one) for one in (detectors, on_gpu))
    assert np.array_equal(fallen.heatmaps["fused"].array, usual.heatmaps["fused"].array)
    assert (usual.warnings, fallen.warnings) == ((), ("The GPU ran out of memory, so the detectors ran on the CPU.",))
