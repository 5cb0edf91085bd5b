"""DICOM series and multi-frame images against pydicom's files."""

import io
import shutil

import nibabel
import numpy as np
import pydicom
import pytest
from dicom_files import compress, item, save_frames, save_image, save_series
from PIL import Image
from pydicom import encaps, uid
from volumes import copy, expect, inspected, pattern, refusal, warnings

SHAPE = (5, 9, 12)
POSITIONS = [(10, -20, 30 + 2.5 * d) for d in range(SHAPE[0])]
SPACING = (2.5, 0.5, 0.25)
CODECS = ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"]


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
    ],
)
def test_a_series_is_ordered_by_position_and_rescaled(tmp_path, syntax):
    voxels = pattern(SHAPE, "i2")
    # An icon has a size and a position of its own.
    icon = {"IconImageSequence": [item(Rows=2, Columns=2, ImagePositionPatient=[0, 0, 0])]}
    scaling = {"RescaleSlope": 0.5, "RescaleIntercept": -1024}
    save_series(tmp_path / "a.ct", voxels, POSITIONS, ending="", syntax=syntax, **scaling, **icon)
    (tmp_path / "a.ct/README").write_text("Not for diagnosis")
    expect(tmp_path / "a.ct", voxels * 0.5 - 1024, SPACING, unit="mm", origin=[-10, 20, 30], dtype="int16")
    assert not warnings(tmp_path / "a.ct")


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2"])
@pytest.mark.parametrize("codec", CODECS)
def test_compression(tmp_path, codec, dtype):
    voxels = np.kron(pattern(SHAPE, dtype), np.ones((1, 4, 4), dtype))
    for file in save_series(tmp_path / "a.series", voxels, POSITIONS):
        compress(file, codec)
    expect(tmp_path / "a.series", voxels, SPACING)
    compress(save_frames(tmp_path / "b.dcm", voxels, POSITIONS), codec)
    expect(tmp_path / "b.dcm", voxels, SPACING)


def jpeg_of(plane):
    Image.fromarray(plane).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def put_jpegs(path, frames, **layout):
    dataset = pydicom.dcmread(path)
    dataset.add_new("PixelData", "OB", encaps.encapsulate(frames, **layout))
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(path)
    return dataset


def test_lossy_frames_in_several_fragments(tmp_path):
    frames = [jpeg_of(plane) for plane in pattern(SHAPE, "u1")]
    path = save_image(tmp_path / "a.dcm", pattern(SHAPE, "u1"), NumberOfFrames=len(frames))
    dataset = put_jpegs(path, frames, fragments_per_frame=3, has_bot=False)
    copy(path, tmp_path / "b.npy", "float32")
    decoded = [np.asarray(Image.open(io.BytesIO(frame))) for frame in frames]
    np.testing.assert_allclose(np.load(tmp_path / "b.npy"), decoded, atol=1, equal_nan=False)
    dataset.Rows += 1
    dataset.save_as(path)
    assert "differs from the header" in refusal(path)


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b"\xff\xc4", b"\0\xc4"), (b"\xff\xc4", b"\xff\0"), (b"JFIF\0\1", b"JFIF\0\7")],
    ids=["lost marker", "empty marker", "version"],
)
def test_a_damaged_jpeg_header_is_refused(tmp_path, sound, damaged):
    plane = pattern(SHAPE, "u1")[0]
    path = save_image(tmp_path / "a.dcm", plane)
    put_jpegs(path, [jpeg_of(plane).replace(sound, damaged, 1)])
    assert "no valid header" in refusal(path)


def test_frames_have_their_own_position_and_scaling(tmp_path):
    voxels, slopes = pattern(SHAPE), [1, 2, 0.5, 4, 3]
    save_frames(tmp_path / "a.dcm", voxels, POSITIONS, slopes=slopes)
    expect(tmp_path / "a.dcm", voxels * np.reshape(slopes, (-1, 1, 1)), SPACING, origin=[-10, 20, 30])


def test_a_dose_grid_follows_its_offsets(tmp_path):
    voxels = pattern(SHAPE, "u4")
    place = {"ImagePositionPatient": [0, 0, 10], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    dose = {"GridFrameOffsetVector": [0, -2.5, -5, -7.5, -10], "DoseGridScaling": 0.25, "NumberOfFrames": 5}
    save_image(tmp_path / "a.dcm", voxels, PixelSpacing=[0.5, 0.25], **place, **dose)
    expect(tmp_path / "a.dcm", voxels[::-1] * 0.25, SPACING, origin=[0, 0, 0])


def test_bits_above_the_value_are_dropped(tmp_path):
    voxels = pattern(SHAPE, "i1").astype("i2") * 30
    save_series(tmp_path / "ct", voxels & 0x0FFF | 0x4000, POSITIONS, BitsStored=12, HighBit=11)
    expect(tmp_path / "ct", voxels, SPACING)


@pytest.mark.parametrize("codec", [None, *CODECS])
def test_colours(tmp_path, codec):
    voxels = np.kron(pattern((3, 1, 9, 12), "u1"), np.ones((1, 1, 4, 4), "u1"))
    path = save_image(
        tmp_path / "a.dcm", np.moveaxis(voxels[:, 0], 0, -1), SamplesPerPixel=3, PlanarConfiguration=0
    )
    if codec:
        compress(path, codec)
    expect(path, voxels)


def test_uneven_gaps_are_named(tmp_path):
    save_series(tmp_path / "ct", pattern(SHAPE), POSITIONS)[2].unlink()
    assert "uneven gaps between its slices, from 2.5 to 5 mm" in warnings(tmp_path / "ct")


def test_rounded_positions_are_even(tmp_path):
    sine, cosine = np.sin(0.3), np.cos(0.3)
    positions = np.round([(0, -sine * d / 3, cosine * d / 3) for d in range(5)], 2)
    save_series(tmp_path / "mr", pattern(SHAPE), positions, cosines=(1, 0, 0, 0, cosine, sine))
    assert not warnings(tmp_path / "mr")


def test_a_tilt_is_named_and_kept(tmp_path):
    sine, cosine = np.sin(np.radians(20)), np.cos(np.radians(20))
    save_series(tmp_path / "ct", pattern(SHAPE), POSITIONS, cosines=(1, 0, 0, 0, cosine, sine))
    assert "gantry tilt of 20 degrees" in warnings(tmp_path / "ct")
    copy(tmp_path / "ct", tmp_path / "b.nii")
    image = nibabel.load(tmp_path / "b.nii")
    sheared = [[-0.25, 0, 0, -10], [0, -0.5 * cosine, 0, 20], [0, 0.5 * sine, 2.5, 30], [0, 0, 0, 1]]
    np.testing.assert_allclose(image.affine, sheared, atol=1e-5, equal_nan=False)
    # ITK takes no shear, and falls back on the qform.
    np.testing.assert_allclose(image.get_qform()[:, :2], image.affine[:, :2], atol=1e-3, equal_nan=False)


def test_repeated_positions_are_time(tmp_path):
    voxels, folder = pattern((2, *SHAPE)), tmp_path / "cine"
    for time in (1, 0):
        for file in save_series(folder, voxels[time], POSITIONS, ending=f"-{1 - time}.dcm"):
            dataset = pydicom.dcmread(file)
            dataset.InstanceNumber += 100 * time
            dataset.save_as(file)
    expect(folder, voxels, SPACING)
    assert inspected(folder)["channels_are"] == "time points"
    file.unlink()
    assert "2 slices at some positions and 1 at others" in refusal(folder)


def test_what_lies_beside_a_series(tmp_path):
    voxels, folder = pattern(SHAPE), tmp_path / "ct"
    files = save_series(folder, voxels, POSITIONS)
    shutil.copy(files[0], folder / "IM0 (1).dcm")
    save_image(folder / "scout.dcm", pattern((3, 3)), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    segmentation = save_image(folder / "seg.dcm", voxels[0], SOPClassUID="1.2.840.10008.5.1.4.1.1.66.4")
    expect(folder, voxels, SPACING)
    assert "DICOM segmentation" in refusal(segmentation)
    save_image(folder / "other.dcm", voxels[0], SeriesInstanceUID="1.2.4", SeriesDescription="Arterial")
    assert "2 DICOM series" in refusal(folder)


def test_a_slice_that_is_cut_anywhere_is_refused(tmp_path):
    file = save_series(tmp_path / "ct", pattern((5, 2, 2)), POSITIONS)[3]
    whole = file.read_bytes()
    for length in [0, *range(128, len(whole), 6)]:
        file.write_bytes(whole[:length])
        assert file.name in refusal(tmp_path / "ct"), length
