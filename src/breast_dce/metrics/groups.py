"""Parts of a cohort, to report figures for each."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key")
_SIZE_LIMITS = (10, 20, 50)
"""In millimetres these are the limits of the tumour stages T1b, T1c and T2."""
_SIZE_NAMES = ("up to 10", "10 to 20", "20 to 50", "over 50")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def size_groups(items: Iterable[Item], size: Callable[[Item], float], unit: str) -> list[tuple[str, list[Item]]]:
    """The groups that are not empty, with their names, the smallest first."""
    groups = grouped(items, lambda item: bisect_left(_SIZE_LIMITS, size(item)))
    return [(f"{_SIZE_NAMES[index]} {unit}", groups[index]) for index in sorted(groups)]


def site_groups(sites: Mapping[str, list[Item]]) -> list[tuple[str, list[Item]]]:
    """With their names, in the order of these. There are none where no row names a site."""
    return [(site or "no site", sites[site]) for site in sorted(sites) if any(sites)]
