"""HDF5, N5 and Zarr groups against h5py's and zarr's files and readers."""

import json

import h5py
import numcodecs
import numpy as np
import pytest
import zarr
from volumes import copy, expect, inspected, pattern, refusal, warnings

SHAPE = (5, 37, 41)
SPACING = (40, 4, 8)


def save_hdf5(path, arrays, attributes=None, **options):
    with h5py.File(path, "w") as file:
        for name, voxels in arrays.items():
            file.create_dataset(name, data=voxels, **options).attrs.update(attributes or {})
    return path


def open_n5(path, mode="w"):
    return zarr.open_group(zarr.N5Store(str(path)), mode)


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "u4", "i8", "f2", "f4", ">f8"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": (2, 16, 20), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"chunks": (3, 37, 7), "compression": "lzf"},
    ],
)
def test_hdf5_types_and_filters(tmp_path, dtype, options):
    voxels = pattern(SHAPE, "u1") > 60 if dtype == "?" else pattern(SHAPE, dtype)
    voxels[:3] = voxels[0, 0]  # LZF leaves a chunk of noise as it is.
    expect(save_hdf5(tmp_path / "a.h5", {"stack": voxels}, **options), voxels)
    copy(tmp_path / "a.h5", tmp_path / "b.h5")
    with h5py.File(tmp_path / "b.h5") as file:
        np.testing.assert_array_equal(file["labels"][:], voxels)


@pytest.mark.parametrize(("number", "codec"), [(32001, numcodecs.Blosc("lz4")), (32015, numcodecs.Zstd())])
def test_hdf5_with_blosc_and_zstd(tmp_path, number, codec):
    voxels, path = pattern(SHAPE), tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, *SHAPE[1:]), "compression": number, "allow_unknown_filter": True}
        array = file.create_dataset("raw", SHAPE, voxels.dtype, **options)
        for depth, plane in enumerate(voxels):
            array.id.write_direct_chunk((depth, 0, 0), codec.encode(plane))
    expect(path, voxels)
    with h5py.File(path, "r+") as file:
        file["raw"].id.write_direct_chunk((1, 0, 0), codec.encode(voxels[0, :3]))
    assert "a chunk cannot be read" in refusal(path)


def test_hdf5_that_cannot_be_read(tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("odd", SHAPE, "u1", compression=32999, allow_unknown_filter=True)
        file.create_dataset("vast", (2**30, 2**30, 2**30), "u1", chunks=(1, 1, 1))
        file["complex"] = np.ones(SHAPE, "c8")
    assert "filter 32999" in refusal(path / "odd")
    assert "past the limits" in refusal(path / "vast")
    assert "complex values" in refusal(path / "complex")
    assert "odd, vast" in refusal(path / "missing")
    path.write_bytes(path.read_bytes()[:-100])
    assert "truncated" in refusal(path)


def test_hdf5_layouts(tmp_path):
    voxels = pattern(SHAPE)
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file["raw"] = voxels
    expect(tmp_path / "a.h5", voxels)
    save_hdf5(tmp_path / "part.h5", {"raw": voxels}, compression="lzf")
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["linked"] = h5py.ExternalLink("a.h5", "/raw")
        file.create_dataset("unwritten", SHAPE, "u1", fillvalue=7)
        layout = h5py.VirtualLayout(SHAPE, voxels.dtype)
        layout[:] = h5py.VirtualSource("part.h5", "raw", SHAPE)
        file.create_virtual_dataset("virtual", layout)
    expect(tmp_path / "b.h5/linked", voxels)
    expect(tmp_path / "b.h5/unwritten", np.full(SHAPE, 7))
    expect(tmp_path / "b.h5/virtual", voxels)
    (tmp_path / "part.h5").unlink()
    assert "part.h5 is missing" in refusal(tmp_path / "b.h5/virtual")


@pytest.mark.parametrize(
    ("attributes", "unit", "origin"),
    [
        ({"element_size_um": np.float32(SPACING)}, "um", [0, 0, 0]),
        ({"resolution": SPACING, "offset": (80, 12, 16)}, "unknown", [16, 12, 80]),
        ({"voxel_size": SPACING, "units": ["nm"] * 3}, "nm", [0, 0, 0]),
        ({"resolution": (0.04, 4, 8), "units": np.array([b"um", b"nm", b"nm"])}, "nm", [0, 0, 0]),
        ({"spacing": "(40, 4, 8)", "unit": "mm"}, "mm", [0, 0, 0]),
    ],
)
@pytest.mark.parametrize("owner", ["volumes/raw", "/"])
def test_hdf5_spacing(tmp_path, attributes, unit, origin, owner):
    voxels = pattern((2, *SHAPE))
    with h5py.File(save_hdf5(tmp_path / "a.h5", {"volumes/raw": voxels}), "r+") as file:
        file[owner].attrs.update(attributes)
    expect(tmp_path / "a.h5", voxels, SPACING, unit=unit, origin=origin)
    copy(tmp_path / "a.h5", tmp_path / "b.h5")
    expect(tmp_path / "b.h5", voxels, SPACING, unit=unit, origin=origin)
    with h5py.File(tmp_path / "b.h5") as file:
        np.testing.assert_allclose(file["labels"].attrs[next(iter(attributes))], SPACING, equal_nan=False)


def test_ilastik_axes(tmp_path):
    voxels = pattern((2, *SHAPE))
    tags = json.dumps({"axes": [{"key": key} for key in "txyzc"]})
    save_hdf5(tmp_path / "a.h5", {"exported_data": voxels.T[None]}, {"axistags": tags})
    expect(tmp_path / "a.h5", voxels)


@pytest.mark.parametrize("ending", [".h5", ".n5", ".zarr"])
def test_paths_inside_containers(tmp_path, ending):
    voxels, path = pattern(SHAPE), tmp_path / f"a{ending}"
    opener = {".h5": h5py.File, ".n5": open_n5, ".zarr": zarr.open_group}[ending]

    def add(arrays):
        group = opener(str(path), "a")
        for name, values in arrays.items():
            group.create_dataset(name, data=values)
        getattr(group, "close", lambda: None)()

    add({"volumes/ids/s0": voxels + 1, "volumes/ids/s1": voxels[::2], "affine": np.eye(4)})
    expect(path, voxels + 1)
    add({"volumes/mask": voxels + 2})
    assert f"2 arrays: volumes/ids, volumes/mask. Name one, such as {path}/volumes/ids" in refusal(path)
    add({"volumes/raw": voxels})
    for inner, values in {"": voxels, "volumes": voxels, "volumes/ids": voxels + 1}.items():
        expect(path / inner, values)
    expect(path / "volumes/ids/s1", voxels[::2])
    assert "volumes/ids, volumes/mask, volumes/raw" in refusal(path / "volumes/rwa")


@pytest.mark.parametrize(
    ("dtype", "compressor"),
    [
        ("u1", None),
        ("i2", numcodecs.GZip()),
        ("f4", numcodecs.Zlib()),
        ("u8", numcodecs.BZ2()),
        ("u2", numcodecs.Blosc()),
    ],
)
def test_n5(tmp_path, dtype, compressor):
    voxels = pattern((3, *SHAPE), dtype)
    voxels[:, 4:] = 0
    options = {"chunks": (2, 2, 16, 20), "dtype": dtype, "compressor": compressor}
    open_n5(tmp_path / "a.n5").zeros("raw", shape=voxels.shape, **options)[:, :4] = voxels[:, :4]
    expect(tmp_path / "a.n5", voxels)
    copy(tmp_path / "a.n5", tmp_path / "b.n5")
    np.testing.assert_array_equal(open_n5(tmp_path / "b.n5", "r")["labels"][:], voxels)
    block = tmp_path / "a.n5/raw/1/1/1/1"
    block.write_bytes(block.read_bytes()[:-9])
    assert str(block) in refusal(tmp_path / "a.n5")


def test_n5_blocks_cut_to_the_edge(tmp_path):
    voxels, folder = pattern((3, 3, 3)), tmp_path / "a.n5"
    for d, h, w in np.ndindex(2, 2, 2):
        block = voxels[2 * d : 2 * d + 2, 2 * h : 2 * h + 2, 2 * w : 2 * w + 2]
        (folder / f"{w}/{h}").mkdir(parents=True, exist_ok=True)
        header = np.array([3, *block.shape[::-1]], ">u4")
        (folder / f"{w}/{h}/{d}").write_bytes(header.tobytes() + block.astype(">u2").tobytes())
    attributes = {"dimensions": [3] * 3, "blockSize": [2] * 3, "dataType": "uint16", "compressionType": "raw"}
    (folder / "attributes.json").write_text(json.dumps(attributes))
    expect(folder, voxels)


@pytest.mark.parametrize(
    ("group", "level"),
    [
        ({"resolution": [4, 2, 40], "units": ["nm"] * 3}, {"downsamplingFactors": [2, 2, 1]}),
        ({"pixelResolution": {"dimensions": [4, 2, 40], "unit": "nm"}, "scales": [[1] * 3, [2, 2, 1]]}, {}),
        (
            {},
            {
                "transform": {
                    "axes": list("zyx"),
                    "scale": SPACING,
                    "translate": [0, 1, 2],
                    "units": ["nm"] * 3,
                }
            },
        ),
    ],
)
def test_n5_levels(tmp_path, group, level):
    voxels, raw = pattern(SHAPE), open_n5(tmp_path / "a.n5").create_group("raw")
    raw.attrs.update(group)
    raw.array("s1", voxels).attrs.update(level)
    expect(tmp_path / "a.n5/raw/s1", voxels, SPACING, unit="nm", origin=[2, 1, 0])


def test_a_level_without_factors_has_no_spacing(tmp_path):
    with h5py.File(save_hdf5(tmp_path / "a.h5", {"raw/s1": pattern(SHAPE)}), "r+") as file:
        file["raw"].attrs["resolution"] = SPACING
    assert not inspected(tmp_path / "a.h5/raw/s1")["spacing_known"]
    assert "how much coarser" in warnings(tmp_path / "a.h5/raw/s1")


def test_old_ome_zarr_nests_its_chunks_without_saying_so(tmp_path):
    voxels, path = pattern(SHAPE), tmp_path / "a.ome.zarr"
    group = zarr.open_group(str(path), "w")
    group.array("0", voxels[None, None], chunks=(1, 1, 2, 16, 16), dimension_separator="/")
    group.attrs["multiscales"] = [{"version": "0.2", "datasets": [{"path": "0"}]}]
    metadata = json.loads((path / "0/.zarray").read_text())
    del metadata["dimension_separator"]
    (path / "0/.zarray").write_text(json.dumps(metadata))
    expect(path, voxels)
