import numpy as np
import pytest

from breast_dce.anatomy.bright_fat import with_dark_fat
from breast_dce.anatomy.training.phantoms import phantom_tissues
from breast_dce.core.grid import Volume
from breast_dce.core.tissues import Tissue
from breast_dce.imaging.morphology import shrink
from breast_dce.imaging.resample import resample
from exams import standard_phantom


def shaded_phantom(seed, fat_saturated):
    """Give a 2 mm image of any density, whose signal changes about fourfold in a random direction, and its labels."""
    rng = np.random.default_rng(seed)
    spec = {"posts": 0, "lesions": (), "varied": True, "seed": seed, "fgt_share": rng.uniform(0.05, 0.6)}
    phantom, exam, _ = standard_phantom(fat_saturated=fat_saturated, **spec)
    grid = exam.grid.respaced(2.0)
    direction = rng.normal(size=3)
    along_mm = np.moveaxis(np.indices(grid.shape), 0, -1) @ (2 * direction / np.linalg.norm(direction))
    image = resample(exam.pre, grid) * (4 ** (along_mm / 200)).astype(np.float32)
    return image, resample(Volume(phantom_tissues(phantom), exam.grid), grid, labels=True)


@pytest.mark.parametrize("seed", range(3))
def test_bright_fat_becomes_darker_than_gland_under_any_shading(seed):
    image, labels = shaded_phantom(seed, fat_saturated=False)
    darkened = with_dark_fat(image, labels)
    fat, gland = (darkened[shrink(labels == tissue, 1)] for tissue in (Tissue.FAT, Tissue.GLAND))
    assert np.percentile(fat, 98) < 0.6 < np.percentile(gland, 2)


@pytest.mark.parametrize("seed", range(3))
def test_saturated_fat_is_left_alone(seed):
    assert with_dark_fat(*shaded_phantom(seed, fat_saturated=True)) is None
