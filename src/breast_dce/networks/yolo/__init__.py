"""YOLOv5, from ultralytics: its anchor-free "v5u" network and its loss. Only this package imports ultralytics.

Its predictor is not used, as it pads with grey and treats the channels as colours.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.grid import Array
from breast_dce.networks.yolo.library import import_ultralytics

SCALES = {"yolov5n": "n", "yolov5s": "s", "yolov5m": "m", "yolov5l": "l"}
SIDE_MULTIPLE = 32
MIN_CONFIDENCE = 0.02
_SURELY_BACKGROUND = -30.0
_SAME_BOX_IOU = 0.45
_MAX_BOXES_PER_SLICE = 200


def build_yolo(architecture: str) -> nn.Module:
    """An untrained network with one class."""
    ultralytics = import_ultralytics()
    layout = ultralytics.utils.YAML.load(ultralytics.utils.ROOT / "cfg" / "models" / "v5" / "yolov5.yaml")
    network = ultralytics.nn.tasks.DetectionModel(layout | {"nc": 1, "scale": SCALES[architecture]}, verbose=False)
    network.args = ultralytics.utils.DEFAULT_CFG
    return network


def yolo_loss(
    network: Any, outputs: dict[str, Any], boxes: Tensor, side_px: int, ignored: Tensor | None = None
) -> Tensor:
    """The loss of a batch of square images. ``boxes`` has rows of image index, x0, y0, x1, y1.

    ``ignored`` is a boolean (n, 1, y, x). Outside the boxes, a cell that touches it is not taught to be background.
    """
    first, last = boxes[:, 1:3] / side_px, boxes[:, 3:] / side_px
    truth = {
        "batch_idx": boxes[:, 0],
        "cls": torch.zeros_like(boxes[:, 0]),
        "bboxes": torch.cat([(first + last) / 2, last - first], dim=1),
    }
    scores = outputs["scores"].float()
    if ignored is not None:
        # The loss has no weights, but a score that is surely background already adds nothing to it.
        scores = scores.masked_fill(_cells_outside_boxes(ignored, boxes, outputs["feats"]), _SURELY_BACKGROUND)
    outputs = outputs | {"boxes": outputs["boxes"].float(), "scores": scores}
    return network.loss(truth, outputs)[0].sum() / len(outputs["boxes"])


def _cells_outside_boxes(mask: Tensor, boxes: Tensor, levels: list[Tensor]) -> Tensor:
    """Returns (n, 1, cell): whether each cell of all levels touches the mask, and no box."""
    boxed = torch.zeros_like(mask)
    for index, x0, y0, x1, y1 in boxes.long().tolist():
        boxed[index, 0, y0:y1, x0:x1] = True
    both = torch.cat([mask, boxed], dim=1).float()
    touched = torch.cat([functional.adaptive_max_pool2d(both, one.shape[-2:]).flatten(2) for one in levels], dim=2)
    return touched[:, :1] > touched[:, 1:]


def find_boxes(network: Any, images: Tensor, *, merged: bool = False) -> list[Array]:
    """For each (3, y, x) image, rows of x0, y0, x1, y1 (in pixel edges) and confidence, the surest first.

    A ``merged`` box is the mean of its repeats. Else it is the surest one, and rounding may decide which that is.
    """
    height, width = images.shape[-2:]
    padded = functional.pad(images, (0, -width % SIDE_MULTIPLE, 0, -height % SIDE_MULTIPLE))
    raw = network(padded.contiguous(memory_format=torch.channels_last))[1]
    # Decoded here in float32: the network's own decoding in bfloat16 rounds positions beyond 256 to 2 pixels.
    cells = []
    for level in raw["feats"]:
        stride = padded.shape[-1] / level.shape[-1]
        y, x = (np.indices(level.shape[-2:]).reshape(2, -1) + 0.5) * stride
        cells.append(np.stack([x, y, x, y, np.full_like(x, stride)], axis=1))
    centers, strides = np.split(np.concatenate(cells), [4], axis=1)
    found = []
    for logits, sides in zip(raw["scores"][:, 0].float().cpu(), raw["boxes"].cpu(), strict=True):
        confidence, best = logits.sigmoid().topk(min(_MAX_BOXES_PER_SLICE, len(logits)))
        best = best[confidence >= MIN_CONFIDENCE]
        bins = sides[:, best].float().unflatten(0, (4, -1)).softmax(dim=1).numpy()
        reach = np.einsum("sbn,b->ns", bins, np.arange(bins.shape[1])) * strides[best.numpy()]
        corners = (centers[best.numpy()] + reach * (-1, -1, 1, 1)).clip(0, (width, height, width, height))
        found.append(_without_repeats(np.column_stack([corners, confidence[: len(best)].numpy()]), merged))
    return found


def _without_repeats(boxes: Array, merged: bool) -> Array:
    """Non-maximum suppression. torchvision has it too, but takes two seconds to import."""
    boxes = boxes[(boxes[:, 2:4] - boxes[:, :2]).min(axis=1) >= 1]
    first, last = boxes[:, :2], boxes[:, 2:4]
    shared = (np.minimum(last[:, None], last) - np.maximum(first[:, None], first)).clip(0).prod(axis=2)
    areas = shared.diagonal()
    repeats = shared > _SAME_BOX_IOU * (areas[:, None] + areas - shared)
    kept: list[int] = []
    for index in range(len(boxes)):
        if not repeats[index, kept].any():
            kept.append(index)
    if not merged:
        return boxes[kept]
    votes = repeats[kept] * boxes[:, 4]
    return np.column_stack([votes @ boxes[:, :4] / votes.sum(axis=1, keepdims=True), boxes[kept, 4]])
