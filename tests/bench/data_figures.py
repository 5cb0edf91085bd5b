"""Measures the figures of docs/data.md, docs/augmentation.md and docs/planning.md.

usage: data_figures.py augmentation|augmentation-work|loader|large-volume|plan SCRATCH_FOLDER
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mrcfile
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from program import command, settings, shardseg, steps

COMMON = {"data.validation": 0, "optimizer.kind": "sgd", "precision": "bf16", "device": "cpu"}
MEDIUM = COMMON | {"data.patch": [64] * 3, "data.batch": 2, "model.widths": [32, 64, 128, 256]}
LARGE = COMMON | {"data.patch": [128] * 3, "data.batch": 1, "model.widths": [32, 64, 128, 256, 320]}
TINY_NETWORK = MEDIUM | {"model.widths": [8], "model.blocks": [1], "model.kernels": [[1, 1, 1]]}


def train(folder, values):
    """Returns the steps' metrics, and the process's peak memory in MiB."""
    run = Path(tempfile.mkdtemp(dir=folder)) / "run"
    flags = settings(values | {"data.cache": str(folder / "cache")})
    words = command("train", "--data", folder / "data", "--out", run, *flags)
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return steps(run), usage.ru_maxrss / 1024


def synth(folder):
    shardseg("synth", "--kind", "shapes", "--size", 128, "--cases", 2, "--out", folder / "data")


def augmentation(folder):
    """Means, since the median step draws none of the costly effects."""
    synth(folder)
    seconds = {"none": [], "default": []}
    for seed in range(3):
        for augment, means in seconds.items():
            metrics, _ = train(
                folder, MEDIUM | {"data.augment": augment, "train.steps": 22, "train.seed": seed}
            )
            means.append(statistics.mean(step["seconds"] for step in metrics[2:]))
    ratios = [with_it / without for without, with_it in zip(*seconds.values(), strict=True)]
    print(f"{statistics.median(ratios):.3f}x ({min(ratios):.3f} to {max(ratios):.3f})", seconds)


def augmentation_work(folder):
    """Processor time, around a network so small that its own variation does not hide the difference."""
    synth(folder)
    used = []
    for augment, count in (("default", 1), ("none", 100), ("default", 100)):  # The first fills the cache.
        train(folder, TINY_NETWORK | {"data.augment": augment, "train.steps": count})
        used.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    without, with_it = np.diff(used) / 100
    print(f"{1000 * (with_it - without):.1f} ms of one core per step")


def loader(folder):
    """Rounds of one and of two threads in turns, on cases that are larger than any turned patch."""
    rng = np.random.default_rng(0)
    shape = (240, 250, 260)
    values = settings(TINY_NETWORK | {"data.patch": [128] * 3, "data.cache": str(folder / "cache")})
    for kind, top in (("float32", 1), ("int16", 4096), ("uint8", 256)):
        for name in ("images", "labels"):
            (folder / kind / name).mkdir(parents=True)
        for case in range(3):
            image = rng.random(shape, np.float32)
            np.save(folder / kind / f"images/{case}.npy", (image * top).astype(kind))
            np.save(folder / kind / f"labels/{case}.npy", (image > 0.9).astype(np.uint8))
        rates = {1: [], 2: []}
        for threads in (1, 2) * 3:
            words = ["bench", "--data", folder / kind, "--steps", 1, "--warmup", 0, "--json", *values]
            done = shardseg(*words, env=os.environ | {"OMP_NUM_THREADS": str(threads)})
            found = json.loads(done.stdout)["loader"]
            rates[threads].append(round(found["samples_per_second"]))
        print(
            f"{kind}: {found['uploaded_bytes'] / 1e6:.1f} MB a step; samples/s by threads: {rates}",
            flush=True,
        )


def large_volume(folder):
    size = 1024
    noise = np.random.default_rng(0).standard_normal((size, size), np.float32)
    rows = np.arange(size)[:, None]
    for name, mode in (("images", 2), ("labels", 0)):
        path = folder / "data" / name / "tomogram.mrc"
        path.parent.mkdir(parents=True)
        mrcfile.new_mmap(path, (size,) * 3, mode).close()
        with path.open("r+b") as file:  # Not through the map: a child inherits its parent's peak memory.
            file.seek(1024)
            for depth in range(size):
                sheets = np.broadcast_to((rows + depth) % 100 < 4, noise.shape)
                file.write((noise + sheets if name == "images" else sheets.astype(np.int8)).tobytes())
    start = time.perf_counter()
    values = {"data.patch": [64] * 3, "model.widths": [16, 32, 64], "data.validation": 0, "train.steps": 20}
    metrics, peak = train(folder, values)
    print(f"{len(metrics)} steps, peak {peak:.0f} MiB, {time.perf_counter() - start:.0f} s")


def plan(folder):
    synth(folder)
    for name, size in (("medium", MEDIUM), ("large", LARGE)):
        for augment in ("none", "default"):
            values = size | {"data.augment": augment, "train.steps": 3}
            flags = settings(values | {"data.cache": str(folder / "cache")})
            planned = json.loads(shardseg("plan", "--data", folder / "data", "--json", *flags).stdout)
            expected, (_, peak) = planned["peak_bytes"] / 2**20, train(folder, values)
            print(
                f"{name}, augment {augment}: planned {expected:.0f} MiB, measured {peak:.0f} MiB", flush=True
            )


if __name__ == "__main__":
    figures = {
        "augmentation": augmentation,
        "augmentation-work": augmentation_work,
        "loader": loader,
        "large-volume": large_volume,
        "plan": plan,
    }
    if len(sys.argv) != 3 or sys.argv[1] not in figures:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as scratch:
        figures[sys.argv[1]](Path(scratch))
