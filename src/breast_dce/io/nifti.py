"""Single volumes as NIfTI or NRRD files. Their x-y-z order and NIfTI's RAS positions end here."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Arrays
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.io.files import NIFTI_SUFFIXES, is_volume_name
from breast_dce.io.limits import check_size
from breast_dce.io.shelf import Shelf, is_large

_FLIP_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_REVERSE_AXES = [2, 1, 0, 3]
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SECONDS_PER_UNIT = {"sec": 1.0, "msec": 0.001}
_FORM_TOLERANCE_MM = 0.5
"""A quaternion in float32 is off by a few tenths of a millimetre at the far corner of a volume turned by 180°."""


@dataclass(frozen=True, eq=False)
class VolumeFile:
    """A file's volumes as z-y-x arrays, and their times where its header has any."""

    array: Arrays
    grid: Grid
    times_s: tuple[float, ...] | None = None
    fields: dict[str, str] = field(default_factory=dict)
    """The keys and values of a NRRD header."""


def read_volume(path: Path, *, mapped: bool = False) -> Volume:
    """One 3D volume. Integers stay integers unless the file scales them.

    Of a ``mapped`` ``.nii`` file only the voxels that are looked at are read, so it must stay while they are in use.
    """
    file = read_volume_file(path, mapped=mapped)
    if len(file.array) != 1:
        raise InputError(f"{path.name} holds {len(file.array)} volumes where one was expected. Save it as a 3D image.")
    return Volume(file.array[0], file.grid)


def read_volume_file(path: Path, *, mapped: bool = False) -> VolumeFile:
    """A 3D or 4D file."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if not is_volume_name(path.name):
        raise InputError(f"{path.name} is not named like a volume. Give a .nii, .nii.gz, .nrrd or .nhdr file.")
    try:
        file = _read_nifti(path, mapped) if path.name.lower().endswith(NIFTI_SUFFIXES) else _read_nrrd(path)
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        RuntimeError,
        zlib.error,
        ImageFileError,
        HeaderDataError,
    ) as error:
        cause = str(error).strip().rpartition("\n")[2].strip(" -.")
        raise InputError(f"{path.name} is truncated or damaged ({cause}). Copy or convert it again.") from error
    if file.array[0].dtype.kind not in "iuf":
        raise InputError(f"{path.name} holds colour or complex voxels. Give magnitude images.")
    if not np.isfinite(file.grid.affine).all() or file.grid.voxel_ml < 1e-9:
        raise InputError(f"{path.name} has a voxel size of zero or no valid position. Convert it again from DICOM.")
    return file


def write_volume(path: Path, volume: Volume) -> None:
    """Write ``.nii`` or ``.nii.gz``, a slice at a time, so that a view is never copied whole."""
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    header = nibabel.Nifti1Header()
    header.set_data_shape(array.shape[::-1])
    header.set_data_dtype(array.dtype)
    header.set_xyzt_units("mm")
    header.set_slope_inter(1, 0)
    affine_ras = _FLIP_RAS_LPS @ volume.grid.affine[:, _REVERSE_AXES]
    header.set_qform(affine_ras, "scanner")
    header.set_sform(affine_ras, "scanner")
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) if path.suffix == ".gz" else path.open("wb") as file:
        header.write_to(file)
        for plane in array:
            file.write(np.ascontiguousarray(plane).data)


def _read_nifti(path: Path, mapped: bool) -> VolumeFile:
    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ValueError("it is not a NIfTI image")
    shape, count = _checked_shape(path, image.shape)
    space_unit, time_unit = image.header.get_xyzt_units()
    affine = _FLIP_RAS_LPS @ _nifti_affine_ras(path, image.header)[:, _REVERSE_AXES]
    affine[:3] *= _MM_PER_UNIT.get(space_unit, 1.0)
    with ImageOpener(str(path)) as stream:
        # One stream for all volumes, so that a compressed file is unpacked once.
        proxy: Any = image.dataobj
        specification = ((*shape[::-1], count), proxy.dtype, proxy.offset, proxy.slope, proxy.inter)
        volumes = ArrayProxy(stream.fobj, specification, mmap=mapped)
        stored = (volumes[..., index] for index in range(count)) if count > 1 else [np.asarray(volumes)[..., 0]]
        arrays = _kept((_in_native_type(array.T) for array in stored), shape, count)
    step_s = float(image.header["pixdim"][4]) * _SECONDS_PER_UNIT.get(time_unit, 0.0)
    # One second is what writers put when they know nothing.
    timed = count > 1 and step_s > 1
    return VolumeFile(arrays, Grid(shape, affine), tuple(step_s * index for index in range(count)) if timed else None)


def _in_native_type(array: Array) -> Array:
    return array.astype(np.float32 if array.dtype.kind == "f" else array.dtype.newbyteorder("="), copy=False)


def _kept(arrays: Iterable[Array], shape: tuple[int, ...], count: int) -> Arrays:
    return Arrays(map(Shelf().put, arrays) if count > 1 and is_large(shape, count) else arrays)


def _nifti_affine_ras(path: Path, header: nibabel.Nifti1Header) -> Array:
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code]
    if not forms:
        raise InputError(
            f"{path.name} has neither a qform nor an sform, so left cannot be told from right. "
            "Convert it again from DICOM."
        )
    corners = np.vstack([np.diag(header.get_data_shape()[:3]), np.ones(3)])
    apart_mm = np.abs((forms[0] - forms[-1]) @ np.column_stack([corners, (0, 0, 0, 1)])).max()
    if apart_mm > _FORM_TOLERANCE_MM:
        raise InputError(
            f"The qform and sform of {path.name} contradict each other by up to {apart_mm:.1f} mm, so programs "
            "disagree on where its voxels lie. Convert it again from DICOM, or set the wrong form's code to 0."
        )
    return np.asarray(forms[0], float)


def _read_nrrd(path: Path) -> VolumeFile:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    components, axes = reader.GetNumberOfComponents(), reader.GetDimension()
    shape, count = _checked_shape(path, (*reader.GetSize(), components))
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    # ITK names no space for four dimensions, and always means LPS.
    if "NRRD_space" not in fields and axes < 4:
        raise InputError(
            f"{path.name} names no anatomical space, so left cannot be told from right. Convert it again from DICOM."
        )
    array = SimpleITK.GetArrayFromImage(reader.Execute())
    if components > 1:
        array = np.moveaxis(array, -1, 0)
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing())[:3, 2::-1]
    affine[:3, 3] = reader.GetOrigin()[:3]
    times_s = None
    if fields.get("MultiVolume.FrameIdentifyingDICOMTagUnits") == "ms" and "MultiVolume.FrameLabels" in fields:
        times_s = tuple(float(label) / 1000 for label in fields["MultiVolume.FrameLabels"].split(","))
    return VolumeFile(_kept(array.reshape(count, *shape), shape, count), Grid(shape, affine), times_s, fields)


def _checked_shape(path: Path, sizes_xyz: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """The z-y-x shape and the number of volumes."""
    shape, further = tuple(map(int, sizes_xyz[2::-1])), [int(size) for size in sizes_xyz[3:] if size != 1]
    if len(shape) < 3 or min(sizes_xyz) < 1 or len(further) > 1:
        raise InputError(f"{path.name} has the size {' x '.join(map(str, sizes_xyz))}. Give a 3D or 4D image.")
    check_size(path.name, shape, prod(further))
    return shape, prod(further)
