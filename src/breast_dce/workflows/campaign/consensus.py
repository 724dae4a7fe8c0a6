"""One exam's consensus: what its readers agree on, a majority says, or somebody has decided. The rest is unknown."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from breast_dce.core.grid import Grid, Volume
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.orientation import Reorientation
from breast_dce.core.review import BreastReview, LesionReview, Review
from breast_dce.io.nifti import write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.borrowed import borrowing_record
from breast_dce.io.result_folder.portable import small_files, unedited, without_proposal, write_files
from breast_dce.io.result_folder.review import write_review
from breast_dce.io.result_folder.sheet import Sheet, write_sheet
from breast_dce.measure.regions import Region
from breast_dce.metrics.outlines import dice
from breast_dce.workflows.campaign.disputes import Disputes
from breast_dce.workflows.campaign.folder import CONSENSUS, NOBODY, Exam
from breast_dce.workflows.campaign.opinions import TERMS, Opinion, Site, joined, mean_outline

AGREEING_DICE = 0.7


@dataclass(frozen=True, eq=False)
class Consensus:
    """``lesions`` is None if any is unsettled. ``terms`` has an empty text for one that is unsettled."""

    lesions: list[Region] | None
    terms: dict[str, str]
    rejected_phases: tuple[str, ...]


def consensus_of(exam_id: str, opinions: dict[str, Opinion], sites: list[Site] | None, disputes: Disputes) -> Consensus:
    settled = [_settle_site(exam_id, site, list(opinions), disputes) for site in sites or ()]
    lesions = None if sites is None or None in settled else [region for one in settled for region in one or ()]
    terms = {}
    for name in TERMS:
        if said := {reader: opinion.terms[name] for reader, opinion in opinions.items() if name in opinion.terms}:
            terms[name] = _settle_term(exam_id, name, said, disputes)
    if not lesions:
        # What one reader said of a lesion cannot label an exam in which that lesion does not stand.
        terms["malignancy"] = ""
        raters = [opinion for opinion in opinions.values() if "birads" in opinion.terms]
        if len(raters) == 1 and raters[0].lesions:
            terms["birads"] = ""
    votes = Counter(phase for opinion in opinions.values() for phase in opinion.review.rejected_phases)
    return Consensus(lesions, terms, tuple(sorted(phase for phase, n in votes.items() if 2 * n > len(opinions))))


def write_consensus(consensus: Consensus, exam: Exam, reading: Path, grid: Grid, stage: Path, folder: Path) -> None:
    """Fill ``stage``, which will become ``folder``. The images are those of ``reading``, whose files have ``grid``."""
    record, files = without_proposal(borrowing_record(reading, folder), unedited(small_files(reading)))
    write_files(stage, files)
    layout.write_json(stage / layout.RECORD, record | {"blind": False})
    lesions, terms = dict(enumerate(consensus.lesions or (), start=1)), consensus.terms
    if consensus.lesions is not None:
        turn = Reorientation.to_standard(grid)
        labels = np.zeros(turn.grid(grid).shape, np.uint8 if len(lesions) < 256 else np.uint16)
        for lesion_id, region in lesions.items():
            labels[region.box][region.mask] = lesion_id
        write_volume(stage / "lesions.nii.gz", Volume(turn.inverse().array(labels), grid))
    breasts = {
        side: BreastReview(bpe=terms.get(f"bpe_{side}") or None, density=terms.get(f"density_{side}") or None)
        for side in SIDE_LABELS
    }
    accepted = dict.fromkeys(lesions, LesionReview("accepted"))
    write_review(
        stage / layout.REVIEW, Review(accepted, breasts, consensus.rejected_phases, last_lesion_id=len(lesions))
    )
    # The higher of two breasts is unknown while either is.
    open_cells = {name.partition("_")[0]: "" for name, term in terms.items() if not term}
    count = None if consensus.lesions is None else len(lesions)
    write_sheet(stage, Sheet(CONSENSUS, "reviewed", count, columns=exam.columns | terms | open_cells))


def _settle_term(exam_id: str, name: str, said: dict[str, str], disputes: Disputes) -> str:
    term, votes = Counter(said.values()).most_common(1)[0]
    if votes == len(said):
        return term
    majority, text = 2 * votes > len(said), "; ".join(f"{reader}: {one}" for reader, one in said.items())
    return disputes.decide(exam_id, name, text, TERMS[name], majority) or (term if majority else "")


def _settle_site(exam_id: str, site: Site, readers: list[str], disputes: Disputes) -> list[Region] | None:
    """One outline, or none if there is no lesion. None while that is unsettled."""
    drawn = {reader: [site.outlines[reader]] if reader in site.outlines else [] for reader in readers}

    def agree(one: str, other: str) -> bool:
        overlap = dice(drawn[one], drawn[other])
        return overlap is None or overlap >= AGREEING_DICE

    camp = max(([other for other in readers if agree(one, other)] for one in readers), key=len)
    if not all(agree(*pair) for pair in combinations(readers, 2)):
        center = ", ".join(f"{round(mm)}" for mm in joined(list(site.outlines.values())).center_lps_mm)
        text = "; ".join(f"{reader}: {_described(site, reader)}" for reader in readers)
        majority = 2 * len(camp) > len(readers)
        if decision := disputes.decide(exam_id, f"lesion at LPS {center}", text, [*readers, NOBODY], majority):
            return drawn.get(decision, [])
        if not majority:
            return None
    outlines = [region for reader in camp for region in drawn[reader]]
    return [mean_outline(outlines)] if outlines else []


def _described(site: Site, reader: str) -> str:
    if reader not in site.outlines:
        return "no lesion"
    return f"lesion {' and '.join(map(str, site.ids[reader]))}, {site.outlines[reader].volume_ml:.3f} ml"
