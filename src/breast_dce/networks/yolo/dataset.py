"""Slices as ultralytics' trainer takes them: its mosaics, shifts and flips, but none of its files or colours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.networks.yolo.library import contained

with contained():
    from ultralytics.data.dataset import YOLODataset


@dataclass(frozen=True, eq=False)
class Samples:
    """8-bit (3, y, x) ``images``, and for each its ``boxes``: rows of x0, y0, x1, y1 as shares of its sides."""

    images: Sequence[Array]
    boxes: Sequence[Array]


class SliceDataset(YOLODataset):
    """Labels come from memory, as ultralytics would cache them in a pickle."""

    def __init__(self, samples: Samples, **arguments: Any) -> None:
        self._samples = samples
        super().__init__(img_path="", **arguments)
        # A mosaic draws its other three images from here.
        self.buffer = list(range(len(samples.images)))

    def get_img_files(self, img_path: object) -> list[str]:
        return [f"{index}.png" for index in range(len(self._samples.images))]

    def get_labels(self) -> list[dict[str, Any]]:
        return [
            {
                "im_file": name,
                "cls": np.zeros((len(boxes), 1), np.float32),
                "bboxes": boxes.astype(np.float32),
                "normalized": True,
                "bbox_format": "xyxy",
            }
            for name, boxes in zip(self.im_files, self._samples.boxes, strict=True)
        ]

    def load_image(self, i: int, rect_mode: bool = True, resize_short: bool = False) -> tuple[Array, Any, Any]:
        """With an empty fourth channel. Ultralytics neither recolours such an image nor reverses its channels."""
        image = self._samples.images[i]
        return np.dstack([*image, np.zeros_like(image[0])]), image.shape[1:], image.shape[1:]

    def __getitem__(self, index: int) -> dict[str, Any]:
        item = super().__getitem__(index)
        # The fourth channel now holds just the grey that was padded in, which would look like enhancement.
        image, grey = item["img"][:3], item["img"][3]
        return item | {"img": image.maximum(grey) - grey}
