import gzip

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid, Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.masks.lesions import read_edited_lesions, read_lesions
from breast_dce.io.masks.reading import Target, UnclearSegments
from mask_files import ball, dicom_seg, itk_file, nifti, slicer_file

GRID = Grid.axial((24, 48, 64), (2, 1, 1), (20, -60, -21))
ORIGIN = {"PatientID": "P7", "StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}
TARGET = Target(GRID, ORIGIN)
CENTER = (36, -40, 1)
BIG, SMALL, NOTHING = ball(GRID, CENTER, 7.5), ball(GRID, (68, -30, 9), 4), np.zeros(GRID.shape, bool)


def read(path, **roles):
    return read_lesions(path, Target(GRID, ORIGIN, roles))


def moved(grid, matrix=None, shift_mm=0):
    affine = grid.affine.copy()
    affine[:3] = (np.eye(3) if matrix is None else matrix) @ affine[:3]
    affine[:3, 3] += shift_mm
    return Grid(grid.shape, affine)


def gzipped(path):
    packed = path.with_suffix(".dcm.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    return packed


WAYS = {
    "0 and 255": lambda to: nifti(to / "m.nii", BIG * np.uint8(255), GRID),
    "nearly whole": lambda to: nifti(to / "m.nii", BIG * np.float32(0.99999) + np.float32(1e-7), GRID),
    "NaN outside": lambda to: nifti(to / "m.nii", np.where(BIG, np.float32(1), np.nan), GRID),
    "mha": lambda to: itk_file(to / "m.mha", [BIG], GRID),
    "mhd": lambda to: itk_file(to / "m.mhd", [BIG], GRID),
    "one time point": lambda to: itk_file(to / "m.nii.gz", [NOTHING, NOTHING, BIG], GRID, as_time=True),
    "every time point": lambda to: itk_file(to / "m.mha", [BIG, BIG], GRID, as_time=True),
    "one-hot": lambda to: itk_file(to / "m.nrrd", [~BIG, BIG], GRID),
    "label that the header lacks": lambda to: itk_file(to / "m.seg.nrrd", [BIG], GRID, [("Old", 0, 4)]),
    "SEG": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG}, **ORIGIN),
    "gzipped SEG": lambda to: gzipped(dicom_seg(to / "m.dcm", GRID, {"Mass": BIG})),
    "SEG in its folder": lambda to: dicom_seg(to / "1-1", GRID, {"Mass": BIG}).parent,
    "SEG of 0 and 1": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG * 1}),
    "SEG of 0 and 100": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG * 100}),
    "SEG of fractions": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG * 130 + ball(GRID, CENTER, 11) * 60}),
    "SEG label map": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG * 1}, SegmentationType="LABELMAP"),
    "SEG without spacing": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG}, {}),
    "SEG, thick": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG}, {"SliceThickness": 5}),
    "SEG, thin": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG}, {"SliceThickness": 0.5}),
    "SEG, wrong spacing": lambda to: dicom_seg(to / "m.dcm", GRID, {"Mass": BIG}, {"SpacingBetweenSlices": 6}),
}


@pytest.mark.parametrize("way", WAYS)
def test_one_lesion_is_the_same_however_it_was_saved(tmp_path, way):
    mask = read(WAYS[way](tmp_path))
    assert np.array_equal(mask.labels, BIG) and mask.warnings == ()
    assert "became lesion 1" in mask.notes[0]


@pytest.mark.parametrize("measures", [{}, {"SliceThickness": 4}])
@pytest.mark.parametrize("slices", [[11], [8, 14], [8, 9, 14]])
def test_a_few_outlined_slices_stay_as_thick_as_the_exams(tmp_path, slices, measures):
    drawn = BIG & np.isin(np.arange(24), slices)[:, None, None]
    assert np.array_equal(read(dicom_seg(tmp_path / "m.dcm", GRID, {"Lesion 1": drawn}, measures)).labels, drawn)


@pytest.mark.parametrize("seed", range(12))
def test_a_lesion_on_any_grid_keeps_its_place_and_volume(tmp_path, seed):
    random = np.random.default_rng(seed)
    shape, turn = random.integers(34, 44, 3), Rotation.random(random_state=seed).as_matrix()
    grid = moved(Grid.axial(shape, random.uniform(0.7, 1.6, 3)), turn * random.choice([-1, 1]))
    grid = moved(grid, shift_mm=CENTER - grid.to_lps(shape / 2))
    drawn = ball(grid, CENTER, 9)
    path = [
        lambda: nifti(tmp_path / "m.nii", drawn, grid),
        lambda: itk_file(tmp_path / "m.mha", [drawn], grid),
        lambda: dicom_seg(tmp_path / "m.dcm", grid, {"Tumor": drawn}, {}),
    ][seed % 3]()
    voxels = np.argwhere(read(path).labels == 1)
    assert len(voxels) * GRID.voxel_ml == pytest.approx(drawn.sum() * grid.voxel_ml, rel=0.04)
    assert GRID.to_lps(voxels.mean(axis=0)) == pytest.approx(CENTER, abs=0.4)


def test_a_lesion_between_two_slices_does_not_vanish(tmp_path):
    fine = GRID.resized((96, 48, 64))
    drawn = ball(fine, CENTER, 7.5)
    drawn[20, 5:10, 50:55] = True
    labels = read(nifti(tmp_path / "m.nii", drawn, fine)).labels
    assert np.count_nonzero(labels[5, 5:10, 50:55] == 2) == np.count_nonzero(labels == 2) == 25


def test_near_pieces_are_one_lesion_far_ones_two_and_a_stray_voxel_is_named(tmp_path):
    expected = np.zeros(GRID.shape, np.uint8)
    expected[2:4, 2:6, 2:6] = expected[2:4, 2:6, 9:12] = 1
    expected[2:4, 20:24, 30:34] = 2
    drawn = expected > 0
    drawn[18, 28, 2] = True
    turned = Reorientation((2, 0, 1), (-1, 1, -1)).volume(Volume(drawn, GRID))
    mask = read(nifti(tmp_path / "m.nii.gz", turned.array, turned.grid))
    assert np.array_equal(mask.labels, expected)
    assert len(mask.warnings) == 1 and "1 stray piece" in mask.warnings[0]


def test_labels_are_ids_and_only_training_splits_a_numbered_lesion(tmp_path):
    labels = (BIG | SMALL) * np.uint16(300)
    labels[0, :4, :4] = 7
    path = nifti(tmp_path / "m.nii", labels, GRID)
    assert np.array_equal(read(path).labels, labels)
    assert np.unique(read_lesions(path, TARGET, split_all=True).labels).tolist() == [0, 7, 300, 301]


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (("Lesion 4", "Lesion 9"), (4, 9)),
        (("lesion_02", "Left mass #1"), (2, 1)),
        (("Mass 12 mm", "Mass 3 o'clock"), (1, 2)),
        (("Mass 1", "NME 1"), (1, 2)),
        (("Segment_3", "Segment_6"), (3, 6)),
        (("Lesion 2", "Segment_1"), (2, 3)),
    ],
)
def test_names_keep_their_ids(tmp_path, names, ids):
    path = itk_file(tmp_path / "m.seg.nrrd", [BIG + 2 * SMALL], GRID, [(names[0], 0, 1), (names[1], 0, 2)])
    for mask in (read(path), read_edited_lesions(path, TARGET, lambda: 0)):
        assert np.array_equal(mask.labels, BIG * ids[0] + SMALL * ids[1])


def test_a_new_segment_among_renumbered_ones_takes_no_earlier_lesions_id(tmp_path):
    path = itk_file(tmp_path / "m.seg.nrrd", [BIG + 2 * SMALL], GRID, [("Lesion 3", 0, 1), ("my spot", 0, 2)])
    mask = read_edited_lesions(path, TARGET, lambda: 5)
    assert np.array_equal(mask.labels, BIG * 3 + SMALL * 6) and "'my spot' is taken to be a lesion" in mask.warnings[0]


@pytest.mark.parametrize("write", [slicer_file, dicom_seg])
@pytest.mark.parametrize("order", [1, -1])
def test_a_lesion_inside_another_survives_and_the_overlap_is_named(tmp_path, write, order):
    core = ball(GRID, CENTER, 3)
    path = tmp_path / ("m.dcm" if write is dicom_seg else "m.seg.nrrd")
    mask = read(write(path, GRID, dict([("Lesion 1", BIG), ("Lesion 2", core)][::order])))
    assert np.array_equal(mask.labels, BIG * 1 + core) and "overlap by" in mask.warnings[0]


@pytest.mark.parametrize(
    "name",
    [
        "Left breast NME",
        "non-mass enhancement",
        "PE Tumor",
        "IDC_right",
        "BreastTumour",
        "ROI",
        "Segment_1",
        "Läsion A",
    ],
)
def test_a_name_that_says_lesion_or_nothing_is_a_lesion(tmp_path, name):
    assert np.array_equal(read(slicer_file(tmp_path / "m.seg.nrrd", GRID, {name: BIG})).labels, BIG)


@pytest.mark.parametrize("name", ["Dense", "Lymph node", "Left axillary LN 2", "Vessels", "Right breast", "Implant"])
def test_anatomy_is_left_out_by_name_and_alone_is_no_healthy_exam(tmp_path, name):
    mask = read(dicom_seg(tmp_path / "m.dcm", GRID, {name: SMALL, "Tumor": BIG}, coded_type="Mass"))
    assert np.array_equal(mask.labels != 0, BIG) and name in mask.warnings[0]
    with pytest.raises(InputError, match=f"no lesion segment, only segment '{name}'"):
        read(slicer_file(tmp_path / "m.seg.nrrd", GRID, {name: SMALL}))


@pytest.mark.parametrize("name", ["Tumour bed", "non-tumor", "Peritumoral", "B", "Lymph node metastasis", "Necrosis"])
def test_an_unclear_name_is_asked_about(tmp_path, name):
    path = slicer_file(tmp_path / "m.seg.nrrd", GRID, {"Tumor": BIG, name: SMALL})
    with pytest.raises(UnclearSegments, match="--segment") as asked:
        read(path)
    assert asked.value.names == (name,)
    assert np.array_equal(read(path, **{name.upper(): "lesion"}).labels, BIG + 2 * SMALL)
    assert np.array_equal(read(path, **{name: "ignore"}).labels, BIG)


def test_a_dicom_code_speaks_only_for_a_name_that_says_nothing(tmp_path):
    assert np.array_equal(read(dicom_seg(tmp_path / "m.dcm", GRID, {"JS": BIG}, coded_type="Neoplasm")).labels, BIG)
    for name, code, cause in (("Tumor bed", "Mass", "not clear"), ("Segment 1", "Breast", "no lesion segment")):
        with pytest.raises(InputError, match=cause):
            read(dicom_seg(tmp_path / "m.dcm", GRID, {name: BIG}, coded_type=code))


def test_an_unnamed_segment_is_asked_about_where_others_are_told_apart(tmp_path):
    with pytest.raises(UnclearSegments, match="Segment_2"):
        read(slicer_file(tmp_path / "m.seg.nrrd", GRID, {"Skin": SMALL, "Segment_2": BIG}))
    with pytest.raises(UnclearSegments, match="lesions:1=lesion"):
        read(nifti(tmp_path / "m.nii", BIG + SMALL * np.uint8(2), GRID), **{"2": "lesion"})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PatientID": "P8"}, "another patient"),
        ({"FrameOfReferenceUID": "1.9"}, "another frame of reference"),
        ({"FrameOfReferenceUID": "", "StudyInstanceUID": "1.9"}, "another DICOM study"),
    ],
)
def test_a_seg_of_another_exam_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read(dicom_seg(tmp_path / "m.dcm", GRID, {"Mass": BIG}, **ORIGIN | changes))


LOST = {
    "all of it": Grid.axial(GRID.shape, (1, 1, 1)),
    "the origin": Grid.axial(GRID.shape, GRID.spacing_mm),
    "the voxel size": Grid.axial(GRID.shape, (1, 1, 1), GRID.affine[:3, 3]),
    "the direction": Grid(GRID.shape, GRID.affine * [1, -1, 1, 1]),
    "the order of the axes": Grid(GRID.shape, GRID.affine[:, [2, 1, 0, 3]]),
    "LPS for RAS": moved(GRID, np.diag([-1, -1, 1])),
}


@pytest.mark.parametrize("lost", LOST)
def test_a_mask_that_lost_its_geometry_is_refused(tmp_path, lost):
    with pytest.raises(InputError, match="geometry"):
        read(nifti(tmp_path / "m.nii", BIG, LOST[lost]))


def test_lost_geometry_is_refused_where_the_mask_would_still_land_in_the_images(tmp_path):
    exam = Grid.axial(GRID.shape, GRID.spacing_mm, (-29, -20, -10))
    tilted = moved(exam, Rotation.from_euler("x", 6, degrees=True).as_matrix())
    crop = np.s_[5:17, 10:30, 5:25]
    for array, grid, target in (
        (BIG, moved(exam, np.diag([-1, -1, 1])), exam),
        (BIG[crop], Grid.axial(BIG[crop].shape, (2, 1, 1)), exam),
        (BIG, Grid.axial(GRID.shape, GRID.spacing_mm, tilted.affine[:3, 3]), tilted),
    ):
        with pytest.raises(InputError, match="geometry"):
            read_lesions(nifti(tmp_path / "m.nii", array, grid), Target(target))


def test_the_exams_matrix_in_a_nearby_place_is_in_doubt(tmp_path):
    mask = read(nifti(tmp_path / "m.nii", BIG, moved(GRID, shift_mm=(6, 0, 0))))
    assert np.array_equal(mask.labels, np.roll(BIG, 6, axis=2)) and "6 mm from it" in mask.warnings[0]


def test_what_lies_outside_the_images_is_named_or_refused(tmp_path):
    path = nifti(tmp_path / "m.nii", BIG + SMALL * np.uint8(2), GRID)
    mask = read_lesions(path, Target(GRID.cropped(np.s_[:, :, 14:40])))
    assert np.array_equal(mask.labels, BIG[:, :, 14:40])
    for warning, lost in zip(mask.warnings, (BIG[:, :, :14], SMALL), strict=True):
        assert f"{lost.sum() * GRID.voxel_ml:.3g} ml of label" in warning
    with pytest.raises(InputError, match="lie outside the images"):
        read_lesions(path, Target(GRID.cropped(np.s_[:, :, 28:40])))


NO_MASKS = {
    "not whole numbers": lambda to: nifti(to / "m.nii", BIG * np.float32(0.4), GRID),
    "from 0 to 65535": lambda to: nifti(to / "m.nii", BIG * np.int16(-1), GRID),
    "no label map": lambda to: nifti(to / "m.nii", np.full(GRID.shape, np.nan, np.float32), GRID),
    "If it is an image": lambda to: nifti(to / "m.nii", (BIG.cumsum().reshape(GRID.shape) * BIG).astype("u2"), GRID),
    "marks the background": lambda to: nifti(to / "m.nii", ~BIG, GRID),
    "I-SPY 2": lambda to: dicom_seg(to / "m.dcm", GRID, {"Tumor": ~BIG * 33 + SMALL * 128}),
    "flags or labels": lambda to: dicom_seg(to / "m.dcm", GRID, {"Tumor": BIG + SMALL * 2}),
    "too much for lesions": lambda to: nifti(to / "m.nii", BIG + np.uint8(1), GRID),
    "There is no mask": lambda to: to / "m.dcm",
    "folder with 0 files": lambda to: to,
}


@pytest.mark.parametrize("cause", NO_MASKS)
def test_what_is_no_mask_of_lesions_is_refused_with_its_cause(tmp_path, cause):
    with pytest.raises(InputError, match=cause):
        read(NO_MASKS[cause](tmp_path))


@pytest.mark.parametrize("way", ["SEG", "mha", "one-hot"])
@pytest.mark.parametrize("share", [0, 0.02, 0.9])
def test_a_truncated_file_is_refused(tmp_path, way, share):
    path = WAYS[way](tmp_path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError):
        read(path)


def test_an_empty_mask_is_no_lesion(tmp_path):
    assert not read(slicer_file(tmp_path / "m.seg.nrrd", GRID, {"Tumor": NOTHING})).labels.any()
