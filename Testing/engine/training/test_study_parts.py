from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
from skimage.transform import resize

from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX
from breast_dce.inference.study_detectors import SliceSearch
from breast_dce.inference.study_slices import Field, StudySlice, Windows
from breast_dce.metrics.study import right_boxes, right_windows
from breast_dce.networks.patch_resnet import PatchResNet
from breast_dce.networks.start import Start
from breast_dce.networks.study_models import slice_image
from breast_dce.training.study.classifier import Labelled, augmented
from breast_dce.training.study.malignancy import may_be_birads_4
from breast_dce.training.study.patches import draw_patches

WHOLE = Field(340, own=True)


class Brightness(PatchResNet):
    """Takes a patch's mean for the probability of a lesion."""

    def __init__(self):
        torch.nn.Module.__init__(self)
        self.mean = torch.zeros(3)

    def forward(self, images):
        share = images.mean(dim=(1, 2, 3))
        return torch.stack([share, 1 - share], dim=1).log()


def whole_slice(side):
    """Air, breast and thorax, from the top down."""
    tissue = np.repeat([0, OTSU_BREAST, OTSU_BREAST, OTSU_THORAX], -(-side // 4))[:side, None].repeat(side, axis=1)
    return StudySlice(np.random.default_rng(0).integers(256, size=(3, side, side), dtype=np.uint8), tissue, 340 / side)


@pytest.mark.parametrize("side", [100, 250, 320, 350, 360, 448, 512])
def test_a_whole_slice_has_15_by_15_windows_of_an_eighth(side):
    windows = Windows.sliding(whole_slice(side), WHOLE)
    assert len(windows.tops) == len(windows.lefts) == 15
    assert abs(windows.side - side / 8) <= 0.5
    assert (windows.lefts[0], windows.lefts[-1] + windows.side) == (0, side)


def test_the_heatmap_is_the_second_order_spline_of_unfolded_windows_in_the_breast():
    one = whole_slice(256)
    one.image[:, 100:130, 40:80] = 255
    found = SliceSearch(Brightness(), WHOLE, 32, torch.device("cpu"))(one)
    scores = torch.from_numpy(one.image / 255).unfold(1, 32, 16).unfold(2, 32, 16).mean(dim=(0, 3, 4)).numpy()
    scores[:3] = scores[11:] = 0
    assert found.predictions[:, 4] == pytest.approx(scores[3:11].ravel(), abs=1e-5)
    np.testing.assert_allclose(found.heat, resize(scores, (256, 256), order=2), atol=1e-5)
    assert np.count_nonzero(found.peaked() == found.peaked().max()) == 1


def test_a_model_of_cut_outs_keeps_its_millimetres_on_a_whole_slice():
    assert Field(160, own=False).patch_px(whole_slice(680)) == 40
    cut_out = StudySlice(np.zeros((3, 100, 100), np.uint8), np.ones((100, 100)), 0.5)
    assert (WHOLE.patch_px(cut_out), WHOLE.yolo_size_px(cut_out, 680)) == (85, (100, 100))


def test_channels_are_clipped_subtractions_and_the_last_stands_in_for_missing_ones():
    pre, posts = np.full((1, 1), 100.0), [np.full((1, 1), value) for value in (160.0, 220.0, 40.0)]
    channels = [slice_image(pre, posts[:count], 100).ravel().tolist() for count in (1, 2, 3)]
    assert channels == [[51, 51, 51], [51, 102, 102], [51, 102, 0]]


def test_patches_are_centred_on_the_lesion_or_free_of_it_and_take_the_larger_tissue():
    one = whole_slice(128)
    one.image[:] = 0
    one.image[0, 50:60, 20:40], one.image[1], one.image[2] = 1, one.tissue == OTSU_BREAST, one.tissue == OTSU_THORAX
    scan = SimpleNamespace(rows=[SimpleNamespace(images={}, boxes_px=[(20, 50, 40, 60)])], slices=lambda: [one])
    lesion, breast, thorax = draw_patches(scan, WHOLE, 3, 200, np.random.default_rng(0))
    assert lesion.shape == breast.shape == thorax.shape == (200, 3, 16, 16)
    assert lesion[:, 0, 8, 8].all()
    assert not breast[:, 0].any()
    assert not thorax[:, 0].any()
    (_, breast_px, little), (_, some, thorax_px) = (own.sum(axis=(2, 3)).T for own in (breast, thorax))
    assert (breast_px >= np.maximum(little, 128)).all()
    assert (thorax_px > some).all()
    assert little.any()


def test_augmentation_flips_both_ways_turns_by_30_degrees_and_zooms_by_a_tenth():
    images = torch.zeros(200, 1, 65, 65)
    images[..., 31:34, 51:54] = 1
    moved = augmented(images, np.random.default_rng(0))[:, 0].numpy()
    y, x = ((moved * (axis - 32)).sum(axis=(1, 2)) / moved.sum(axis=(1, 2)) for axis in np.indices((65, 65)))
    assert np.degrees(np.arctan(abs(y / x))).max() == pytest.approx(30, abs=1)
    assert [np.hypot(y, x).min(), np.hypot(y, x).max()] == pytest.approx([18, 22], abs=0.2)
    assert np.mean(x > 0) == pytest.approx(0.5, abs=0.1)


def test_moments_are_those_of_each_channel():
    images = np.random.default_rng(0).integers([50, 100, 250], size=(9, 8, 8, 3)).transpose(0, 3, 1, 2)
    expected = [images.mean(axis=(0, 2, 3)) / 255, images.std(axis=(0, 2, 3)) / 255]
    np.testing.assert_allclose(Labelled([images[:2], images[2:]], [0, 1]).moments(), expected, atol=1e-5)


def test_the_network_is_torchvisions_and_frozen_it_trains_only_layers_7_to_9():
    theirs, ours = torchvision.models.resnet18().eval(), PatchResNet("resnet18", 2).eval()
    Start("folder", theirs.state_dict()).apply(ours.stages)
    images = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(ours.stages.features(images), torch.nn.Sequential(*list(theirs.children())[:8])(images))
    ours.freeze_all_but_last_layers()
    trained = {name for name, parameter in ours.named_parameters() if parameter.requires_grad}
    assert trained == {name for name, _ in ours.named_parameters() if name.startswith(("stages.layer4.", "head."))}


def test_a_window_shows_a_lesion_if_either_is_over_half_the_other():
    large, small = np.zeros((2, 40, 40), bool)
    large[:, 10:], small[2:4, 10:14] = True, True
    windows = np.array([[left, 0, left + 10, 10] for left in (2, 3, 5, 6)])
    assert right_windows(windows, [large]).tolist() == [False, False, False, True]
    assert right_windows(windows, [small]).tolist() == [False, True, True, True]


def test_right_boxes_agree_with_torchvisions_overlap_and_find_a_lesion_once():
    true = np.array([[10.0, 10, 30, 30], [50, 50, 60, 70]])
    boxes = np.tile(true, (50, 1)) + np.random.default_rng(0).uniform(-4.9, 4.9, (100, 4))
    over_half = (torchvision.ops.box_iou(torch.from_numpy(boxes), torch.from_numpy(true)) > 0.5).numpy()
    assert [right_boxes(box[None], true)[0] for box in boxes] == over_half.any(axis=1).tolist()
    assert np.flatnonzero(right_boxes(boxes, true)).tolist() == sorted(over_half.argmax(axis=0))
    assert not right_boxes(boxes, true[:0]).any()


def test_birads_4_is_known_however_it_is_typed():
    cells = ["4", "4.0", "4b", "BI-RADS 4A", "IV", "birads IVb", "", "n/a", "5", "BI-RADS 3", "V", "III", "0"]
    assert [may_be_birads_4(SimpleNamespace(columns={"birads": cell})) for cell in cells] == [True] * 8 + [False] * 5
