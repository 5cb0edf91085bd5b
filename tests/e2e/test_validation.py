"""A run's validation, and the library, against `predict` and `evaluate`."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import BINARY, settings, shardseg
from small_models import load, save, smooth_noise


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shardseg("synth", "--kind", "shapes", "--size", 24, "--cases", 6, "--out", tmp_path / "data")
    return tmp_path / "data"


@pytest.mark.parametrize(("ranks", "held_out"), [(1, 2), (2, 3), (2, 1)])
def test_validation_equals_predict_then_evaluate(tmp_path, data, ranks, held_out):
    names = [f"shapes_00{number}" for number in range(held_out)]
    values = {"data.patch": [16, 16, 16], "model.widths": [8, 16], "train.steps": 30, "optimizer.lr": 0.02}
    run, flags = tmp_path / "run", settings(values | {"data.validation": names})
    shardseg("train", "--data", data, "--out", run, *flags, ranks=ranks)
    shardseg("predict", "--model", run, "--input", data / "imagesTr", "--out", tmp_path / "again")
    files = [tmp_path / f"again/{name}.nii.gz" for name in names]
    for file in files:
        np.testing.assert_array_equal(load(file), load(run / "validation" / file.name))

    validated = json.loads((run / "summary.json").read_text())
    assert validated["foreground_mean"]["Dice"] > 0.05
    for predictions in (files, [run]):
        words = [word for path in predictions for word in ("--pred", path)]
        shardseg("evaluate", *words, "--truth", data, "--out", tmp_path / "scores.json")
        assert json.loads((tmp_path / "scores.json").read_text())["mean"] == validated["mean"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"predict.memory": "1M"}, "Set predict.memory to"),
        ({"predict.patch": [7, 8, 8]}, "total stride"),
        ({"predict.threshold": [0.5] * 9}, "9 values"),
    ],
)
def test_settings_that_cannot_validate_are_refused_before_training(tmp_path, data, values, cause):
    earlier = tmp_path / "run/model.safetensors"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    flags = settings({"data.patch": [8, 8, 8], "model.widths": [4, 8], "train.steps": 1} | values)
    done = shardseg("train", "--data", data, "--out", earlier.parent, "--overwrite", *flags, status=2)
    assert cause in done.stderr
    assert earlier.read_bytes() == b"earlier" and not (tmp_path / "run/metrics.jsonl").exists()


def test_a_patch_that_only_fits_when_sharded_is_validated(tmp_path, data):
    values = {"data.patch": [64, 96, 96], "data.batch": 1, "model.widths": [4, 8], "train.steps": 1}
    values |= {"parallel.shards": [3, 1, 1], "precision": "fp32", "predict.mode": "tiles"}
    words = ["train", "--data", data, "--out", tmp_path / "run", "--resume", *settings(values)]

    def least(ranks):
        flags = settings({"predict.memory": "1M", "parallel.shards": [ranks, 1, 1]})
        return int(re.search(r"at least (\d+)M", shardseg(*words, *flags, ranks=ranks, status=2).stderr)[1])

    budget = least(3)
    assert budget < least(1) - 10
    shardseg(*words, "--set", f"predict.memory={budget}M", ranks=3)
    assert len(json.loads((tmp_path / "run/summary.json").read_text())["metric_per_case"]) >= 1


@pytest.mark.parametrize(
    "network",
    [
        {"block": "residual", "blocks": [1, 2]},
        {"block": "monai_residual", "deep_supervision": True, "widths": [4, 8, 8]},
        {"downsample": "max_pool", "norm": "none"},
        {"strides": [[1, 1, 1], [1, 2, 3]], "kernels": [[1, 3, 5], [3, 3, 3]]},
    ],
)
def test_exact_mode_has_no_seams_in_any_network(tmp_path, data, network):
    values = {"model": {"widths": [4, 8]} | network, "data.patch": [8, 8, 12], "train.steps": 1}
    values |= {"data.validation": 0, "data.spacing": "none"}
    shardseg("train", "--data", data, "--out", tmp_path / "run", *settings(values))
    words = ["--model", tmp_path / "run", "--input", save(tmp_path / "a.nii", smooth_noise((4, 8, 3156)))]
    words += ["--probabilities", "--set", "precision=fp32"]
    shardseg("predict", *words, "--set", "predict.patch=[4,8,3156]", "--out", tmp_path / "whole")
    log = shardseg("predict", *words, "--mode", "exact", "--out", tmp_path / "cut", ranks=3).stderr
    assert " blocks" in log
    whole, cut = (load(tmp_path / name / "probabilities/a_0001.nii") for name in ("whole", "cut"))
    assert whole.std() > 1e-3 and np.abs(whole - cut).max() < 1e-5


def test_the_library_example(tmp_path, data):
    words = ["mpirun", "-np", "2", Path(BINARY).with_name("train_and_predict"), data, tmp_path / "out"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    assert "validation Dice" in done.stdout and done.stdout.count(" is in ") == 6
    assert load(tmp_path / "out/predictions/shapes_005.nii.gz").shape == (24, 24, 24)
