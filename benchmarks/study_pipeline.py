"""Seconds for the study's conversion, Otsu mask and YOLOv5l: ``python benchmarks/study_pipeline.py DICOM_FOLDER``.

registration.py and study_heatmap.py time its other steps. dicom2nifti must be installed, and writes uncompressed files,
which is its fastest way. The YOLO has random weights, which does not change its time. It sees every 20th slice at its
own size and in our precision, and its time is scaled to all. ``phases`` is how many the study would register. An exam
that its method cannot search, such as a sagittal one, gives no figures.
"""

import json
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import torch

from breast_dce.core.errors import InputError
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.inference.slice_heat import SliceDetector
from breast_dce.inference.study_slices import check_exam
from breast_dce.io.load import load_standard
from breast_dce.networks.yolo import build_yolo
from interfaces import seconds


def main(folder):
    if not find_spec("dicom2nifti"):
        return {}
    import dicom2nifti

    exam, _ = load_standard([folder])
    try:
        check_exam(exam, 1, "RD20")
    except InputError:
        return {}
    yolo = SliceDetector(build_yolo("yolov5l"), "yolo", torch.device("cpu"))
    depth, height, width = exam.grid.shape
    slices = torch.rand(max(depth // 20, 1), 3, height + height % 2, width + width % 2)
    yolo(slices)
    with tempfile.TemporaryDirectory() as output:
        return {
            "phases": min(len(exam.posts), 3),
            "dicom2nifti": seconds(dicom2nifti.convert_directory, folder, output, compression=False, reorient=False),
            "Otsu": seconds(otsu_mask, exam.pre.array),
            "YOLOv5l": seconds(yolo, slices) * depth / len(slices),
        }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
