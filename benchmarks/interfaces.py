"""The suite's timings that need a process to stay alive. Each prints a JSON object of seconds.

python benchmarks/interfaces.py python EXAM DIR    the Python API, after a first call has paid for the imports
python benchmarks/interfaces.py review EXAM DIR    the review module in the test host, from click to drawn views
python benchmarks/interfaces.py cohort DIR         training, evaluation and a batch from Python, on phantoms
"""

import json
import sys
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import breast_dce
from breast_dce.core.grid import Volume
from breast_dce.io.nifti import write_volume
from breast_dce.io.table import csv_writer
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.phantom.dicom import write_dicom


def seconds(action, *arguments, **named):
    start = time.perf_counter()
    action(*arguments, **named)
    return time.perf_counter() - start


def python(exam, folder):
    write_dicom(make_phantom(PhantomSpec(pixel_mm=2.5)).exam, folder / "first")
    breast_dce.analyze(folder / "first", folder / "first-result")
    result = folder / "result"
    return {
        "analyze": seconds(breast_dce.analyze, exam, result),
        "inspect": seconds(breast_dce.inspect_exam, exam),
        "measure": seconds(breast_dce.remeasure, result),
    }


def review(exam, folder):
    from slicer_host.application import Host
    from slicer_host.reader import Reader

    folder.mkdir()
    reader = Reader(Host(folder))
    reader.logic.settings.results = str(folder / "results")

    def analyse():
        reader.click("analyseButton")
        reader.until(lambda: reader.case or reader.logic.problem, 900)

    figures = {"first images": seconds(reader.open_folder, exam), "analyze": seconds(analyse)}
    reader.wait()
    result = reader.case.session.folder
    reader.logic.close()
    figures["open a result"] = seconds(reader.open_folder, result)
    reader.logic.close()
    reader.host.widget.cleanup()
    return figures


def cohort(folder):
    from breast_dce.workflows.batch.run import run_batch
    from breast_dce.workflows.evaluate import evaluate_model
    from breast_dce.workflows.train import train_model

    folder.mkdir()
    with csv_writer(table := folder / "cohort.csv", ["patient", "exam", "lesions"]) as write:
        for seed in range(10):
            phantom = make_phantom(PhantomSpec(pixel_mm=2, posts=2, seed=seed))
            write_dicom(phantom.exam, folder / f"exam{seed}")
            write_volume(folder / f"lesions{seed}.nii.gz", Volume(phantom.masks.lesions, phantom.masks.grid))
            write([f"p{seed}", f"exam{seed}", f"lesions{seed}.nii.gz"])
    train = partial(train_model, "resnet-detector", settings=["start=starter-resnet", "epochs=3"])
    return {
        "train": seconds(train, table, folder / "model"),
        "evaluate": seconds(evaluate_model, folder / "model", table, folder / "scores", seen="skip"),
        "batch": seconds(run_batch, table, folder / "batch"),
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        found = {"python": python, "review": review, "cohort": cohort}[sys.argv[1]](*map(Path, sys.argv[2:]))
    print(json.dumps(found))
