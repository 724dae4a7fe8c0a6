"""Training the lesion study's YOLOv5 with ultralytics' trainer: the recipes YD1-9 and YA1-11."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Array
from breast_dce.inference.study_detectors import SliceSearch
from breast_dce.inference.study_slices import Field
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.ranking import rank
from breast_dce.metrics.study import right_boxes
from breast_dce.networks.model_folder import STUDY_YOLO, Card
from breast_dce.networks.patch_resnet import resized
from breast_dce.networks.yolo import SIDE_MULTIPLE, build_yolo
from breast_dce.networks.yolo.dataset import Samples
from breast_dce.networks.yolo.trainer import train_yolo
from breast_dce.training.spool import on_disk
from breast_dce.training.study.detectors import detector_card, split_scans
from breast_dce.training.study.recipes import YoloRecipe
from breast_dce.training.study.scans import Scan, field_of
from breast_dce.training.study.starts import YoloStart

CUT_OUT_FIELD_MM = 340.0
"""A cut-out is magnified as it would be in a whole slice of this usual width."""


def train_box_detector(
    recipe: YoloRecipe,
    start: YoloStart,
    rows: Sequence[SliceRow],
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> tuple[nn.Module, Card]:
    torch.manual_seed(recipe.seed)
    network = build_yolo(recipe.architecture)
    start.apply(network)
    split = split_scans(rows, recipe.time_points)
    field = field_of(split.scans, CUT_OUT_FIELD_MM)
    on_progress(Progress("load", f"Reading the slices of {len(split.scans)} scans", 0))
    samples = {"train": _samples(split.train, field, recipe), "val": _samples(split.validation, field, recipe)}
    longest = max(max(image.shape) for own in samples.values() for image in own.images)
    arguments = {
        "imgsz": max(math.ceil(longest / SIDE_MULTIPLE), 2) * SIDE_MULTIPLE,
        "batch": recipe.batch_size,
        "nbs": recipe.slices_per_step,
        "lr0": recipe.learning_rate,
        "freeze": recipe.frozen_layers,
        "fliplr": recipe.flip,
    }
    same = ("epochs", "patience", "weight_decay", "translate", "scale", "mosaic", "seed")
    arguments |= {name: getattr(recipe, name) for name in same}
    losses = train_yolo(network, samples, arguments, device, checkpoints, on_progress)

    on_progress(Progress("score", "Scoring on held-out patients", 1))
    search = SliceSearch(network.to(device), field, recipe.input_px, device)
    figures = {"box_average_precision": _average_precision(search, split.test, recipe)}
    return network, detector_card(recipe, split, search, start.seen_patients, figures, task=STUDY_YOLO, losses=[losses])


def chosen_rows(scan: Scan, recipe: YoloRecipe) -> list[SliceRow]:
    """All slices with a lesion, and random others amounting to a share of the scan. An exam's come chosen already."""
    if scan.rows[0].exam:
        return list(scan.rows)
    free = [row for row in scan.rows if not row.boxes_px]
    drawn = np.random.default_rng([recipe.seed, scan.rows[0].number]).permutation(len(free))
    count = math.ceil(recipe.background_share * len(scan.rows))
    return [row for row in scan.rows if row.boxes_px] + [free[index] for index in drawn[:count]]


def _samples(scans: Sequence[Scan], field: Field, recipe: YoloRecipe) -> Samples:
    boxes = []

    def images() -> Iterator[Array]:
        for scan in scans:
            rows = chosen_rows(scan, recipe)
            for row, one in zip(rows, scan.slices(rows), strict=True):
                boxes.append((np.reshape(row.boxes_px, (-1, 4)) / np.tile(one.tissue.shape[::-1], 2)).clip(0, 1))
                image = resized([one.image], field.yolo_size_px(one, recipe.input_px), torch.device("cpu"))[0]
                yield (255 * image).round().byte().numpy()

    return Samples(on_disk(images()), boxes)


def _average_precision(search: SliceSearch, scans: Sequence[Scan], recipe: YoloRecipe) -> float:
    scores, right, lesions = [], [], 0
    for scan in scans:
        rows = chosen_rows(scan, recipe)
        for row, one in zip(rows, scan.slices(rows), strict=True):
            found = search(one).predictions
            scores += found[:, 4].tolist()
            right += right_boxes(found, np.reshape(row.boxes_px, (-1, 4))).tolist()
            lesions += len(row.boxes_px)
    return rank(np.array(scores), np.array(right), missed=lesions - sum(right)).average_precision()
