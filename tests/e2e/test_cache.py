"""The cache of preprocessed data, and what the ranks draw from it."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from datasets import TINY, case, losses, plain, save, train
from program import BINARY, command, settings, steps

EVERY_EFFECT = {
    f"data.augment.{effect}": 0.7
    for effect in [
        "rotation",
        "scaling",
        "elastic",
        "noise",
        "blur",
        "brightness",
        "contrast",
        "gamma",
        "low_resolution",
        "missing_wedge",
    ]
}


def entries(cache):
    return sorted(cache.glob("*.data*"))


def start(data, run, values):
    words = command("train", "--data", data, "--out", run, *settings(TINY | values))
    return subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def test_it_is_keyed_by_content_and_settings(tmp_path):
    data, values = plain(tmp_path / "data", ending=".npy"), {"data.cache": str(tmp_path / "cache")}
    first = losses(data, values)
    data = data.rename(tmp_path / "moved")
    assert "Preprocessing" not in train(data, tmp_path / "again", values | {"train.seed": 5}).stderr

    path = data / "images/case1.npy"
    times = path.stat()
    save(path, case(9)[0])
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert losses(data, values) != first
    losses(data, values | {"data.normalize": "none"})
    assert [len(list(entry.iterdir())) for entry in entries(tmp_path / "cache")] == [3, 3, 3]


@pytest.mark.parametrize("name", ["index", "voxels", "counts"])
def test_a_damaged_entry_is_built_again(tmp_path, name):
    data, values = plain(tmp_path / "data"), {"data.cache": str(tmp_path / "cache")}
    first = losses(data, values)
    for path in (entries(tmp_path / "cache")[0] / name, *(tmp_path / "cache").glob("*.survey")):
        path.write_bytes(path.read_bytes()[:-3])
    assert losses(data, values) == first


def test_five_jobs_share_it_after_one_was_killed_while_building(tmp_path):
    data, cache = plain(tmp_path / "data", 5), tmp_path / "cache"
    values = {"data.cache": str(cache), "data.spacing": [0.08, 0.08, 0.08], "data.max_resampling": 20}
    killer = {
        "LD_PRELOAD": str(Path(BINARY).with_name("libkilled_while_caching.so")),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    train(data, tmp_path / "killed", values, status=-signal.SIGKILL, env=os.environ | killer)
    assert ".draft-" in entries(cache)[0].name and (entries(cache)[0] / "voxels").exists()
    jobs = [start(data, tmp_path / f"job{number}", values) for number in range(5)]
    messages = [job.communicate(timeout=300)[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 5, messages
    assert [entry.suffix for entry in entries(cache)] == [".data"]
    assert len({tuple(step["loss"] for step in steps(tmp_path / f"job{number}")) for number in range(5)}) == 1


def test_too_little_space_is_refused_before_anything_is_written(tmp_path):
    values = {"data.cache": str(tmp_path / "cache"), "data.spacing": [1e-4] * 3, "data.max_resampling": 1e5}
    done = train(plain(tmp_path / "data"), tmp_path / "run", values, status=2)
    assert "point data.cache at a larger disk" in done.stderr
    assert not entries(tmp_path / "cache")


@pytest.mark.parametrize("shards", [[4, 1, 1], [1, 2, 2], [2, 1, 1]])
def test_four_ranks_see_one_ranks_augmented_samples(tmp_path, shards):
    data = plain(tmp_path / "data", spacing=(1, 0.5, 0.5))
    values = EVERY_EFFECT | {
        "data.spacing": [0.3] * 3,
        "data.patch": [16] * 3,
        "train.steps": 8,
        "optimizer.lr": 1e-9,
    }
    alone = losses(data, values | {"data.cache": str(tmp_path / "one")})
    sharded = losses(
        data, values | {"data.cache": str(tmp_path / "four"), "parallel.shards": shards}, ranks=4
    )
    np.testing.assert_allclose(sharded, alone, rtol=1e-5)
    assert not np.allclose(losses(data, values | {"data.augment.noise": 0}), alone, rtol=1e-5)
    built = [(entries(tmp_path / cache)[0] / "voxels").read_bytes() for cache in ("one", "four")]
    assert built[0] == built[1]


def test_ranks_that_share_no_folder_each_build_and_mend_their_own(tmp_path):
    data, homes = plain(tmp_path / "data"), [tmp_path / "first", tmp_path / "second"]
    # One path that leads to another folder on each rank, as a node-local disk does.
    flags = settings(TINY | {"data.cache": "/proc/self/cwd/cache"})

    def sharded_losses(run):
        words = ["mpirun"]
        for home in homes:
            home.mkdir(exist_ok=True)
            words += ["-np", "1", "-wdir", home, BINARY, "train", "--data", data, "--out", run, *flags, ":"]
        subprocess.run(words[:-1], timeout=120, check=True)
        assert len({(entries(home / "cache")[0] / "voxels").read_bytes() for home in homes}) == 1
        return [step["loss"] for step in steps(run)]

    first = sharded_losses(tmp_path / "built")
    np.testing.assert_allclose(first, losses(data), rtol=1e-4)
    (entries(homes[1] / "cache")[0] / "voxels").unlink()
    assert sharded_losses(tmp_path / "mended") == first


def test_ranks_with_different_data_are_refused(tmp_path):
    def rank(data):
        return ["-np", "1", BINARY, "train", "--data", data, "--out", tmp_path / "run", *settings(TINY)]

    other = plain(tmp_path / "other", change=lambda image, label: (image + 1, label))
    words = ["mpirun", *rank(plain(tmp_path / "data")), ":", *rank(other)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 2 and done.stderr.count("see different data") == 1


def test_a_picture_of_the_samples_is_written_on_request(tmp_path):
    train(plain(tmp_path / "data"), tmp_path / "run", {"data.preview": 3})
    picture = (tmp_path / "run/samples.png").read_bytes()
    assert picture.startswith(b"\x89PNG") and int.from_bytes(picture[16:20], "big") == 3 * 196 + 4
