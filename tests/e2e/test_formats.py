"""NIfTI, MRC, NRRD, MetaImage and NPY against other programs' files and readers."""

import bz2
import gzip
import json
import zlib

import mrcfile
import nibabel
import numpy as np
import pytest
from program import shardseg
from volumes import copy, expect, inspected, patch, pattern, refusal, warnings

SHAPE = (5, 6, 7)
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
# Oblique, mirrored, and sheared by rounding.
AFFINE = np.array([[-0.6999, 0.01, 0.2, 9], [0.007, 1.0995, -0.1, -8], [0.047, 0.037, 2.99, 7], [0, 0, 0, 1]])
ZOOMS = np.linalg.norm(AFFINE[:3, :3], axis=0)[::-1]


def save_nifti(path, voxels, kind=nibabel.Nifti1Image, order="<"):
    header = kind.header_class(endianness=order)
    header.set_data_dtype(voxels.dtype)
    header.set_xyzt_units("micron")
    kind(voxels.T, AFFINE, header).to_filename(path)
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", TYPES)
def test_types_and_byte_orders(tmp_path, dtype, order):
    voxels = pattern(SHAPE, dtype)
    kind = nibabel.Nifti1Image if dtype[0] == "u" else nibabel.Nifti2Image
    expect(
        save_nifti(tmp_path / "a.nii.gz", voxels, kind, order),
        voxels,
        ZOOMS,
        dtype=voxels.dtype.name,
        unit="um",
    )
    np.save(tmp_path / "a.npy", voxels.astype(order + dtype))
    expect(tmp_path / "a.npy", voxels, dtype=voxels.dtype.name)


def test_nifti_pairs_scaling_and_colours(tmp_path):
    voxels = pattern((2, *SHAPE), "i2")
    for kind in (nibabel.Nifti1Pair, nibabel.Nifti2Pair):
        expect(save_nifti(tmp_path / "a.hdr", voxels, kind), voxels, ZOOMS)
    patch(save_nifti(tmp_path / "a.nii", voxels), 112, [0.5, -3], "f4")
    expect(tmp_path / "a.nii", voxels * 0.5 - 3, ZOOMS)
    colours = pattern((*SHAPE, 3), "u1")
    records = colours.view([(name, "u1") for name in "RGB"])[..., 0]
    expect(save_nifti(tmp_path / "rgb.nii", records), np.moveaxis(colours, -1, 0), ZOOMS)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_compression_in_several_streams_under_a_plain_name(tmp_path, pack):
    voxels = pattern(SHAPE)
    whole = save_nifti(tmp_path / "a.nii", voxels).read_bytes()
    (tmp_path / "é b.NII").write_bytes(pack(whole[:100]) + pack(whole[100:500]) + pack(whole[500:]))
    expect(tmp_path / "é b.NII", voxels, ZOOMS)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("name", ["b.nii.gz", "b.hdr"])
def test_nifti_gets_the_same_header_back(tmp_path, kind, name):
    source = save_nifti(tmp_path / "a.nii", pattern(SHAPE, "u1").astype("f4"), kind, ">")
    copy(source, tmp_path / name, "uint8")
    old, new = nibabel.load(source), nibabel.load(tmp_path / name)
    for key in (
        "dim",
        "pixdim",
        "srow_x",
        "srow_y",
        "srow_z",
        "quatern_b",
        "qform_code",
        "sform_code",
        "xyzt_units",
    ):
        np.testing.assert_array_equal(new.header[key], old.header[key])
    np.testing.assert_array_equal(new.get_fdata(), old.get_fdata())
    assert new.get_data_dtype() == "u1"


def test_orientation_survives_through_nrrd(tmp_path):
    copy(save_nifti(tmp_path / "a.nii", pattern(SHAPE)), tmp_path / "b.nrrd")
    assert b"space origin: (-9,8,7)" in (tmp_path / "b.nrrd").read_bytes()
    copy(tmp_path / "b.nrrd", tmp_path / "c.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "c.nii").affine, AFFINE, atol=1e-6)


def test_the_qform_is_written_and_read_for_any_rotation(tmp_path):
    turns = [
        nibabel.quaternions.quat2mat(q) for q in (*np.eye(4), *np.random.default_rng(0).normal(size=(8, 4)))
    ]
    for number, turn in enumerate(turns):
        affine = nibabel.affines.from_matvec(turn * [1, 2, 3 if number % 3 else -3], [4, 5, 6])
        image = nibabel.Nifti1Image(pattern(SHAPE), None)
        image.set_qform(affine, 1)
        image.to_filename(tmp_path / "a.nii")
        copy(tmp_path / "a.nii", tmp_path / "b.nrrd")
        copy(tmp_path / "b.nrrd", tmp_path / "c.nii")
        written = nibabel.load(tmp_path / "c.nii")
        np.testing.assert_allclose([written.get_sform(), written.get_qform()], [affine] * 2, atol=1e-4)


def save_mrc(path, voxels, compression=None):
    with mrcfile.new(path, voxels, compression=compression, overwrite=True) as file:
        file.voxel_size = (1.5, 2, 13.48)
        file.header.origin = (1, 2, 3)
        file.set_extended_header(np.zeros(40, "u1"))
    return path


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i2", "u2", "f2", "<f4", ">f4"])
@pytest.mark.parametrize(("shape", "compression"), [(SHAPE, None), ((2, *SHAPE), "gzip"), (SHAPE, "bzip2")])
def test_mrc(tmp_path, dtype, shape, compression):
    voxels = pattern(shape, dtype)
    expect(save_mrc(tmp_path / "a.rec", voxels, compression), voxels, (13.48, 2, 1.5), unit="angstrom")
    copy(tmp_path / "a.rec", tmp_path / "b.mrc")
    with mrcfile.open(tmp_path / "a.rec") as old, mrcfile.open(tmp_path / "b.mrc") as new:
        np.testing.assert_array_equal(new.data, voxels)
        assert (new.voxel_size, new.header.origin) == (old.voxel_size, old.header.origin)
    assert dtype == "f2" or mrcfile.validate(tmp_path / "b.mrc")  # Its own half-float sums overflow.


def test_mrc_bytes_follow_imods_flag(tmp_path):
    voxels = pattern(SHAPE, "i1")
    path = save_mrc(tmp_path / "a.mrc", voxels)
    patch(path, 152, [1146047817, 0], "i4")
    expect(path, voxels.view("u1"), (13.48, 2, 1.5), dtype="uint8")
    copy(path, tmp_path / "b.mrc")
    np.testing.assert_array_equal(mrcfile.read(tmp_path / "b.mrc"), voxels.view("u1"))
    patch(path, 156, 1, "i4")
    expect(path, voxels, (13.48, 2, 1.5), dtype="int8")


@pytest.mark.parametrize("dtype", ["<i2", ">i2"])
def test_mrc_without_stamps_axes_or_spacing(tmp_path, dtype):
    voxels = pattern(SHAPE, dtype)
    path = save_mrc(tmp_path / "a.mrc", voxels)
    patch(path, 28, [0] * 12, "i4")
    patch(path, 208, [0, 0], "i4")
    expect(path, voxels)


def test_mrc_axis_order_moves_the_spacing(tmp_path):
    voxels = pattern(SHAPE, "f4")
    patch(save_mrc(tmp_path / "a.map", voxels), 64, [3, 1, 2], "i4")
    expect(tmp_path / "a.map", voxels, (2, 1.5, 13.48))
    copy(tmp_path / "a.map", tmp_path / "b.map")
    assert (tmp_path / "b.map").read_bytes()[:76] == (tmp_path / "a.map").read_bytes()[:76]


NRRD = "NRRD0004\n# a: b\ntype: unsigned short int\ndimension: 3\nsizes: 7 6 5\n"
NRRD += "spacings: 1 2 3\nsizes:=9\nendian: big\n"


@pytest.mark.parametrize(
    ("fields", "encode"),
    [
        ("encoding: raw", np.ndarray.tobytes),
        ("encoding: raw\nbyte skip: -1", lambda v: b"junk" + v.tobytes()),
        (
            "encoding: gz\nline skip: 2\nbyteskip: 3",
            lambda v: b"a\nb\n" + gzip.compress(b"abc" + v.tobytes()),
        ),
        ("encoding: bzip2", lambda v: bz2.compress(v.tobytes())),
        ("encoding: ASCII", lambda v: " \r\n".join(map(str, v.flat)).encode()),
        ("encoding: hex", lambda v: v.tobytes().hex("\n", 9).encode()),
    ],
)
def test_nrrd_encodings(tmp_path, fields, encode):
    voxels = pattern(SHAPE, ">u2")
    (tmp_path / "a.nrrd").write_bytes(f"{NRRD}{fields}\n\n".replace("\n", "\r\n").encode() + encode(voxels))
    expect(tmp_path / "a.nrrd", voxels, (3, 2, 1))
    (tmp_path / "a.nhdr").write_text(f"\ufeff{NRRD}{fields}\ndata file: a b.dat")
    assert "a b.dat beside it" in refusal(tmp_path / "a.nhdr")
    (tmp_path / "a b.dat").write_bytes(encode(voxels))
    expect(tmp_path / "a.nhdr", voxels, (3, 2, 1))


def test_nrrd_with_channels_first_in_memory(tmp_path):
    voxels = pattern((*SHAPE, 2), "u1")
    header = (
        "NRRD0005\ntype: uchar\ndimension: 4\nsizes: 2 7 6 5\nspace: LPS\nspace origin: (1, 2, 3)\n"
        "encoding: gzip\n"
        'space directions: none (0, 1, 0) (2,0,0) (0,0,-3)\nspace units: "microns" "microns" "microns"\n\n'
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + gzip.compress(voxels.tobytes()))
    expect(tmp_path / "a.nrrd", np.moveaxis(voxels, -1, 0), (3, 2, 1), unit="um", origin=[-1, -2, 3])
    (tmp_path / "a.nrrd").write_bytes(header.encode() + gzip.compress(b"header" + voxels.tobytes()))
    assert "'byte skip'" in refusal(tmp_path / "a.nrrd")


def test_npy_orders_and_kinds(tmp_path):
    path, voxels = tmp_path / "a.npy", pattern((2, *SHAPE), "f2")
    for saved in (voxels, np.asfortranarray(voxels), np.moveaxis(voxels, 0, -1), voxels[None]):
        np.save(path, saved)
        expect(path, voxels)
    np.save(path, voxels[0, 0] > 0)
    expect(path, voxels[0, 0] > 0)
    for dtype in ("c8", "O", "U3", [("a", "u1")]):
        np.save(path, np.zeros(SHAPE, dtype))
        assert "cannot read" in refusal(path)


def test_inspect(tmp_path):
    voxels = pattern((2, *SHAPE), "f4")
    voxels[0, 0, 0, :2] = np.nan, np.inf
    finite = voxels[np.isfinite(voxels)].astype("f8")
    path = save_nifti(tmp_path / "a.nii.gz", voxels)
    found = json.loads(shardseg("inspect", path, "--json", ranks=2).stdout)
    assert [found[key] for key in ("shape", "channels", "dtype", "not_finite")] == [
        list(SHAPE),
        2,
        "float32",
        2,
    ]
    assert [found["min"], found["max"], found["mean"]] == pytest.approx(
        [finite.min(), finite.max(), finite.mean()]
    )
    assert found["spacing"] == pytest.approx(ZOOMS)
    assert "S, A, L" in shardseg("inspect", path).stdout
    path.write_bytes(path.read_bytes()[:-99])
    assert "cut short" in shardseg("inspect", path, status=2).stderr


@pytest.mark.parametrize(
    ("pixdim", "sform", "codes", "spacing", "warned"),
    [
        ((1, 1, 1), (0.5, 0.5, 3), (0, 2), (3, 0.5, 0.5), True),
        ((0.5, 0.5, 3), (1, 1, 1), (0, 2), (3, 0.5, 0.5), True),
        ((1, 1, 1), (0.9, 1.1, 1.2), (1, 4), (1, 1, 1), False),  # Registered to a template.
    ],
)
def test_pixdim_that_contradicts_the_sform(tmp_path, pixdim, sform, codes, spacing, warned):
    voxels, path = pattern(SHAPE), tmp_path / "a.nii"
    nibabel.Nifti1Image(voxels.T, np.diag([*sform, 1])).to_filename(path)
    patch(path, 80, pixdim, "f4")
    patch(path, 252, codes, "i2")
    expect(path, voxels, spacing)
    assert ("pixdim" in warnings(path).replace(str(path), "")) == warned


@pytest.mark.parametrize(
    ("lines", "encode"),
    [
        (["BinaryDataByteOrderMSB = True"], lambda voxels: voxels.byteswap().tobytes()),
        (["ElementByteOrderMSB = False", "HeaderSize = -1"], lambda voxels: b"header" + voxels.tobytes()),
        (["CompressedData = True"], lambda voxels: zlib.compress(voxels.tobytes())),
        (["BinaryData = False"], lambda voxels: " ".join(map(str, voxels.ravel())).encode()),
    ],
)
@pytest.mark.parametrize("data_file", ["LOCAL", "a.raw"])
def test_metaimage(tmp_path, lines, encode, data_file):
    voxels, path = pattern((2, *SHAPE), "i2"), tmp_path / "a.mhd"
    lines = ["ObjectType = Image", "NDims = 3", "DimSize = 7 6 5", "ElementNumberOfChannels = 2", *lines]
    lines += ["ElementSize = 0.5 0.25 3", "Position = 1 2 3", "ElementType = MET_SHORT"]
    path.write_bytes("\r\n".join([*lines, f"ElementDataFile = {data_file}", ""]).encode())
    with open(path if data_file == "LOCAL" else tmp_path / data_file, "ab") as file:
        file.write(encode(np.moveaxis(voxels, 0, -1).copy()))
    expect(path, voxels, (3, 0.25, 0.5), origin=[-1, -2, 3])


def test_slicer_segments(tmp_path):
    layers, path = pattern((2, *SHAPE), "u1") % 3, tmp_path / "a.seg.nrrd"
    lines = ["NRRD0004", "type: uchar", "dimension: 4", "sizes: 2 7 6 5", "kinds: list domain domain domain"]
    lines += ["Segment0_Name:=left: lung", "Segment0_LabelValue:=2", "Segment0_Layer:=0"]
    lines += ["Segment1_Name:=tumour", "Segment1_LabelValue:=1", "Segment1_Layer:=1", "encoding: raw", "", ""]
    path.write_bytes("\n".join(lines).encode() + np.moveaxis(layers, 0, -1).tobytes())
    expect(path, layers)
    found = inspected(path)
    assert found["channels_are"] == "layers"
    assert [list(segment.values()) for segment in found["segments"]] == [
        ["left: lung", 2, 0],
        ["tumour", 1, 1],
    ]
