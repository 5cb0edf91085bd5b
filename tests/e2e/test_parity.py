"""One step against PyTorch's float64 loss and gradients, as tests/peer/store_gradients.py stored them."""

import json
import math
import sys

import numpy as np
import pytest
from program import ROOT, settings, shardseg, steps

sys.path.insert(0, str(ROOT / "python"))
from shardseg_exchange import load_model
from shardseg_exchange.files import write_safetensors

STORED = sorted((ROOT / "tests/fixtures/pytorch").glob("*.npz"))
SHARDED = ("residual", "mednext", "segresnet", "every-layer", "instances")
# Plain descent, at a rate that lifts the gradient well above the weights' rounding.
RATE = 64
DESCENT = {"kind": "sgd", "lr": RATE, "momentum": 0, "weight_decay": 0, "clip": 0, "schedule": "constant"}


def tensors(stored, part):
    return {key.removeprefix(part): stored[key].astype("f4") for key in stored if key.startswith(part)}


def one_step(stored, shards, folder):
    """The loss, and for each tensor its gradient, or its new value if it is a running statistic."""
    for kind in ("images", "labels"):
        (folder / "data" / kind).mkdir(parents=True)
        for number, volume in enumerate(stored[kind]):
            np.save(
                folder / "data" / kind / f"{number}.npy", volume.astype("f4" if kind == "images" else "u1")
            )
    start = tensors(stored, "weight/")
    write_safetensors(folder / "start.safetensors", start, {})
    keys = json.loads(str(stored["config"])) | {
        "model.init": str(folder / "start.safetensors"),
        "data.cache": str(folder / "cache"),
        "precision": "fp32",
        "optimizer": DESCENT,
        "train.steps": 1,
        "parallel.shards": shards,
    }
    shardseg(
        "train", "--data", folder / "data", "--out", folder / "run", *settings(keys), ranks=math.prod(shards)
    )
    end = load_model(folder / "run").weights
    results = {name: x if "running" in name else (start[name] - x) / RATE for name, x in end.items()}
    return steps(folder / "run")[0]["loss"], results


@pytest.mark.parametrize(
    ("file", "shards"),
    [(file, [1, 1, 1]) for file in STORED] + [(file, [3, 2, 1]) for file in STORED if file.stem in SHARDED],
    ids=lambda value: getattr(value, "stem", str(value)),
)
def test_loss_and_gradients_are_pytorchs(tmp_path, monkeypatch, file, shards):
    monkeypatch.setenv("SHARDSEG_CHECK_STEPS", "1")
    stored = np.load(file)
    loss, results = one_step(stored, shards, tmp_path)
    assert loss == pytest.approx(stored["loss"], rel=1e-5)
    expected = tensors(stored, "result/")
    assert results.keys() == expected.keys()
    # A bias in front of a norm has no gradient but rounding.
    noise = 1e-5 * max(np.abs(x).max() for name, x in expected.items() if "running" not in name)
    for name, x in expected.items():
        limit = 1e-3 * np.abs(x).max() + noise
        np.testing.assert_allclose(results[name], x, rtol=0, atol=limit, equal_nan=False, err_msg=name)
