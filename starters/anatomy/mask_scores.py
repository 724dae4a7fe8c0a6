"""Score a tissue segmenter on the test points, and on the share of air in its breast masks.

    python starters/anatomy/mask_scores.py DATA [--model FOLDER] [--sheets FOLDER]

Patients whom the model was trained on are left out. ``--sheets`` also draws contact sheets of every collection.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from breast_dce.anatomy.masks import Anatomy, anatomy_of
from breast_dce.anatomy.segmenter import Segmenter, load_segmenter
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Array, Volume
from breast_dce.core.masks import AIR, CHEST, SUPERFICIAL
from breast_dce.core.tissues import Tissue
from breast_dce.imaging.resample import CPU
from breast_dce.io.load import load_standard
from breast_dce.io.patient_digests import known_patients
from breast_dce.networks.model_folder import read_common_card
from contact_sheets import draw_sheets
from make_cohort import DYNAMIC, OUTLINES
from public_images import sagittal_slice, uta_volume
from tissue_labels import tissue_labels

POINTS = json.loads((Path(__file__).parent / "test-points.json").read_text())
RIGHT_LABELS = {
    "behind the wall": CHEST,
    "before the wall": SUPERFICIAL,
    "inside the skin": SUPERFICIAL,
    "outside the skin": AIR,
}


@dataclass(frozen=True)
class Score:
    """``right`` tells, for each kind of point, which were right. A nipple that was not found is infinitely far off."""

    right: dict[str, list[bool]]
    nipple_errors_mm: list[float]
    air_share: float = np.nan

    @property
    def share_right(self) -> float:
        return float(np.mean([one for kind in self.right.values() for one in kind]))


def score_volume(data: Path, name: str, segmenter: Segmenter) -> Score:
    image = load_standard([data / name])[0].pre if (data / name).is_dir() else uta_volume(data, name)
    anatomy, points = anatomy_in(image, segmenter), POINTS["volumes"][name]
    air_share = np.nan
    if (outlines := OUTLINES / f"{name}.json").exists():
        labels = tissue_labels(image, json.loads(outlines.read_text()))
        air_share = float(np.mean(labels[anatomy.breast != 0] == Tissue.AIR))
    indices = {kind: image.grid.to_index(np.reshape(lps_mm, (-1, 3))) for kind, lps_mm in points.items()}
    return Score(*_judged(anatomy, image, indices), air_share)


def score_slice(data: Path, name: str, segmenter: Segmenter) -> Score:
    image = sagittal_slice(data / "sagittal-slices" / name)
    last = image.grid.shape[0] - 1
    indices = {
        kind: np.reshape([(last - y, x, 0) for x, y in xy], (-1, 3)) for kind, xy in POINTS["slices"][name].items()
    }
    return Score(*_judged(anatomy_in(image, segmenter), image, indices))


def anatomy_in(image: Volume, segmenter: Segmenter) -> Anatomy:
    return anatomy_of(segmenter.predict(image), DceExam(image.grid, (Phase(image.array),)))


def _judged(anatomy: Anatomy, image: Volume, indices: dict[str, Array]) -> tuple[dict[str, list[bool]], list[float]]:
    right = {
        kind: (anatomy.body[*np.rint(indices[kind]).astype(int).T] == label).tolist()
        for kind, label in RIGHT_LABELS.items()
        if kind in indices
    }
    # A single slice has no depth to be wrong in.
    weights = image.grid.spacing_mm * (np.array(image.grid.shape) > 1)
    found = image.grid.to_index(np.reshape(list(anatomy.nipples_lps_mm.values()), (-1, 3)))
    nipples = indices.get("nipples", ())
    return right, [np.linalg.norm((found - true) * weights, axis=1).min(initial=np.inf) for true in nipples]


def main(data: Path, model: str, sheets: Path | None) -> None:
    segmenter = load_segmenter(model, CPU)
    seen = known_patients(set(DYNAMIC.values()), read_common_card(model).seen_patients)
    volumes = {name: score_volume(data, name, segmenter) for name in POINTS["volumes"] if DYNAMIC.get(name) not in seen}
    slices = {name: score_slice(data, name, segmenter) for name in POINTS["slices"]}
    for name, score in (volumes | slices).items():
        wrong = {kind: own.count(False) for kind, own in score.right.items() if not all(own)}
        errors = np.round(score.nipple_errors_mm, 1).tolist()
        print(
            f"{name:20} {score.share_right:6.1%} right, air {score.air_share:.2%}, nipples {errors} mm, wrong {wrong}"
        )
    for title, scores in (("volumes", volumes.values()), ("slices", slices.values())):
        right = np.concatenate([own for score in scores for own in score.right.values()])
        errors = np.concatenate([score.nipple_errors_mm for score in scores])
        print(f"{title}: {right.sum():.0f} of {len(right)} points right", end=", ")
        print(f"{(errors <= 10).sum()} of {len(errors)} nipples within 10 mm")
    if sheets:
        draw_sheets(data, lambda image: anatomy_in(image, segmenter), sheets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="starter-anatomy")
    parser.add_argument("--sheets", type=Path)
    main(**vars(parser.parse_args()))
