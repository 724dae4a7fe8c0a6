"""The model folders of the settings. Cards are read as plain JSON, so that torch stays out of Slicer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path


def role_of(folder: Path) -> tuple[str, str | None] | None:
    """What an analysis takes only one of. None for a folder that is no model."""
    try:
        card = json.loads((folder / "card.json").read_bytes())
        task = card["task"].removeprefix("study-")
        if task == "detector":
            task = "yolo" if card["architecture"].startswith("yolo") else "resnet"
        return task, card.get("subject")
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def with_model(models: Sequence[str], folder: Path) -> tuple[str, ...]:
    """It takes the place of the model that had its role."""
    role = role_of(folder)
    return (*(model for model in models if role_of(Path(model)) != role), str(folder.resolve()))
