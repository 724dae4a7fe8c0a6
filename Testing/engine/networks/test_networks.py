import json
import shutil

import numpy as np
import pytest
import torch

from breast_dce.core.errors import InputError
from breast_dce.networks.inputs import detector_input, tissue_level
from breast_dce.networks.model_folder import CARD, STARTERS, WEIGHTS, load_model, read_common_card
from breast_dce.networks.yolo import find_boxes


def slice_with_a_mass(height, width, center_yx):
    y, x = np.indices((height, width)) + 0.5
    mass = np.hypot(y - center_yx[0], x - center_yx[1]) < 9
    pre = np.where(mass, 0.9, 0.35)
    phases = np.stack([pre, pre + 1.5 * mass, pre + 1.2 * mass])
    return detector_input(torch.tensor(phases + np.random.default_rng(0).normal(0, 0.03, phases.shape)).float())[None]


def test_the_tissue_level_follows_the_scanners_scale_and_ignores_air():
    tissue = np.random.default_rng(0).uniform(100, 200, 5000)
    assert tissue_level(np.concatenate([tissue, np.zeros(50000)]) * 7) == pytest.approx(7 * tissue_level(tissue))
    assert tissue_level(np.zeros(9)) == 1


def test_folding_batch_normalisation_changes_nothing():
    network, images = load_model("starter-resnet").network, slice_with_a_mass(64, 64, (30, 30))
    before = network(images)
    network.fuse()
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules())
    torch.testing.assert_close(network(images), before, atol=1e-3, rtol=1e-3)


@torch.inference_mode()
def test_boxes_are_those_that_ultralytics_decodes_and_lie_on_the_mass():
    network, images = load_model("starter-yolo").network, slice_with_a_mass(96, 320, (30, 281))
    ((x0, y0, x1, y1, confidence),) = [box for box in find_boxes(network, images)[0] if box[4] > 0.3]
    theirs = network(images)[0][0]
    expected = theirs[:, theirs[4].argmax()].tolist()
    assert [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, confidence] == pytest.approx(expected, abs=0.01)
    assert [x0, y0, x1, y1] == pytest.approx([272, 21, 290, 39], abs=2)


@torch.inference_mode()
def test_a_merged_box_hardly_moves_with_the_precision_of_the_network():
    network, images = load_model("starter-yolo").network, slice_with_a_mass(96, 320, (30, 281))
    (plain, *_), (exact, *_) = (find_boxes(network, images, merged=merged)[0] for merged in (False, True))
    (rounded, *_) = find_boxes(network.bfloat16(), images.bfloat16(), merged=True)[0]
    assert exact[4] == plain[4] and 0 < np.abs(exact - plain).max() < 1
    assert rounded == pytest.approx(exact, abs=0.15)


def test_the_starters_are_small_and_credited():
    sizes = {name: sum(file.stat().st_size for file in folder.iterdir()) for name, folder in STARTERS.items()}
    assert sum(sizes.values()) < 40e6 and sizes["starter-anatomy"] < 10e6
    assert all(card.credit and card.licence and card.seen_patients for card in map(read_common_card, STARTERS))


def test_the_starter_detectors_are_better_than_the_brightest_spot():
    for name in ("starter-resnet", "starter-yolo"):
        card = load_model(name).card
        assert "BreastDCEDL" in card.credit
        assert card.licence == "CC BY-NC 4.0"
        assert card.held_out["average_precision"] > card.held_out["average_precision_of_brightest_spot"]


def edit_card(**changes):
    return lambda folder: (folder / CARD).write_text(json.dumps(json.loads((folder / CARD).read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "is not a model"),
        (lambda folder: (folder / WEIGHTS).unlink(), "is not a model"),
        (lambda folder: torch.save({}, folder / WEIGHTS), "is damaged"),
        (lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-9]), "is damaged"),
        (lambda folder: (folder / CARD).write_text("{"), "not a model card"),
        (lambda folder: (folder / CARD).write_text("[]"), "not a model card"),
        (edit_card(architecture="resnet34"), "does not hold a resnet34"),
        (edit_card(architecture="vgg19"), "Known are"),
        (edit_card(inputs="colours"), "asks for the input"),
        (edit_card(threshold="high"), "from 0 to 1"),
    ],
)
def test_a_bad_model_folder_is_refused_with_its_cause(tmp_path, spoil, cause):
    folder = shutil.copytree(STARTERS["starter-resnet"], tmp_path / "model")
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        load_model(folder)
