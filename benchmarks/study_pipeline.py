"""Seconds for the study's conversion, Otsu mask and YOLOv5l: ``python benchmarks/study_pipeline.py DICOM_FOLDER``.

registration.py and study_heatmap.py time its other steps. dicom2nifti must be installed, and writes uncompressed files,
which is its fastest way. The YOLO has random weights, which does not change its time. It sees every 20th slice at its
own size and in our precision, and its time is scaled to all. ``phases`` is how many the study would register.
"""

import json
import sys
import tempfile
from pathlib import Path

import dicom2nifti
import torch

from breast_dce.imaging.otsu import otsu_mask
from breast_dce.inference.slice_heat import SliceDetector
from breast_dce.io.load import load_standard
from breast_dce.networks.yolo import build_yolo
from interfaces import seconds


def main(folder):
    exam, _ = load_standard([folder])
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
