"""Compares shardseg with the formats' Python readers, on the formats' own public test files.

    pip install pytest nibabel mrcfile pynrrd tifffile imagecodecs "zarr>=3" simpleitk tensorstore hdf5plugin
    FORMAT_FILES=FOLDER pytest tests/peer/test_formats.py

docs/formats.md lists the files. They may lie anywhere under FOLDER.
"""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import h5py
import hdf5plugin
import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tensorstore
import tifffile
import zarr

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from program import shardseg
from volumes import copy, expect, pattern

INVALID = ("analyze.hdr", "nifti1.hdr", "nifti2.hdr", ".dconn.nii", "minus_five.nhdr", "30_nifti.nhdr")


class Volume(NamedTuple):
    voxels: np.ndarray  # The last three axes are D, H and W.
    dtype: str
    spacing: tuple  # Of the last axes.
    place: dict  # The rest of the geometry, in the format's own terms.


def read_nifti(path):
    image = nibabel.load(path)
    place = {"affine": image.affine, "qform": image.get_qform(), "unit": image.header["xyzt_units"]}
    return Volume(image.get_fdata().T, image.get_data_dtype().name, image.header.get_zooms()[2::-1], place)


def read_mrc(path):
    with mrcfile.open(path) as file:
        header, sizes = file.header, file.voxel_size.tolist()
        axes = [int(header[key]) for key in ("maps", "mapr", "mapc")]
        place = {key: header[key].tolist() for key in ("origin", "cellb", "nxstart", "nystart", "nzstart")}
        spacing = [sizes[axis - 1] for axis in axes]
        return Volume(file.data.copy(), file.data.dtype.name, spacing, {**place, "axes": axes})


def read_nrrd(path):
    voxels, header = nrrd.read(str(path), index_order="C")
    place = {key: header[key][:3] for key in ("space directions",) if key in header}
    spacing = np.linalg.norm(place["space directions"], axis=1) if place else header["spacings"]
    place["origin"] = header.get("space origin", np.zeros(3))
    place["space"] = list(header.get("space", "").encode())
    return Volume(voxels, voxels.dtype.name, spacing[::-1], place)


def read_tiff(path):
    with tifffile.TiffFile(path) as file:
        voxels, axes = file.asarray(), file.series[0].axes
        if "S" in axes:
            voxels = np.moveaxis(voxels, axes.index("S"), 0)
        resolution = file.pages[0].get_resolution()
        calibrated = (file.imagej_metadata or {}).get("unit", "pixel") not in ("pixel", "inch")
        spacing = (
            [file.imagej_metadata.get("spacing", 1), *(1 / r for r in resolution[::-1])] if calibrated else []
        )
        return Volume(voxels, voxels.dtype.name, spacing, {"resolution": resolution})


def read_npy(path):
    voxels = np.load(path)
    return Volume(voxels, voxels.dtype.name, (), {})


def read_zarr(path):
    group = zarr.open_group(path, mode="r")
    level = group.attrs.get("ome", group.attrs)["multiscales"][0]["datasets"][0]
    voxels, scale = group[level["path"]][:], level["coordinateTransformations"][0]["scale"]
    return Volume(voxels, voxels.dtype.name, scale[-3:], {"version": group.metadata.zarr_format})


READERS = {".nii": read_nifti, ".hdr": read_nifti, ".map": read_mrc, ".nrrd": read_nrrd, ".nhdr": read_nrrd}
READERS |= {".tif": read_tiff, ".npy": read_npy, ".zarr": read_zarr}


def reader_of(path):
    return READERS.get(Path(path.name.removesuffix(".gz").removesuffix(".bz2")).suffix)


FILES = sorted(path for path in Path(os.environ["FORMAT_FILES"]).rglob("*") if reader_of(path))
VALID = [path for path in FILES if not path.name.endswith(INVALID)]
assert VALID, "FORMAT_FILES holds no volume"


def last_three(values):
    return [1, 1, 1, *values][-3:]


@pytest.mark.parametrize("path", VALID, ids=lambda path: path.name)
def test_inspect_agrees(path):
    volume, found = reader_of(path)(path), json.loads(shardseg("inspect", path, "--json").stdout)
    values = volume.voxels[np.isfinite(volume.voxels)].astype("f8")
    assert found["shape"] == last_three(volume.voxels.shape)
    assert found["channels"] == np.prod(volume.voxels.shape[:-3])
    assert found["dtype"] == volume.dtype
    assert found["spacing"] == pytest.approx(last_three(volume.spacing), rel=1e-6)
    assert [found[key] for key in ("min", "max", "mean")] == pytest.approx(
        [values.min(), values.max(), values.mean()], rel=1e-6
    )


@pytest.mark.parametrize("path", VALID, ids=lambda path: path.name)
def test_a_copy_has_the_same_voxels_and_geometry(tmp_path, path):
    copy(path, tmp_path / path.name, "float32")
    old, new = (reader_of(path)(file) for file in (path, tmp_path / path.name))
    np.testing.assert_array_equal(new.voxels.squeeze(), old.voxels.astype("f4").squeeze())
    assert last_three(new.spacing) == pytest.approx(last_three(old.spacing), rel=1e-6)
    for key, value in old.place.items():
        np.testing.assert_allclose(new.place[key], value, rtol=1e-6, equal_nan=False, err_msg=key)


@pytest.mark.parametrize("path", sorted(set(FILES) - set(VALID)), ids=lambda path: path.name)
def test_invalid_files_are_refused(path):
    assert path.name in shardseg("inspect", path, status=2).stderr


ROOT = Path(os.environ["FORMAT_FILES"])
SEGMENTATIONS = [
    path for name in ("liver.dcm", "partial_overlaps.dcm", "label.seg") for path in ROOT.rglob(name)
]
SERIES = sorted({path.parent for path in ROOT.rglob("*.dcm") if path not in SEGMENTATIONS})


@pytest.mark.parametrize("folder", SERIES, ids=lambda path: path.name)
def test_dicom_agrees_with_itk(tmp_path, folder):
    files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(folder)
    image = SimpleITK.ReadImage(files if len(files) > 1 else files[0])
    for ending in (".nii.gz", ".nrrd", ".mha"):
        copy(folder, tmp_path / f"copy{ending}", "float32")
        written = SimpleITK.ReadImage(tmp_path / f"copy{ending}")
        np.testing.assert_array_equal(*map(SimpleITK.GetArrayFromImage, (written, image)))
        for part in ("GetSpacing", "GetOrigin", "GetDirection"):
            assert getattr(written, part)() == pytest.approx(getattr(image, part)(), abs=1e-4)


@pytest.mark.parametrize("path", SEGMENTATIONS, ids=lambda path: path.name)
def test_dicom_segmentations_are_refused(path):
    assert "DICOM segmentation" in shardseg("inspect", path, status=2).stderr


def read_n5(path):
    store = tensorstore.open({"driver": "n5", "kvstore": {"driver": "file", "path": str(path.resolve())}})
    return store.result().read().result().T


@pytest.mark.parametrize(
    "path", sorted(ROOT.rglob("*.n5/*/attributes.json")), ids=lambda path: path.parent.name
)
def test_n5_agrees(tmp_path, path):
    copy(path.parent, tmp_path / "copy.n5")
    np.testing.assert_array_equal(read_n5(tmp_path / "copy.n5/labels"), read_n5(path.parent), strict=True)


@pytest.mark.parametrize(
    "options",
    [hdf5plugin.Blosc(), hdf5plugin.Blosc("zstd", shuffle=2), {**hdf5plugin.Zstd(), "shuffle": True}],
)
def test_hdf5_plugins(tmp_path, options):
    voxels = pattern((5, 37, 41), "f4")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("raw", data=voxels, chunks=(2, 16, 16), fletcher32=True, **options)
    expect(tmp_path / "a.h5", voxels)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compressors": [zarr.codecs.GzipCodec(), zarr.codecs.Crc32cCodec()]},
        {"compressors": zarr.codecs.BloscCodec(), "filters": zarr.codecs.TransposeCodec(order=(3, 1, 0, 2))},
        {"compressors": None, "serializer": zarr.codecs.BytesCodec(endian="big")},
        {"shards": (2, 4, 16, 32)},
        {"shards": {"shape": (2, 4, 16, 32), "index_location": "start"}},
        {"chunk_key_encoding": {"name": "v2", "separator": "."}},
        {"chunk_key_encoding": {"name": "default", "separator": "."}},
    ],
)
def test_zarr_3(tmp_path, options):
    voxels = pattern((3, 5, 37, 41), "f4")
    voxels[:, :2] = np.nan
    zarr.create_array(tmp_path / "a.zarr", data=voxels, chunks=(1, 2, 8, 16), fill_value=np.nan, **options)
    expect(tmp_path / "a.zarr", voxels)
    copy(tmp_path / "a.zarr", tmp_path / "b.zarr")
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "b.zarr")[:], voxels)


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": name} for name in ("lzw", "packbits", "zstd", "lzma")),
        {"compression": "zlib", "predictor": True},
        {"bitspersample": 12},
        {"bitspersample": 4},
    ],
)
def test_tiff_codecs(tmp_path, options):
    bits = options.get("bitspersample", 16)
    voxels = (pattern((5, 37, 41)) & (1 << bits) - 1).astype("u1" if bits < 8 else "u2")
    tifffile.imwrite(tmp_path / "a.tif", voxels, **options)
    expect(tmp_path / "a.tif", voxels)
