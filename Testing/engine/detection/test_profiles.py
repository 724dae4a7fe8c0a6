import numpy as np
import torch

from breast_dce.detection.profiles import PROFILE_VALUES, radial_profiles

OFFSETS = np.moveaxis(np.indices((20, 20, 20)), 0, -1) - 9.5


def profile(rise):
    cube = torch.tensor(rise, dtype=torch.float32)[None]
    return radial_profiles(cube, 0.2 * cube)[0]


def test_no_turn_or_mirror_of_the_cube_changes_a_profile():
    rng = np.random.default_rng(0)
    rise = rng.random((20, 20, 20)) + 2 * (np.linalg.norm(OFFSETS - 1, axis=-1) < 4)
    assert profile(rise).shape == (PROFILE_VALUES,)
    for _ in range(5):
        turned = np.flip(rise.transpose(rng.permutation(3)), rng.integers(3)).copy()
        torch.testing.assert_close(profile(turned), profile(rise), atol=1e-4, rtol=1e-4)


def test_a_tube_goes_on_in_two_directions_and_a_ball_in_none():
    far_and_opposite = 4 * 6 + 2
    assert profile(np.linalg.norm(OFFSETS, axis=-1) < 3)[far_and_opposite] == 0
    for direction in np.random.default_rng(0).normal(size=(5, 3)):
        tube = np.linalg.norm(np.cross(OFFSETS, direction), axis=-1) < 2 * np.linalg.norm(direction)
        assert profile(tube)[far_and_opposite] > 1.5


def test_a_cube_without_enhancement_has_a_finite_profile():
    assert profile(np.zeros((20, 20, 20))).isfinite().all()
