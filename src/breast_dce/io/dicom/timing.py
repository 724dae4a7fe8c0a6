"""What DICOM headers say about the time of a volume, the injection, and time points that are missing."""

from __future__ import annotations

from collections.abc import Sequence

from breast_dce.io.dicom.attributes import STAMPS, stamp_values
from breast_dce.io.dicom.stacks import Stack
from breast_dce.io.scan import Stamp


def stamps_of(stack: Stack) -> dict[Stamp, list[float]]:
    """Return each time stamp that all slices of a volume have, with its value for each slice."""
    tags = [frame.tags for frame in stack.frames]
    stamps = {stamp: values for stamp in STAMPS if (values := stamp_values(tags, stamp))}
    if "PHILIPS" in tags[0].text("Manufacturer").upper():
        begins_s = [time_s for one in tags if (time_s := one.binary("PhilipsDynamicScanBeginTime", "f")) is not None]
        if len(begins_s) == len(tags):
            stamps["DynamicScanBeginTime"] = begins_s
    return stamps


def time_points(stacks: Sequence[Stack]) -> dict[Stack, int]:
    """Number the volumes of a series from 1 as the scanner did, so that a missing one leaves a gap.

    Temporal positions tell that. Failing them, instance numbers do, if each volume is one block of them.
    """
    positions = {stack: _values(stack, "TemporalPosition") for stack in stacks}
    if all(len(values) == 1 for values in positions.values()):
        return {stack: int(values[0]) for stack, values in positions.items()}
    first, size = stacks[0], len(stacks[0].frames)
    alike = all(stack.protocol == first.protocol and stack.grid.matches(first.grid) for stack in stacks)
    if len(stacks) < 2 or size < 2 or not alike:
        return {}
    points = {}
    for stack in stacks:
        numbers = _values(stack, "InstanceNumber")
        if len(numbers) != size or numbers[-1] - numbers[0] != size - 1 or numbers[0] % size != 1:
            return {}
        points[stack] = int(numbers[0] // size) + 1
    return points


def _values(stack: Stack, name: str) -> list[float]:
    return sorted(set(stamp_values([frame.tags for frame in stack.frames], name) or ()))
