"""Volumes as the formats' own Python readers see them, and as shardseg's readers and writers do."""

import json
import subprocess
from pathlib import Path

import numpy as np
from program import BINARY, shardseg


def pattern(shape, dtype="uint16"):
    """Values that tell any two axes apart, and span the bytes of the type."""
    values = np.random.default_rng(0).integers(0, 120, shape)
    dtype = np.dtype(dtype)
    scale = 0.25 if dtype.kind == "f" else 1 if dtype.itemsize == 1 else 259
    return ((values - (0 if dtype.kind in "ub" else 60)) * scale).astype(dtype)


def copy(source, target, dtype=None, status=0):
    """Returns what shardseg read from the header, or its message."""
    words = [Path(BINARY).with_name("copy_volume"), source, target, *([dtype] if dtype else [])]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else json.loads(done.stdout)


def scratch_beside(path):
    """The nearest folder that is not inside a container."""
    containers = [above for above in path.parents if above.suffix in (".h5", ".n5", ".zarr")]
    return (containers[-1] if containers else path).parent


def expect(path, voxels, spacing=None, **header):
    """`voxels` is [D, H, W] or [C, D, H, W]."""
    target = scratch_beside(path) / "read-back.npy"
    found = copy(path, target, "float32")
    read = np.load(target)
    np.testing.assert_array_equal(read[0] if read.ndim == 5 else read, voxels.astype("float32"), strict=True)
    assert (found["spacing"] is None) == (spacing is None), found
    assert spacing is None or np.allclose(found["spacing"], spacing, rtol=1e-6, atol=0), found
    assert {key: found[key] for key in header} == header


def refusal(path):
    return copy(path, scratch_beside(path) / "never.npy", status=2)


def patch(path, offset, value, dtype):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(np.array(value, dtype).tobytes())


def warnings(path):
    return shardseg("inspect", path).stderr


def inspected(path):
    return json.loads(shardseg("inspect", path, "--json").stdout)
