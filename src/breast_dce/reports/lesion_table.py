"""A lesion of ``result.json`` as a row of a table."""

from __future__ import annotations

from typing import Any

_COLUMNS = """id score side clock_hour center_x_lps_mm center_y_lps_mm center_z_lps_mm volume_ml diameter_1_mm
    diameter_2_mm diameter_3_mm center_to_nipple_mm skin_mm chest_wall_mm worst_early_percent worst_late_change_percent
    worst_curve functional_volume_ml baum_score mean_early_percent mean_late_change_percent mean_curve
    doubtful"""
LESION_COLUMNS = _COLUMNS.split()


def lesion_row(lesion: dict[str, Any]) -> list[object]:
    """Give the values of ``LESION_COLUMNS``. What is unknown is None."""
    place = lesion["location"]
    return [
        *(lesion["id"], lesion["score"], lesion["side"], place["clock_hour"], *lesion["center_lps_mm"]),
        *(lesion["volume_ml"], *lesion["diameters_mm"]),
        *(place[name] for name in ("center_to_nipple_mm", "skin_mm", "chest_wall_mm")),
        *_curve(lesion, "worst"),
        *(lesion["functional_volume_ml"], lesion["malignancy"]["baum_score"]),
        *_curve(lesion, "mean"),
        "yes" if lesion.get("doubtful") else "no",
    ]


def _curve(lesion: dict[str, Any], which: str) -> list[object]:
    curve = lesion["kinetics"][which] if lesion["kinetics"] else {}
    return [curve.get(name) for name in ("early_percent", "late_change_percent", "type")]
