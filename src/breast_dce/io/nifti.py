"""Single volumes as NIfTI or NRRD files. Their x-y-z order and NIfTI's RAS positions end here."""

from __future__ import annotations

import gzip
import re
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.io.files import NIFTI_SUFFIXES, is_volume_name
from breast_dce.io.nrrd import read_nrrd
from breast_dce.io.volume_file import NotAnImage, checked_shape, kept_arrays
from breast_dce.io.volume_file import VolumeFile as VolumeFile

_FLIP_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_REVERSE_AXES = [2, 1, 0, 3]
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SECONDS_PER_UNIT = {"sec": 1.0, "msec": 0.001}
_FORM_TOLERANCE_MM = 0.5
"""A quaternion in float32 is off by a few tenths of a millimetre at the far corner of a volume turned by 180°."""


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
        file = _read_nifti(path, mapped) if path.name.lower().endswith(NIFTI_SUFFIXES) else read_nrrd(path)
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        RuntimeError,
        zlib.error,
        ImageFileError,
        HeaderDataError,
    ) as error:
        cause = str(error).strip().rpartition("\n")[2].strip(" -.")
        raise InputError(f"{path.name} is truncated or damaged ({cause}). Copy or convert it again.") from error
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
    shape, count = checked_shape(path, image.shape)
    if image.get_data_dtype().kind not in "iuf":
        raise NotAnImage(path, "holds colour or complex voxels", "Give magnitude images.")
    space_unit, time_unit = image.header.get_xyzt_units()
    affine = _FLIP_RAS_LPS @ _nifti_affine_ras(path, image.header)[:, _REVERSE_AXES]
    affine[:3] *= _MM_PER_UNIT.get(space_unit, 1.0)
    with ImageOpener(str(path)) as stream:
        # One stream for all volumes, so that a compressed file is unpacked once.
        proxy: Any = image.dataobj
        specification = ((*shape[::-1], count), proxy.dtype, proxy.offset, proxy.slope, proxy.inter)
        volumes = ArrayProxy(stream.fobj, specification, mmap=mapped)
        stored = (volumes[..., index] for index in range(count)) if count > 1 else [np.asarray(volumes)[..., 0]]
        arrays = kept_arrays((_in_native_type(array.T) for array in stored), shape, count)
    step_s = float(image.header["pixdim"][4]) * _SECONDS_PER_UNIT.get(time_unit, 0.0)
    # One second is what writers put when they know nothing.
    timed = count > 1 and step_s > 1
    by_dcm2niix = re.match(rb"TE=[^;]*;Time=", image.header["descrip"].tobytes()) is not None
    return VolumeFile(arrays, Grid(shape, affine), step_s=step_s if timed else None, step_is_mean=by_dcm2niix)


def _in_native_type(array: Array) -> Array:
    return array.astype(np.float32 if array.dtype.kind == "f" else array.dtype.newbyteorder("="), copy=False)


def _nifti_affine_ras(path: Path, header: nibabel.Nifti1Header) -> Array:
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code]
    if not forms:
        raise InputError(
            f"{path.name} has neither a qform nor an sform, so left cannot be told from right. "
            "Convert it again from DICOM."
        )
    corners = np.vstack([np.diag(header.get_data_shape()[:3]), np.ones(3)])
    corners = np.column_stack([corners, (0, 0, 0, 1)])
    apart_mm = np.abs((forms[0] - forms[-1]) @ corners).max()
    # A qform cannot hold shear. Writers then store the nearest rotation, and the sform is the exact one.
    apart_mm -= 2 * np.abs((forms[0] - _without_shear(forms[0])) @ corners).max()
    if apart_mm > _FORM_TOLERANCE_MM:
        raise InputError(
            f"The qform and sform of {path.name} contradict each other by up to {apart_mm:.1f} mm, so programs "
            "disagree on where its voxels lie. Convert it again from DICOM, or set the wrong form's code to 0."
        )
    return np.asarray(forms[0], float)


def _without_shear(affine: Array) -> Array:
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not (np.isfinite(affine).all() and spacing.all()):
        return affine
    left, _, right = np.linalg.svd(affine[:3, :3] / spacing)
    upright = affine.copy()
    upright[:3, :3] = left @ right * spacing
    return upright
