import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.imaging.resample import resample
from breast_dce.inference.heatmaps import detect, load_detectors
from breast_dce.io.load import load_exam
from breast_dce.networks.model_folder import STARTERS, load_model, save_model
from breast_dce.phantom import PhantomLesion, PhantomSpec, make_phantom
from breast_dce.phantom.anatomy import Tissue
from exams import find_anatomy
from real_data import truth, unpacked

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def detectors():
    return load_detectors([], CPU)


@functools.cache
def phantom(**choices):
    """The exam, its masks and its tissues in standard order, with as little motion as registration leaves."""
    made = make_phantom(PhantomSpec(**{"pixel_mm": 2.0, "motion_mm": 0.3} | choices))
    turn = Reorientation.to_standard(made.exam.grid)
    return made.exam.reoriented(turn), made.masks.reoriented(turn), turn.array(made.tissues)


def changed(exam, change):
    phases = (replace(phase, array=change(phase.array)) for phase in exam.phases)
    return replace(exam, phases=tuple(phases))


def marks(detection):
    """Where each connected part of the fused heatmap above the threshold peaks."""
    fused = detection.heatmaps["fused"]
    labels, count = ndimage.label(fused.array > detection.threshold, np.ones((3, 3, 3)))
    peaks = ndimage.maximum_position(fused.array, labels, range(1, count + 1))
    return fused.grid.to_lps(np.reshape(peaks, (-1, 3)))


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"fat_saturated": False},
        {"plane": "sagittal", "side": "left", "posts": 1},
        {"plane": "sagittal", "pixel_mm": 1.25, "lesions": (PhantomLesion((-92.0, -58.0, 17.0), 7.0, "plateau"),)},
    ],
)
def test_every_lesion_of_the_phantom_is_marked_and_nothing_else(detectors, choices):
    exam, masks, _ = phantom(**choices)
    detection = detect(exam, masks.breast, detectors)
    marked = [masks.lesions[*index] for index in exam.grid.to_index(marks(detection)).round().astype(int)]
    assert sorted(marked) == np.unique(masks.lesions)[1:].tolist()
    surest = max(detection.boxes, key=lambda box: box.confidence)
    assert masks.lesions[*exam.grid.to_index(np.mean(surest.corners_lps_mm, axis=0)).round().astype(int)]


@pytest.mark.parametrize("choices", [{"background_enhancement": 0.35, "fgt_share": 0.3}, {"contrast": 0.0}])
def test_an_exam_without_a_lesion_has_no_mark(detectors, choices):
    exam, masks, _ = phantom(lesions=(), **choices)
    assert len(marks(detect(exam, masks.breast, detectors))) == 0


def test_heat_stays_in_the_breasts_and_ignores_the_intensity_scale_and_the_heart(detectors):
    exam, masks, tissues = phantom()
    heatmaps = detect(exam, masks.breast, detectors).heatmaps
    grid = heatmaps["fused"].grid
    outside_mm = ndimage.distance_transform_edt(masks.breast == 0, exam.grid.spacing_mm)
    far = resample(Volume(outside_mm, exam.grid), grid) > 8
    for heatmap in heatmaps.values():
        assert heatmap.grid is grid
        assert 0 <= heatmap.array.min() < heatmap.array.max() < 1
        assert not heatmap.array[far].any()
    heart = tissues == Tissue.HEART
    for change in (lambda array: array * 0.0037, lambda array: np.where(heart, exam.phases[0].array, array)):
        other = detect(changed(exam, change), masks.breast, detectors).heatmaps["fused"].array
        assert np.abs(other - heatmaps["fused"].array).max() < 0.05


def test_an_empty_breast_mask_is_refused(detectors):
    exam, masks, _ = phantom()
    with pytest.raises(InputError, match="breast mask is empty"):
        detect(exam, np.zeros_like(masks.breast), detectors)


def test_two_models_of_one_kind_are_refused(tmp_path):
    other = load_model(shutil.copytree(STARTERS["starter-resnet"], tmp_path / "other"))
    other.network.head.bias.data += 1
    save_model(other.network, other.card, tmp_path / "other")
    with pytest.raises(InputError, match="both resnet"):
        load_detectors(["starter-resnet", tmp_path / "other"], CPU)


@pytest.mark.parametrize("name", ["duke-153", "ispy1-1002", "nact-06"])
def test_all_heatmaps_peak_on_the_known_cancer_also_in_a_mirror(detectors, name):
    exam = load_exam([unpacked(name)])
    exam = exam.reoriented(Reorientation.to_standard(exam.grid))
    breast = find_anatomy(exam).breast
    low, high = truth(name)["box_lps_mm"]
    for step in (1, -1):
        detection = detect(changed(exam, lambda array, step=step: array[..., ::step]), breast[..., ::step], detectors)

        def unmirrored(lps_mm, step=step):
            return exam.grid.cropped(np.s_[:, :, ::step]).to_lps(exam.grid.to_index(lps_mm))

        for heatmap in detection.heatmaps.values():
            peak = unmirrored(heatmap.grid.to_lps(np.unravel_index(heatmap.array.argmax(), heatmap.grid.shape)))
            assert np.all((low <= peak) & (peak <= high))


WATCHED_RUN = """
import json, os, sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np, torch
from PIL import Image
from breast_dce.phantom import PhantomSpec, make_phantom

def state():
    printed = repr(np.array([0.1] * 40)), repr(torch.full((40,), 0.1))
    settings = {"folder": os.getcwd(), "threads": torch.get_num_threads(), "printed": printed}
    return {*os.environ.items(), *settings.items(), ("save", torch.save), ("open", Image.open)}

made = make_phantom(PhantomSpec(plane="axial", pixel_mm=4, posts=1))
events, before = [], state()
sys.addaudithook(lambda event, _: events.append(event) if event.startswith("socket.") else None)

from breast_dce.inference.heatmaps import detect, load_detectors

with ThreadPoolExecutor() as pool:
    detectors = pool.submit(load_detectors, [], torch.device("cpu")).result()
detect(made.exam, made.masks.breast, detectors)
heavy = [name for name in ("timm", "torchvision", "matplotlib") if name in sys.modules]
print(json.dumps({"sockets": events, "changed": [name for name, _ in state() ^ before], "heavy imports": heavy}))
"""


def test_loading_and_detecting_open_no_socket_write_no_file_and_leave_the_process_as_it_was(tmp_path):
    # A process of its own, since ultralytics behaves better when it sees pytest or CI.
    environment = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "SYSTEMROOT")}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(tmp_path)) | {"OMP_WAIT_POLICY": "passive"}
    run = subprocess.run([sys.executable, "-c", WATCHED_RUN], env=environment, cwd=tmp_path, capture_output=True)
    assert run.stderr == b""
    assert json.loads(run.stdout) == {"sockets": [], "changed": [], "heavy imports": []}
    assert list(tmp_path.rglob("*")) == []
