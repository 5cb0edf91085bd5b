"""TIFF and Zarr against other programs' files and readers."""

import json
import os
import subprocess
import zlib

import numcodecs
import numpy as np
import pytest
import tifffile
import zarr
from program import command
from volumes import copy, expect, pattern, refusal

SHAPE = (5, 37, 41)
IMAGEJ = {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "ZCYX", "spacing": 3, "unit": "um"}}
OME_SIZES = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 3000, "PhysicalSizeZUnit": "nm"}
SPACING = (3, 0.25, 0.5)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        {"metadata": None},
        {"truncate": True},
        {"byteorder": ">", "bigtiff": True, "rowsperstrip": 7, "compression": "zlib"},
        {"tile": (16, 32), "compression": "zlib"},
    ],
)
def test_tiff_stacks(tmp_path, dtype, options):
    voxels = pattern(SHAPE, "u1") > 60 if dtype == "?" else pattern(SHAPE, dtype)
    tifffile.imwrite(tmp_path / "a.tif", voxels, **({} if dtype == "?" else options))
    expect(tmp_path / "a.tif", voxels)
    copy(tmp_path / "a.tif", tmp_path / "b.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), voxels)


@pytest.mark.parametrize(
    ("order", "options", "spacing"),
    [
        ((0, 1, 2, 3), {"photometric": "minisblack"}, None),
        ((1, 2, 3, 0), {"photometric": "rgb"}, None),
        ((1, 0, 2, 3), {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16)}, None),
        ((1, 0, 2, 3), {"photometric": "minisblack", "metadata": {"axes": "ZCYX"}}, None),
        ((1, 0, 2, 3), IMAGEJ, SPACING),
        ((1, 0, 2, 3), {**IMAGEJ, "truncate": True, "byteorder": ">"}, SPACING),
        ((1, 0, 2, 3), {"ome": True, "metadata": {"axes": "ZCYX", **OME_SIZES}}, SPACING),
        ((0, 1, 2, 3), {"ome": True, "metadata": {"axes": "CZYX", **OME_SIZES}}, SPACING),
        (
            (1, 2, 3, 0),
            {"ome": True, "photometric": "rgb", "metadata": {"axes": "ZYXS", **OME_SIZES}},
            SPACING,
        ),
    ],
)
def test_tiff_channels(tmp_path, order, options, spacing):
    voxels = pattern((3, *SHAPE))
    tifffile.imwrite(tmp_path / "a.tif", voxels.transpose(order), **options)
    expect(tmp_path / "a.tif", voxels, spacing)
    copy(tmp_path / "a.tif", tmp_path / "b.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), voxels)


@pytest.mark.parametrize("metadata", [{}, {"axes": "TYX"}, {"axes": "ZYX"}])
def test_imagej_depth_under_any_name(tmp_path, metadata):
    voxels = pattern(SHAPE)
    tifffile.imwrite(
        tmp_path / "a.tif", voxels, **{**IMAGEJ, "metadata": {**metadata, "spacing": 3, "unit": "nm"}}
    )
    expect(tmp_path / "a.tif", voxels, SPACING, unit="nm")
    copy(tmp_path / "a.tif", tmp_path / "b.tif")
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (
            "ZYX",
            3,
            "nm",
        )
        assert file.pages[0].tags["YResolution"].value == (4, 1)


def test_imagej_signed_values(tmp_path):
    voxels = pattern(SHAPE)
    tifffile.imwrite(
        tmp_path / "a.tif", voxels, imagej=True, metadata={"axes": "ZYX", "cf": 0, "c0": -32768, "c1": 1}
    )
    expect(tmp_path / "a.tif", voxels - 32768.0)


def test_tiff_skips_thumbnails_and_refuses_other_pages(tmp_path):
    voxels = pattern(SHAPE)
    tifffile.imwrite(tmp_path / "a.tif", voxels, metadata=None)
    tifffile.imwrite(tmp_path / "a.tif", voxels[0, :9], metadata=None, append=True, subfiletype=1)
    expect(tmp_path / "a.tif", voxels)
    tifffile.imwrite(tmp_path / "a.tif", voxels[0, :9], metadata=None, append=True)
    assert "differs from the first" in refusal(tmp_path / "a.tif")


def test_ome_over_several_files(tmp_path):
    voxels = pattern((2, *SHAPE))
    runs = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="5"><UUID FileName="c{c}.ome.tif">urn:{c}</UUID></TiffData>'
        for c in (1, 0)
    )
    for c in (0, 1):
        pixels = f'<Pixels DimensionOrder="XYZCT" SizeZ="5" SizeC="2">{runs}</Pixels>'
        xml = f'<OME UUID="urn:{c}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / f"c{c}.ome.tif", voxels[c], description=xml, metadata=None)
    expect(tmp_path / "c1.ome.tif", voxels)
    (tmp_path / "c0.ome.tif").unlink()
    assert "c0.ome.tif is missing" in refusal(tmp_path / "c1.ome.tif")


@pytest.mark.parametrize("colours", [(), (3,)])
def test_a_folder_of_slices(tmp_path, colours):
    voxels, folder = pattern((12, 6, 7, *colours)), tmp_path / "scan"
    folder.mkdir()
    for depth, plane in enumerate(voxels):
        tifffile.imwrite(folder / f"z{depth}.TIF", plane, photometric="rgb" if colours else "minisblack")
    (folder / "._z0.TIF").write_text("left by macOS")
    voxels = np.moveaxis(voxels, -1, 0) if colours else voxels
    expect(folder, voxels)
    for _ in range(2):
        copy(folder, tmp_path / "out")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/z10.TIF"), voxels[..., 10, :, :])
    expect(tmp_path / "out", voxels)
    tifffile.imwrite(folder / "z5.TIF", pattern((9, 9)))
    assert "z5.TIF differs" in refusal(folder)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"compressor": None}),
        (">i2", {"compressor": numcodecs.Blosc("lz4", shuffle=2), "order": "F"}),
        ("f4", {"compressor": numcodecs.Zstd(), "dimension_separator": "/"}),
        ("f2", {"compressor": numcodecs.GZip()}),
        ("i8", {"compressor": numcodecs.Zlib()}),
        ("u4", {"compressor": numcodecs.BZ2()}),
    ],
)
def test_zarr_2(tmp_path, dtype, options):
    voxels = pattern((3, *SHAPE), dtype)
    voxels[:, 4:] = 7
    array = zarr.open(
        str(tmp_path / "a.zarr"),
        "w",
        shape=voxels.shape,
        chunks=(2, 2, 16, 20),
        dtype=dtype,
        fill_value=7,
        **options,
    )
    array[:, :4] = voxels[:, :4]
    expect(tmp_path / "a.zarr", voxels)
    copy(tmp_path / "a.zarr", tmp_path / "b.zarr")
    np.testing.assert_array_equal(zarr.open(str(tmp_path / "b.zarr"), "r")[:], voxels)


def test_ome_zarr(tmp_path):
    voxels, group = pattern((2, *SHAPE)), zarr.open_group(str(tmp_path / "a.ome.zarr"), "w")
    group.array("full", voxels[None], chunks=(1, 1, 3, 16, 16))
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    steps = [
        {"type": "scale", "scale": [9, 1, *SPACING]},
        {"type": "translation", "translation": [0, 0, 3, 2, 1]},
    ]
    group.attrs["multiscales"] = [
        {"axes": axes, "datasets": [{"path": "full", "coordinateTransformations": steps}]}
    ]
    expect(tmp_path / "a.ome.zarr", voxels, SPACING, unit="um", origin=[1, 2, 3])
    expect(tmp_path / "a.ome.zarr/full", voxels, SPACING)
    copy(tmp_path / "a.ome.zarr", tmp_path / "b.ome.zarr")
    written = zarr.open_group(str(tmp_path / "b.ome.zarr"), "r")
    np.testing.assert_array_equal(written["0"][:], voxels)
    multiscale = written.attrs["multiscales"][0]
    assert multiscale["axes"] == axes[1:]
    assert multiscale["datasets"][0]["coordinateTransformations"][0]["scale"] == [1, *SPACING]
    (tmp_path / "a.ome.zarr/full/0.1.1.1.1").write_bytes(b"cut")
    assert "0.1.1.1.1 is damaged" in refusal(tmp_path / "a.ome.zarr")


def test_a_vast_chunk_that_is_damaged_costs_no_memory(tmp_path):
    zarr.open(str(tmp_path / "a.zarr"), "w", shape=(1000,) * 3, chunks=(1000,) * 3, dtype="u1")
    (tmp_path / "a.zarr/0.0.0").write_bytes(b"cut")
    process = subprocess.Popen(command("inspect", tmp_path / "a.zarr"), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2
    assert usage.ru_maxrss < 500_000  # In kB.


def crc32c(content):
    value = 0xFFFFFFFF
    for byte in content:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return (value ^ 0xFFFFFFFF).to_bytes(4, "little")


def test_zarr_3_with_shards(tmp_path):
    """Built by hand, since Debian's zarr has only version 2. tests/peer has the real package."""
    voxels, path = pattern((2, 3, 12), ">u2"), tmp_path / "a.zarr"
    voxels[..., 8:] = 0
    chunks = [zlib.compress(voxels[..., w : w + 4].transpose(2, 0, 1).tobytes()) for w in (0, 4)]
    table = np.array([0, len(chunks[0]), len(chunks[0]), len(chunks[1]), -1, -1], "<i8").tobytes()
    inner = [
        {"name": "transpose", "configuration": {"order": [2, 0, 1]}},
        {"name": "bytes", "configuration": {"endian": "big"}},
        {"name": "numcodecs.zlib"},
    ]
    shards = {
        "chunk_shape": [2, 3, 4],
        "codecs": inner,
        "index_codecs": [{"name": "bytes"}, {"name": "crc32c"}],
    }
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": voxels.shape,
        "data_type": "uint16",
        "fill_value": 0,
    }
    metadata["chunk_grid"] = {"name": "regular", "configuration": {"chunk_shape": voxels.shape}}
    metadata["codecs"] = [{"name": "sharding_indexed", "configuration": shards}]
    (path / "c/0/0").mkdir(parents=True)
    (path / "zarr.json").write_text(json.dumps(metadata))
    (path / "c/0/0/0").write_bytes(b"".join(chunks) + table + crc32c(table))
    expect(path, voxels)
    copy(path, tmp_path / "b.ome.zarr")
    assert (
        json.loads((tmp_path / "b.ome.zarr/zarr.json").read_text())["attributes"]["ome"]["version"] == "0.5"
    )
    expect(tmp_path / "b.ome.zarr", voxels)
    (path / "c/0/0/0").write_bytes(b"".join(chunks) + table + b"\0\0\0\0")
    assert "checksum" in refusal(path)
