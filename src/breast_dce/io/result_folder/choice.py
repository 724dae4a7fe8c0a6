"""Which of an exam's series a result was made from, and with which times."""

from __future__ import annotations

import re
from dataclasses import asdict
from typing import Any

from breast_dce.core.exam import DceExam, Timing
from breast_dce.io.volume_scans import without_shared_words

Choice = tuple[tuple[str, ...], tuple[float, ...]]
"""The labels of the phases, and the start of each post-contrast one in seconds if that is known."""


def phase_records(exam: DceExam) -> list[dict[str, Any]]:
    """Return the ``phases`` of ``analysis.json``."""
    pre, *posts = ({"time_s": phase.time_s, "source": phase.source} for phase in exam.phases)
    return [{**pre, "timing": asdict(exam.timing)}, *posts]


def recorded_timing(record: dict[str, Any]) -> Timing:
    """Return the timing in the content of ``analysis.json``. Versions up to 0.3 stored none."""
    pre = record["phases"][0]
    return Timing(**pre["timing"]) if "timing" in pre else Timing(exact_times=True)


def present_choice(preview: dict[str, Any]) -> Choice:
    """``preview`` is the content of ``preview.json``."""
    return tuple(phase["label"] for phase in preview["phases"]), _times_s(preview["phases"])


def recorded_choice(record: dict[str, Any], preview: dict[str, Any]) -> Choice | None:
    """The choice behind a result with the same pre-contrast image, or None if its phases are not this exam's."""
    sources = [phase["source"] for phase in record["phases"]]
    if len(sources) == 1:
        return present_choice(preview) if len(preview["phases"]) == 1 else None
    entries = [*preview["phases"], *preview["others"]]
    names = [f"{e['label']} ({e['description']})" if e["description"] else e["label"] for e in entries]
    if not record["origin"]:
        names = _shortened(names, sources[0])
    # Files such as "post_1" and "post-1" have one short name, and are taken in their order.
    labels, left = [entries[0]["label"]], list(zip(names, entries, strict=True))[1:]
    for source in sources[1:]:
        place = next((i for i, (name, _) in enumerate(left) if name == source), None)
        if place is None:
            return None
        labels.append(left.pop(place)[1]["label"])
    return tuple(labels), _times_s(record["phases"])


def _times_s(phases: list[dict[str, Any]]) -> tuple[float, ...]:
    return tuple(phase["time_s"] for phase in phases[1:] if phase["time_s"] is not None)


def _shortened(labels: list[str], pre_source: str) -> list[str]:
    """A result names files without the words that they share: those that the pre-contrast file's name has lost."""
    files = [re.sub(r":\d+$", "", label) for label in labels]
    pre_words = without_shared_words([files[0], ""])[files[0]].split()[1:]
    shared = " ".join(set(pre_words) - set(pre_source.partition(":")[0].split()[1:]))
    return [
        without_shared_words([file, shared])[file] + label.removeprefix(file)
        for file, label in zip(files, labels, strict=True)
    ]
