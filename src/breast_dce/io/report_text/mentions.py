"""What a report says in several places, settled into a label or a reason to give none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from breast_dce.core.masks import Side

SIDES: tuple[Side, ...] = ("right", "left")


@dataclass(frozen=True)
class Mention:
    """``phrase`` holds only words of the rules' own vocabulary, and so never a name.

    With a ``doubt`` it gives no label, and stands in the way of one that it might overturn. If it is also ``aside``
    (about the past, negated, boilerplate) it stands in nobody's way.
    """

    value: str | None
    phrase: str
    side: Side | None = None
    doubt: str = ""
    aside: bool = False


@dataclass(frozen=True)
class Label:
    """``reason`` says why ``value`` is None."""

    value: str | None
    phrase: str = ""
    reason: str = ""


Reading = dict[Side | None, Label]
"""The label of the exam under None, and those of the sides that have their own."""


def agreed(mentions: Sequence[Mention]) -> Label:
    """The value that all mentions share."""
    live = [mention for mention in mentions if not mention.aside]
    if doubtful := [mention for mention in live if mention.doubt] or (not live and mentions):
        return Label(None, doubtful[0].phrase, doubtful[0].doubt)
    if not live:
        return Label(None, reason="not stated")
    if other := [mention for mention in live if mention.value != live[0].value]:
        return Label(None, quoted(live[0].phrase, other[0].phrase), "the report contradicts itself")
    return Label(live[0].value, live[0].phrase)


def highest(mentions: Sequence[Mention], order: Sequence[str]) -> Label:
    """The highest value, unless a mention that is in doubt could be higher."""
    rank = ranking(order)
    if not (firm := [mention for mention in mentions if not mention.doubt]):
        return agreed(sorted(mentions, key=rank, reverse=True))
    best = max(firm, key=rank)
    return agreed([best, *(mention for mention in mentions if rank(mention) > rank(best))])


def ranking(order: Sequence[str]) -> Callable[[Mention | Label], int]:
    """What has no value could be anything, and so ranks highest."""
    return lambda entry: len(order) if entry.value is None else order.index(entry.value)


def by_side(mentions: Sequence[Mention]) -> dict[Side | None, list[Mention]]:
    """The mentions of each side that the report speaks of as it is today."""
    sides = {side: [mention for mention in mentions if mention.side == side and not mention.aside] for side in SIDES}
    return {side: own for side, own in sides.items() if own}


def quoted(*phrases: str) -> str:
    return " | ".join(dict.fromkeys(filter(None, phrases)))
