"""Every command hears a signal. Each job here would run for hours, so ending at all is the proof."""

import os
import signal
import subprocess

import pytest
from datasets import TINY, case, plain, save
from jobs import (
    checkpoints,
    children,
    contents,
    ended,
    has_logged,
    running,
    status_of,
    wait_for_line,
    wait_until,
)
from program import IS_OPEN_MPI, metrics, settings, shardseg, steps
from small_models import SmallModel

SLOW_TILES = {"predict.overlap": 0.9, "predict.mirror_axes": [0, 1, 2]}
# Open MPI then says when it closes a transport, which it does only while it is shut down.
SHOWING_SHUTDOWN = os.environ | {"OMPI_MCA_btl_base_verbose": "10"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = plain(tmp_path_factory.mktemp("signals") / "data", ending=".npy")
    for name, seed in (("large", 5), ("larger", 6)):
        for folder, voxels in zip(("images", "labels"), case(seed, (16, 160, 160)), strict=True):
            save(root / folder / f"{name}.npy", voxels)
    return root


def training(data, run, values):
    return ["train", "--data", data, "--out", run, "--resume", *settings(TINY | values)]


def stop(job, ranks, number=signal.SIGUSR1):
    """Only the last rank gets it. The message shows that the work noticed, and not the deadline."""
    os.kill(children(job)[-1] if ranks > 1 else job.pid, number)
    errors = ended(job, 75)
    assert errors.count("Stopped ") == 1 and "error" not in errors, errors
    assert ranks == 1 or not IS_OPEN_MPI or errors.count("component self closed") == ranks, errors


@pytest.mark.parametrize(("ranks", "cases"), [(1, ["large"]), (2, ["large"]), (2, ["large", "larger"])])
def test_a_validation_is_given_up_and_made_up_for(data, tmp_path, ranks, cases):
    values = {"data.validation": cases, "train.steps": 6, "train.validate_every": 3}
    with running(*training(data, tmp_path, values | SLOW_TILES), ranks=ranks, env=SHOWING_SHUTDOWN) as job:
        wait_until(lambda: checkpoints(tmp_path), job)
        stop(job, ranks)
    assert checkpoints(tmp_path) == [3] and status_of(tmp_path) == "stopped"
    shardseg(*training(data, tmp_path, {"data.validation": cases, "predict.mode": "exact", "train.steps": 6}))
    assert [line["step"] for line in metrics(tmp_path) if "val_dice" in line] == [3, 6]


def test_the_last_validation_is_given_up_with_the_model_saved(data, tmp_path):
    with running(*training(data, tmp_path, {"data.validation": ["large"]} | SLOW_TILES)) as job:
        wait_until((tmp_path / "model.safetensors").exists, job)
        stop(job, 1, signal.SIGTERM)
    assert status_of(tmp_path) == "stopped" and not (tmp_path / "summary.json").exists()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_long_accumulation_is_given_up(data, tmp_path, ranks):
    with running(
        *training(data, tmp_path, {"train.accumulate": 10**6}), ranks=ranks, env=SHOWING_SHUTDOWN
    ) as job:
        wait_until((tmp_path / "report.html").exists, job)
        stop(job, ranks)
    assert checkpoints(tmp_path) == [0] and steps(tmp_path) == []


def test_a_hang_up_checkpoints_unless_it_is_ignored(data, tmp_path):
    words = training(data, tmp_path, {"train.steps": 10**6, "train.checkpoint_every": 0})
    with running(*words) as job:
        wait_until(lambda: has_logged(tmp_path), job)
        stop(job, 1, signal.SIGHUP)
    (last,) = checkpoints(tmp_path)
    assert last == len(steps(tmp_path))
    with running(*words, "--stop-at", last + 50, before=["nohup"]) as job:
        wait_for_line("Resuming", job)
        job.send_signal(signal.SIGHUP)
        ended(job, 0)


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("preprocess", 2), ("predict", 1), ("predict", 2), ("find-lr", 2), ("bench", 1), ("demo", 1)],
)
def test_other_work_stops_and_leaves_nothing_half_written(data, tmp_path, name, ranks):
    model, out = SmallModel().save(tmp_path / "model.safetensors"), tmp_path / "out"
    finer = {"data.cache": str(tmp_path / "cache"), "data.spacing": [0.15] * 3, "data.max_resampling": 20}
    sweep = settings(TINY | {"optimizer.sweep.steps": 10**6})
    sign, words = {
        "preprocess": lambda: ("Preprocessing", training(plain(tmp_path / "small", 200), out, finer)),
        "predict": lambda: (
            "tile ",
            [
                "predict",
                "--model",
                model,
                "--input",
                data / "images/large.npy",
                "--out",
                out,
                *settings(SLOW_TILES),
            ],
        ),
        "find-lr": lambda: ("rate ", ["find-lr", "--data", data, "--out", out, *sweep]),
        "bench": lambda: ("Ranks:", ["bench", "--steps", 10**6, *settings(TINY)]),
        "demo": lambda: ("step ", ["demo", "--out", out, "--set", "train.steps=1000000"]),
    }[name]()
    with running(*words, ranks=ranks, env=SHOWING_SHUTDOWN) as job:
        wait_for_line(sign, job)
        stop(job, ranks)
    assert not list(tmp_path.rglob(".pending-*"))


def test_evaluate_stops(data, tmp_path):
    for number in range(5000):
        (tmp_path / f"{number}.npy").symlink_to(data / "labels/large.npy")
    with running(
        "evaluate", "--pred", tmp_path, "--truth", tmp_path, "--out", tmp_path / "scores/s.json"
    ) as job:
        wait_for_line("case 1/", job)
        stop(job, 1, signal.SIGINT)
    assert not (tmp_path / "scores").exists()


def test_synth_goes_on_where_it_was_killed(tmp_path):
    words = ["synth", "--size", 8, "--cases", 150, "--ending", ".npy", "--out"]
    with running(*words, tmp_path / "killed") as job:
        wait_until((tmp_path / "killed/labelsTr/shapes_001.npy").exists, job)
    if not (tmp_path / "killed/dataset.json").exists():
        assert "not complete" in shardseg("check", tmp_path / "killed", status=2).stderr
        shardseg(*words, tmp_path / "killed", "--seed", 1, status=2)
        shardseg(*words, tmp_path / "killed")
    shardseg(*words, tmp_path / "whole")
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


@pytest.mark.parametrize("first_process", [False, True])
def test_a_read_that_never_returns_ends_by_the_deadline(tmp_path, first_process):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"] if first_process else []
    if first_process and subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no process namespace")
    os.mkfifo(tmp_path / "config.json")
    with (
        running("bench", tmp_path / "config.json", before=unshare) as job,
        (tmp_path / "config.json").open("w"),
    ):
        os.kill(children(job)[0] if first_process else job.pid, signal.SIGTERM)
        ended(job, 75)
