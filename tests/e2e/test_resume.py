"""Checkpoints, signals and kills. SHARDSEG_KILLS sets the number of kills."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest
from datasets import TINY, plain, scores
from jobs import children
from program import ROOT, command, settings, shardseg, steps

RECIPE = TINY | {
    "precision": "fp16",
    "data.augment": "default",
    "train.steps": 12,
    "train.checkpoint_every": 4,
    "train.steps_per_execution": 3,
    "train.loss_scale": {"initial": 2**20, "interval": 2},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return plain(tmp_path_factory.mktemp("resume") / "data")


def words(data, run, values=None):
    return ["train", "--data", data, "--out", run, "--resume", *settings(RECIPE | (values or {}))]


def model(run):
    return (run / "model.safetensors").read_bytes()


def history(run):
    return [(step["step"], step["loss"], step["loss_scale"], step["skipped"]) for step in steps(run)]


def lines_in(run):
    path = run / "metrics.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def start(arguments, ranks=1):
    return subprocess.Popen(command(*arguments, ranks=ranks), stderr=subprocess.PIPE, text=True)


def wait_until(condition, job):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def unbroken(data):
    shardseg(*words(data, data.parent / "unbroken"))
    assert {step["skipped"] for step in steps(data.parent / "unbroken")} == {True, False}
    return data.parent / "unbroken"


def test_a_resumed_run_ends_with_the_same_bits(data, unbroken, tmp_path):
    shardseg(*words(data, tmp_path), "--stop-at", 7)
    assert len(steps(tmp_path)) == 7 and not (tmp_path / "model.safetensors").exists()
    shardseg("train", "--data", data, "--out", tmp_path, "--resume")
    assert model(tmp_path) == model(unbroken) and history(tmp_path) == history(unbroken)
    assert len(list((tmp_path / "checkpoints").iterdir())) == 2


def test_resuming_a_finished_run_repeats_no_line(data, tmp_path):
    arguments = words(data, tmp_path, {"data.validation": ["case0"]})
    shardseg(*arguments)
    first = (tmp_path / "metrics.jsonl").read_text(), model(tmp_path)
    shardseg(*arguments)
    assert ((tmp_path / "metrics.jsonl").read_text(), model(tmp_path)) == first


def test_another_layout_resumes_within_rounding(data, unbroken, tmp_path):
    shardseg(*words(data, tmp_path, {"parallel.shards": [1, 3, 1]}), "--stop-at", 7, ranks=3)
    shardseg(*words(data, tmp_path), ranks=2)
    assert [step[1] for step in history(tmp_path)] == pytest.approx(
        [step[1] for step in history(unbroken)], rel=5e-3
    )
    assert "cannot resume" in shardseg(*words(data, tmp_path, {"model.widths": [8, 16]}), status=2).stderr


def test_a_damaged_checkpoint_falls_back_to_the_one_before(data, unbroken, tmp_path):
    shardseg(*words(data, tmp_path), "--stop-at", 9)
    newest = max((tmp_path / "checkpoints").iterdir())
    content = bytearray(newest.read_bytes())
    content[-100] ^= 1
    newest.write_bytes(content)
    errors = shardseg(*words(data, tmp_path)).stderr
    assert "damaged" in errors and "Resuming after step 8" in errors
    assert model(tmp_path) == model(unbroken) and history(tmp_path) == history(unbroken)


def test_a_failed_write_leaves_the_last_checkpoint(data, unbroken, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))

    shardseg(*words(data, tmp_path), "--stop-at", 4)
    errors = shardseg(*words(data, tmp_path), status=1, preexec_fn=limit_file_size).stderr
    assert "Cannot write" in errors and "step-0000000008" in errors
    assert "Resuming after step 4" in shardseg(*words(data, tmp_path)).stderr
    assert model(tmp_path) == model(unbroken)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_to_one_rank_checkpoints_and_exits_75(data, tmp_path, number):
    arguments = words(data, tmp_path, {"train.steps": 10**6, "train.checkpoint_every": 0})
    job = start(arguments, ranks=2)
    try:
        wait_until(lambda: lines_in(tmp_path) > 0, job)
        assert "Another job" in shardseg(*arguments, status=2).stderr
        os.kill(children(job)[-1], number)
        job.communicate(timeout=120)
    finally:
        job.terminate()
    assert job.returncode == 75
    (checkpoint,) = (tmp_path / "checkpoints").iterdir()
    assert checkpoint.name == f"step-{len(steps(tmp_path)):010}.safetensors"


def test_kills_at_random_moments_lose_nothing(data, tmp_path):
    kills = int(os.environ.get("SHARDSEG_KILLS", "6"))
    values = {"train.steps": 30 * kills, "train.checkpoint_every": 1}
    shardseg(*words(data, tmp_path / "unbroken", values))
    run, rng = tmp_path / "killed", random.Random(1)
    for _ in range(kills):
        target = lines_in(run) + rng.randrange(8)
        job = start(words(data, run, values))
        wait_until(lambda target=target: lines_in(run) >= target, job)
        time.sleep(rng.uniform(0, 0.01))
        job.kill()
        assert "damaged" not in job.communicate()[1]
    shardseg(*words(data, run, values))
    assert model(run) == model(tmp_path / "unbroken") and history(run) == history(tmp_path / "unbroken")
    assert not list(run.rglob(".pending-*"))


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/fixtures").glob("run-*")), ids=lambda path: path.name
)
def test_stored_runs_of_every_format_still_open(data, tmp_path, stored):
    expected = json.loads((stored / "expected.json").read_text())
    shutil.copytree(stored / "checkpoints", tmp_path / "run/checkpoints")
    shardseg("train", "--data", data, "--out", tmp_path / "run", "--resume")
    assert [step["loss"] for step in steps(tmp_path / "run")] == pytest.approx(expected["losses"], rel=1e-3)

    shardseg("predict", "--model", stored, "--input", data / "images", "--out", tmp_path / "labels")
    flags = ["--instances"] if "f1" in expected else []
    found = scores(tmp_path, tmp_path / "labels", data / "labels", *flags)
    assert found["foreground_mean"]["Dice"] == pytest.approx(expected["dice"], abs=0.02)
    if flags:
        assert found["instances"]["F1"] == pytest.approx(expected["f1"], abs=0.02)
    shardseg("train", stored / "config.json", "--data", data, "--out", tmp_path / "new", "--stop-at", 1)


def test_a_shared_optimizer_resumes_bit_for_bit_and_on_one_rank(data, tmp_path):
    shared = {"parallel.shard_optimizer": True, "parallel.shards": [2, 1, 1], "model.widths": [16, 16]}
    shardseg(*words(data, tmp_path / "whole", shared), ranks=2)
    shardseg(*words(data, tmp_path / "run", shared), "--stop-at", 9, ranks=2)
    shutil.copytree(tmp_path / "run", tmp_path / "alone")
    shardseg(*words(data, tmp_path / "run", shared), ranks=2)
    assert model(tmp_path / "run") == model(tmp_path / "whole")
    shardseg(*words(data, tmp_path / "alone", {"model.widths": [16, 16]}))
    losses = [[step["loss"] for step in steps(tmp_path / name)] for name in ("alone", "whole")]
    assert losses[0] == pytest.approx(losses[1], rel=5e-3)
