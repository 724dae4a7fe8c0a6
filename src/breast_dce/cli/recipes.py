"""``breast-dce recipes``."""

import json
from itertools import groupby
from typing import Annotated

from cyclopts import Parameter

from breast_dce.cli.terminal import say, table


def recipes(pattern: str = "", /, *, as_json: Annotated[bool, Parameter(name="--json", negative=())] = False) -> None:
    """List the recipes that 'train' and 'compare' take.

    Parameters
    ----------
    pattern
        A recipe's name, or a pattern such as 'RD*', to show the settings too.
    as_json
        Print a JSON list, with each recipe's name, task, description and settings.
    """
    from breast_dce.training.recipe_files import matching_recipes, shipped_recipes

    shipped = shipped_recipes()
    listed = [{"name": name, **shipped[name]} for name in matching_recipes(pattern or "*")]
    if as_json:
        say(json.dumps(listed, indent=2))
    elif pattern:
        for recipe in listed:
            settings = " ".join(f"{key}={value}" for key, value in recipe["settings"].items())
            say(f"{recipe['name']}\n  {recipe['description']}\n  {settings}")
    else:
        listed.sort(key=lambda recipe: recipe["task"])
        for task, own in groupby(listed, key=lambda recipe: recipe["task"]):
            lines = table([("", recipe["name"], recipe["description"]) for recipe in own])
            say("\n".join([f"{task}:", *lines, ""]))
        say("'breast-dce recipes NAME' shows a recipe's settings.")
