from dataclasses import replace

import numpy as np
import pytest

from analyses import phantom_analysis, with_masks, with_phases
from breast_dce.core.result import Contrast
from breast_dce.measure.background import bpe_map, slab_mips
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.parenchyma import BPE_THRESHOLD_PERCENT


def patchy():
    return phantom_analysis(posts=1, enhancing_share=0.6, asymmetry=0.5, background_enhancement=0.7)


def test_the_map_shows_the_voxels_that_were_counted_and_no_lesion():
    analysis = patchy()
    percent, masks = bpe_map(analysis).array, analysis.masks
    enhancing_ml = np.count_nonzero(percent[masks.breast == 1] > BPE_THRESHOLD_PERCENT) * masks.grid.voxel_ml
    assert enhancing_ml == pytest.approx(measure_findings(analysis).bpe["right"].enhancing_ml, rel=0.01)
    assert not percent[(masks.fgt == 0) | (masks.lesions != 0)].any()


def test_asymmetry_is_left_less_right_and_unknown_with_one_breast():
    findings = measure_findings(patchy())
    assert findings.bpe_asymmetry_points == pytest.approx(-30, abs=5)
    assert findings.fgt_asymmetry_points == findings.density["left"].percent - findings.density["right"].percent
    one = measure_findings(with_masks(patchy(), breast=patchy().masks.breast % 2))
    assert (one.bpe_asymmetry_points, one.fgt_asymmetry_points) == (None, None)
    assert {"bpe_asymmetry_points", "fgt_asymmetry_points"} <= one.unknown.keys()


def test_a_rejected_marks_tissue_is_gland_again():
    marked = patchy()
    lesions = marked.masks.lesions
    rejected = replace(with_masks(marked, lesions=lesions * (lesions != 1)), rejected_voxels=lesions == 1)
    before, after = (measure_findings(analysis).density["right"].fgt_ml for analysis in (marked, rejected))
    assert after - before == pytest.approx(np.count_nonzero(lesions == 1) * marked.masks.grid.voxel_ml)


@pytest.mark.parametrize(("height_mm", "name"), [(32, "upper"), (0, "middle"), (-32, "lower")])
def test_a_spot_shows_in_its_own_slab_and_breast_at_its_own_place(height_mm, name):
    analysis = patchy()
    post = analysis.exam.phases[0].array.copy()
    post[tuple(np.rint(analysis.exam.grid.to_index((70, -40, height_mm))).astype(int))] += 500
    slabs = slab_mips(with_phases(analysis, lambda index, phase: replace(phase, array=post) if index else phase))
    slab = getattr(slabs["left"], name)
    assert (slabs["right"].stacked().sum(), slabs["left"].stacked().sum(), slab.array.sum()) == (0, 500, 500)
    assert slab.grid.to_lps(np.argwhere(slab.array)[0])[:2] == pytest.approx((70, -40), abs=1.1)


def test_without_contrast_there_is_no_map_and_no_slab():
    analysis = replace(patchy(), contrast=Contrast(False, "Nothing enhances."))
    assert (bpe_map(analysis), slab_mips(analysis)) == (None, {})
