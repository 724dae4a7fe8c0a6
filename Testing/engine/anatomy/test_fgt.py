"""FGT and BPE from a phantom's images alone, against its true figures."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from analyses import analysis_of
from breast_dce.anatomy.masks import IMPLANT
from breast_dce.anatomy.vessels import without_vessels
from breast_dce.measure.findings import measure_findings
from breast_dce.phantom.anatomy import Tissue
from exams import dice, find_anatomy, standard_phantom

GRADED = {"motion_mm": 0.0, "lesions": (), "varied": True, "enhancing_share": 0.5, "background_enhancement": 0.6}


def tissue_of(exam):
    anatomy = find_anatomy(exam)
    return replace(anatomy, fgt=without_vessels(anatomy.fgt, exam))


@cache
def found(**spec):
    phantom, exam, _ = standard_phantom(**GRADED | spec)
    return phantom, tissue_of(exam)


def assert_figures_are_true(phantom, tissue):
    findings = measure_findings(analysis_of(phantom.exam, replace(phantom.masks, breast=tissue.breast, fgt=tissue.fgt)))
    for side in ("right", "left"):
        assert findings.density[side].percent == pytest.approx(phantom.fgt_percent(side), abs=3)
        assert findings.bpe[side].percent == pytest.approx(phantom.enhancing_percent(side), abs=5)


@pytest.mark.parametrize("fat_saturated", [True, False])
@pytest.mark.parametrize(("seed", "share", "enhancing"), [(1, 0.02, 0.3), (2, 0.25, 0.85), (3, 0.6, 0.1)])
def test_fgt_is_within_3_points_and_its_enhancing_share_within_5(seed, share, enhancing, fat_saturated):
    phantom, tissue = found(seed=seed, fgt_share=share, enhancing_share=enhancing, fat_saturated=fat_saturated)
    assert_figures_are_true(phantom, tissue)
    assert dice(tissue.fgt > 0, phantom.masks.fgt > 0) > 0.9
    assert tissue.warnings == ()
    for other in (Tissue.SKIN, Tissue.NIPPLE, Tissue.MUSCLE):
        assert tissue.fgt[phantom.tissues == other].mean() < 0.05
    assert tissue.fgt[(phantom.tissues == Tissue.VESSEL) & ~ndimage.binary_dilation(phantom.masks.fgt)].mean() < 0.45


@pytest.mark.parametrize(("seed", "share", "enhancing"), [(1, 0.02, 0.3), (3, 0.6, 0.1)])
def test_unsaturated_fat_far_from_the_coil_is_no_gland(seed, share, enhancing):
    phantom, _ = found(seed=seed, fgt_share=share, enhancing_share=enhancing, fat_saturated=False)
    _, y, x = np.ogrid[tuple(slice(0, 1, size * 1j) for size in phantom.exam.grid.shape)]
    shading = np.exp(-4 * y**2 * x - y).astype(np.float32)
    exam = replace(phantom.exam, phases=tuple(replace(p, array=p.array * shading) for p in phantom.exam.phases))
    assert_figures_are_true(phantom, tissue_of(exam))


def test_fat_that_escaped_saturation_is_no_gland():
    phantom, tissue = found(failed_saturation=0.7)
    assert_figures_are_true(phantom, tissue)


@pytest.mark.parametrize("fat_saturated", [True, False])
def test_an_implant_is_neither_gland_nor_breast(fat_saturated):
    phantom, tissue = found(implants=True, fat_saturated=fat_saturated)
    implant = phantom.tissues == Tissue.IMPLANT
    assert tissue.warnings == (IMPLANT,)
    assert tissue.fgt[implant].mean() < 0.03 and (tissue.breast[implant] > 0).mean() < 0.15
    assert_figures_are_true(phantom, tissue)


def test_solid_gland_is_no_implant_even_when_contrast_did_not_arrive():
    phantom, tissue = found(fgt_share=0.6, contrast=0.0, plane="sagittal")
    assert tissue.warnings == ()
    assert np.count_nonzero(tissue.fgt) == pytest.approx(np.count_nonzero(phantom.masks.fgt), rel=0.05)
