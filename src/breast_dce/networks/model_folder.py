"""A model on disk: a folder with safetensors weights and a JSON card. Nothing in it can run code."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.core.result import ModelInfo
from breast_dce.io.patient_digests import patient_digest
from breast_dce.io.patients import patient_key
from breast_dce.networks.inputs import INPUTS
from breast_dce.networks.resnet import STAGE_BLOCKS, DenseResNet
from breast_dce.networks.yolo import SCALES, build_yolo

CARD, WEIGHTS = "card.json", "weights.safetensors"
KINDS = dict.fromkeys(STAGE_BLOCKS, "resnet") | dict.fromkeys(SCALES, "yolo")
"""The kind of heatmap that each architecture makes."""
STARTERS = {
    f"starter-{kind}": Path(__file__).parents[1] / "starter" / f"starter-{kind}"
    for kind in ("resnet", "yolo", "anatomy", "candidates")
}
DETECTOR, MALIGNANCY, GRADER, SCALE = "detector", "malignancy", "grader", "scale"
STUDY_RESNET, STUDY_YOLO, STUDY_MALIGNANCY = "study-resnet", "study-yolo", "study-malignancy"
SEGMENTER, CANDIDATES = "segmenter", "candidates"
TASKS = (DETECTOR, SEGMENTER, CANDIDATES, MALIGNANCY, GRADER, SCALE, STUDY_RESNET, STUDY_YOLO, STUDY_MALIGNANCY)


@dataclass(frozen=True, kw_only=True)
class Card:
    """What any model is. ``seen_patients`` lists everyone whom it was fitted on, as in ``io.patient_digests``.

    ``losses`` holds the training loss of each epoch, for each of the model's networks.
    """

    task: str
    architecture: str
    inputs: str
    trained_on: str
    credit: str | None = None
    licence: str | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    held_out: dict[str, Any] = field(default_factory=dict)
    losses: list[list[float]] = field(default_factory=list)
    seen_patients: list[str]

    def __post_init__(self) -> None:
        if not (isinstance(self.seen_patients, list) and all(isinstance(one, str) for one in self.seen_patients)):
            raise ValueError("seen_patients is not a list of texts")


@dataclass(frozen=True, kw_only=True)
class ModelCard(Card):
    """A detector or a candidate classifier. What scores above ``threshold`` is a candidate, or is marked."""

    threshold: float


AnyCard = TypeVar("AnyCard", bound=Card)


@dataclass(frozen=True, eq=False)
class Model:
    """A float32 network on the CPU, with its card."""

    network: nn.Module
    card: ModelCard
    info: ModelInfo


def build_network(architecture: str) -> nn.Module:
    return DenseResNet(architecture) if KINDS[architecture] == "resnet" else build_yolo(architecture)


def save_model(network: nn.Module, card: Card, folder: Path) -> None:
    """Weights are stored as float16, which halves the file. Running statistics can exceed its range, and are kept."""
    parameters = dict(network.named_parameters())
    tensors = {
        name: (tensor.half() if name in parameters else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(tensors))
    (folder / CARD).write_text(json.dumps(asdict(card), indent=2) + "\n", encoding="utf-8")


def seen_patients(patients: Iterable[str], inherited: Iterable[str] = ()) -> list[str]:
    """Returns a card's list, joined with that of the model that training started from.

    The new digests are plain. ``train_model`` keys them before it saves the card.
    """
    return sorted({*(patient_digest(patient_key(patient)) for patient in patients), *inherited})


def is_model(name: str) -> bool:
    """Whether a recipe's ``start`` names one of our models, and not a hub's weights."""
    return name in STARTERS or (Path(name) / CARD).is_file()


def model_folder(model: str | Path) -> Path:
    """A model is given by its folder, or a shipped one by its name."""
    folder = STARTERS.get(str(model), Path(model))
    if not ((folder / CARD).is_file() and (folder / WEIGHTS).is_file()):
        raise InputError(
            f"'{model}' is not a model. Give a folder with {CARD} and {WEIGHTS}, as 'breast-dce train' writes it, "
            f"or one of: {', '.join(STARTERS)}."
        )
    return folder


def read_common_card(model: str | Path) -> Card:
    """What the cards of all tasks share."""
    path = model_folder(model) / CARD
    try:
        content = json.loads(path.read_bytes())
        card = Card(**{one.name: content[one.name] for one in fields(Card) if one.name in content})
        if card.task not in TASKS:
            raise ValueError(f"its task is not one of: {', '.join(TASKS)}")
    except (OSError, ValueError, TypeError) as error:
        raise _not_a_card(path, error) from error
    return card


def model_task(model: str | Path) -> str:
    return read_common_card(model).task


def model_info(folder: Path, card: Card, kind: str) -> ModelInfo:
    digest = hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()
    return ModelInfo(kind, folder.resolve().name, digest, card.trained_on)


def load_model(model: str | Path) -> Model:
    """A detector."""
    if (task := model_task(model)) != DETECTOR:
        raise InputError(f"'{model}' is a {task} model, and only a detector can be used here. Give another model.")
    folder = model_folder(model)
    card = read_card(folder, ModelCard, KINDS, INPUTS)
    check_threshold(card, folder)
    # Building draws starting weights, which must not move the caller's random sequence.
    with torch.random.fork_rng(devices=[]):
        network = build_network(card.architecture)
    return Model(network, card, load_weights(network, folder, card, KINDS[card.architecture]))


def check_threshold(card: ModelCard, folder: Path) -> None:
    if not (isinstance(card.threshold, int | float) and 0 <= card.threshold <= 1):
        raise InputError(f"{folder / CARD} has the threshold {card.threshold!r}. Set it to a number from 0 to 1.")


def read_card(folder: Path, card_type: type[AnyCard], architectures: Iterable[str], inputs: str) -> AnyCard:
    path = folder / CARD
    try:
        card = card_type(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise _not_a_card(path, error) from error
    if str(card.architecture) not in architectures:
        raise InputError(f"{path} names the architecture '{card.architecture}'. Known are: {', '.join(architectures)}.")
    if card.inputs != inputs:
        raise InputError(f"{path} asks for the input '{card.inputs}', but this version makes '{inputs}'. Train again.")
    return card


def load_weights(network: nn.Module, folder: Path, card: Card, kind: str) -> ModelInfo:
    """Fill the network, and make it ready for inference."""
    try:
        tensors = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        network.load_state_dict(tensors)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("Some weights are not finite.")
    except (OSError, safetensors.SafetensorError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{folder / WEIGHTS} is damaged or does not hold a {card.architecture}, as its card says. "
            "Copy the model's folder again, or train it again."
        ) from error
    network.eval()
    return model_info(folder, card, kind)


def _not_a_card(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is not a model card ({error!r}). Restore the file that training wrote.")
