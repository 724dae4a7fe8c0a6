"""The JSON file that dcm2niix and BIDS put beside a volume file, and the times that the two give together."""

from __future__ import annotations

import json
import re
from math import isclose, isfinite
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.io.choice.names import stem
from breast_dce.io.scan import Protocol, Stamp, component_of
from breast_dce.io.volume_file import VolumeFile
from breast_dce.measure.timing import ULTRAFAST_GAP_S

_TIME_LISTS = ("VolumeTiming", "FrameTimesStart", "FrameReferenceTime")
_CLOCK = re.compile(r"(?:.*T)?(\d\d?):(\d\d?):(\d\d?(?:\.\d*)?)|(\d\d)(\d\d)(\d\d(?:\.\d*)?)$")
_SPLIT_WORDS = re.compile(r"\b(IN|OPP|OUT|OUT\\OF)\\PHASE\b|\bMAX\\IP\b|\bWASH\\(IN|OUT)\b|\bT1\\MAP\b")
"""dcm2niix splits the values of Image Type at their underscores."""


class Sidecar:
    """The sidecar of a volume file. It has no fields where there is none."""

    def __init__(self, volume_path: Path) -> None:
        self.path = volume_path.with_name(f"{stem(volume_path.name)}.json")
        self._fields = _read_fields(self.path) if self.path.is_file() else {}

    @property
    def protocol(self) -> Protocol:
        """Repetition Time is left out: for a 4D file it is the time between volumes."""
        image_type = self._words("ImageType")
        # Siemens XA names the Dixon image only in Image Type Text.
        image_type += tuple(word for word in self._words("ImageTypeText")[2:] if word not in image_type)
        echo_s = _number(self._fields.get("EchoTime"))
        return Protocol(
            image_type=image_type,
            component=component_of(image_type[2:]),
            echo_ms=1000 * echo_s if echo_s else None,
            flip_deg=_number(self._fields.get("FlipAngle")),
        )

    def time_of_day_s(self, key: str) -> float | None:
        if not (match := _CLOCK.match(str(self._fields.get(key)))):
            return None
        hours, minutes, seconds = (float(part) for part in match.groups() if part)
        return 3600 * hours + 60 * minutes + seconds

    def stamps(self, file: VolumeFile) -> tuple[list[dict[Stamp, float]], str | None]:
        """Return the time stamps of each volume in the file, and a sentence if they deserve doubt."""
        count, acquired_s = len(file.array), self.time_of_day_s("AcquisitionTime")
        if count == 1:
            stamps: dict[Stamp, float] = {} if acquired_s is None else {"AcquisitionTime": acquired_s}
            if (trigger_ms := _number(self._fields.get("TriggerDelayTime"))) is not None:
                stamps["TriggerTime"] = trigger_ms / 1000
            return [stamps], None
        times_s, doubt = self._times_s(file)
        if len(times_s) != count:
            return [{} for _ in range(count)], None
        if acquired_s is None:
            return [{"file header": time_s} for time_s in times_s], doubt
        # The time of day relates these volumes to those of other files, and to the injection.
        return [{"file header": t, "AcquisitionTime": acquired_s + t - times_s[0]} for t in times_s], doubt

    def _times_s(self, file: VolumeFile) -> tuple[list[float], str | None]:
        fields, count = self._fields, len(file.array)
        if key := next((key for key in _TIME_LISTS if fields.get(key) is not None), None):
            values = fields[key] if isinstance(fields[key], list) else []
            times_s = [time_s for time_s in map(_number, values) if time_s is not None]
            if len(times_s) != count:
                raise InputError(
                    f"{key} in the sidecar {self.path.name} is not a list of {count} numbers, one a volume in seconds. "
                    "Repair or remove it."
                )
            return times_s, None
        if file.times_s:
            return list(file.times_s), None
        repetition_s = _number(fields.get("RepetitionTime")) or 0
        excitation_s = _number(fields.get("RepetitionTimeExcitation")) or 0
        step_s = repetition_s if repetition_s > 1 else file.step_s
        if not step_s or any(isclose(step_s, 1000 * tr_s, rel_tol=0.01) for tr_s in (repetition_s, excitation_s)):
            return [], None
        doubt = None
        if excitation_s or file.step_is_mean or "dcm2nii" in str(fields.get("ConversionSoftware")):
            doubt = (
                f"The phase times are approximate: the file holds only their mean interval, {step_s:.0f} s, which "
                "includes any pause for the injection."
            )
        elif step_s < ULTRAFAST_GAP_S:
            doubt = (
                f"The file's time step of {step_s:g} s makes its post-contrast phases span {step_s * (count - 2):g} s. "
                "Unless the scan is ultrafast, that is its repetition time (TR) in milliseconds, stored as seconds."
            )
        return [step_s * index for index in range(count)], doubt

    def _words(self, key: str) -> tuple[str, ...]:
        value = self._fields.get(key)
        text = "\\".join(map(str, value)) if isinstance(value, list) else value if isinstance(value, str) else ""
        joined = _SPLIT_WORDS.sub(lambda match: match[0].replace("\\", "_"), text.upper())
        return tuple(joined.split("\\")) if joined else ()


def _read_fields(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"The sidecar {path.name} is not valid JSON ({error}). Repair or remove it.") from error
    if not isinstance(fields, dict):
        raise InputError(f"The sidecar {path.name} holds no JSON object. Repair or remove it.")
    return fields


def _number(value: object) -> float | None:
    """Sidecars that were written by hand or from a table may hold a number as text."""
    try:
        number = float(value) if isinstance(value, int | float | str) else None
    except (ValueError, OverflowError):
        return None
    return number if number is not None and isfinite(number) and abs(number) < 1e15 else None
