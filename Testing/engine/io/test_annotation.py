import numpy as np
import pydicom
import pytest
import SimpleITK

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid, Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.annotation import read_annotation, write_seg_nrrd
from breast_dce.io.load import load_exam
from real_data import truth, unpacked
from studies import save, study

GRID = Grid.axial((8, 10, 12), (2, 1, 1.5), (-9, 4, 30))


def labels():
    array = np.zeros(GRID.shape, np.uint8)
    array[2:4, 3:6, 1:5], array[5, 7, 8:10] = 1, 3
    return Volume(array, GRID)


def test_a_cropped_segmentation_in_another_axis_order_lands_on_its_voxels(tmp_path):
    box = np.s_[1:7, 2:9, 1:11]
    turned = Reorientation((2, 0, 1), (-1, 1, -1)).volume(Volume(labels().array[box], GRID.cropped(box)))
    write_seg_nrrd(tmp_path / "a.seg.nrrd", turned, {1: "Mass", 3: "Focus"})
    masks = read_annotation(tmp_path / "a.seg.nrrd", GRID)
    np.testing.assert_array_equal(masks["Mass"] + 3 * masks["Focus"], labels().array)


def test_on_a_finer_grid_a_segment_keeps_its_volume(tmp_path):
    write_seg_nrrd(tmp_path / "a.seg.nrrd", labels(), {1: "Mass"})
    mask = read_annotation(tmp_path / "a.seg.nrrd", GRID.resized((16, 20, 24)))["Mass"]
    np.testing.assert_array_equal(mask, (labels().array == 1).repeat(2, 0).repeat(2, 1).repeat(2, 2))


def test_segments_in_several_layers_may_overlap(tmp_path):
    layers = np.stack([labels().array == 1, labels().array > 0], axis=-1).astype(np.uint8)
    image = SimpleITK.GetImageFromArray(layers, isVector=True)
    for index, name in enumerate(("Mass", "All")):
        for key, value in {"ID": name, "Layer": str(index), "LabelValue": "1"}.items():
            image.SetMetaData(f"Segment{index}_{key}", value)
    SimpleITK.WriteImage(image, tmp_path / "a.seg.nrrd")
    masks = read_annotation(tmp_path / "a.seg.nrrd", Grid.axial(GRID.shape, (1, 1, 1)))
    np.testing.assert_array_equal(np.stack([masks["Mass"], masks["All"]], axis=-1), layers)


def test_segments_of_another_place_are_refused(tmp_path):
    write_seg_nrrd(tmp_path / "a.seg.nrrd", labels(), {1: "Mass"})
    with pytest.raises(InputError, match="lie outside the images"):
        read_annotation(tmp_path / "a.seg.nrrd", Grid.axial((9, 9, 9), (1, 1, 1), (200, 0, 0)))


def test_an_image_is_no_annotation(tmp_path):
    (path,) = save(study()[0][0], tmp_path)
    with pytest.raises(InputError, match="not a whole DICOM SEG"):
        read_annotation(path, GRID)


def test_the_trials_tumour_mask_lands_on_the_voxels_that_enhance():
    exam = load_exam([unpacked("ispy1-1002")])
    (path,) = unpacked("ispy1-1002").glob("*/*VOI PE Segmentation*/*")
    (mask,) = read_annotation(path, exam.grid).values()
    assert mask.sum() * exam.grid.voxel_ml == pytest.approx(truth("ispy1-1002")["trial_volume_ml"], abs=0.01)
    # The trial kept voxels that enhance by 70%. One voxel off, many would not.
    assert (exam.phases[1].array[mask] >= 1.69 * exam.pre.array[mask]).all()


def test_the_outlines_of_duke_land_on_the_slices_that_they_name():
    exam = load_exam([unpacked("duke-153")])
    (path,) = unpacked("duke-153").glob("*/*Segmentation*/*")
    masks, seg = read_annotation(path, exam.grid), pydicom.dcmread(path)
    names = {item.SegmentNumber: item.SegmentLabel for item in seg.SegmentSequence}
    assert sorted(mask.any(axis=(1, 2)).sum() for mask in masks.values()) == [2, 3]
    for groups, plane in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        z = round(exam.grid.to_index(groups.PlanePositionSequence[0].ImagePositionPatient)[0])
        mask = masks[names[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber]]
        assert mask[z].sum() == plane.sum()
        assert not plane.any() or exam.pre.array[z][mask[z]].mean() > 1.5 * exam.pre.array[z].mean()
