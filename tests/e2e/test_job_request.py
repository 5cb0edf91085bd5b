"""What `plan` says to ask a cluster for."""

import json

import pytest
from datasets import TINY, plain, plan, train
from program import settings, shardseg

LARGE = {"device": "cuda", "data.patch": [384] * 3, "data.batch": 2, "model.widths": [32, 64, 128]}


def made_up(values, *flags, status=0):
    done = shardseg(
        "plan", "--channels", 1, "--classes", 3, "--json", *settings(values), *flags, status=status
    )
    return done.stderr if status else json.loads(done.stdout)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    file = tmp_path_factory.mktemp("bench") / "bench.json"
    file.write_text(
        shardseg("bench", "--json", *settings(TINY | {"parallel.shards": [2, 1, 1]}), ranks=2).stdout
    )
    return file


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_the_sizes_are_those_that_training_leaves(tmp_path, optimizer):
    values = TINY | {
        "model.widths": [32, 64],
        "optimizer.kind": optimizer,
        "data.cache": str(tmp_path / "cache"),
    }
    found = plan(plain(tmp_path / "data"), values)
    train(tmp_path / "data", tmp_path / "run", values)
    assert found["parameters"] == json.loads((tmp_path / "run/run.json").read_text())["parameters"]
    (checkpoint,) = (tmp_path / "run/checkpoints").iterdir()
    assert found["checkpoint_bytes"] == pytest.approx(checkpoint.stat().st_size, rel=0.01)
    cached = [path for path in (tmp_path / "cache").rglob("*") if path.name in ("voxels", "counts")]
    assert found["cache_bytes"] == sum(path.stat().st_size for path in cached) > 0
    assert found["host_bytes"] > found["peak_bytes"] + found["checkpoint_bytes"]
    assert found["validation_bytes"] is None


def test_the_fewest_ranks_fit_and_one_less_does_not():
    fewest = made_up(LARGE, "--ranks", 64, "--memory", "8G")["fewest_ranks"]
    assert 2 < fewest < 64
    assert made_up(LARGE, "--ranks", fewest, "--memory", "8G")["peak_bytes"] <= 8 << 30
    assert "Out of memory" in made_up(LARGE, "--ranks", fewest - 1, "--memory", "8G", status=2)
    assert (
        made_up(LARGE | {"parallel.shards": [4, 4, 2]}, "--ranks", 64, "--memory", "8G")["fewest_ranks"] == 32
    )


def test_validation_shares_a_tile_that_one_gpu_cannot_hold():
    alone, shared = (
        made_up(LARGE | {"model.norm": "instance"}, "--ranks", 64, "--memory", size)["validation_bytes"]
        for size in ("80G", "6G")
    )
    assert shared <= 6 << 30 < alone


def test_the_estimate_follows_its_stated_model():
    found = made_up(LARGE | {"train.steps": 900}, "--ranks", 4, "--link-gb-per-second", 3, "--latency-us", 50)
    speeds = found["estimate"]["speeds"]
    seconds = found["flops"] / speeds["flops_per_second"] + found["launches"] * speeds["launch_seconds"]
    seconds += found["device_bytes"] / speeds["device_bytes_per_second"]
    seconds += found["sent_bytes"] / 3e9 + found["collectives"] * 50e-6
    assert found["step_seconds"] == pytest.approx(seconds)
    assert found["estimate"]["rank_hours"] == pytest.approx(seconds * 900 * 4 / 3600)


def test_a_calibrated_estimate_gives_back_the_step_that_was_timed(bench, tmp_path):
    timed = json.loads(bench.read_text())
    job = [TINY | {"parallel.shards": [2, 1, 1], "data.augment": "none"}, "--threads", timed["threads"]]
    assert made_up(*job, "--bench", bench)["step_seconds"] == pytest.approx(timed["step_seconds"], rel=0.2)
    (tmp_path / "windows.json").write_text(bench.read_text(), encoding="utf-16", newline="\r\n")
    assert made_up(*job, "--bench", tmp_path / "windows.json") == made_up(*job, "--bench", bench)


def test_speeds_that_cannot_serve_are_refused(bench, tmp_path):
    assert "--set device=cpu --set precision=fp32" in made_up(LARGE, "--bench", bench, status=2)
    for change, words in [
        ({"kernels": None}, "no speeds"),
        ({"step_seconds": 0}, "no speeds"),
        ({"parts": 1}, "no result"),
    ]:
        (tmp_path / "bad.json").write_text(json.dumps(json.loads(bench.read_text()) | change))
        assert words in made_up(TINY, "--bench", tmp_path / "bad.json", status=2)
    for flag in ("--link-gb-per-second", "--latency-us", "--threads"):
        assert flag in made_up(TINY, f"{flag}=-1", status=2)
