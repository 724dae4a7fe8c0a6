from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from breast_dce.core.exam import Phase
from breast_dce.imaging.contrast import check_contrast
from exams import standard_phantom


@pytest.mark.parametrize("spec", [{}, {"fat_saturated": False}, {"plane": "sagittal", "background_enhancement": 0.02}])
def test_contrast_is_seen_in_a_healthy_exam(spec):
    _, exam, masks = standard_phantom(lesions=(), **spec)
    assert check_contrast(exam, masks.body).arrived is True


@pytest.mark.parametrize("gain", [1.0, 1.6])
@pytest.mark.parametrize("spec", [{"motion_mm": 8.0}, {"noise": 0.15}, {"fat_saturated": False, "motion_mm": 5.0}])
def test_motion_noise_and_a_change_of_gain_are_not_contrast(spec, gain):
    _, exam, masks = standard_phantom(contrast=0.0, **spec)
    exam = replace(exam, phases=(exam.phases[0], Phase(exam.phases[1].array * np.float32(gain))))
    assert check_contrast(exam, masks.body).arrived is False


def test_an_exam_as_coarse_as_the_check_is_left_unchanged():
    _, exam, masks = standard_phantom(pixel_mm=2.5)
    post = exam.phases[1].array.copy()
    check_contrast(replace(exam, phases=(exam.phases[0], Phase(post))), masks.body)
    assert np.array_equal(post, exam.phases[1].array)


@pytest.mark.parametrize("contrast", [0.0, 0.5])
@pytest.mark.parametrize("breasts_registered", [True, False])
@pytest.mark.parametrize("step", [(0, 4, 0), (0, 0, -4), (2, -3, 3)])
def test_a_shift_of_8_mm_neither_hides_contrast_nor_passes_for_it(step, breasts_registered, contrast):
    _, exam, masks = standard_phantom(plane="sagittal", contrast=contrast, motion_mm=0.0)
    post = exam.phases[1].array
    moved = ndimage.shift(post, step, order=0)
    if breasts_registered:
        moved = np.where(ndimage.maximum_filter(masks.breast, 9) > 0, post, moved)
    assert check_contrast(replace(exam, phases=(exam.phases[0], Phase(moved))), masks.body).arrived is bool(contrast)


def test_a_t1_alone_leaves_it_unknown():
    _, exam, masks = standard_phantom(posts=0)
    assert check_contrast(exam, masks.body).arrived is None
