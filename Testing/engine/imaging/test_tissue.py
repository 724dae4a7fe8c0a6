"""FGT and BPE from a phantom's images alone, against its true figures."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from analyses import analysis_of
from breast_dce.core.grid import Grid, Volume
from breast_dce.imaging.anatomy import find_anatomy
from breast_dce.imaging.layers import thick_skin
from breast_dce.imaging.tissue import IMPLANT, find_tissue
from breast_dce.measure.findings import measure_findings
from breast_dce.phantom.anatomy import Tissue
from exams import dice, standard_phantom

GRADED = {"motion_mm": 0.0, "lesions": (), "varied": True, "enhancing_share": 0.5, "background_enhancement": 0.6}


@cache
def found(**spec):
    phantom, exam, _ = standard_phantom(**GRADED | spec)
    anatomy = find_anatomy(exam)
    return phantom, anatomy, find_tissue(exam, anatomy)


def assert_figures_are_true(phantom, tissue):
    findings = measure_findings(analysis_of(phantom.exam, replace(phantom.masks, breast=tissue.breast, fgt=tissue.fgt)))
    for side in ("right", "left"):
        assert findings.density[side].percent == pytest.approx(phantom.fgt_percent(side), abs=3)
        assert findings.bpe[side].percent == pytest.approx(phantom.enhancing_percent(side), abs=5)


@pytest.mark.parametrize("fat_saturated", [True, False])
@pytest.mark.parametrize(("seed", "share", "enhancing"), [(1, 0.02, 0.3), (2, 0.25, 0.85), (3, 0.6, 0.1)])
def test_fgt_is_within_3_points_and_its_enhancing_share_within_5(seed, share, enhancing, fat_saturated):
    phantom, anatomy, tissue = found(seed=seed, fgt_share=share, enhancing_share=enhancing, fat_saturated=fat_saturated)
    assert anatomy.fat_saturated is fat_saturated
    assert_figures_are_true(phantom, tissue)
    assert dice(tissue.fgt > 0, phantom.masks.fgt > 0) > 0.95
    assert tissue.warnings == ()
    for other in (Tissue.SKIN, Tissue.NIPPLE, Tissue.MUSCLE):
        assert tissue.fgt[phantom.tissues == other].mean() < 0.05
    assert tissue.fgt[(phantom.tissues == Tissue.VESSEL) & ~ndimage.binary_dilation(phantom.masks.fgt)].mean() < 0.3


@pytest.mark.parametrize(("seed", "share", "enhancing"), [(1, 0.02, 0.3), (3, 0.6, 0.1)])
def test_unsaturated_fat_far_from_the_coil_is_no_gland(seed, share, enhancing):
    phantom, anatomy, _ = found(seed=seed, fgt_share=share, enhancing_share=enhancing, fat_saturated=False)
    _, y, x = np.ogrid[tuple(slice(0, 1, size * 1j) for size in phantom.exam.grid.shape)]
    shading = np.exp(-4 * y**2 * x - y).astype(np.float32)
    exam = replace(phantom.exam, phases=tuple(replace(p, array=p.array * shading) for p in phantom.exam.phases))
    assert_figures_are_true(phantom, find_tissue(exam, anatomy))


def test_fat_that_escaped_saturation_is_no_gland():
    phantom, _, tissue = found(failed_saturation=0.7)
    assert_figures_are_true(phantom, tissue)


def shifted(volume, lps_mm):
    affine = volume.grid.affine.copy()
    affine[:3, 3] += lps_mm
    return Volume(volume.array, Grid(volume.grid.shape, affine))


def test_a_plain_t1_finds_the_gland_amid_escaped_fat_though_the_patient_moved_and_a_useless_one_is_ignored():
    phantom, anatomy, _ = found(failed_saturation=0.45, fgt_share=0.3, plain_t1=True)
    exam, true = phantom.exam, phantom.masks.fgt > 0

    def fgt_with(plain_t1):
        return find_tissue(replace(exam, plain_t1=plain_t1), anatomy).fgt > 0

    alone, helped = fgt_with(None), fgt_with(shifted(exam.plain_t1, (4, -5, 3)))
    assert np.count_nonzero(helped != true) < 0.5 * np.count_nonzero(alone != true)
    for distance_mm in (40, 900):
        np.testing.assert_array_equal(fgt_with(shifted(exam.plain_t1, (0, distance_mm, 0))), alone)


@pytest.mark.parametrize("fat_saturated", [True, False])
def test_an_implant_is_neither_gland_nor_breast(fat_saturated):
    phantom, _, tissue = found(implants=True, fat_saturated=fat_saturated)
    implant = phantom.tissues == Tissue.IMPLANT
    assert tissue.warnings == (IMPLANT,)
    assert tissue.fgt[implant].mean() < 0.03 and (tissue.breast[implant] > 0).mean() < 0.15
    assert_figures_are_true(phantom, tissue)


def test_solid_gland_is_no_implant_even_when_contrast_did_not_arrive():
    phantom, _, tissue = found(fgt_share=0.6, contrast=0.0, plane="sagittal")
    assert tissue.warnings == ()
    assert tissue.fgt.sum() == pytest.approx(phantom.masks.fgt.sum(), rel=0.05)


def test_thickened_skin_has_fat_behind_it_and_gland_at_the_skin_has_not():
    beneath_skin = np.zeros((1, 20, 40), bool)
    beneath_skin[:, 2:] = True
    dense = beneath_skin & (np.arange(20)[:, None] < np.where(np.arange(40) < 20, 5, 15))
    skin = thick_skin(dense, beneath_skin)
    assert (skin == dense)[..., :12].all() and not skin[..., 20:].any()
