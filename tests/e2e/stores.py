"""Writes and reads OME-Zarr, the shards of version 3 included, which Debian's zarr lacks."""

import itertools
import json

import numcodecs
import numpy as np
import zarr

ABSENT = 2**64 - 1


def ome_zarr(path, shape, chunks, boxes, spacing=(1, 1, 1), origin=(0, 0, 0), fill=0):
    """`boxes` maps corners to voxels. Chunks that hold only the fill value are left out."""
    group = zarr.open_group(str(path), mode="w")
    dtype = next(iter(boxes.values())).dtype
    options = {"dimension_separator": "/", "write_empty_chunks": False, "fill_value": fill}
    array = group.create("0", shape=shape, chunks=chunks, dtype=dtype, **options)
    for corner, voxels in boxes.items():
        array[box_at(corner, voxels.shape)] = voxels
    steps = [{"type": "scale", "scale": list(spacing)}, {"type": "translation", "translation": list(origin)}]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = [{"path": "0", "coordinateTransformations": steps}]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]
    return path


def box_at(corner, shape):
    return tuple(map(slice, corner, np.add(corner, shape)))


def ome_of(path):
    if (path / ".zattrs").exists():
        return json.loads((path / ".zattrs").read_text())
    return json.loads((path / "zarr.json").read_text())["attributes"]["ome"]


def level(path, number=0):
    """An array that can be sliced."""
    folder = path / str(number)
    if (folder / ".zarray").exists():
        return zarr.open(str(folder), mode="r")
    about = json.loads((folder / "zarr.json").read_text())
    shard = about["chunk_grid"]["configuration"]["chunk_shape"]
    chunk = about["codecs"][0]["configuration"]["chunk_shape"]
    places = list(itertools.product(*map(range, np.floor_divide(shard, chunk))))
    voxels = np.full(np.add(about["shape"], shard), about["fill_value"], about["data_type"])
    for file in folder.glob("c/*/*/*"):
        content = file.read_bytes()
        table = np.frombuffer(content[-4 - 16 * len(places) : -4], "<u8").reshape(-1, 2).tolist()
        for place, (start, length) in zip(places, table, strict=True):
            if start != ABSENT:
                corner = np.multiply([int(part) for part in file.parts[-3:]], shard) + np.multiply(
                    place, chunk
                )
                plain = numcodecs.Blosc().decode(content[start : start + length])
                voxels[box_at(corner, chunk)] = np.frombuffer(plain, voxels.dtype).reshape(chunk)
    return voxels[box_at((0, 0, 0), about["shape"])]
