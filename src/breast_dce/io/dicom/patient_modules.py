"""Reading the patient and study modules of a result's source, which a result folder does not hold."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.tag import Tag

from breast_dce.core.errors import InputError
from breast_dce.io.compression import decompressor
from breast_dce.io.files import SourceFile, list_files

_PATIENT_AND_TRIAL_GROUPS = (0x0010, 0x0012)
_SERIES_LEVEL = """AnatomicalOrientationType ClinicalTrialCoordinatingCenterName ClinicalTrialSeriesID
    ClinicalTrialSeriesDescription IssuerOfClinicalTrialSeriesID"""
_IN_OTHER_GROUPS = """StudyInstanceUID StudyDate StudyTime StudyID StudyDescription AccessionNumber
    IssuerOfAccessionNumberSequence ReferringPhysicianName ReferringPhysicianIdentificationSequence
    ConsultingPhysicianName ConsultingPhysicianIdentificationSequence PhysiciansOfRecord
    PhysiciansOfRecordIdentificationSequence NameOfPhysiciansReadingStudy PhysiciansReadingStudyIdentificationSequence
    RequestingService RequestingServiceCodeSequence ReferencedStudySequence ProcedureCodeSequence
    ReasonForPerformedProcedureCodeSequence ReferencedPatientSequence AdmittingDiagnosesDescription
    AdmittingDiagnosesCodeSequence AdmissionID IssuerOfAdmissionIDSequence ReasonForVisit ReasonForVisitCodeSequence
    ServiceEpisodeID IssuerOfServiceEpisodeIDSequence ServiceEpisodeDescription PatientState
    LongitudinalTemporalInformationModified"""
_EXCLUDED, _INCLUDED = ({*map(Tag, keywords.split())} for keywords in (_SERIES_LEVEL, _IN_OTHER_GROUPS))
_WANTED = "Give --patient-from the exam's DICOM folder or zip, or one file of it."


def read_patient_modules(paths: Sequence[Path], origin: Mapping[str, Any]) -> Dataset:
    """Returns the patient, study and clinical trial attributes of the study that ``origin`` describes.

    ``paths`` are files, folders or zips. The analysed series is preferred to the study's other files, since those
    may have been written by other software.
    """
    analysed = {image["SeriesInstanceUID"] for image in origin["images"]}
    found, problem = None, "holds no DICOM file"
    with ExitStack() as closing, warnings.catch_warnings(action="ignore"):
        for header in filter(None, map(_header, _files(paths, closing))):
            if _text(header, "StudyInstanceUID") != origin["StudyInstanceUID"]:
                problem = "belongs to another study than the result"
            elif _text(header, "PatientID") != origin["PatientID"]:
                problem = "has another patient ID than the result"
            elif _text(header, "SeriesInstanceUID") in analysed:
                return _modules(header)
            elif origin["StudyInstanceUID"] and (found is None or header.get("Modality") == "MR"):
                found = header
        if found is None:
            raise InputError(f"{paths[0]} {problem}. {_WANTED}")
        return _modules(found)


def write_patient_modules(path: Path, modules: Dataset, origin: Mapping[str, Any]) -> None:
    """Writes a small DICOM file from which ``read_patient_modules`` reads the same attributes."""
    file = Dataset(dict(modules.items()))
    file.SpecificCharacterSet = "ISO_IR 192"
    file.SOPClassUID, file.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    file.SeriesInstanceUID = origin["images"][0]["SeriesInstanceUID"]
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file.save_as(path, enforce_file_format=True)


def _files(paths: Sequence[Path], closing: ExitStack) -> Iterator[SourceFile]:
    for file in list_files(paths, closing):
        if file.path and file.name.lower().endswith(".zip"):
            with suppress(InputError):
                yield from list_files([file.path], closing)
        else:
            yield file


def _header(file: SourceFile) -> Dataset | None:
    try:
        with file.open() as stored:
            unpack = decompressor(stored.read(8))
            stored.seek(0)
            stream = unpack(stored) if unpack else stored
            start = stream.read(132)
            # Old archives leave out the preamble, and start with group 2 or 8.
            if start[128:] != b"DICM" and start[:2] not in (b"\x02\x00", b"\x08\x00"):
                return None
            stream.seek(0)
            return dcmread(cast(BinaryIO, stream), stop_before_pixels=True, force=True)
    except Exception:  # pydicom raises errors of a dozen types on broken bytes.
        return None


def _text(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def _modules(header: Dataset) -> Dataset:
    modules = Dataset()
    for tag in sorted(header.keys() - _EXCLUDED):
        if tag in _INCLUDED or (tag.group in _PATIENT_AND_TRIAL_GROUPS and tag.element):
            modules.add(header[tag])
    # Text within sequences is decoded on first use, which must happen before it is written in another character set.
    for _ in modules.iterall():
        pass
    return modules
