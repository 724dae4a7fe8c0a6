"""``breast-dce export``."""

from __future__ import annotations

import sys
from pathlib import Path

from breast_dce.cli.options import Flag, Output
from breast_dce.cli.terminal import say


def export(
    folder: Path,
    /,
    *,
    output: Output,
    images: Flag = False,
    patient_from: Path | None = None,
) -> None:
    """Write a result as DICOM SEG and SR, a Slicer segmentation and a table.

    Parameters
    ----------
    folder
        A result folder.
    output
        A new or empty folder, or an earlier export.
    images
        Also write the subtractions and the fused heatmap as DICOM series.
    patient_from
        The exam's DICOM folder or zip, or one file of it. Its patient and study attributes, the name included, are
        copied, as most archives require.
    """
    from breast_dce.workflows.export import export as run

    for name in run(folder, output, images=images, patient_from=patient_from):
        say(str(output / name))
    if not patient_from and not (output / "pre-contrast" / "0001.dcm").exists():
        say("The patient's name and birth date are empty. For an archive, add --patient-from EXAM.", sys.stderr)
