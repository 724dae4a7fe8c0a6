"""What a published recipe starts from: nothing, a hub's weights, or the model of another recipe."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.networks.model_folder import is_model
from breast_dce.networks.patch_resnet import PatchResNet
from breast_dce.networks.start import HUB_WEIGHTS, SCRATCH, Start, find_start
from breast_dce.networks.study_models import StudyDetectorCard, read_detector
from breast_dce.training.recipe import Recipe
from breast_dce.training.recipe_files import shipped_recipes
from breast_dce.training.study.recipes import ClassifierRecipe, YoloRecipe

Moments = list[list[float]]
"""Each channel's mean, and each channel's deviation."""
_FIXED_MOMENTS = {"none": [[0.0] * 3, [1.0] * 3], "imagenet": [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]}
_COCO = "COCO"
_YOLO_CLASS_BRANCH = ".24.cv3."


@dataclass(frozen=True, eq=False)
class ResNetStart:
    """``moments`` is None where the recipe normalises by its own data. ``head`` is that of a patch detector."""

    stages: Start
    moments: Moments | None
    head: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class YoloStart:
    name: str
    weights: dict[str, Tensor] | None = None
    seen_patients: list[str] = field(default_factory=list)

    def apply(self, network: nn.Module) -> None:
        """Fill every layer. Those that tell other classes apart, as in COCO's weights, start afresh."""
        if self.weights is None:
            return
        own = network.state_dict()
        unfit = [name for name in own if name not in self.weights or self.weights[name].shape != own[name].shape]
        if any(_YOLO_CLASS_BRANCH not in name for name in unfit):
            raise InputError(
                f"The starting weights '{self.name}' are those of another network. Give those of ultralytics' "
                "YOLOv5u in the recipe's size, or set architecture to theirs."
            )
        network.load_state_dict({name: value if name in unfit else self.weights[name] for name, value in own.items()})


def resnet_start(recipe: ClassifierRecipe) -> ResNetStart:
    moments = _FIXED_MOMENTS.get(recipe.normalisation)
    if source := _source(recipe):
        network, card = source
        assert isinstance(network, PatchResNet)
        stages = Start(recipe.start, network.stages.state_dict(), card.seen_patients)
        return ResNetStart(
            stages, card.moments if recipe.normalisation == "source" else moments, network.head.state_dict()
        )
    if recipe.normalisation == "source":
        raise InputError(
            f"The recipe normalises by the data of the model that it starts from, and '{recipe.start}' is no model "
            "of an RD recipe. Give one, or set normalisation to none, dataset or imagenet."
        )
    return ResNetStart(find_start(recipe.start, recipe.architecture), moments)


def yolo_start(recipe: YoloRecipe) -> YoloStart:
    if recipe.start == SCRATCH:
        return YoloStart(SCRATCH)
    if source := _source(recipe):
        return YoloStart(recipe.start, source[0].state_dict(), source[1].seen_patients)
    if not (file := Path(recipe.start) / HUB_WEIGHTS).is_file():
        cause = (
            "they are published only as pickles, which can run code" if recipe.start == _COCO else f"{file} is missing"
        )
        raise InputError(
            f"The starting weights '{recipe.start}' cannot be had: {cause}. Save the weights of {recipe.architecture}u "
            f"as {HUB_WEIGHTS} (docs/published-recipes.md shows how) and give its folder with --set start=FOLDER, or "
            "choose a recipe that starts from scratch, such as YD4."
        )
    try:
        return YoloStart(recipe.start, safetensors.torch.load_file(file))
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{file} is damaged, or is not in the safetensors format. Save it again.") from error


def _source(recipe: Recipe) -> tuple[nn.Module, StudyDetectorCard] | None:
    """The model of another published recipe, if this one starts from such."""
    if not is_model(recipe.start):
        if recipe.start not in shipped_recipes():
            return None
        raise InputError(
            f"This recipe starts from a model trained with the recipe {recipe.start}. Train one on the source cohort "
            f"with 'breast-dce train {recipe.start} TABLE -o FOLDER', and give it here with --set start=FOLDER."
        )
    network, card, _ = read_detector(recipe.start)
    if card.architecture != recipe.architecture:
        raise InputError(
            f"'{recipe.start}' is a {card.architecture}, and the recipe trains a {recipe.architecture}. "
            "Start from a model of the recipe that 'breast-dce recipes' names for this one."
        )
    return network, card
