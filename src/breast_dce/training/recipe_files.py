"""Recipes as TOML files, shipped or a user's, and the settings that change them."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.training.recipe import CARD_TEXTS

_FOLDER = Path(__file__).parents[1] / "recipes"
_TRUTHS = {"true": True, "false": False}


@cache
def shipped_recipes() -> dict[str, dict[str, Any]]:
    """By name, each recipe's ``task``, ``description`` and ``settings``.

    A file is one recipe, or a family: then each table under ``recipes`` changes the shared settings.
    """
    recipes = {}
    for path in sorted(_FOLDER.glob("*.toml")):
        shared = tomllib.loads(path.read_text(encoding="utf-8"))
        for name, own in shared.pop("recipes", {path.stem: {}}).items():
            description = own.pop("description", shared["description"])
            recipes[name] = shared | {"description": description, "settings": shared["settings"] | own}
    return recipes


def matching_recipes(pattern: str) -> list[str]:
    """The shipped recipes that a name, or a pattern such as RD*, stands for, in any letter case."""
    shipped = shipped_recipes()
    if names := [name for name in shipped if fnmatchcase(name.casefold(), pattern.strip().casefold())]:
        return names
    near = sorted(shipped, key=lambda name: -SequenceMatcher(None, name.casefold(), pattern.casefold()).ratio())
    alike = [name for name in shipped if pattern.casefold() in name.casefold()] or near
    raise InputError(
        f"There is no recipe '{pattern}'. Nearest are: {', '.join(alike[:3])}. 'breast-dce recipes' lists them all."
    )


def is_recipe_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def recipe_values(name: str, settings: Sequence[str] = ()) -> tuple[str, dict[str, Any]]:
    """The task and values of a shipped recipe or a user's file, changed by settings of the form KEY=VALUE."""
    if is_recipe_file(name):
        name, own = _read_recipe_file(Path(name))
        settings = [*own, *settings]
    name, *others = matching_recipes(name)
    if others:
        raise InputError(f"That pattern fits {1 + len(others)} recipes. Name one, or use 'breast-dce compare'.")
    recipe = shipped_recipes()[name]
    values = dict.fromkeys((*CARD_TEXTS, "stratify"), "") | recipe["settings"]
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or (key := key.lower()) not in values:
            raise InputError(f"'{setting}' is not a setting. Write KEY=VALUE with one of: {', '.join(sorted(values))}.")
        try:
            values[key] = _TRUTHS[text.lower()] if isinstance(values[key], bool) else type(values[key])(text)
        except (ValueError, KeyError) as error:
            kind = "true or false" if isinstance(values[key], bool) else f"a number like its default, {values[key]}"
            raise InputError(f"{key} cannot be '{text}'. Give {kind}.") from error
    return recipe["task"], values


def _read_recipe_file(path: Path) -> tuple[str, list[str]]:
    """The shipped recipe that it changes, and its settings. A changed copy of a shipped file names only its task."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"The recipe {path} cannot be read ({error}). Give a TOML file, saved as UTF-8.") from error
    own = content.get("settings", {})
    if isinstance(own, dict) and content.keys() <= {"base", "task", "description", "settings"}:
        alike = {
            name: sum(recipe["settings"].get(key) == value for key, value in own.items())
            for name, recipe in shipped_recipes().items()
            if recipe["task"] == content.get("task") and recipe["settings"].keys() <= own.keys()
        }
        if base := content.get("base") or max(alike, key=alike.__getitem__, default=None):
            return str(base), [f"{key}={value}" for key, value in own.items()]
    raise InputError(f'Begin {path} with a line such as base = "malignancy", and put all its changes under [settings].')
