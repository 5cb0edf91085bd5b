"""Imports networks of the real nnU-Net, membrain-seg and MONAI, and exports to PyTorch and ONNX Runtime.

pip install pytest nnunetv2 membrain-seg monai onnx onnxruntime safetensors
pytest -s tests/peer/test_exchange.py
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch
from foreign_models import REGIONS, dynunet, membrain, nnunet

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from exchange_tool import exchange, predict, trained_model
from shardseg_exchange.pytorch import load_module, save_module

# nnU-Net sums its tiles in half precision.
IMPORTS = {
    "nnunet": (nnunet, {"widths": (8, 16, 32)}, 2e-3),
    "nnunet batch norm": (nnunet, {"norm": "BatchNorm", "order": (0, 1, 2)}, 2e-3),
    "nnunet reoriented": (nnunet, {"reorient": True, "order": (1, 2, 0)}, 2e-3),
    "nnunet several tiles": (nnunet, {"shape": (13, 25, 30)}, 2e-3),
    "nnunet 2D": (nnunet, {"flat": True, "order": (0, 1, 2)}, 2e-3),
    "resenc": (nnunet, {"residual": True, "widths": (8, 16, 32)}, 2e-3),
    "resenc regions": (nnunet, {"residual": True, "labels": REGIONS, "norm": "BatchNorm"}, 2e-3),
    "dynunet": (dynunet, {"deep_supervision": True, "trans_bias": True}, 1e-4),
    "dynunet residual": (dynunet, {"res_block": True, "norm_name": "batch", "outputs": 1}, 1e-4),
    "dynunet bare norm": (
        dynunet,
        {"norm_name": "instance", "act_name": "relu", "flags": ["--slope", 0]},
        1e-4,
    ),
    "dynunet group": (dynunet, {"norm_name": ("group", {"num_groups": 2}), "flags": ["--groups", 2]}, 1e-4),
    "membrain": (membrain, {}, 1e-3),
}


@pytest.mark.parametrize("name", IMPORTS)
def test_an_import_gives_the_same_probabilities(tmp_path, name):
    build, options, tolerance = IMPORTS[name]
    arguments, theirs = build(tmp_path, **options)
    exchange(*arguments, "--out", tmp_path / "model.safetensors")
    _, ours = predict(
        tmp_path / "model.safetensors", tmp_path / "images", tmp_path / "out", "--mode", "tiles"
    )
    assert ours.shape == theirs.shape and theirs.std() > 0.05
    if "shape" in options and build is nnunet:  # See the note on its Gaussian.
        ours, theirs = ours[:, 3:-5, 3:-5, 3:-5], theirs[:, 3:-5, 3:-5, 3:-5]
    print(f"\n{name}: probabilities differ by at most {np.abs(ours - theirs).max():.1e}")
    np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0, equal_nan=False)


@pytest.mark.parametrize(
    "keys",
    [
        {"model.norm": "batch", "model.deep_supervision": True},
        {"model.norm": "instance", "model.block": "residual", "model.blocks": [1, 2, 1]},
        {"model.norm": "group", "model.groups": 2, "model.block": "monai_residual"},
        {"model.norm": "none", "model.downsample": "max_pool", "loss.kind": "sigmoid"},
    ],
    ids=lambda keys: keys["model.norm"],
)
def test_an_export_gives_the_same_labels(tmp_path, keys):
    run = trained_model(tmp_path, keys, steps=40)
    image = np.random.default_rng(0).normal(0.5, 1, (24, 32, 40)).astype("f4")
    np.save(tmp_path / "case.npy", image)
    labels, probabilities = predict(
        run, tmp_path / "case.npy", tmp_path / "out", "--set", "predict.patch=[24,32,40]"
    )
    assert len(np.unique(labels)) > 1

    exchange("onnx", run, "--out", tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    logits, *theirs = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"image": image[None, None]}
    )
    print(f"\nONNX Runtime: {(theirs[1][0] != labels).sum()} of {labels.size} labels differ")
    np.testing.assert_allclose(theirs[0][0], probabilities, atol=1e-4, equal_nan=False)
    np.testing.assert_array_equal(theirs[1][0], labels)

    module = load_module(run)
    with torch.no_grad():
        np.testing.assert_allclose(
            module(torch.tensor(image)[None, None]), logits, atol=1e-3, rtol=1e-4, equal_nan=False
        )
    save_module(module, tmp_path / "again.safetensors")
    old, new = (
        safetensors.torch.load_file(path)
        for path in (run / "model.safetensors", tmp_path / "again.safetensors")
    )
    torch.testing.assert_close(new, old, rtol=0, atol=0)
