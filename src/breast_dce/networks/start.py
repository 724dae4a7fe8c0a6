"""The weights that training starts from. What cannot be had is an error, never a random start."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.networks.model_folder import is_model, load_model
from breast_dce.networks.resnet import STAGE_BLOCKS

SCRATCH = "scratch"
HUB_WEIGHTS = "model.safetensors"


@dataclass(frozen=True, eq=False)
class Start:
    """``weights`` go by timm's names, and are None from scratch. ``seen_patients`` are those of a detector's card.

    ``architecture`` and ``threshold`` are given where the weights are those of a whole detector.
    """

    name: str
    weights: dict[str, Tensor] | None = None
    seen_patients: list[str] = field(default_factory=list)
    architecture: str | None = None
    threshold: float | None = None

    def apply(self, network: nn.Module) -> None:
        """Fill the stem and every stage. Heads start afresh, unless a detector goes on as the same network."""
        if self.weights is None:
            return
        shapes = [{name: value.shape for name, value in one.items()} for one in (self.weights, network.state_dict())]
        if self.architecture and shapes[0] == shapes[1]:
            network.load_state_dict(self.weights)
            return
        own = {name: value for name, value in network.state_dict().items() if not name.startswith("head")}
        given = {name: value for name, value in self.weights.items() if not name.startswith(("head", "fc"))}
        layers = {name.partition(".")[0] for name in own}
        if missing := sorted(layers - {name.partition(".")[0] for name in given}):
            fewer = ", or set stages to the number that they have" if missing[0].startswith("layer") else ""
            raise InputError(f"The starting weights '{self.name}' lack {', '.join(missing)}. Choose others{fewer}.")
        try:
            given["conv1.weight"] = _spread(given["conv1.weight"].float(), own["conv1.weight"].shape[1])
            used = {name: value for name, value in given.items() if name.partition(".")[0] in layers}
            network.load_state_dict(
                used | {name: value for name, value in network.state_dict().items() if name not in own}
            )
        except (KeyError, RuntimeError) as error:
            raise InputError(
                f"The starting weights '{self.name}' are those of another network. Set architecture to theirs."
            ) from error


def find_start(name: str, architecture: str) -> Start:
    """``name`` is "scratch", a detector, a folder with a hub model's weights, or a timm name."""
    if name == SCRATCH:
        return Start(name)
    if is_model(name):
        model = load_model(name)
        theirs = model.card.architecture
        if theirs != architecture and not {theirs, architecture} <= STAGE_BLOCKS.keys():
            raise InputError(f"'{name}' is a {theirs}, and cannot start a {architecture}. Set architecture to theirs.")
        return Start(name, model.network.state_dict(), model.card.seen_patients, theirs, model.card.threshold)
    if architecture not in STAGE_BLOCKS:
        raise InputError(f"A {architecture} cannot start from '{name}'. Set start to {SCRATCH}, or to such a detector.")
    return Start(name, published_weights(name, architecture))


def published_weights(name: str, architecture: str) -> dict[str, Tensor]:
    """Those of any timm architecture, by a timm name or from a folder."""
    from_folder = (Path(name) / HUB_WEIGHTS).is_file()
    if not from_folder and name.partition(".")[0] != architecture:
        raise InputError(
            f"A {architecture} cannot start from '{name}'. Set start to a timm name such as {architecture}.tv_in1k, "
            f"{SCRATCH}, or the path of a folder that holds a trained model or {HUB_WEIGHTS}."
        )
    try:
        return safetensors.torch.load_file(Path(name) / HUB_WEIGHTS) if from_folder else _from_hub(name)
    except Exception as error:  # The hub's client raises several unrelated types.
        raise InputError(
            f"The starting weights '{name}' could not be loaded ({type(error).__name__}: {error}). Check the "
            f"connection to the model hub, set start to a folder with {HUB_WEIGHTS}, or use --set start={SCRATCH}."
        ) from error


def _from_hub(timm_name: str) -> dict[str, Tensor]:
    import timm

    return timm.create_model(timm_name, pretrained=True).state_dict()


def _spread(filters: Tensor, channels: int) -> Tensor:
    """Three-channel filters for any number of channels, each third of which takes the place of one of the three."""
    shares = torch.eye(3).repeat_interleave(channels, dim=1).reshape(3, channels, 3).sum(dim=2) / channels
    return torch.einsum("oiyx,ic->ocyx", filters, shares)
