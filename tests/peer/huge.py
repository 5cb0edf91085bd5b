"""Measures prediction and training on a huge, sparse OME-Zarr, and on a dense one that ranks share.

usage: huge.py BINARY FOLDER sparse|ranks|kills|readers [--mode tiles|exact] [--dense dense|long] [--rounds N]

The folder keeps the volumes and the model from one call to the next.
"""

import argparse
import json
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import nibabel
import numpy as np
import zarr
from harness import MPI_ENVIRONMENT, command, peak_megabytes, run, set_flags

HUGE = (4096, 8192, 8192)
SIDE = 256
ISLANDS = 8
NETWORK = ["model.widths=[8,16,32]", "data.patch=[64,64,64]", "data.batch=2"]
TRAINING = ["train.steps=400", "optimizer.kind=adamw", "optimizer.lr=0.01", "data.validation=0"]


def ome_zarr(path, shape, boxes, origin=(0, 0, 0)):
    group = zarr.open_group(path, mode="w")
    array = group.create_array("0", shape=shape, chunks=(64,) * 3, dtype="u1", dimension_names=list("zyx"))
    for corner, voxels in boxes.items():
        array[box_at(corner, voxels.shape)] = voxels
    steps = [
        {"type": "scale", "scale": [0.5] * 3},
        {"type": "translation", "translation": [at / 2 for at in origin]},
    ]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = [{"path": "0", "coordinateTransformations": steps}]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}


def box_at(corner, shape=(SIDE,) * 3):
    return tuple(map(slice, corner, np.add(corner, shape)))


def voxels(path, box=...):
    return zarr.open_array(path / "0", mode="r")[box]


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


class Bench:
    def __init__(self, binary, folder, mode, dense):
        self.binary, self.folder, self.mode, self.dense = binary, folder, mode, dense
        corners = np.random.default_rng(0).integers(0, np.subtract(HUGE, SIDE), (ISLANDS, 3))
        self.corners = list(map(tuple, corners.tolist()))
        if not (folder / "run/model.safetensors").exists():
            self.make_volumes()
            self.train()

    def make_volumes(self):
        made = self.folder / "synth"
        run(self.binary, 1, "synth", "--kind", "shapes", "--size", SIDE, "--cases", ISLANDS, "--out", made)
        images, labels = (
            [np.asarray(nibabel.load(file).dataobj).T for file in sorted((made / part).iterdir())]
            for part in ("imagesTr", "labelsTr")
        )
        images = [
            np.interp(image, np.percentile(image[::8], [0.1, 99.9]), [1, 255]).astype("u1")
            for image in images
        ]
        ome_zarr(self.folder / "huge/a.ome.zarr", HUGE, dict(zip(self.corners, images, strict=True)))
        for number, corner in enumerate(self.corners):
            for part, volumes in (("alone", images), ("boxes", labels)):
                ome_zarr(
                    self.folder / f"{part}/{number}.ome.zarr",
                    (SIDE,) * 3,
                    {(0, 0, 0): volumes[number]},
                    corner,
                )
        dense = {(SIDE * (i // 2), SIDE * (i % 2), 0): images[i] for i in range(4)}
        ome_zarr(self.folder / "dense/a.ome.zarr", (2 * SIDE, 2 * SIDE, SIDE), dense)
        long = {(SIDE * i, 0, 0): image[:, 64:192, 64:192] for i, image in enumerate(images)}
        ome_zarr(self.folder / "long/a.ome.zarr", (ISLANDS * SIDE, 128, 128), long)

    def train(self):
        data = ["--image", self.folder / "huge/a.ome.zarr", "--label", self.folder / "boxes"]
        flags = set_flags([*NETWORK, *TRAINING, f"data.cache={self.folder / 'cache'}"])
        words = ["train", *data, "--out", self.folder / "run", *flags]
        seconds, _ = timed(run, self.binary, 1, *words, "--stop-at", 1)
        size = sum(file.stat().st_size for file in (self.folder / "cache").rglob("*"))
        print(f"training's first step ends after {seconds:.1f} s, with a cache of {size / 1e6:.0f} MB")
        run(self.binary, 1, *words, "--resume")

    def words(self, volume, out):
        shutil.rmtree(self.folder / out, ignore_errors=True)
        files = ["--model", self.folder / "run", "--input", self.folder / volume, "--out", self.folder / out]
        return ["predict", *files, "--mode", self.mode, "--memory", "1G"]

    def dice(self, predicted):
        scores = []
        for number, found in enumerate(predicted):
            truth = voxels(self.folder / f"boxes/{number}.ome.zarr")
            for label in np.unique(truth)[1:]:
                a, b = found == label, truth == label
                scores.append(2 * np.sum(a & b) / (a.sum() + b.sum()))
        return np.mean(scores)

    def sparse(self, _rounds):
        alone, _ = timed(run, self.binary, 1, *self.words("alone", "alone-out"))
        whole, peak = timed(peak_megabytes, self.binary, 1, *self.words("huge", "huge-out"))
        print(f"whole {whole:.1f} s in {peak:.0f} MiB, islands alone {alone:.1f} s: {whole / alone:.2f}x")
        result = self.folder / "huge-out/a.ome.zarr"
        found = self.dice(voxels(result, box_at(corner)) for corner in self.corners)
        each = self.dice(voxels(self.folder / f"alone-out/{number}.ome.zarr") for number in range(ISLANDS))
        print(
            f"Dice {found:.4f} against {each:.4f}; {sum(path.is_file() for path in result.rglob('*'))} files"
        )
        box = box_at(np.add(self.corners[3], [-20, 30, 100]), (100, 120, 200))
        region = ",".join(f"{axis.start}:{axis.stop}" for axis in box)
        seconds, _ = timed(run, self.binary, 1, *self.words("huge", "region-out"), "--region", region)
        same = np.array_equal(voxels(self.folder / "region-out/a.ome.zarr"), voxels(result, box))
        print(f"a region of [100, 120, 200]: {seconds:.1f} s, equal: {same}")

    def start(self, ranks, words, core=0):
        """Each rank on a core of its own, with one thread."""
        line = command(self.binary, ranks, *words)
        line = (
            ["taskset", "-c", str(core), *line]
            if ranks == 1
            else [word.replace("none", "hwthread") for word in line]
        )
        variables = os.environ | MPI_ENVIRONMENT | {"OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            line, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def finish(self, ranks, words):
        job = self.start(ranks, words)
        log = job.communicate()[1]
        assert job.returncode == 0, log
        return log

    def files(self, out):
        root = self.folder / out / "a.ome.zarr"
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    def side_by_side(self):
        """Two jobs that share nothing show what the machine's second core is worth."""
        jobs = [self.start(1, self.words(self.dense, f"core-{core}"), core) for core in (0, 1)]
        for job in jobs:
            log = job.communicate()[1]
            assert job.returncode == 0, log

    def ranks(self, rounds):
        ratios = {"two ranks": [], "two separate jobs": []}
        for _ in range(rounds):
            one, _ = timed(self.finish, 1, self.words(self.dense, "one"))
            two, log = timed(self.finish, 2, self.words(self.dense, "two"))
            ratios["two ranks"].append(one / two)
            ratios["two separate jobs"].append(2 * one / timed(self.side_by_side)[0])
            print(
                f"{one:.1f} s, {two:.1f} s.",
                re.search("Each of.*", log)[0],
                "Equal:",
                self.files("one") == self.files("two"),
            )
        for name, found in ratios.items():
            print(f"{name}: {statistics.median(found):.2f}x as fast ({min(found):.2f} to {max(found):.2f})")

    def kill_after(self, seconds, ranks, words):
        """Returns whether there was a job left to kill."""
        job = self.start(ranks, words)
        time.sleep(seconds)
        if job.poll() is not None:
            return False
        for pid in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        job.kill()
        job.communicate()
        return True

    def kills(self, _rounds):
        whole, _ = timed(self.finish, 2, self.words(self.dense, "two"))
        words = self.words(self.dense, "killed")
        assert self.kill_after(0.7 * whole, 2, words)
        rest, _ = timed(self.finish, 2, words)
        print(
            f"{whole:.1f} s in all; after a kill at 70%, the rest takes {rest / whole:.0%}.",
            "Equal:",
            self.files("killed") == self.files("two"),
        )
        words, chance = self.words(self.dense, "killed"), random.Random(0)
        kills = sum(
            self.kill_after(chance.uniform(0, 0.2 * whole), chance.choice([1, 2]), words) for _ in range(20)
        )
        log = self.finish(1, words)
        print(
            f"{kills} kills.",
            *re.findall("going on from.*", log),
            "Equal:",
            self.files("killed") == self.files("two"),
        )

    def readers(self, _rounds):
        import tensorstore
        from ome_zarr.io import parse_url
        from ome_zarr.reader import Reader
        from ome_zarr_models import open_ome_zarr

        result, box = self.folder / "huge-out/a.ome.zarr", box_at(self.corners[0])
        print("ome-zarr-models:", type(open_ome_zarr(zarr.open_group(result, mode="r"))))
        node = next(iter(Reader(parse_url(result))()))
        print(
            "ome-zarr-py:",
            len(node.data),
            "levels;",
            json.dumps(node.metadata["properties"]),
            np.array_equal(node.data[0][box].compute(), voxels(result, box)),
        )
        store = tensorstore.open({"driver": "zarr3", "kvstore": f"file://{result.resolve()}/0/"}).result()
        print("TensorStore:", np.array_equal(store[box].read().result(), voxels(result, box)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=["sparse", "ranks", "kills", "readers"])
    parser.add_argument("--mode", default="tiles")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--dense", choices=["dense", "long"], default="dense")
    options = parser.parse_args()
    getattr(Bench(options.binary, options.folder, options.mode, options.dense), options.what)(options.rounds)
