from dataclasses import replace

import numpy as np

from breast_dce.training.batches import MosaicSampler
from breast_dce.training.slices import LabelledSlice
from breast_dce.training.targets import LESION, training_images


def two_lesions():
    """The second is a third as bright, on a slice that is lower than a tile."""
    phases = np.ones((3, 50, 70), np.float32)
    phases[1:, 20:32, 4:16] += 2
    phases[1:, 20:30, 52:62] += 0.7
    return LabelledSlice("a", phases, np.array([2, 18, 18, 34]), other_boxes=(np.array([50, 18, 64, 32]),))


def test_a_second_and_fainter_lesion_is_not_taught_as_background_and_gets_a_box_of_its_own():
    (image,) = training_images([two_lesions()])
    assert image[LESION, 21:31, 5:15].all() and image[LESION, 21:29, 53:61].all()
    boxes = MosaicSampler([image], 6)(np.random.default_rng(0)).boxes
    assert 0 < (boxes[:, 3:] - boxes[:, 1:3]).max() < 30


def test_a_known_outline_is_taught_as_it_is():
    outline = np.zeros((50, 70), bool)
    outline[10:40, 30:34] = True
    (image,) = training_images([replace(two_lesions(), lesion=outline)])
    assert np.array_equal(image[LESION], outline)
