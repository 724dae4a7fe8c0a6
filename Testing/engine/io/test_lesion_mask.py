import numpy as np
import pytest

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid, Volume
from breast_dce.io.annotation import write_seg_nrrd
from breast_dce.io.lesion_mask import read_lesions
from breast_dce.io.nifti import write_volume

GRID = Grid.axial((20, 30, 40), (1, 1, 1))


def test_near_pieces_are_one_lesion_far_ones_two_and_a_stray_voxel_none(tmp_path):
    mask = np.zeros(GRID.shape, np.float32)
    mask[2:6, 2:6, 2:6] = mask[2:6, 2:6, 9:12] = mask[2:6, 20:24, 30:34] = mask[18, 28, 2] = 255
    flipped = (slice(None, None, -1),) * 3
    write_volume(tmp_path / "m.nii.gz", Volume(mask[flipped], GRID.cropped(flipped)))
    lesions = read_lesions(tmp_path / "m.nii.gz", GRID)
    assert [one.box for one in lesions] == [np.s_[2:6, 2:6, 2:12], np.s_[2:6, 20:24, 30:34]]
    assert [one.mask.sum() for one in lesions] == [112, 64]


@pytest.mark.parametrize("values", [np.linspace(0, 1, 40), np.arange(1200).reshape(30, 40), -1, np.nan])
def test_an_image_is_not_taken_for_a_mask(tmp_path, values):
    write_volume(tmp_path / "m.nii", Volume(np.full(GRID.shape, values, np.float32), GRID))
    with pytest.raises(InputError, match="no 3D label map"):
        read_lesions(tmp_path / "m.nii", GRID)


def test_a_file_of_anatomy_alone_is_not_taken_for_a_healthy_exam(tmp_path):
    write_seg_nrrd(tmp_path / "m.seg.nrrd", Volume(np.ones(GRID.shape, np.uint8), GRID), {1: "Right breast"})
    with pytest.raises(InputError, match="only anatomy"):
        read_lesions(tmp_path / "m.seg.nrrd", GRID)


def test_a_folder_stands_for_its_only_file(tmp_path):
    write_volume(tmp_path / "m.nii", Volume(np.ones(GRID.shape, np.uint8), GRID))
    (tmp_path / ".DS_Store").touch()
    assert len(read_lesions(tmp_path, GRID)) == 1
    (tmp_path / "other.nii").touch()
    with pytest.raises(InputError, match="folder with 2 files"):
        read_lesions(tmp_path, GRID)
