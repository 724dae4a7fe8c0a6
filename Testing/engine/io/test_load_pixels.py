"""However pixels are encoded and scaled, they come back in real-valued units."""

import struct

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import encaps, uid

from breast_dce.core.errors import InputError
from breast_dce.io.load import load_exam
from studies import arrays, assert_same, clean, enhanced, flat, loaded, save, stored, study, tag, with_arrays


def restored(image, values, dtype="<u2", **attributes):
    return tag(image, PixelData=np.asarray(values).astype(dtype).tobytes(), **attributes)


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize("by_frame", [False, True])
def test_rescale_is_applied_by_series_or_by_frame(tmp_path, by_frame, multi_frame):
    phases = study()
    for index, images in enumerate(phases):
        for z, image in enumerate(images):
            factor = 2 ** ((index + z * by_frame) % 4)
            restored(image, (stored(image) + 100) * factor, RescaleSlope=1 / factor, RescaleIntercept=-100)
    assert_same(loaded(enhanced(phases) if multi_frame else phases, tmp_path))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_the_private_scale_of_philips_makes_series_comparable(tmp_path, syntax):
    phases = study()
    for scale, images in zip((8, 2, 4, 1), phases, strict=True):
        for image in images:
            restored(image, stored(image) * scale, Manufacturer="Philips Medical Systems", RescaleSlope=1.7)
            image.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", float(scale))
            image.file_meta.TransferSyntaxUID = syntax
    assert_same(loaded(phases, tmp_path))


def test_signed_pixels_in_twelve_bits_keep_their_sign(tmp_path):
    phases = study()
    for image in flat(phases):
        values = (stored(image).astype(int) - 1500) & 0xFFF
        restored(image, values, PixelRepresentation=1, BitsStored=12, HighBit=11, RescaleIntercept=1500, RescaleSlope=1)
    assert_same(loaded(phases, tmp_path))


def test_values_above_32767_do_not_wrap(tmp_path):
    exam = with_arrays([array * 28 for array in arrays()])
    assert 32767 < exam.phases[1].array.max() < 65536
    assert_same(loaded(study(exam), tmp_path), exam)


def test_big_endian_files(tmp_path):
    for number, image in enumerate(flat(study())):
        restored(image, stored(image), ">u2").file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
        pydicom.dcmwrite(tmp_path / str(number), image, enforce_file_format=True)
    assert_same(load_exam([tmp_path]))


def test_files_without_a_preamble(tmp_path):
    for number, image in enumerate(flat(study())):
        del image.file_meta
        pydicom.dcmwrite(tmp_path / str(number), image, implicit_vr=True)
    assert_same(load_exam([tmp_path]))


def test_a_header_longer_than_the_first_read(tmp_path):
    phases = study()
    for image in flat(phases):
        image.private_block(0x0029, "PADDING", create=True).add_new(0x10, "OB", bytes(50_000))
    assert_same(loaded(phases, tmp_path))


def compressed(image, method, scratch):
    if method in (uid.RLELossless, uid.JPEGLSLossless):
        image.compress(method)
        return image
    plane = SimpleITK.GetImageFromArray(stored(image))
    SimpleITK.WriteImage(plane, scratch, useCompression=True, compressor=method)
    written = pydicom.dcmread(scratch)
    image.file_meta.TransferSyntaxUID = written.file_meta.TransferSyntaxUID
    return tag(image, PixelData=written.PixelData)


@pytest.mark.parametrize("method", [uid.RLELossless, uid.JPEGLSLossless, "JPEG", "JPEG2000"])
def test_compressed_pixels(tmp_path, method, capfd):
    phases = tag(study(), RescaleSlope=2, RescaleIntercept=0)
    images = [compressed(image, method, tmp_path / "scratch.dcm") for image in flat(phases)]
    assert images[0].file_meta.TransferSyntaxUID.is_compressed
    assert_same(loaded(images, tmp_path / "study"), with_arrays([2 * array for array in arrays()]))
    assert capfd.readouterr().err == ""


def test_a_compressed_multi_frame_file(tmp_path):
    file = enhanced(study())
    file.compress(uid.RLELossless)
    assert_same(loaded(file, tmp_path))


def test_a_truncated_compressed_file_is_refused(tmp_path):
    images = [compressed(image, uid.RLELossless, None) for image in flat(study())]
    path = save(images, tmp_path)[30]
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=f"truncated or damaged file, {path.name}"):
        load_exam([tmp_path])


def test_pixels_that_cannot_be_decoded_are_refused(tmp_path):
    images = flat(study())
    images[7].file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    images[7].PixelData = encaps.encapsulate([struct.pack("<100H", *range(100))])
    with pytest.raises(InputError, match="damaged or cannot be decoded"):
        loaded(images, tmp_path)


def test_marked_enhancement_of_dense_breasts_is_loaded_as_it_is(tmp_path):
    exam = clean(plane="sagittal", fgt_share=0.6, background_enhancement=1.0)
    assert_same(loaded(study(exam), tmp_path), exam)
