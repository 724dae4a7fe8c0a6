"""A cohort's graded exams, whose pictures stay on disk, and how their patients are dealt into folds."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import safetensors.torch

from breast_dce.core.errors import InputError
from breast_dce.core.findings import Findings
from breast_dce.core.result import Analysis
from breast_dce.core.review import BREAST_TERMS
from breast_dce.inference.grader_inputs import SOURCES, Sample, Samples, make_samples
from breast_dce.io.cohort import ExamRow
from breast_dce.io.grades import SUBJECT_NAMES, SUBJECTS, Grades, Part, of_part
from breast_dce.io.patients import patient_key
from breast_dce.metrics.grading import GradedCase, Verdict
from breast_dce.training.labels import stratum
from breast_dce.training.splits import deal_folds

MIN_PATIENTS, FEW_PATIENTS, FEW_IN_CATEGORY = 8, 30, 3
_FACTS = "facts.json"

Verdicts = Mapping[Part, Verdict]


@dataclass(frozen=True)
class GradedExam:
    """``percents`` are the subject's measurements. ``lacks`` says why a source or a measurement is missing."""

    row: ExamRow
    grades: Grades
    folder: Path
    percents: dict[Part, float]
    lacks: dict[str, str]

    @classmethod
    def read(cls, row: ExamRow, grades: Grades, folder: Path, subject: str) -> GradedExam:
        facts = json.loads((folder / _FACTS).read_bytes())
        return cls(row, grades, folder, facts[subject], facts["lacks"])

    @property
    def patient(self) -> str:
        return patient_key(self.row.patient)

    def samples(self, source: str) -> Samples:
        tensors = safetensors.torch.load_file(self.folder / f"{source}.safetensors")
        parts = sorted({cast(Part, name.partition("/")[0]) for name in tensors})
        return {part: Sample(*(tensors[f"{part}/{name}"] for name in Sample._fields)) for part in parts}

    def cases(self, verdicts: Verdicts) -> list[GradedCase]:
        """One for each grade that the verdicts answer."""
        answered = ((truth, of_part(verdicts, part)) for part, truth in self.grades.items())
        return [GradedCase(self.patient, truth, verdict) for truth, verdict in answered if verdict]


def write_exam(analysis: Analysis, findings: Findings, folder: Path) -> None:
    """All that any grader or scale needs, which costs little beside the analysis that they would each repeat."""
    facts: dict[str, Any] = {"lacks": {}}
    for subject in SUBJECTS:
        measured = getattr(findings, subject) or {}
        facts[subject] = {side: one.percent for side, one in measured.items() if one.percent is not None}
        if not facts[subject]:
            reasons = (why for key, why in findings.unknown.items() if key.partition(".")[0] == subject)
            facts["lacks"][subject] = next(reasons)
    for source in SOURCES:
        try:
            samples = make_samples(source, analysis, findings)
        except InputError as error:
            facts["lacks"][source] = str(error)
            continue
        tensors = {f"{part}/{name}": one for part, sample in samples.items() for name, one in sample._asdict().items()}
        (folder / f"{source}.safetensors").write_bytes(safetensors.torch.save(tensors))
    (folder / _FACTS).write_text(json.dumps(facts), encoding="utf-8")


def check_enough(graded: Iterable[tuple[str, Grades]], subject: str, folds: int) -> list[str]:
    """Refuse patients and their grades if they are too few to learn from, and else return any warnings."""
    pairs = {(patient_key(patient), grade) for patient, grades in graded for grade in grades.values()}
    patients, counts = len({patient for patient, _ in pairs}), Counter(grade for _, grade in pairs)
    names, needed = BREAST_TERMS[subject], max(MIN_PATIENTS, folds)
    found = ", ".join(f"{counts[grade]} {name}" for grade, name in enumerate(names))
    if patients < needed or len(counts) < 2:
        raise InputError(
            f"{patients} patients have a {SUBJECT_NAMES[subject]} grade to learn from ({found}). At least {needed} are "
            f"needed, in more than one category. Add graded exams, a few dozen if you can, in the column '{subject}', "
            f"in '{subject}_right' and '{subject}_left', or in '{subject}_reader1', '{subject}_reader2' and so on."
        )
    warnings = [f"Only {patients} patients are graded, so the model and its figures are rough."] * (
        patients < FEW_PATIENTS
    )
    for grade, name in enumerate(names):
        if not counts[grade]:
            warnings.append(f"No exam is graded '{name}', so the model has not learnt where that category begins.")
        elif counts[grade] < FEW_IN_CATEGORY:
            warnings.append(f"Few patients are graded '{name}' ({counts[grade]}), so its limits are uncertain.")
    return warnings


def deal(exams: Sequence[GradedExam], folds: int) -> list[int]:
    """Each exam's fold. A patient has one fold, and each category is spread evenly."""
    strata: dict[str, tuple[bool, str]] = {}
    for exam in exams:
        own = (False, f"{max(exam.grades.values())}{stratum(exam.row)}")
        strata[exam.patient] = max(strata.get(exam.patient, own), own)
    dealt = deal_folds(strata, folds)
    return [dealt[exam.patient] for exam in exams]
