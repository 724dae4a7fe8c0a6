"""A cohort at a glance: each exam's main figures, its thumbnail, and the page that lists them all."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from PIL import Image, ImageDraw

from breast_dce import __version__
from breast_dce.reports.pages import page_environment, script_sha256
from breast_dce.reports.wording import DISCLAIMER

THUMBNAIL = "thumbnail.jpg"
_THUMBNAIL_PX = 360, 200
_GRADES = [(kind, side) for kind in ("bpe", "density") for side in ("right", "left")]
FIGURES = [
    *("phase_count", "lesion_count", "top_score", "top_baum_score", "largest_mm", "lesion_volume_ml"),
    *(f"{kind}_{side}_{part}" for kind, side in _GRADES for part in ("percent", "category")),
    *("motion_mm", "warning_count", "warnings", "edited", "seconds", "given_masks"),
]
_FIRST_PROJECTION = re.compile(
    r'<section id="overview">.*?base64,([^"]+)".*?viewBox="0 0 ([\d.]+) ([\d.]+)"(.*?)</figure>', re.DOTALL
)
_MARK = re.compile(r"left: (\S+)%; top: (\S+)%; width: (\S+)%; height: (\S+)%")


def main_figures(result: dict[str, Any]) -> dict[str, object]:
    """The ``FIGURES`` of a ``result.json``. What is unknown is None."""
    looked, lesions = result["lesions"] is not None, result["lesions"] or []
    grades = [(result[kind] or {}).get(side) or {} for kind, side in _GRADES]
    values = (
        len(result["phases"]),
        len(lesions) if looked else None,
        _highest(lesion["score"] for lesion in lesions),
        _highest(lesion["malignancy"]["baum_score"] for lesion in lesions),
        _highest(lesion["diameters_mm"][0] for lesion in lesions),
        sum(lesion["volume_ml"] for lesion in lesions) if looked else None,
        *(grade.get(part) for grade in grades for part in ("percent", "category")),
        _highest(phase["motion"]["mean_mm"] for phase in result["phases"] if phase["motion"]),
        len(result["warnings"]),
        " ".join(result["warnings"]),
        " ".join(result["edited"]),
        sum(result["timings_s"].values()),
        " ".join(result.get("given", ())),
    )
    return dict(zip(FIGURES, values, strict=True))


def thumbnail(report: str) -> bytes | None:
    """A small JPEG of a report's first MIP with its lesion marks, or None if it has none.

    Projecting afresh would mean reading a gigabyte of phases for each exam.
    """
    if not (found := _FIRST_PROJECTION.search(report)):
        return None
    width_mm, height_mm = float(found[2]), float(found[3])
    scale = min(_THUMBNAIL_PX[0] / width_mm, _THUMBNAIL_PX[1] / height_mm)
    size = max(round(scale * width_mm), 1), max(round(scale * height_mm), 1)
    picture = Image.open(BytesIO(base64.b64decode(found[1]))).resize(size, Image.Resampling.LANCZOS).convert("RGB")
    for mark in _MARK.findall(found[4]):
        left, top, width, height = (float(percent) * side / 100 for percent, side in zip(mark, 2 * size, strict=True))
        ImageDraw.Draw(picture).ellipse((left, top, left + width, top + height), outline="#ffd83d", width=2)
    buffer = BytesIO()
    picture.save(buffer, "jpeg", quality=80)
    return buffer.getvalue()


def render_overview(exams: Iterable[dict[str, Any]], done: int, failed: int) -> Iterator[str]:
    """The page, piece by piece. Each exam is a row of the summary, and says in ``pictured`` if it has a thumbnail."""
    environment = page_environment()
    return environment.get_template("cohort.html").generate(
        exams=exams,
        done=done,
        failed=failed,
        thumbnail=THUMBNAIL,
        disclaimer=DISCLAIMER,
        version=__version__,
        script_sha256=script_sha256(environment, "cohort.js"),
    )


def _highest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)
