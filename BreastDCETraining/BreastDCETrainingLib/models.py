"""Handing a trained model to the review module. Cards are read as plain JSON, so that torch stays out of Slicer."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError


def role_of(folder: Path) -> tuple[str, str | None] | None:
    """What an analysis takes only one of. None for a folder that is no model."""
    try:
        card = json.loads((folder / "card.json").read_bytes())
        task = card["task"].removeprefix("study-")
        if task == "detector":
            task = "yolo" if card["architecture"].startswith("yolo") else "resnet"
        return task, card.get("subject") or card.get("view")
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def use_in_review(folder: Path) -> None:
    """It takes the place of the model that had its role."""
    if (role := role_of(folder)) is None:
        raise InputError(_("{folder} holds no model. Train one first.").format(folder=folder))
    review = slicer.util.getModuleLogic("BreastDCE")
    others = [model for model in review.settings.models if role_of(Path(model)) != role]
    review.settings = replace(review.settings, models=(*others, str(folder.resolve())))
    review.settings.save()
    review.on_change()
