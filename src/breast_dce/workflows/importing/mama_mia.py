"""MAMA-MIA: a folder of NIfTI phases for each patient, with the experts' outlines and the clinical table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.files import NIFTI_SUFFIXES
from breast_dce.io.patients import archive_id
from breast_dce.io.table import table_lines
from breast_dce.training.labels import COMPLETE
from breast_dce.workflows.importing.duke import CLINICAL_TABLE, clinical_rows, has_one_tumour
from breast_dce.workflows.importing.table import Entry, LeftOut, published_rows, published_table

_COLUMNS = ("patient_id", "dataset", "view", "num_phases", "acquisition_times", "breast_density")
_NO_SPLITS = (
    "The table train_test_splits was not found, so no row is marked as an official test patient, and training would "
    "use them. Put it beside the clinical table, and import again."
)


def mama_mia_entries(root: Path, tables: Sequence[Path]) -> Iterator[Entry]:
    folders = sorted(path for path in root.glob("images/[!.]*") if path.is_dir())
    if not folders:
        raise InputError(f"{root} has no folders such as images/DUKE_001. Give the folder that holds 'images'.")
    clinical, splits = published_rows(tables, "clinical_and_imaging_info", _COLUMNS), _splits(tables)
    # The release spells a patient's name in upper case in some places and in lower case in others.
    masks = {path.name.lower().partition(".")[0]: path for path in _volumes(root / "segmentations" / "expert")}
    duke = clinical_rows(tables) if published_table(tables, CLINICAL_TABLE) else {}
    has_test = any(splits.get(folder.name.lower()) == "test" for folder in folders)
    warnings = [] if splits else [_NO_SPLITS]
    for folder in folders:
        key, count = folder.name.lower(), len(_volumes(folder))
        if not (facts := clinical.get(key)):
            yield LeftOut(folder.name, "the clinical table has no such patient.")
        elif str(count) != facts["num_phases"]:
            yield LeftOut(
                folder.name, f"it has {count} NIfTI file(s), and the table says {facts['num_phases']} phases."
            )
        else:
            # The first time is that of the pre-contrast phase.
            times_s = re.findall(r"-?[\d.]+", facts["acquisition_times"])
            if key not in masks:
                warnings.append("It has no mask in segmentations/expert.")
            row: dict[str, object] = {
                "id": facts["patient_id"],
                "patient": archive_id(facts["patient_id"]),
                "exam": folder,
                "lesions": masks.get(key),
                COMPLETE: "yes" if _has_one_tumour(facts, duke) else "no",
                "malignancy": "malignant",
                "density": facts["breast_density"],
                "use_times": ",".join(times_s[1:]) if len(times_s) == count else None,
                "published_split": splits.get(key),
                "split": splits.get(key, "train") if has_test else None,
                "protocol": f"{facts['dataset']}, {facts['view']}, pre + {count - 1}",
                "import_warnings": " ".join(warnings),
            }
            warnings = []
            yield row | {name: cell for name, cell in facts.items() if name and name not in (*row, "patient_id")}


def _has_one_tumour(facts: dict[str, str], duke: dict[str, dict[str, str]]) -> bool:
    """Only the main tumour is outlined. Whether a Duke patient's other breast is involved is in Duke's table alone."""
    if any(facts.get(name) != "0" for name in ("bilateral_breast_cancer", "multifocal_cancer")):
        return False
    own = duke.get(archive_id(facts["patient_id"]).lower())
    return has_one_tumour(own) if own else facts["dataset"].upper() != "DUKE"


def _volumes(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if path.name.lower().endswith(NIFTI_SUFFIXES)]


def _splits(tables: Sequence[Path]) -> dict[str, str]:
    """The table is two lists side by side."""
    if not (path := published_table(tables, "train_test_splits")):
        return {}
    (_, headings), *lines = table_lines(path, ("train_split", "test_split"))
    pairs = (pair for _, cells in lines for pair in zip(cells, headings, strict=False))
    return {patient.lower(): heading.lower().removesuffix("_split") for patient, heading in pairs}
