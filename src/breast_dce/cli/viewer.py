"""The command with three more jobs, which only the review module runs: ``python -m breast_dce.cli.viewer``."""

from __future__ import annotations

from pathlib import Path

from breast_dce.cli.main import app, run
from breast_dce.cli.options import Device, ModelNames, Output
from breast_dce.cli.selection import SelectionOptions


@app.command
def preview(*exam: Path, output: Output, options: SelectionOptions | None = None) -> None:
    """Write an exam's list of phases and its first images, without loading torch."""
    from breast_dce.workflows.preview import write_preview

    write_preview(exam, options.selection() if options else None, output)


@app.command
def predict(folder: Path, /, *, model: ModelNames = None, device: Device = "auto") -> None:
    """Ask a result's malignancy model and graders again, after an edit."""
    from breast_dce.workflows.predict import predict_again

    predict_again(folder, device, model or ())


@app.command
def phantom(*, output: Output) -> None:
    """Write the phantom as a DICOM study."""
    from breast_dce.phantom import make_phantom
    from breast_dce.phantom.dicom import write_dicom

    write_dicom(make_phantom().exam, output)


if __name__ == "__main__":
    run()
