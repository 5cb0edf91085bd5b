"""Failures cost no steps, and a resume goes on with the same run or says why it cannot."""

import json
import os

import numpy as np
import pytest
from datasets import TINY, plain, train
from jobs import as_user, checkpoints, contents, ended, has_logged, running, status_of, wait_until
from program import command, settings, shardseg, steps


@pytest.fixture
def data(tmp_path):
    return plain(tmp_path / "data", ending=".npy")


def words(data, values=None):
    return ["train", "--data", data, "--out", data.parent / "run", *settings(TINY | (values or {}))]


def bare_resume(data, *flags, **options):
    return shardseg("train", "--data", data, "--out", data.parent / "run", "--resume", *flags, **options)


@pytest.mark.parametrize("name", ["checkpoints", "checkpoints/step-0000000004.safetensors", "metrics.jsonl"])
def test_what_cannot_be_read_is_not_damaged(data, tmp_path, name):
    run = tmp_path / "run"
    shardseg(*words(data, {"train.steps": 9, "train.checkpoint_every": 2}), "--stop-at", 4)
    before = contents(run)
    (run / name).chmod(0)
    errors = as_user(*words(data), "--resume", status=2)
    (run / name).chmod(0o755)
    assert "Permission denied" in errors and "damaged" not in errors and contents(run) == before


def test_a_run_whose_checkpoints_are_all_damaged_does_not_start_again_unasked(data, tmp_path):
    shardseg(*words(data), "--stop-at", 2)
    (checkpoint,) = (tmp_path / "run/checkpoints").iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    before = contents(tmp_path / "run")
    assert "--overwrite" in bare_resume(data, status=2).stderr and contents(tmp_path / "run") == before
    shardseg(*words(data), "--overwrite")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image, label: (image, label + (image > 110)), "now has 4 classes"),
        (lambda image, label: (image, label * 2), "the labels 0, 2, 4"),
        (lambda image, label: (np.stack([image, image]), label), "now has 2"),
    ],
)
def test_a_resume_on_other_data_names_the_change(data, tmp_path, change, cause):
    shardseg(*words(data, {"loss.class_weights": "auto"}), "--stop-at", 2)
    before = contents(tmp_path / "run")
    plain(data, ending=".npy", change=change)
    assert cause in bare_resume(data, status=2).stderr and contents(tmp_path / "run") == before


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_failed_validation_keeps_the_steps(data, tmp_path, ranks):
    run = tmp_path / "run"
    values = {"data.validation": ["case0", "case1"], "train.validate_every": 3, "train.checkpoint_every": 0}
    with running(*words(data, values | {"train.steps": 10**6}), ranks=ranks) as job:
        wait_until(lambda: (run / "best.safetensors").exists(), job)
        (data / "labels/case1.npy").rename(tmp_path / "away.npy")
        assert "case1.npy" in ended(job, 2)
    last = len(steps(run))
    assert checkpoints(run)[-1] == last and status_of(run) == "failed"
    (tmp_path / "away.npy").rename(data / "labels/case1.npy")
    assert f"step {last}: whole-volume validation" in bare_resume(data, "--stop-at", last + 1).stderr


def test_a_failure_of_another_rank_in_a_step_keeps_the_steps(data, tmp_path):
    run, homes = tmp_path / "run", [tmp_path / "first", tmp_path / "second"]
    values = {"train.steps": 10**6, "train.checkpoint_every": 0, "parallel.shards": [2, 1, 1]}
    # Each rank gets a cache of its own, so that only the second loses it.
    flags = words(data, values | {"data.cache": "/proc/self/cwd/cache"})
    for home in homes:
        home.mkdir()
    first = ["mpirun", "-np", "1", "-wdir", homes[0], *command(*flags), ":", "-np", "1", "-wdir", homes[1]]
    with running(*flags, before=first) as job:
        wait_until(lambda: has_logged(run), job)
        os.truncate(next(homes[1].glob("cache/*.data/voxels")), 0)
        assert ended(job, 1).count("error: ") == 1
    (last,) = checkpoints(run)
    assert last >= len(steps(run)) > 0 and status_of(run) == "failed"

    bare_resume(data, "--stop-at", last + 1, *settings({"parallel.shards": [2, 1, 1]}), ranks=2)
    resumed = steps(run)[-1]
    shardseg(*words(data, values), "--overwrite", "--stop-at", last + 1, ranks=2)
    assert (resumed["step"], resumed["loss"]) == (last + 1, steps(run)[-1]["loss"])


def test_a_log_that_cannot_be_written_keeps_the_steps(data, tmp_path):
    run = tmp_path / "run"
    with running(*words(data, {"train.steps": 10**6, "train.checkpoint_every": 0})) as job:
        wait_until(lambda: has_logged(run), job)
        (run / "tensorboard").rename(tmp_path / "moved")
        ended(job, 1)
    assert checkpoints(run) == [len(steps(run))] and status_of(run) == "failed"


def test_weights_that_diverged_displace_no_checkpoint(data, tmp_path):
    train(data, tmp_path / "run", {"optimizer.lr": 1e15, "train.steps": 99, "model.norm": "none"}, status=1)
    assert checkpoints(tmp_path / "run") == [] and status_of(tmp_path / "run") == "failed"


@pytest.mark.parametrize("moment", ["preparing", "training"])
def test_a_run_that_was_killed_before_its_first_checkpoint_keeps_its_config(data, tmp_path, moment):
    run = tmp_path / "run"
    values = {"train.steps": 10**6, "train.checkpoint_every": 0, "train.seed": 7, "data.augment.noise": 0.9}
    splits = tmp_path / "splits.json"
    text = json.dumps({"train": ["case0", "case1"], "val": []})
    values |= {"data.validation": "auto", "data.splits": str(splits)}
    if moment == "preparing":
        os.mkfifo(splits)  # Holds the job before it has planned anything.
    else:
        splits.write_text(text)
    with running(*words(data, values)) as job:
        wait_until(lambda: (run / "config.json").exists() and (moment == "preparing" or has_logged(run)), job)
    splits.unlink()
    splits.write_text(text)
    assert "cannot resume" in bare_resume(data, "--set", "model.widths=[4,4]", status=2).stderr
    bare_resume(data, "--stop-at", 2)
    resumed = (run / "config.json").read_text(), [step["loss"] for step in steps(run)]
    shardseg(*words(data, values), "--overwrite", "--stop-at", 2)
    assert resumed == ((run / "config.json").read_text(), [step["loss"] for step in steps(run)])


def test_keys_that_a_resume_changes_outlast_a_kill(data, tmp_path):
    run = tmp_path / "run"
    shardseg(*words(data, {"train.checkpoint_every": 0}), "--stop-at", 2)
    checkpoint = run / "checkpoints/step-0000000002.safetensors"
    before = checkpoint.read_bytes()
    with running(*words(data, {"train.steps": 10**6}), "--resume") as job:
        wait_until(lambda: checkpoint.read_bytes() != before, job)
    bare_resume(data, "--stop-at", 6)
    assert len(steps(run)) == 6


def test_the_steps_are_fitted_to_a_time_budget(tmp_path):
    """The README's command. However many steps fit, the schedule must end with them."""
    data, run = plain(tmp_path / "data", count=5), tmp_path / "run"
    flags = ["train", "--data", data, "--out", run, "--set", "train.max_minutes=30"]
    shardseg(*flags, "--stop-at", 8, ranks=2)
    planned = json.loads((run / "config.json").read_text())
    checkpoint = (run / "checkpoints/step-0000000008.safetensors").read_bytes()
    stored = json.loads(
        json.loads(checkpoint[8 : 8 + int.from_bytes(checkpoint[:8], "little")])["__metadata__"][
            "shardseg.checkpoint"
        ]
    )
    fitted = json.loads(stored["config"])["train"]["steps"]
    pace = sum(step["seconds"] for step in steps(run)[3:6]) / 3
    assert stored["steps_are_fitted"] and fitted != planned["train"]["steps"]
    assert 1800 / 100 < fitted * pace <= 1800

    minutes = (stored["seconds"] + 2) / 60
    shardseg(*flags, "--resume", "--set", f"train.max_minutes={minutes}", ranks=2)
    final, taken = json.loads((run / "config.json").read_text()), steps(run)
    assert 8 < len(taken) < fitted and (run / "summary.json").exists() and status_of(run) == "finished"
    if "used up" not in json.loads((run / "run.json").read_text())["reason"]:
        assert len(taken) == final["train"]["steps"] and taken[-1]["lr"] < final["optimizer"]["lr"] / 3
