"""A run's validation, and the library, against `predict` and `evaluate`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import BINARY, settings, shardseg
from small_models import load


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


def test_the_library_example(tmp_path, data):
    words = ["mpirun", "-np", "2", Path(BINARY).with_name("train_and_predict"), data, tmp_path / "out"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    assert "validation Dice" in done.stdout and done.stdout.count(" is in ") == 6
    assert load(tmp_path / "out/predictions/shapes_005.nii.gz").shape == (24, 24, 24)
