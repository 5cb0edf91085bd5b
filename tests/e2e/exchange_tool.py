"""Runs shardseg-exchange from the checkout, and the program on what it writes."""

import sys

import mrcfile
import nibabel
import numpy as np
import tifffile
from program import ROOT, settings, shardseg

sys.path.insert(0, str(ROOT / "python"))
from shardseg_exchange.cli import main

OTHER_NETWORKS = {
    "mednext": {"model.block": "mednext", "model.widths": [4, 8, 16], "model.deep_supervision": True},
    "segresnet": {
        "model.block": "segresnet",
        "model.widths": [4, 8, 16],
        "model.groups": 2,
        "model.dropout": 0.1,
    },
    "every-layer": {"model.graph": str(ROOT / "tests/fixtures/every-layer.json")},
}


def exchange(*arguments, status=0):
    assert main([str(word) for word in arguments]) == status


def load(path):
    if path.suffix == ".mrc":
        return mrcfile.read(path)
    if path.suffix == ".tif":
        return tifffile.imread(path)
    return np.load(path) if path.suffix == ".npy" else nibabel.load(path).get_fdata().T


def predict(model, images, out, *flags):
    """Of the one case: its labels, and its probabilities as [outputs, D, H, W]."""
    shardseg(
        "predict",
        "--model",
        model,
        "--input",
        images,
        "--out",
        out,
        "--probabilities",
        "--set",
        "precision=fp32",
        *flags,
    )
    (labels,) = (path for path in out.glob("case.*") if path.suffix != ".csv")
    return load(labels), np.stack([load(path) for path in sorted(out.glob("probabilities/case_*"))])


def trained_model(folder, keys, steps=2):
    """A run on shapes that sees its files' voxels as they are."""
    shardseg("synth", "--kind", "shapes", "--size", 16, "--cases", 2, "--out", folder / "data")
    plain = {
        "data.normalize": "none",
        "data.augment": "none",
        "data.validation": 0,
        "data.cache": str(folder / "cache"),
    }
    small = {"data.patch": [16, 16, 16], "data.batch": 2, "train.steps": steps}
    small |= {} if "model.graph" in keys else {"model.widths": [4, 8, 8]}
    shardseg("train", "--data", folder / "data", "--out", folder / "run", *settings(plain | small | keys))
    return folder / "run"
