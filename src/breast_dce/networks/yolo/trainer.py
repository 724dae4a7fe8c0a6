"""Ultralytics' own trainer, without its downloads, usage reports, loggers and pickles."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import safetensors.torch
import torch
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.networks.device import network_dtype
from breast_dce.networks.yolo.dataset import Samples, SliceDataset
from breast_dce.networks.yolo.library import contained

with contained():
    from ultralytics.models.yolo.detect import DetectionTrainer
    from ultralytics.utils import callbacks

_FIXED = {
    "model": "yolov5.yaml",
    # Its "auto" ignores the learning rate.
    "optimizer": "SGD",
    # The channels are times, whose ratios a change of hue would destroy.
    "hsv_h": 0.0,
    "hsv_s": 0.0,
    "hsv_v": 0.0,
    # YOLOv5 kept its mosaics to the end.
    "close_mosaic": 0,
    "workers": 8,
    "plots": False,
    "verbose": False,
}


def train_yolo(
    network: nn.Module,
    samples: Mapping[str, Samples],
    arguments: dict[str, Any],
    device: torch.device,
    folder: Path,
    on_progress: OnProgress,
) -> list[float]:
    """Give the network the weights of its best epoch. Returns each epoch's loss.

    ``samples`` has "train" and "val", and ``arguments`` go by ultralytics' names. A run goes on from ``folder``.
    """
    # With amp=True it would download a network to try half precision on.
    amp = "bf16" if device.type == "cuda" and network_dtype(device) == torch.bfloat16 else False
    overrides = arguments | _FIXED | {"device": str(device), "amp": amp, "save_dir": str(folder)}
    threads = torch.get_num_threads()
    with contained(), patch.object(callbacks, "add_integration_callbacks"):
        trainer = _Trainer(network, samples, overrides, on_progress)
        torch.set_num_threads(threads)
        if not trainer.notes["finished"]:
            trainer.train()
    network.load_state_dict(trainer.saved("best"))
    network.eval()
    return [loss for loss, _ in trainer.notes["epochs"]]


class _Trainer(DetectionTrainer):
    model: Any
    ema: Any
    optimizer: Any
    tloss: Any

    def __init__(
        self,
        network: nn.Module,
        samples: Mapping[str, Samples],
        overrides: dict[str, Any],
        on_progress: OnProgress,
    ) -> None:
        super().__init__(overrides=overrides)
        self.model, self._samples, self._on_progress = network, samples, on_progress
        self._checkpoint = self.save_dir / "yolo.safetensors"
        self.notes: dict[str, Any] = {"epochs": [], "finished": False}
        if self._checkpoint.exists():
            try:
                with safetensors.safe_open(self._checkpoint, "pt") as file:
                    self.notes = json.loads(file.metadata()["notes"])
            except safetensors.SafetensorError as error:
                raise InputError(f"The checkpoint {self._checkpoint} is damaged. Delete it, and try again.") from error

    def get_dataset(self) -> dict[str, Any]:
        return {"train": "train", "val": "val", "nc": 1, "names": {0: "lesion"}, "channels": 3}

    def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> SliceDataset:
        return SliceDataset(
            self._samples[mode], imgsz=self.args.imgsz, augment=mode == "train", hyp=self.args, data=self.data
        )

    def saved(self, part: str) -> dict[str, Tensor]:
        with safetensors.safe_open(self._checkpoint, "pt") as file:
            names = [name for name in list(file.keys()) if name.startswith(f"{part}/")]
            return {name.removeprefix(f"{part}/"): file.get_tensor(name).clone() for name in names}

    def save_model(self) -> bool:
        """Called after each epoch. What is validated and kept is the running average of the weights."""
        network, average = self.model, self.ema.ema
        parts = {
            "network": network.state_dict(),
            "average": average.state_dict(),
            "best": average.state_dict() if self.fitness == self.best_fitness else self.saved("best"),
            "momentum": {
                name: self.optimizer.state[parameter]["momentum_buffer"]
                for name, parameter in network.named_parameters()
                if parameter in self.optimizer.state
            },
        }
        epochs = [*self.notes["epochs"], (round(float(sum(self.tloss.values())), 4), self.fitness)]
        self.notes = {
            "epochs": epochs,
            "finished": self.stop,
            "best_fitness": self.best_fitness,
            "updates": self.ema.updates,
            "stopper": vars(self.stopper),
        }
        tensors = {
            f"{part}/{name}": value.to("cpu", copy=True).contiguous()
            for part, own in parts.items()
            for name, value in own.items()
        }
        partial = self._checkpoint.with_suffix(".partial")
        safetensors.torch.save_file(tensors, partial, {"notes": json.dumps(self.notes)})
        partial.replace(self._checkpoint)
        message = f"Epoch {len(epochs)} of {self.epochs}, loss {epochs[-1][0]:.4f}, validation {self.fitness:.3f}"
        self._report("train", message, len(epochs))
        return True

    def resume_training(self, ckpt: object) -> None:
        if not self.notes["epochs"]:
            return
        network, average = self.model, self.ema.ema
        network.load_state_dict(self.saved("network"))
        average.load_state_dict(self.saved("average"))
        for name, momentum in self.saved("momentum").items():
            parameter = network.get_parameter(name)
            self.optimizer.state[parameter] = {"momentum_buffer": torch.empty_like(parameter).copy_(momentum)}
        self.best_fitness, self.ema.updates = self.notes["best_fitness"], self.notes["updates"]
        vars(self.stopper).update(self.notes["stopper"])
        self.start_epoch = len(self.notes["epochs"])
        for number in range(1, self.start_epoch + 1):
            self._report("resume", f"Resuming after epoch {self.start_epoch}", number)

    def final_eval(self) -> None:
        """Ultralytics would load its pickles here."""

    def _handle_nan_recovery(self, epoch: int) -> bool:
        if not math.isfinite(sum(self.tloss.values())):
            raise InputError(f"Training diverged in epoch {epoch + 1}. Set learning_rate below {self.args.lr0:g}.")
        return False

    def _report(self, stage: str, message: str, number: int) -> None:
        loss, fitness = self.notes["epochs"][number - 1]
        fraction = len(self.notes["epochs"]) / self.epochs
        self._on_progress(Progress(stage, message, fraction, epoch=number, loss=loss, validation=fitness))
