"""Decodes and scores 100,000 touching objects in 1024³ voxels under --memory 2G, and a tenth of that.

usage: many_objects.py FOLDER [RANKS]

The network is two layers that need no training, so that it does not hide the decoder's time. Fails if time
grows over 13 times, if a rank takes over 2 GiB, or if the F1 is 0.99 or less.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import zarr

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from objects import shade_model, touching_balls
from resource_use import measured

TILE = 128
SIZES = {"tenth": (410, 512, 512), "whole": (1024, 1024, 1024)}


def write_volumes(folder, shape):
    ids, shades = touching_balls((TILE,) * 3, 216, 12.5)
    image = zarr.open(str(folder / "image.zarr"), "w", shape=shape, chunks=64, dtype="u1")
    truth = zarr.open(str(folder / "truth.zarr"), "w", shape=shape, chunks=64, dtype="u8")
    for number, corner in enumerate(np.ndindex(*(-(-np.array(shape) // TILE)))):
        box = tuple(slice(TILE * i, min(TILE * (i + 1), n)) for i, n in zip(corner, shape, strict=True))
        part = tuple(slice(side.stop - side.start) for side in box)
        image[box] = shades[part]
        truth[box] = np.where(ids > 0, ids + (number << 32), 0)[part]


def timed(*arguments):
    start = time.monotonic()
    use = measured(*arguments, "--memory", "2G", ranks=int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    print(f"  {arguments[0]}: {time.monotonic() - start:.1f} s, {use.megabytes} MiB", flush=True)
    assert use.megabytes <= 2048
    return time.monotonic() - start


def decode_and_score(folder, shape):
    folder.mkdir(parents=True)
    write_volumes(folder, shape)
    model = shade_model((96, 96, 96)).save(folder / "model.safetensors")
    print(list(shape))
    seconds = timed(
        "predict",
        "--model",
        model,
        "--input",
        folder / "image.zarr",
        "--out",
        folder / "out",
        "--overlap",
        0.08,
    )
    seconds += timed(
        "evaluate",
        "--instances",
        "--pred",
        folder / "out/image.zarr",
        "--truth",
        folder / "truth.zarr",
        "--out",
        folder / "scores.json",
    )
    found = json.loads((folder / "scores.json").read_text())["metric_per_case"][0]["instances"]
    print(f"  {found['n_ref']} objects, {found['n_pred']} found, F1 {found['F1']:.4f}")
    assert found["F1"] > 0.99
    return seconds


if __name__ == "__main__":
    tenth, whole = (decode_and_score(Path(sys.argv[1]) / name, shape) for name, shape in SIZES.items())
    print(f"growth {whole / tenth:.1f}")
    sys.exit(0 if whole / tenth <= 13 else 1)
