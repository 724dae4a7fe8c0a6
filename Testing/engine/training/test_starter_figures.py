import pytest
import torch

from breast_dce.inference.heatmaps import load_detectors
from breast_dce.inference.slice_heat import fuse
from breast_dce.io.slice_table import read_slice_table
from breast_dce.networks.model_folder import load_model
from breast_dce.training.scoring import find_candidates
from breast_dce.training.slices import load_slices
from breast_dce.training.splits import split_patients
from real_data import unpacked


def test_the_starters_reach_their_stated_precision_on_patients_that_they_have_not_seen():
    rows = read_slice_table(unpacked("cancer-windows") / "slices.csv")
    parts = split_patients(rows)
    assert not {"Breast_MRI_153", "ISPY1_1002"} & set(parts)
    slices = load_slices([row for row in rows if parts[row.patient] == "test"])
    detectors = load_detectors([], torch.device("cpu"))
    heats = {"resnet": [], "yolo": []}
    for kind, seen in heats.items():

        def heat(inputs, kind=kind, seen=seen):
            seen.append(getattr(detectors, kind)(inputs)[0])
            return seen[-1]

        stated = load_model(f"starter-{kind}").card.held_out["average_precision"]
        assert find_candidates(heat, slices).average_precision() == pytest.approx(stated, abs=0.01)
    fused = map(fuse, *heats.values())
    assert find_candidates(lambda _: next(fused), slices).average_precision() == pytest.approx(0.964, abs=0.01)
