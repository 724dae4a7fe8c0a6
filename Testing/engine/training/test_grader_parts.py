import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.class_weight import compute_class_weight

from breast_dce.core.errors import InputError
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.graders import build_grader
from breast_dce.networks.ordinal import OrdinalNet
from breast_dce.training.grader_augment import augmented
from breast_dce.training.graders import class_weights, network_maker
from breast_dce.training.scales import fit_cut_offs
from breast_dce.workflows.train import load_recipe

ESTIMATE = (25.0, 50.0, 75.0)


def shapes(weights, but):
    return {name: value.shape for name, value in weights.items() if not name.startswith(but)}


def test_the_published_networks_have_the_published_layers():
    with torch.device("meta"):
        theirs = timm.create_model("vgg19").state_dict()
        for size_px in (224, 96):
            vgg = build_grader("vgg19", "slabs", size_px, 1)
            assert shapes(vgg.adapted(theirs), "head") == shapes(vgg.state_dict(), "head")
        solid = build_grader("resnet18-3d", "t1-volume", 128, 1)
    assert vgg.pre_logits.drop.p == 0.75
    assert sum(one.numel() for one in solid.parameters()) == pytest.approx(33_164_513, rel=1e-3)


def test_starting_weights_come_from_a_folder_and_others_are_refused(tmp_path):
    theirs = timm.create_model("resnet18").eval()
    safetensors.torch.save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    network = network_maker(load_recipe("density-2d", [f"start={tmp_path}"])[1])().eval()
    picture = torch.randn(1, 3, 32, 32)
    assert torch.allclose(network.features(picture), theirs.forward_features(picture), atol=1e-4)
    with pytest.raises(InputError, match="not those of timm's vgg19"):
        network_maker(load_recipe("bpe-slab", [f"start={tmp_path}", "size_px=32"])[1])


def test_weights_that_the_hub_cannot_give_stop_the_training(monkeypatch):
    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(InputError, match=r"'vgg19.tv_in1k' could not be loaded.*start=scratch"):
        network_maker(load_recipe("bpe-slab")[1])


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [("bpe", "view=slabs"), ("bpe", "size_px=9999"), ("bpe-mip", "width=0.5"), ("density-3d", "optimizer=x")],
)
def test_settings_that_do_not_go_together_are_refused(recipe, setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        load_recipe(recipe, [setting])


def test_the_3d_network_has_finite_gradients_in_mixed_precision():
    network = build_grader("resnet18-3d", "t1-volume", 48, 0.25)
    with mixed_precision(torch.device("cpu")):
        logits = network(torch.randn(8, 27, 48, 48), torch.zeros(8, 0))
    logits.square().sum().backward()
    assert all(one.grad.norm().isfinite() for one in network.parameters())


def test_the_ordinal_networks_probabilities_sum_to_one_and_pass_through_the_categories_in_order():
    measures = torch.linspace(0, 1, 40)[:, None]
    network = OrdinalNet(1).eval()
    network.fit_measures(measures, torch.arange(40) // 10)
    probabilities = network(torch.zeros(42, 3, 32, 32), torch.cat([measures, torch.tensor([[-1e6], [1e6]])])).exp()
    assert torch.allclose(probabilities.sum(dim=1), torch.ones(42), atol=1e-5)
    assert probabilities.argmax(dim=1).tolist() == [*(np.arange(40) // 10), 0, 3]


def test_class_weights_are_the_balanced_ones():
    grades = [0, 1, 1, 1, 2, 2, 3, 1]
    expected = compute_class_weight("balanced", classes=np.arange(4), y=grades)
    assert class_weights(grades).tolist() == pytest.approx(expected)


def test_the_density_studys_augmentation_moves_all_slices_together_and_within_its_limits():
    pictures = torch.zeros(200, 2, 40, 40)
    pictures[..., 18:22, 18:22] = 100
    moved = augmented("t1-slices", pictures, np.random.default_rng(0))
    weights = moved * (moved > 5)
    rows = (weights.sum(dim=3) @ torch.linspace(-19.5, 19.5, 40)) / weights.sum(dim=(2, 3)) / 40
    assert torch.allclose(rows[:, 0], rows[:, 1], atol=0.005)
    assert 0.18 < rows.abs().max() < 0.28
    assert 0.7 * 100 < moved.amax(dim=(1, 2, 3)).min() < 85 < 140 < moved.max() < 1.58 * 100


def test_cut_offs_lie_between_the_categories_and_one_stray_grade_hardly_moves_them():
    percents, grades = np.arange(1.0, 41), np.arange(40) // 10
    assert fit_cut_offs(percents, grades, ESTIMATE) == [10.5, 20.5, 30.5]
    assert fit_cut_offs(percents, np.append(3, grades[1:]), ESTIMATE) == [9.5, 19.5, 29.5]


def test_a_category_that_nobody_gave_claims_no_measured_exam():
    assert fit_cut_offs(np.array([2.0, 10, 20]), np.array([0, 1, 2]), ESTIMATE) == [6, 15, 75]
    assert fit_cut_offs(np.array([2.0, 10, 80]), np.array([0, 1, 2]), ESTIMATE) == [6, 45, 90]
    assert fit_cut_offs(np.array([10.0, 40, 80]), np.array([0, 2, 3]), ESTIMATE) == [20, 30, 60]
    assert fit_cut_offs(np.array([10.0, 40, 80]), np.array([1, 2, 3]), ESTIMATE) == [5, 25, 60]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0, 100]) | st.floats(0, 100), st.integers(0, 3)), max_size=12))
def test_cut_offs_always_rise(pairs):
    percents, grades = np.array([(0, 1), (100, 2), *pairs], float).T
    first, second, third = fit_cut_offs(percents, grades, ESTIMATE)
    assert 0 < first < second < third <= 100
