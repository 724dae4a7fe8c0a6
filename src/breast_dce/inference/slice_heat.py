"""A detector's heat on a stack of slices. Whole exams and held-out slices both go through here."""

from __future__ import annotations

import copy
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.grid import Array
from breast_dce.networks.device import network_dtype
from breast_dce.networks.resnet import STRIDE
from breast_dce.networks.yolo import find_boxes

CELL_PX = 2
"""Input pixels along the side of one cell of a heatmap."""


class SliceDetector:
    """A trained network of either kind, in its fastest form for a device."""

    def __init__(self, network: nn.Module, kind: str, device: torch.device) -> None:
        fused: Any = copy.deepcopy(network).eval()
        fused.fuse(**({"verbose": False} if kind == "yolo" else {}))
        self._fused, self._kind, self._device = fused, kind, device

    def on(self, device: torch.device) -> SliceDetector:
        return self if device == self._device else SliceDetector(self._fused, self._kind, device)

    @cached_property
    def _network(self) -> nn.Module:
        """Moved at its first use, so that a full GPU does not stop the loading."""
        network = copy.deepcopy(self._fused)
        return network.to(self._device, network_dtype(self._device), memory_format=torch.channels_last)

    def warm_up(self) -> None:
        """Start a GPU and load its kernels, which takes seconds and can go on beside other work."""
        if self._device.type != "cpu":
            # What fails here fails again in the search, where a full GPU is dealt with.
            with suppress(RuntimeError):
                self(torch.zeros(1, 3, 64, 64))

    @torch.inference_mode()
    def __call__(self, inputs: Tensor) -> tuple[Array, list[Array]]:
        """(n, y / 2, x / 2) heat from (n, 3, y, x) inputs with even sides, and from a YOLO each slice's boxes."""
        inputs = inputs.to(self._device, network_dtype(self._device))
        height, width = inputs.shape[-2:]
        rows, columns = height // CELL_PX, width // CELL_PX
        if self._kind == "yolo":
            boxes = find_boxes(self._network, inputs, merged=True)
            return np.stack([_painted(found, rows, columns) for found in boxes]), boxes
        padded = functional.pad(inputs, (0, -width % (2 * STRIDE), 0, -height % (2 * STRIDE)))
        heat = self._network(padded.contiguous(memory_format=torch.channels_last)).float().sigmoid()
        heat = functional.interpolate(heat, scale_factor=STRIDE // CELL_PX, mode="bilinear")
        return heat[:, 0, :rows, :columns].cpu().numpy(), []


def fuse(resnet: Any, yolo: Any) -> Any:
    """One value from the two detectors' heat, or from their thresholds."""
    return (resnet + yolo) / 2


def _painted(boxes: Array, rows: int, columns: int) -> Array:
    """Each box as a dome as high as its confidence: a flat fill would have no peak, and would light its corners."""
    heat = np.zeros((rows, columns), np.float32)
    for x0, y0, x1, y1, confidence in boxes:
        along_y, along_x = (
            (1 - (((np.arange(cells) + 0.5) * CELL_PX - (low + high) / 2) / ((high - low) / 2 + CELL_PX)) ** 2).clip(0)
            for cells, low, high in ((rows, y0, y1), (columns, x0, x1))
        )
        np.maximum(heat, confidence * np.sqrt(np.outer(along_y, along_x)), out=heat)
    return heat
