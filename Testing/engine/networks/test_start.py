import pytest
import safetensors.torch
import timm
import torch

from breast_dce.core.errors import InputError
from breast_dce.networks.malignancy import CropClassifier
from breast_dce.networks.model_folder import build_network, load_model
from breast_dce.networks.resnet import DenseResNet
from breast_dce.networks.start import HUB_WEIGHTS, find_start


@pytest.fixture(scope="module")
def theirs():
    torch.manual_seed(0)
    return {name: timm.create_model(name, zero_init_last=False).eval() for name in ("resnet18", "resnet34")}


@pytest.fixture(scope="module")
def folder(theirs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    safetensors.torch.save_file(theirs["resnet18"].state_dict(), folder / HUB_WEIGHTS)
    return str(folder)


@pytest.mark.parametrize("architecture", ["resnet18", "resnet34"])
def test_the_dense_resnet_computes_what_timms_first_two_stages_do(theirs, architecture, monkeypatch):
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained: theirs[architecture])
    ours = DenseResNet(architecture).eval()
    find_start(f"{architecture}.tv_in1k", architecture).apply(ours)
    images = torch.randn(1, 3, 32, 48)
    expected = theirs[architecture].forward_intermediates(images, indices=[2], intermediates_only=True)[0]
    torch.testing.assert_close(ours.features(images), expected)


@pytest.mark.parametrize("phases", [1, 3, 8])
def test_weights_from_a_folder_see_equal_phases_as_they_saw_a_grey_picture(theirs, folder, phases):
    ours = CropClassifier("resnet18", 4, phases).eval()
    find_start(folder, "resnet18").apply(ours)
    grey = torch.randn(1, 1, 32, 32)
    expected = theirs["resnet18"].forward_features(grey.expand(-1, 3, -1, -1))
    torch.testing.assert_close(ours.features(grey.expand(-1, phases, -1, -1)), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["starter-resnet", "starter-yolo"])
def test_a_detector_that_goes_on_as_the_same_network_keeps_its_head(name):
    model = load_model(name)
    network = build_network(model.card.architecture)
    find_start(name, model.card.architecture).apply(network)
    torch.testing.assert_close(network.state_dict(), model.network.state_dict())


def test_no_stage_is_left_random(folder):
    with pytest.raises(InputError, match=r"lack layer3.*set stages"):
        find_start("starter-resnet", "resnet18").apply(CropClassifier("resnet18", 3, 2))
    with pytest.raises(InputError, match="another network"):
        find_start(folder, "resnet34").apply(DenseResNet("resnet34"))
    with pytest.raises(InputError, match="is a yolov5n, and cannot start a resnet18"):
        find_start("starter-yolo", "resnet18").apply(DenseResNet("resnet18"))


@pytest.mark.parametrize(
    ("name", "architecture", "cause"),
    [
        ("resnet18.no_such_tag", "resnet18", "could not be loaded.*start=scratch"),
        ("resnet18.tv_in1k", "resnet34", "resnet34.tv_in1k"),
        ("no/such/folder", "resnet18", "a trained model or model.safetensors"),
        ("yolov5n.pt", "yolov5n", "Set start to scratch"),
    ],
)
def test_starting_weights_that_cannot_be_had_stop_training(name, architecture, cause):
    with pytest.raises(InputError, match=cause):
        find_start(name, architecture)
