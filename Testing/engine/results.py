"""Result folders and batches of a phantom with three right proposals, made without the pipeline."""

import csv
from dataclasses import replace

import numpy as np

from analyses import phantom_analysis
from breast_dce.core.candidates import candidate_labels
from breast_dce.core.grid import Volume
from breast_dce.io.nifti import write_volume
from breast_dce.io.result_folder.review import write_review
from breast_dce.io.result_folder.writing import result_writer


def write_result(folder, review=None, keep=None, pixel_mm=5.0, **fields):
    """``keep`` are the lesions that another editor has left. ``fields`` are those of ``Analysis``."""
    analysis = replace(phantom_analysis(pixel_mm=pixel_mm), **{"motion": (None,) * 3} | fields)
    masks = analysis.masks
    with result_writer(folder, masks.grid, lambda _: None) as writer:
        for index, phase in enumerate(analysis.exam.phases):
            writer.phase(index, phase.array)
        for name in ("body", "breast-otsu", "thorax-otsu"):
            writer.volume(name, masks.body * np.uint8(name == "body"))
        writer.heatmaps(analysis.heatmaps)
        if analysis.candidates is not None:
            writer.volume("candidates", candidate_labels(analysis.candidates, masks.grid))
        writer.proposal(masks)
        writer.record(analysis)
        writer.working_copies(())
    if review:
        write_review(folder / "review.json", review)
    if keep is not None:
        write_volume(folder / "lesions.nii.gz", Volume(masks.lesions * np.isin(masks.lesions, keep), masks.grid))


def write_batch(folder, peaks, pixel_mm=5.0):
    """``peaks`` gives each exam's highest heat by its id."""
    heat = phantom_analysis(pixel_mm=pixel_mm).heatmaps["fused"]
    for exam_id, peak in peaks.items():
        scaled = Volume(heat.array * np.float32(peak / heat.array.max()), heat.grid)
        write_result(folder / exam_id, pixel_mm=pixel_mm, heatmaps=dict.fromkeys(("resnet", "yolo", "fused"), scaled))
    rows = [(exam_id, "done", f"0{exam_id}", "Oslo", "malignant") for exam_id in peaks]
    with (folder / "summary.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "status", "patient", "site", "malignancy"), ("bad", "failed"), *rows])
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
