"""Masks as other programs save them."""

import numpy as np
import SimpleITK
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SegmentationStorage, generate_uid

from breast_dce.core.grid import Volume
from breast_dce.io.nifti import write_volume


def ball(grid, center_lps_mm, radius_mm):
    positions = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(positions - center_lps_mm, axis=-1) <= radius_mm


def nifti(path, array, grid):
    write_volume(path, Volume(array.astype(np.uint8) if array.dtype == bool else array, grid))
    return path


def itk_file(path, layers, grid, segments=(), as_time=False):
    """Write in the format of the suffix. ``segments`` gives Slicer's name, layer and label for each."""
    spacing = grid.spacing_mm[::-1]
    arrays = [np.ascontiguousarray(layer, np.uint8) for layer in layers]
    images = [SimpleITK.GetImageFromArray(array) for array in arrays]
    for image in images:
        image.SetOrigin(grid.affine[:3, 3].tolist())
        image.SetSpacing(spacing.tolist())
        image.SetDirection((grid.affine[:3, 2::-1] / spacing).ravel().tolist())
    image = images[0] if len(images) == 1 else (SimpleITK.JoinSeries if as_time else SimpleITK.Compose)(images)
    for index, (name, layer, label) in enumerate(segments):
        for key, value in {"ID": f"id{index}", "Name": name, "Layer": layer, "LabelValue": label}.items():
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    SimpleITK.WriteImage(image, path)
    return path


def slicer_file(path, grid, masks):
    """Each of ``masks``, by its name, gets a layer of its own."""
    return itk_file(path, masks.values(), grid, [(name, layer, 1) for layer, name in enumerate(masks)])


def _item(**values):
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, [value] if isinstance(value, Dataset) else value)
    return item


def dicom_seg(path, grid, masks, measures=None, coded_type="Tissue", **attributes):
    """A fractional SEG without its empty frames. ``masks`` has booleans or stored values, by name."""
    thickness, *pixel = grid.spacing_mm.round(6).tolist()
    measures = {"SliceThickness": thickness, "SpacingBetweenSlices": thickness} if measures is None else measures
    cosines = (grid.affine[:3, :3] / grid.spacing_mm).T[:0:-1].ravel().round(8).tolist()
    segments, frames, planes = [], [], []
    for number, (name, mask) in enumerate(masks.items(), start=1):
        code = _item(CodeMeaning=coded_type)
        segments.append(_item(SegmentNumber=number, SegmentLabel=name, SegmentedPropertyTypeCodeSequence=code))
        for z in np.flatnonzero(mask.any(axis=(1, 2))):
            position = _item(ImagePositionPatient=grid.to_lps((z, 0, 0)).round(5).tolist())
            own = _item(ReferencedSegmentNumber=number)
            frames.append(_item(PlanePositionSequence=position, SegmentIdentificationSequence=own))
            planes.append(mask[z] * 255 if mask.dtype == bool else mask[z])
    shared = _item(
        PixelMeasuresSequence=_item(PixelSpacing=pixel, **measures),
        PlaneOrientationSequence=_item(ImageOrientationPatient=cosines),
    )
    seg = _item(
        SOPClassUID=SegmentationStorage,
        SOPInstanceUID=generate_uid(),
        SegmentSequence=segments,
        SharedFunctionalGroupsSequence=shared,
        PerFrameFunctionalGroupsSequence=frames,
        **{"SegmentationType": "FRACTIONAL", "MaximumFractionalValue": 255} | attributes,
    )
    seg.file_meta = FileMetaDataset()
    seg.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    seg.set_pixel_data(np.array(planes, np.uint8), "MONOCHROME2", 8, generate_instance_uid=False)
    seg.save_as(path, enforce_file_format=True)
    return path
