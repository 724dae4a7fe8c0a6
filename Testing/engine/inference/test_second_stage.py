"""Two blocks of tissue stand for the breasts, and the heatmap is made by hand."""

import numpy as np
import pytest
from scipy import ndimage

from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Grid, Volume
from breast_dce.imaging.anatomy import Anatomy
from breast_dce.imaging.resample import resample
from breast_dce.inference import candidates
from breast_dce.inference.blobs import find_blobs
from breast_dce.inference.second_stage import MIN_ROUNDNESS
from breast_dce.measure.scores import peak_heat
from exams import standard_phantom

GRID = Grid.axial((48, 64, 136), (1.5, 1.0, 1.0), (-67.5, -31.5, -35.25))
LPS = GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1))
RIGHT, LEFT = np.array([(-34, 0, 0), (34, 0, 0)])
THRESHOLD = 0.5


def ball(center, diameter_mm, lps=LPS):
    return np.linalg.norm(lps - center, axis=-1) < diameter_mm / 2


def tube(center, direction, diameter_mm, lps=LPS):
    return np.linalg.norm(np.cross(lps - center, direction), axis=-1) < diameter_mm / 2 * np.linalg.norm(direction)


def slab(center):
    return (np.abs(LPS - center) < (26, 7, 30)).all(axis=-1)


def marks(rise, heat, late_share=1.3, one_breast=False):
    """The label map, the warnings and the heatmap."""
    body = (LPS[..., 1] > -28).astype(np.uint8)
    breast = body * np.where(LPS[..., 0] < 0, 1, 0 if one_breast else 2).astype(np.uint8)
    rise = ndimage.gaussian_filter(rise.astype(float), 0.5) + np.random.default_rng(0).normal(0, 0.04, GRID.shape)
    phases = (Phase((100 * body * (1 + share * rise)).astype(np.float32)) for share in (0, 1, late_share))
    coarse = GRID.respaced(2.0)
    heatmap = Volume(resample(Volume(heat, GRID), coarse), coarse)
    anatomy = Anatomy(body, breast, {"right": (-34, -26, 0)}, True, ())
    return *candidates.find_lesions(DceExam(GRID, tuple(phases)), anatomy, heatmap, THRESHOLD), heatmap


@pytest.mark.parametrize("spacing_mm", [(1, 1, 1), (2.5, 0.7, 0.7)])
def test_a_ball_is_round_and_a_tube_is_not_however_it_is_turned(spacing_mm):
    grid = Grid.axial([round(32 / step) for step in spacing_mm], spacing_mm, (-16, -16, -16))
    lps, rng = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)), np.random.default_rng(0)
    for _ in range(5):
        center = rng.uniform(-2, 2, 3)
        round_one, long_one = (
            find_blobs(Volume(shape.astype(float), grid), np.ones(grid.shape, bool), np.zeros(3))[0]
            for shape in (ball(center, 8, lps), tube(center, rng.normal(size=3), 4, lps))
        )
        assert round_one.roundness > 0.7 > MIN_ROUNDNESS > 0.3 > long_one.roundness
        assert np.linalg.norm(round_one.center_lps_mm - center) < 1.5


@pytest.mark.parametrize("diameter_mm", [5, 8, 12])
def test_a_small_mass_is_marked_at_half_the_threshold_and_keeps_its_heat_as_its_score(diameter_mm):
    mass = ball(RIGHT, diameter_mm)
    lesions, warnings, heat = marks(0.7 * mass, 0.25 * ball(RIGHT, 12))
    assert (lesions.max(), warnings) == (1, ())
    assert np.count_nonzero(lesions) == pytest.approx(mass.sum(), rel=0.3)
    assert peak_heat(Volume(lesions > 0, GRID), heat) == pytest.approx(0.25)


@pytest.mark.parametrize("heat", [0.25, 0.9])
@pytest.mark.parametrize(
    ("rise", "center"),
    [
        (tube(RIGHT, (1, 0.3, 2), 3), RIGHT),
        (ball((-34, -24, 0), 8), (-34, -24, 0)),
        (LPS[..., 1] < -25, (34, -26, 0)),
    ],
    ids=["vessel", "nipple", "skin"],
)
def test_what_enhances_in_health_is_no_mark_at_any_heat(rise, center, heat):
    assert not marks(1.5 * rise, heat * ball(center, 12))[0].any()


def test_a_small_mass_with_an_uneven_bright_rim_is_marked():
    rim = ball(RIGHT, 11) & ~ball(RIGHT, 7)
    lesions, *_ = marks(rim * (0.5 + 0.7 * (LPS[..., 1] > 2)), 0.25 * ball(RIGHT, 14))
    assert lesions.max() == 1 and lesions[rim].mean() > 0.25


@pytest.mark.parametrize(("x_mm", "count"), [(-4, 1), (2, 0)])
def test_a_small_mass_is_marked_only_if_its_middle_is_in_a_breast(x_mm, count):
    at = (x_mm, 0, 0)
    assert marks(0.7 * ball(at, 8), 0.25 * ball(at, 12), one_breast=True)[0].max() == count


@pytest.mark.parametrize(("elsewhere", "count"), [(0, 1), (4, 0)])
def test_a_faint_bump_is_a_mark_only_where_little_else_enhances(elsewhere, count):
    assert marks(0.4 * ball(RIGHT, 8) + elsewhere * slab(LEFT), 0.25 * ball(RIGHT, 12))[0].max() == count


@pytest.mark.parametrize(("depth_mm", "count"), [(7, 0), (13, 1)])
def test_the_base_of_a_nipple_is_no_small_mass_but_a_mass_behind_it_is(depth_mm, count):
    at = (-34, -26 + depth_mm, 0)
    assert marks(0.7 * ball(at, 12), 0.25 * ball(at, 14))[0].max() == count


def test_a_mass_without_heat_is_no_mark():
    assert not marks(ball(RIGHT, 8), 0.03 * ball(RIGHT, 12))[0].any()


def test_diffuse_enhancement_of_both_breasts_is_no_mark_and_that_is_said():
    both = slab(RIGHT) | slab(LEFT)
    lesions, (warning,), _ = marks(0.8 * both, 0.7 * both)
    assert not lesions.any()
    assert "Diffuse enhancement" in warning


@pytest.mark.parametrize("diameter_mm", [7, 14])
def test_a_brighter_mass_within_diffuse_enhancement_is_marked_alone(diameter_mm):
    both, mass = slab(RIGHT) | slab(LEFT), ball(RIGHT, diameter_mm)
    lesions, *_ = marks(0.8 * both + 0.6 * mass, 0.7 * both)
    assert lesions[mask := lesions > 0].max() == 1
    assert mass.sum() / 2 < np.count_nonzero(mask & mass) <= mask.sum() < 1.5 * mass.sum()


@pytest.mark.parametrize(
    ("other_rise", "choices"),
    [(0, {}), (0.55, {}), (0.8, {"late_share": 0.85}), (0.8, {"one_breast": True})],
    ids=["on one side", "brighter than the other side", "washing out", "with no side to compare"],
)
def test_large_non_mass_enhancement_stays_marked(other_rise, choices):
    lesions, warnings, _ = marks(0.8 * slab(RIGHT) + other_rise * slab(LEFT), 0.7 * slab(RIGHT), **choices)
    assert (lesions[slab(RIGHT)] == 1).mean() > 0.9
    assert not warnings


def test_a_cancer_in_each_breast_does_not_explain_the_other_away():
    both = ball(RIGHT, 36) | ball(LEFT, 36)
    assert marks(both, 0.9 * both)[0].max() == 2


def test_marks_beyond_the_limit_are_left_out_with_a_warning(monkeypatch):
    monkeypatch.setattr(candidates, "MAX_CANDIDATES", 1)
    lesions, (warning,), _ = marks(ball(RIGHT, 8) | ball(LEFT, 8), 0.4 * ball(RIGHT, 12) + 0.2 * ball(LEFT, 12))
    assert lesions[ball(RIGHT, 4)].all() and lesions.max() == 1
    assert "over 1 suspicious spots" in warning


def test_a_vessel_that_coarse_voxels_break_into_beads_is_no_row_of_marks():
    _, exam, masks = standard_phantom(plane="sagittal", side="left", lesions=(), motion_mm=0.0)
    coarse = exam.grid.respaced(2.0)
    faint = Volume(0.3 * resample(Volume(masks.breast > 0, exam.grid), coarse), coarse)
    anatomy = Anatomy(masks.body, masks.breast, masks.nipples_lps_mm, True, ())
    assert not candidates.find_lesions(exam, anatomy, faint, THRESHOLD)[0].any()
