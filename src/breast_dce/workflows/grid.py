"""The runs that a comparison asks for. All are checked before the first one trains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.training.recipe_files import is_recipe_file, matching_recipes, recipe_values
from breast_dce.workflows.train import load_recipe

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    """One training. Replicas share a ``setup``, and a pattern's setups a ``group``."""

    group: str
    setup: str
    seed: int
    recipe: str
    settings: tuple[str, ...]


def plan_grid(
    recipes: Sequence[str], settings: Sequence[str] = (), vary: Sequence[str] = (), replicas: int = 1
) -> list[Run]:
    """``vary`` has the form KEY=VALUE,VALUE. Every setup's first replica comes before any second one."""
    if not recipes:
        raise InputError("No recipe was named. Give names, patterns such as 'RD*', or TOML files after the table.")
    axes = []
    for wish in vary:
        key, _, values = wish.partition("=")
        axes.append(dict.fromkeys(f"{key.strip()}={value.strip()}" for value in values.split(",")))
    groups = [(group, [group] if is_recipe_file(group) else matching_recipes(group)) for group in recipes]
    keys = {name: set(recipe_values(name)[1]) for _, names in groups for name in names}
    firsts: dict[str, Run] = {}
    for group, names in groups:
        for name, varied in product(names, product(*axes)):
            setup = " ".join([Path(name).name, *varied])
            if setup in firsts:
                raise InputError(f"'{firsts[setup].group}' and '{group}' both name {setup}. Name each recipe once.")
            # A setting that no recipe has is passed on, to be refused.
            foreign = set().union(*keys.values()) - keys[name]
            own = (*(one for one in settings if one.partition("=")[0].strip().lower() not in foreign), *varied)
            firsts[setup] = Run(" ".join([Path(group).name, *varied]), setup, load_recipe(name, own)[1].seed, name, own)
            if not 1 <= replicas * len(firsts) <= MAX_RUNS:
                raise InputError(f"A comparison has from 1 to {MAX_RUNS:,} runs. Change --replicas, or the grid.")
    return [
        Run(one.group, one.setup, one.seed + replica, one.recipe, (*one.settings, f"seed={one.seed + replica}"))
        for replica, one in product(range(replicas), firsts.values())
    ]
