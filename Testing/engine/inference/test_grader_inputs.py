from dataclasses import replace

import numpy as np
import pytest
import torch

from breast_dce.core.errors import InputError
from breast_dce.inference.grader_inputs import SOURCES, kmeans_breasts, make_samples, network_input
from breast_dce.measure.findings import measure_findings
from breast_dce.phantom.spec import LESIONS
from graded_cohorts import graded_analysis


def samples(source, analysis):
    return make_samples(source, analysis, measure_findings(analysis))


def with_images(analysis, change):
    phases = [replace(phase, array=change(phase.array, index)) for index, phase in enumerate(analysis.exam.phases)]
    plain = replace(analysis.exam.plain_t1, array=change(analysis.exam.plain_t1.array, 0))
    return replace(analysis, exam=replace(analysis.exam, phases=tuple(phases), plain_t1=plain))


def assert_alike(first, second):
    assert first.keys() == second.keys()
    torch.testing.assert_close(first, second, atol=0.01, rtol=0.01)


@pytest.mark.parametrize("source", SOURCES)
def test_the_scanners_gain_changes_no_input(source):
    analysis = graded_analysis(2)
    assert_alike(samples(source, analysis), samples(source, with_images(analysis, lambda image, _: 8 * image)))


@pytest.mark.parametrize("source", ["slabs", "bpe-maps"])
def test_a_lesions_enhancement_is_no_part_of_bpe(source):
    analysis = graded_analysis(2, lesions=LESIONS)
    glow = np.float32(5000) * (analysis.masks.lesions > 0)
    brighter = with_images(analysis, lambda image, index: image + glow if index else image)
    assert_alike(samples(source, analysis), samples(source, brighter))


@pytest.mark.parametrize("saturated", [True, False])
def test_the_kmeans_mask_finds_both_breasts(saturated):
    analysis = graded_analysis(1, fat_saturated=saturated)
    found, true = kmeans_breasts(analysis), analysis.masks.breast
    assert 2 * ((found == true) & (true > 0)).sum() / ((found > 0).sum() + (true > 0).sum()) > 0.8


def test_each_view_has_its_studys_shape_and_scale():
    analysis = graded_analysis(2)
    slabs = samples("slabs", analysis)["left"].picture
    for view, count in (("slabs", 3), ("mip", 1)):
        pictures = network_input(view, slabs, 224)
        assert pictures.shape == (count, 3, 224, 224)
        torch.testing.assert_close(
            torch.std_mean(pictures[-1]), (torch.tensor(1.0), torch.tensor(0.0)), atol=1e-3, rtol=0
        )
    assert network_input("t1-slices", samples("plain-slices", analysis)["both"].picture, 512).shape == (1, 3, 512, 512)
    assert network_input("t1-volume", samples("plain-volume", analysis)["both"].picture, 128).shape == (1, 72, 128, 128)


def test_a_sagittal_breast_is_graded_by_all_but_the_published_density_graders():
    analysis = graded_analysis(2, plane="sagittal", side="left")
    assert all(list(samples(source, analysis)) == ["left"] for source in ("slabs", "bpe-maps", "density-maps"))
    with pytest.raises(InputError, match="shows one breast"):
        samples("plain-slices", analysis)


@pytest.mark.parametrize(("saturated", "has", "lacks"), [(True, "saturated", "plain"), (False, "plain", "saturated")])
def test_a_t1_alone_does_for_density_but_only_with_the_contrast_that_it_has(saturated, has, lacks):
    analysis = graded_analysis(1, posts=0, plain_t1=False, fat_saturated=saturated)
    assert list(samples("density-maps", analysis)) == ["right", "left"]
    assert list(samples(f"{has}-volume", analysis)) == ["both"]
    with pytest.raises(InputError, match=f"no T1 {'without' if saturated else 'with'} fat saturation"):
        samples(f"{lacks}-volume", analysis)
    for source in ("slabs", "bpe-maps"):
        with pytest.raises(InputError, match="no post-contrast phase"):
            samples(source, analysis)
