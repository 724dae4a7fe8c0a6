"""Exports are read back with dcmqi and checked with dciodvfy, neither of which shares code with the writer."""

import csv
import gzip
import json
import shutil
import subprocess
import sysconfig
from datetime import datetime

import highdicom
import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

import breast_dce
from breast_dce.cli.export import export as export_command
from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid, Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.annotation import read_annotation
from breast_dce.io.load import load_exam
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.workflows.export import export
from exams import write_phases
from studies import arrays, assert_same, clean, enhanced, flat, save, study, tag, with_arrays

EXAM = {"pixel_mm": 2.5, "posts": 2}


def tool(name, *arguments):
    program = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if not program:
        pytest.skip(f"{name} is not installed")
    run = subprocess.run([program, *arguments], capture_output=True, text=True)
    return run.stdout + run.stderr


def errors_of(path):
    lines = tool("dciodvfy", path).splitlines()
    assert {"Segmentation", "Comprehensive3DSR", "MRImage"}.intersection(lines)
    return [line for line in lines if line.startswith("Error")]


def groups_of(report, scratch):
    tool("tid1500reader", "--inputDICOM", report, "--outputMetadata", scratch / "sr.json")
    groups = json.loads((scratch / "sr.json").read_text())["Measurements"]
    return {group["TrackingIdentifier"]: group for group in groups}


def items_of(group):
    """The values of a group's measurements, and of its other items, by name."""
    numbers = {item["quantity"]["CodeMeaning"]: float(item["value"]) for item in group["measurementItems"]}
    others = {item["conceptCode"]["CodeMeaning"]: item["conceptValue"] for item in group["qualitativeEvaluations"]}
    return numbers, {name: value if isinstance(value, str) else value["CodeMeaning"] for name, value in others.items()}


def analysed(root, paths):
    """A result with two lesions of a reader's own, which no flip or swap of axes would leave in place."""
    breast_dce.analyze(paths, root / "result", register="none")
    lesions = read_volume(root / "result" / "lesions.nii.gz")
    labels = np.zeros_like(lesions.array)
    z, y, x = np.argwhere(read_volume(root / "result" / "fgt.nii.gz").array)[100]
    labels[z : z + 3, y : y + 4, x : x + 5] = 2
    labels[z + 3 : z + 5, y : y + 2, x : x + 3] = 7
    write_volume(root / "result" / "lesions.nii.gz", Volume(labels, lesions.grid))
    return root / "result"


def voxels_lps_mm(volume, label):
    return volume.grid.to_lps(np.argwhere(volume.array == label))


def assert_dcmqi_reads(seg, expected, scratch):
    """``expected`` maps each segment's name to a volume and its label there."""
    scratch.mkdir()
    tool("segimage2itkimage", "--inputDICOM", seg, "--outputDirectory", scratch, "-t", "nrrd")
    segments = [
        entry for file in json.loads((scratch / "meta.json").read_text())["segmentAttributes"] for entry in file
    ]
    assert [entry["SegmentLabel"] for entry in segments] == list(expected)
    for number, (volume, label) in enumerate(expected.values(), start=1):
        found = volume.grid.to_index(voxels_lps_mm(read_volume(scratch / f"{number}.nrrd"), number))
        assert np.abs(found - np.rint(found)).max() < 0.01
        np.testing.assert_array_equal(np.unique(np.rint(found), axis=0), np.argwhere(volume.array == label))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    patient = {"PatientName": "Müller^Zoë", "IssuerOfPatientID": "Klinik Süd", "PatientIdentityRemoved": "YES"}
    save(tag(study(clean(**EXAM)), SpecificCharacterSet="ISO_IR 100", **patient), root / "study")
    export(analysed(root, root / "study"), root / "out", images=True)
    return root


@pytest.fixture
def root(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "copy")


def test_every_object_is_valid_and_in_the_study_but_names_nobody(first_run):
    source = pydicom.dcmread(first_run / "study" / "IM0")
    paths = [*(first_run / "out").glob("*.dcm"), *(first_run / "out").glob("*/0001.dcm")]
    assert len(paths) == 7
    for path in paths:
        made = pydicom.dcmread(path)
        assert errors_of(path) == []
        assert (made.StudyInstanceUID, made.PatientID, made.PatientName) == (source.StudyInstanceUID, "PHANTOM", "")
        assert (made.IssuerOfPatientID, made.PatientIdentityRemoved) == ("Klinik Süd", "YES")
        assert made.Modality == "SR" or made.FrameOfReferenceUID == source.FrameOfReferenceUID


def test_breasts_and_gland_are_overlapping_automatic_segments(first_run, tmp_path):
    breast, fgt = (read_volume(first_run / "result" / f"{name}.nii.gz") for name in ("breast", "fgt"))
    expected = {"Right breast": (breast, 1), "Left breast": (breast, 2), "Fibroglandular tissue": (fgt, 1)}
    assert_dcmqi_reads(first_run / "out" / "masks.dcm", expected, tmp_path / "read")
    masks, lesions = (pydicom.dcmread(first_run / "out" / f"{name}.dcm") for name in ("masks", "lesions"))
    assert masks.SegmentsOverlap == "YES"
    assert {item.SegmentAlgorithmType for item in masks.SegmentSequence} == {"AUTOMATIC"}
    assert {item.SegmentAlgorithmType for item in lesions.SegmentSequence} == {"MANUAL"}


def test_the_report_and_the_table_measure_the_edited_lesions(first_run, tmp_path):
    groups = groups_of(first_run / "out" / "measurements.dcm", tmp_path)
    assert list(groups) == ["Lesion 2", "Lesion 7"]
    with (first_run / "out" / "lesions.csv").open(encoding="utf-8-sig") as file:
        rows = {f"Lesion {row['id']}": row for row in csv.DictReader(file)}
    seg = pydicom.dcmread(first_run / "out" / "lesions.dcm")
    for segment, volume_ml in zip(seg.SegmentSequence, (60 * 0.025, 12 * 0.025), strict=True):
        group = groups[segment.SegmentLabel]
        values = {item["quantity"]["CodeMeaning"]: float(item["value"]) for item in group["measurementItems"]}
        assert values["Volume"] == float(rows[segment.SegmentLabel]["volume_ml"]) == pytest.approx(volume_ml)
        assert group["TrackingUniqueIdentifier"] == segment.TrackingUID
        assert (group["segmentationSOPInstanceUID"], group["ReferencedSegment"]) == (
            seg.SOPInstanceUID,
            segment.SegmentNumber,
        )


def test_a_subtraction_holds_the_difference_and_does_not_confuse_a_later_load(first_run):
    pre, post, _ = arrays(clean(**EXAM))
    paths = sorted((first_run / "out" / "subtraction-1").iterdir())
    np.testing.assert_array_equal([pydicom.dcmread(path).pixel_array for path in paths], post - pre)
    assert_same(load_exam([first_run / "study", first_run / "out"]), clean(**EXAM), [None, 0, 120])


def stored_as(kind):
    exam = clean(**EXAM)
    if kind == "oblique coronal":
        tilt = np.eye(4)
        tilt[:3, :3] = Rotation.from_euler("xyz", (8, -5, 10), degrees=True).as_matrix()
        grid = Grid(exam.grid.shape, tilt @ exam.grid.affine @ np.diag([1, 0.9, 1, 1]))
        odd = np.s_[1:, :, 1:]  # A frame's bits then end within a byte.
        return study(
            with_arrays([array[odd] for array in arrays(exam)], grid.cropped(odd)).reoriented(
                Reorientation((1, 0, 2), (1, -1, 1))
            )
        )
    if kind == "anonymised sagittal":
        removed = ("PatientID", "PatientName", "StudyDate", "StudyTime", "StudyID", "FrameOfReferenceUID")
        return tag(study(clean(**EXAM, plane="sagittal")), **dict.fromkeys(removed))
    return enhanced(study(exam))


@pytest.mark.parametrize("kind", ["oblique coronal", "anonymised sagittal", "multi-frame"])
def test_lesions_read_back_identical_and_point_at_the_images_under_them(tmp_path, kind):
    images = {image.SOPInstanceUID: image for image in flat(stored_as(kind))}
    save(list(images.values()), tmp_path / "study")
    export(result := analysed(tmp_path, tmp_path / "study"), out := tmp_path / "out")
    lesions = read_volume(result / "lesions.nii.gz")
    assert_dcmqi_reads(out / "lesions.dcm", {"Lesion 2": (lesions, 2), "Lesion 7": (lesions, 7)}, tmp_path / "read")
    assert [error for path in out.glob("*.dcm") for error in errors_of(path)] == []
    for name in ("lesions.dcm", "lesions.seg.nrrd"):
        masks = read_annotation(out / name, lesions.grid)
        np.testing.assert_array_equal(2 * masks["Lesion 2"] + 7 * masks["Lesion 7"], lesions.array)

    for groups in pydicom.dcmread(out / "lesions.dcm").PerFrameFunctionalGroupsSequence:
        (reference,) = groups.DerivationImageSequence[0].SourceImageSequence
        under = images[reference.ReferencedSOPInstanceUID]
        if kind == "multi-frame":
            under = under.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        position_mm = list(groups.PlanePositionSequence[0].ImagePositionPatient)
        assert list(under.ImagePositionPatient) == pytest.approx(position_mm, abs=0.001)


def test_an_exam_from_nifti_gets_a_study_of_its_own(tmp_path):
    exam = clean(**EXAM).reoriented(Reorientation((0, 1, 2), (1, -1, 1)))
    export(result := analysed(tmp_path, write_phases(exam, tmp_path / "exam")), out := tmp_path / "out")
    lesions = read_volume(result / "lesions.nii.gz")
    assert_dcmqi_reads(out / "lesions.dcm", {"Lesion 2": (lesions, 2), "Lesion 7": (lesions, 7)}, tmp_path / "read")
    assert [error for path in (*out.glob("*.dcm"), out / "pre-contrast/0001.dcm") for error in errors_of(path)] == []
    (patient_id,) = {pydicom.dcmread(path).PatientID for path in out.rglob("*.dcm")}
    assert patient_id.startswith("BreastDCE-")
    assert_same(load_exam([out]), with_arrays(arrays(exam)[:1], exam.grid), [None])


def test_an_exam_that_was_not_searched_is_not_reported_as_negative(tmp_path):
    save(study(clean(**EXAM))[0], tmp_path / "study")
    breast_dce.analyze(tmp_path / "study", tmp_path / "result")
    assert export(tmp_path / "result", tmp_path / "out") == ["masks.dcm", "measurements.dcm"]
    assert b"Lesions are unknown" in (tmp_path / "out" / "measurements.dcm").read_bytes()


def test_a_second_export_leaves_nothing_stale(root, capsys):
    lesions = read_volume(root / "result" / "lesions.nii.gz")
    write_volume(root / "result" / "lesions.nii.gz", Volume(0 * lesions.array, lesions.grid))
    export_command(root / "result", output=root / "out")
    left = sorted(path.name for path in (root / "out").rglob("*") if path.is_file())
    assert left == ["lesions.csv", "lesions.seg.nrrd", "masks.dcm", "measurements.dcm"]
    assert capsys.readouterr().out.splitlines() == [str(root / "out" / name) for name in left]


def test_the_patient_is_copied_when_asked_but_only_from_the_same_study(root):
    export(root / "result", root / "named", patient_from=root / "study" / "IM0")
    assert [pydicom.dcmread(path).PatientName for path in (root / "named").glob("*.dcm")] == ["Müller^Zoë"] * 4
    (stranger,) = save(study()[0][0], root / "other")
    with pytest.raises(InputError, match="belongs to another study"):
        export(root / "result", root / "wrong", patient_from=stranger)
    assert not (root / "wrong").exists()


def test_dates_and_times_that_do_not_conform_are_mended_or_left_empty(root):
    record = json.loads((path := root / "result" / "analysis.json").read_text())
    record["origin"] |= {"StudyDate": "ANON", "StudyTime": "10:15:00"}
    path.write_text(json.dumps(record))
    export(root / "result", root / "out")
    seg = pydicom.dcmread(root / "out" / "masks.dcm")
    assert (seg.StudyDate, seg.StudyTime) == ("", "101500")


def test_a_folder_of_other_files_is_not_written_into(first_run):
    with pytest.raises(InputError, match="not an earlier export"):
        export(first_run / "result", first_run / "result")


@pytest.mark.parametrize(("seg", "report"), [("lesions", "measurements"), ("masks", "breast-measurements")])
def test_each_report_makes_a_right_table_in_quantitative_reporting(root, seg, report):
    """The plug-in uses highdicom and dcmqi, and matches values to columns, and groups to segments, by position."""
    lesions = read_volume(root / "result" / "lesions.nii.gz")
    lesions.array[0, 0, 0] = 1  # In the air, it has no nipple to measure from.
    write_volume(root / "result" / "lesions.nii.gz", lesions)
    export(root / "result", out := root / "out")
    seg, document = pydicom.dcmread(out / f"{seg}.dcm"), highdicom.sr.srread(out / f"{report}.dcm")
    assert datetime.strptime(f"{document.SeriesDate}{document.SeriesTime}", "%Y%m%d%H%M%S").year > 2020
    (evidence,) = document.CurrentRequestedProcedureEvidenceSequence
    files = [file for series in evidence.ReferencedSeriesSequence for file in series.ReferencedSOPSequence]
    segs = [file.ReferencedSOPInstanceUID for file in files if file.ReferencedSOPClassUID == seg.SOPClassUID]
    assert segs == [seg.SOPInstanceUID]

    groups = groups_of(out / f"{report}.dcm", root)
    assert [group["TrackingUniqueIdentifier"] for group in groups.values()] == [
        segment.TrackingUID for segment in seg.SegmentSequence if segment.SegmentLabel != "Fibroglandular tissue"
    ]
    assert len({tuple(map(tuple, items_of(group))) for group in groups.values()}) == 1
    assert errors_of(out / f"{report}.dcm") == []
    if report == "measurements":
        shown = [items_of(group)[1]["Distance from nipple"] for group in groups.values()]
        place = next(lesion.location for lesion in breast_dce.remeasure(root / "result").lesions if lesion.id == 2)
        assert shown[:2] == ["unknown", f"{round(place.center_to_nipple_mm, 4)} mm"]


def test_the_readers_decisions_and_categories_are_reported(root):
    review = {
        "lesions": {"7": {"status": "accepted", "birads": "4B", "note": "Ask Dr Weiss"}, "9": {"status": "rejected"}},
        "breasts": {"left": {"birads": "2", "bpe": "moderate", "density": "c"}},
    }
    (root / "result" / "review.json").write_text(json.dumps(review))
    export(root / "result", out := root / "out")
    groups = groups_of(out / "measurements.dcm", root) | groups_of(out / "breast-measurements.dcm", root)
    said = {
        name: [value for key, value in items_of(group)[1].items() if key.startswith(("Reader", "Assessment"))]
        for name, group in groups.items()
    }
    assert said == {
        "Lesion 2": ["unreviewed", "Unknown"],
        "Lesion 7": ["accepted", "BI-RADS 4B"],
        "Right breast": ["Unknown"] * 3,
        "Left breast": ["BI-RADS 2", "BPE moderate", "FGT c"],
    }
    content = (out / "measurements.dcm").read_bytes()
    assert b"rejected 1 lesion" in content and b"Weiss" not in content
    assert [error for path in out.glob("*measurements.dcm") for error in errors_of(path)] == []


def test_each_lesion_says_whether_it_was_detected_corrected_or_drawn(root):
    detected = read_volume(root / "result" / "lesions.nii.gz")
    detected.array[:] = 0
    for label in (1, 2, 3):
        detected.array[3 * label : 3 * label + 2, 20:24, 30:36] = label
    write_volume(root / "result" / "automatic" / "lesions.nii.gz", detected)
    detected.array[6, 24, 30] = 2
    detected.array[9:11, 20:24, 34:36] = 4
    detected.array[14, 20:24, 30:36] = 5
    write_volume(root / "result" / "lesions.nii.gz", detected)
    export(root / "result", root / "out")
    segments = pydicom.dcmread(root / "out" / "lesions.dcm").SegmentSequence
    assert [one.SegmentAlgorithmType for one in segments] == ["AUTOMATIC", *["SEMIAUTOMATIC"] * 3, "MANUAL"]
    assert "SegmentAlgorithmName" not in segments[-1]


def test_derived_series_have_dates_and_refer_to_the_images_under_them(first_run):
    sources = {image.SOPInstanceUID: image for image in map(pydicom.dcmread, (first_run / "study").iterdir())}
    for image in map(pydicom.dcmread, (first_run / "out").glob("*/000[15].dcm")):
        assert image.SeriesDate == image.ContentDate > image.StudyDate and image.SeriesTime and image.ContentTime
        (reference,) = image.SourceImageSequence
        under = sources[reference.ReferencedSOPInstanceUID]
        assert (under.SeriesDescription, under.ImagePositionPatient) == ("dynamic pre", image.ImagePositionPatient)
        assert image.ReferencedSeriesSequence[0].SeriesInstanceUID == under.SeriesInstanceUID


@pytest.mark.parametrize("given", ["folder", "zip", "zip in a folder", "gzipped file"])
def test_the_patient_and_study_modules_are_copied_whole(root, given):
    code, other_id = pydicom.Dataset(), pydicom.Dataset()
    code.update({"CodeValue": "113100", "CodingSchemeDesignator": "DCM", "CodeMeaning": "Basic profile"})
    other_id.update({"PatientID": "77", "IssuerOfPatientID": "Hôpital Nord", "TypeOfPatientID": "TEXT"})
    attributes = {
        "IssuerOfPatientID": "Universitätsklinik",
        "OtherPatientIDsSequence": [other_id],
        "PatientBirthDate": "19610203",
        "PatientWeight": "61.5",
        "PatientIdentityRemoved": "YES",
        "DeidentificationMethodCodeSequence": [code],
        "LongitudinalTemporalInformationModified": "MODIFIED",
        "ReferringPhysicianName": "Weiß^Jo",
        "StudyDescription": "Mamma-MRT",
    }
    for path in (root / "study").iterdir():
        tag(pydicom.dcmread(path), InstitutionName="Left behind", **attributes).save_as(path)
    # An earlier export lies in the study, and names nobody.
    shutil.copy(root / "out" / "masks.dcm", root / "study" / "A.dcm")
    packed = shutil.make_archive(root / "packed" / "study", "zip", root / "study")
    (root / "IM0.gz").write_bytes(gzip.compress((root / "study" / "IM0").read_bytes()))
    source = {"folder": "study", "zip": packed, "zip in a folder": "packed", "gzipped file": "IM0.gz"}[given]
    export(root / "result", root / "named", images=True, patient_from=root / source)
    for path in (*(root / "named").glob("*.dcm"), root / "named" / "heatmap" / "0001.dcm"):
        made = pydicom.dcmread(path)
        assert {keyword: made.get(keyword) for keyword in attributes} == attributes
        assert made.PatientName == "Müller^Zoë" and "InstitutionName" not in made
        assert errors_of(path) == []


def test_another_patient_with_the_same_study_uid_is_refused(root):
    tag(pydicom.dcmread(root / "study" / "IM0"), PatientID="OTHER").save_as(root / "other.dcm")
    with pytest.raises(InputError, match="another patient ID"):
        export(root / "result", root / "wrong", patient_from=root / "other.dcm")


def test_masks_that_the_user_gave_are_not_called_automatic(root):
    masks = [f"--{name}={root / 'result' / name}.nii.gz" for name in ("lesions", "fgt")]
    assert main(["analyze", str(root / "study"), "-o", str(root / "given"), "--register=none", *masks]) == 0
    export(root / "given", out := root / "out")
    segments = [one for name in ("lesions", "masks") for one in pydicom.dcmread(out / f"{name}.dcm").SegmentSequence]
    assert [one.SegmentAlgorithmType for one in segments] == ["MANUAL", "MANUAL", "AUTOMATIC", "AUTOMATIC", "MANUAL"]
