from collections import Counter

import numpy as np
import pytest
import torch

from breast_dce.core.errors import InputError
from breast_dce.io.slice_table import SliceRow, read_slice_table
from breast_dce.metrics.detection import Candidates
from breast_dce.training.augment import plant_lesion
from breast_dce.training.batches import MosaicSampler
from breast_dce.training.scoring import find_candidates
from breast_dce.training.slices import LabelledSlice, load_slices
from breast_dce.training.splits import split_patients
from breast_dce.training.targets import EARLY, LESION, PRE, training_images
from breast_dce.workflows.train import load_recipe
from slice_tables import make_rows, write_table


def row(patient, index=0, **columns):
    return SliceRow(2, str(patient), str(index), {}, 1, ((0, 0, 5, 5),), columns)


def square_lesion(rise=1.0, patient="a"):
    phases = np.ones((3, 80, 80), np.float32)
    phases[1:, 30:44, 36:50] += rise
    return LabelledSlice(patient, phases, np.array([20, 20, 60, 60]))


def test_patients_are_split_7_1_2_in_each_site_whatever_the_order_of_rows():
    rows = [row(patient, index, site="AB"[patient < 10]) for patient in range(30) for index in range(3)]
    parts = split_patients(rows)
    assert Counter(parts.values()) == {"train": 21, "validation": 3, "test": 6}
    assert Counter(parts[str(patient)] for patient in range(10)) == {"train": 7, "validation": 1, "test": 2}
    assert split_patients(rows[::-1]) == parts


def test_the_tables_own_split_is_kept_unless_it_divides_a_patient():
    rows = [row("a", split="Train"), row("b", split="val"), row("c", split="test")]
    assert split_patients(rows) == {"a": "train", "b": "validation", "c": "test"}
    with pytest.raises(InputError, match="keep each patient in one part"):
        split_patients([*rows, row("a", 1, split="test")])


def test_too_few_patients_are_refused():
    with pytest.raises(InputError, match="left for: validation"):
        split_patients([row("a"), row("b")])


def test_slices_and_their_boxes_are_brought_to_millimetres_and_to_the_tissue_level(tmp_path):
    cells = make_rows(tmp_path, 1, 1)[0] | {"mm_per_px": 0.5}
    (labelled,) = load_slices(read_slice_table(write_table(tmp_path / "t.csv", [cells])))
    assert labelled.phases.shape == (3, 40, 40)
    assert labelled.box == pytest.approx([cells[name] / 2 for name in ("x0", "y0", "x1", "y1")])
    assert labelled.phases[0].mean() == pytest.approx(1, abs=0.05)


def test_only_what_enhances_in_a_loose_box_is_lesion_and_a_slice_past_the_tumour_is_left_out():
    (image,) = training_images([square_lesion(), square_lesion(rise=0.2)])
    assert image[LESION].sum() == image[LESION, 30:44, 36:50].sum() >= 14 * 14 - 4


def test_batches_are_seeded_and_their_boxes_lie_on_enhancing_lesions():
    images = training_images([square_lesion()])
    batch, again = (MosaicSampler(images, 12)(np.random.default_rng(1)) for _ in range(2))
    assert torch.equal(batch.inputs, again.inputs)
    assert batch.inputs.isfinite().all()
    sides = batch.boxes[:, 3:] - batch.boxes[:, 1:3]
    assert sides.amax(dim=1).min() <= 7
    for index, x0, y0, x1, y1 in batch.boxes.int().tolist():
        assert (batch.lesion[index, 0, y0:y1, x0:x1] > 0.5).float().mean() > 0.5
        assert batch.inputs[index, 0, y0:y1, x0:x1].mean() > 0.1


def test_a_faint_focus_is_taught_less_heat_than_a_bright_mass():
    (donor,) = training_images([square_lesion(rise=1.5)])
    rng, strengths, heats = np.random.default_rng(0), [], []
    for _ in range(40):
        image = np.ones((5, 64, 64), np.float32) * np.array([1, 1, 1, 0, 0], np.float32)[:, None, None]
        plant_lesion(image, donor, rng)
        strengths.append((image[EARLY] - image[PRE]).sum())
        heats.append(image[LESION].max())
    ranked = np.array(heats)[np.argsort(strengths)]
    assert 0.5 < ranked.min() <= ranked[:10].max() < 0.6 and ranked[-2:].min() == 1


def test_average_precision_counts_a_missed_lesion_as_zero():
    candidates = Candidates(found=np.array([0.9, 0.5, 0.0]), false=np.array([0.7, 0.1]), slices=3)
    assert candidates.average_precision() == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert candidates.threshold() == pytest.approx(0.6)


def test_further_peaks_in_a_box_are_ignored_and_those_outside_are_false():
    labelled = square_lesion(rise=0)
    labelled.phases[1, 34:36, 34:36], labelled.phases[1, 44:46, 44:46], labelled.phases[1, 24:26, 52:54] = 3, 2, 1.5
    boxed = LabelledSlice("a", labelled.phases, np.array([30, 30, 50, 50]))
    candidates = find_candidates(lambda inputs: inputs[:, 0, ::2, ::2].numpy(), [boxed])
    assert (candidates.found.tolist(), candidates.false.tolist()) == ([2], [pytest.approx(0.8)])


@pytest.mark.parametrize("name", ["resnet-detector", "yolo-detector"])
def test_a_recipe_takes_settings(name):
    _, recipe = load_recipe(name, ["epochs=3", "learning_rate=1e-4", "credit=a=b"])
    assert (recipe.epochs, recipe.learning_rate, recipe.credit) == (3, 1e-4, "a=b")


@pytest.mark.parametrize(
    ("name", "setting", "cause"),
    [
        ("resnet", "epochs=1", "Nearest are: resnet-detector"),
        ("resnet-detector", "epoch=1", "is not a setting"),
        ("resnet-detector", "epochs=many", "cannot be 'many'"),
        ("resnet-detector", "epochs=0", "above 0"),
        ("resnet-detector", "learning_rate=nan", "above 0"),
        ("resnet-detector", "architecture=vgg19", "resnet34, yolov5n"),
        ("malignancy", "architecture=yolov5n", "resnet18, resnet34"),
        ("malignancy", "folds=1", "from 2 to 20"),
    ],
)
def test_a_bad_recipe_or_setting_is_refused_with_what_is_valid(name, setting, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe(name, [setting])
