"""The train and find-lr commands, as a user meets them."""

import contextlib
import json
import math
import os
import pty
import re
import subprocess

import pytest
from datasets import LABELS, TINY, describe, plain, train
from program import BINARY, IS_OPEN_MPI, command, metrics, settings, shardseg, steps


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return describe(plain(tmp_path_factory.mktemp("train") / "data", count=4))


VALIDATED = {"data.validation": ["case0"]}


def validations(run):
    return [line for line in metrics(run) if "val_dice" in line]


def test_a_run_holds_its_files_and_its_config_repeats_it(data, tmp_path):
    run = tmp_path / "run"
    done = train(data, run, VALIDATED | {"train.validate_every": 2, "optimizer.warmup": 2})
    assert re.search(r"step 4/4 +loss [\d.]+ .*step", done.stderr) and "\r" not in done.stderr
    assert [step["step"] for step in steps(run)] == [1, 2, 3, 4]
    assert {"loss", "grad_norm", "lr", "loss_scale", "skipped", "seconds"} <= steps(run)[0].keys()
    assert steps(run)[0]["lr"] == pytest.approx(steps(run)[1]["lr"] / 2)
    assert [line["step"] for line in validations(run)] == [2, 4]
    summary = json.loads((run / "summary.json").read_text())
    assert summary["foreground_mean"]["Dice"] == validations(run)[-1]["val_dice"]
    assert (run / "best.safetensors").exists() and (run / "report.html").exists()

    shardseg("train", run / "config.json", "--data", data, "--out", tmp_path / "again")
    assert (tmp_path / "again/model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()


def test_an_existing_run_is_replaced_only_when_asked(data, tmp_path):
    train(data, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    model = (tmp_path / "model.safetensors").read_bytes()
    assert "--overwrite" in train(data, tmp_path, status=2).stderr
    words = ["train", "--out", tmp_path, "--overwrite", *settings(TINY | {"train.steps": 2})]
    shardseg(*words, "--data", tmp_path / "absent", status=2)
    assert (tmp_path / "model.safetensors").read_bytes() == model
    shardseg(*words, "--data", data)
    assert len(steps(tmp_path)) == 2 and (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"train.stepz": 1}, "Did you mean 'train.steps'"),
        ({"parallel.shards": [2, 1, 1]}, "multiple of 2 ranks"),
        ({"parallel.shards": [1, 1, 1]}, "cannot share a data.batch of 2"),
        ({"data.patch": [7, 8, 8]}, "[8, 8, 8]"),
        ({"model.init": "absent.safetensors"}, "absent.safetensors"),
        ({"loss.class_weights": [1, 2]}, "3 outputs"),
        ({"data.patch": [4096, 256, 256], "model.widths": [1024, 8], "data.augment": "none"}, "memory"),
    ],
)
def test_bad_input_ends_all_ranks_with_one_message(data, tmp_path, values, cause):
    errors = train(data, tmp_path / "run", values, ranks=3, status=2).stderr
    assert errors.count("error: ") == 1 and cause in errors


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_a_run_that_cannot_recover_names_step_cases_and_layer(data, tmp_path, precision):
    values = {"precision": precision, "optimizer.lr": 1e15, "train.steps": 99, "train.loss_scale.initial": 4}
    errors = train(data, tmp_path, values | {"model.norm": "none"}, ranks=2, status=1).stderr
    assert re.search(r"In step \d+, on the cases case\d.* the output of encoder\.\d\.\d", errors)
    assert errors.count("error: ") == 1 and len(steps(tmp_path)) < 12
    assert steps(tmp_path)[-1]["skipped"] and steps(tmp_path)[-1]["loss"] is None


def test_stopping_rules(data, tmp_path):
    judged = VALIDATED | {"train.steps": 500, "train.validate_every": 1}
    frozen = {"optimizer.lr": 0, "model.norm": "instance", "train.patience": 2}
    train(data, tmp_path / "patience", judged | frozen)
    assert len(steps(tmp_path / "patience")) == 3
    train(data, tmp_path / "target", judged | {"train.target_dice": 0.2})
    dice = [line["val_dice"] for line in validations(tmp_path / "target")]
    assert dice[-1] >= 0.2 > max(dice[:-1], default=0)
    done = train(data, tmp_path / "time", {"train.steps": 10**8, "train.max_minutes": 0.002})
    assert "max_minutes" in done.stderr and (tmp_path / "time/model.safetensors").exists()


def test_warnings_of_underflow_and_of_a_class_at_zero(data, tmp_path):
    tiny_scale = {"precision": "fp16", "train.loss_scale": {"initial": 1e-6, "min": 1e-6}, "train.steps": 21}
    assert "underflow to 0" in train(data, tmp_path / "a", tiny_scale).stderr
    assert steps(tmp_path / "a")[-1]["underflow"] > 0.5
    background_only = {"loss.class_weights": [1, 0, 0], "loss.dice_weight": 0, "optimizer.lr": 0.2}
    done = train(data, tmp_path / "b", VALIDATED | background_only | {"train.steps": 15})
    assert "the Dice of 'core', 'rim' stays at 0" in done.stderr and done.stderr.count("stays at 0") == 1


def test_fine_tuning_inherits_and_takes_other_classes(data, tmp_path):
    network = {"model.widths": [4, 6], "model.norm": "instance", "model.block": "residual"}
    train(data, tmp_path / "first", VALIDATED | network)
    start = {"model.init": str(tmp_path / "first"), "train.steps": 1, "device": "cpu", "precision": "fp32"}
    shardseg("train", "--data", data, "--out", tmp_path / "same", *settings(start | VALIDATED))
    first, same = (json.loads((tmp_path / run / "config.json").read_text()) for run in ("first", "same"))
    assert same["model"] == first["model"] | {"init": start["model.init"]}
    assert same["optimizer"]["lr"] == pytest.approx(first["optimizer"]["lr"] / 10)
    before = metrics(tmp_path / "same")[0]
    assert (before["step"], before["val_dice"]) == (0, validations(tmp_path / "first")[-1]["val_dice"])

    def two_channels(image, label):
        return image[None].repeat(2, 0), label

    other = describe(plain(tmp_path / "data", ending=".npy", change=two_channels), LABELS | {"x": 3}, "ab")
    done = shardseg("train", "--data", other, "--out", tmp_path / "other", *settings(start))
    fresh = re.findall(r"([\w.]+) \(was", done.stderr)
    assert fresh == ["encoder.stem.conv.weight", "head.0.bias", "head.0.weight"]


def test_an_unfinished_run_is_refused_with_the_model_that_it_has(data, tmp_path):
    run = tmp_path / "run"
    values = TINY | VALIDATED | {"train.validate_every": 1}
    shardseg("train", "--data", data, "--out", run, "--stop-at", 2, *settings(values))
    best = str(run / "best.safetensors")
    assert best in train(data, tmp_path / "tuned", {"model.init": str(run)}, status=2).stderr
    words = ["predict", "--input", data / "images", "--out", tmp_path / "labels", "--model"]
    assert best in shardseg(*words, run, status=2).stderr
    shardseg(*words, best)


def test_an_automatic_rate_comes_from_the_sweep_and_leaves_the_start_alone(data, tmp_path):
    values = {"optimizer.sweep.steps": 30, "loss.class_weights": "auto"}
    shardseg("find-lr", "--data", data, "--out", tmp_path / "sweep", *settings(TINY | values))
    sweep = json.loads((tmp_path / "sweep/lr.json").read_text())
    assert len(sweep["lr"]) == len(sweep["loss"]) > 10 and all(map(math.isfinite, sweep["loss"]))
    assert (tmp_path / "sweep/lr.svg").exists()
    train(data, tmp_path / "auto", values | {"optimizer.lr": "auto"})
    train(data, tmp_path / "given", values | {"optimizer.lr": sweep["suggested"]})
    assert len({(tmp_path / run / "model.safetensors").read_bytes() for run in ("auto", "given")}) == 1
    weights = json.loads((tmp_path / "auto/config.json").read_text())["loss"]["class_weights"]
    assert weights[0] < weights[2] < weights[1]


def test_bench_gives_the_same_losses_on_any_layout():
    def bench(ranks):
        values = TINY | {"parallel.shards": [ranks, 1, 1]}
        return json.loads(shardseg("bench", "--json", "--steps", 2, *settings(values), ranks=ranks).stdout)

    alone, split = bench(1), bench(2)
    assert split["losses"] == pytest.approx(alone["losses"], rel=1e-4)
    assert alone["parts"]["halo"] == 0 < split["parts"]["halo"]


def test_every_command_shows_an_example():
    names = re.findall(r"^  ([a-z][a-z-]+) {2,}", shardseg("--help").stdout, re.MULTILINE)
    assert {"train", "predict", "evaluate", "synth", "demo", "find-lr"} <= set(names)
    for name in names:
        assert f"shardseg {name}" in shardseg(name, "--help").stdout.split("Example:")[1]
    assert "Did you mean 'train'" in shardseg("trian", status=2).stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_bar(data, tmp_path, ranks):
    if ranks > 1 and not IS_OPEN_MPI:
        pytest.skip("under MPICH, progress comes in plain lines")
    screen, terminal = pty.openpty()
    words = command("train", "--data", data, "--out", tmp_path, *settings(TINY), ranks=ranks)
    job = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # That is how a terminal's output ends.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert job.wait() == 0 and re.search(rb"\[#+\.+\] step 1/4", shown)


def test_ranks_with_different_configs_are_refused(data, tmp_path):
    words = list(map(str, [BINARY, "train", "--data", data, "--out", tmp_path, *settings(TINY)]))
    both = ["mpirun", "-np", "1", *words, ":", "-np", "1", *words, "--set", "train.seed=5"]
    done = subprocess.run(both, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 2 and 'rank 1 has "seed": 5' in done.stderr
