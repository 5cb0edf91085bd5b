"""Runs trained models in ONNX Runtime and as PyTorch modules.

pip install pytest torch monai onnx onnxruntime safetensors nibabel mrcfile scipy
pytest -s tests/peer/test_export.py
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch
from networks import MONAI_BLOCKS, monai_network

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from datasets import case
from exchange_tool import OTHER_NETWORKS, exchange, load, predict, trained_model
from program import ROOT
from shardseg_exchange import load_model
from shardseg_exchange.pytorch import load_module, save_module
from small_models import SmallModel, smooth_noise


@pytest.mark.parametrize(
    "keys",
    [
        {"model.norm": "batch", "model.deep_supervision": True},
        {"model.norm": "instance", "model.block": "residual", "model.blocks": [1, 2, 1]},
        {"model.norm": "group", "model.groups": 2, "model.block": "monai_residual"},
        {"model.norm": "none", "model.downsample": "max_pool", "loss.kind": "sigmoid"},
        *OTHER_NETWORKS.values(),
    ],
    ids=["batch", "instance", "group", "none", *OTHER_NETWORKS],
)
def test_an_export_gives_the_same_labels(tmp_path, keys):
    run = trained_model(tmp_path, keys | {"optimizer.lr": 0.02, "loss.class_weights": "auto"}, steps=150)
    seen = load(min((tmp_path / "data/imagesTr").iterdir()))
    image = np.tile(seen, (2, 2, 3))[:24, :32, :40].astype("f4")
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


@pytest.mark.parametrize("regions", [False, True])
def test_sigmoid_outputs_that_overlap_give_the_same_labels(tmp_path, regions):
    described = {"values": [0, 5, 2], "names": [*"abc"]}
    if regions:
        described["regions"] = [{"name": str(c), "classes": [c], "paints": c} for c in (1, 2)]
    model = SmallModel(output="sigmoid", labels=described).save(tmp_path / "model.safetensors")
    np.save(tmp_path / "case.npy", image := smooth_noise((16, 16, 24)))
    labels, (first, second) = predict(model, tmp_path / "case.npy", tmp_path / "out", "--mode", "exact")
    assert ((first > second) & (second > 0.5)).any() and len(np.unique(labels)) == 3
    exchange("onnx", model, "--out", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_array_equal(session.run(["labels"], {"image": image[None, None]})[0][0], labels)


def test_a_model_of_instances_gives_its_outputs_and_the_mask_of_all_objects(tmp_path):
    model = ROOT / "tests/fixtures/run-3"
    np.save(tmp_path / "case.npy", image := np.tile(case(0)[0], (2, 2, 2))[:16, :16, :24].astype("f4"))
    whole = ["--set", "predict.patch=[16,16,24]"]
    _, probabilities = predict(model, tmp_path / "case.npy", tmp_path / "out", *whole)
    assert 0 < (probabilities[0] > 0.5).mean() < 1
    exchange("onnx", model, "--out", tmp_path / "model.onnx")
    logits, theirs, labels = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"image": image[None, None]}
    )
    np.testing.assert_allclose(theirs[0], probabilities, atol=1e-4, equal_nan=False)
    np.testing.assert_array_equal(labels[0], probabilities[0] > 0.5)
    with torch.no_grad():
        ours = load_module(model)(torch.tensor(image)[None, None])
    np.testing.assert_allclose(ours, logits, atol=1e-3, rtol=1e-4, equal_nan=False)


@pytest.mark.parametrize("block", MONAI_BLOCKS)
def test_monai_takes_the_trained_weights_back(tmp_path, block):
    ours = load_module(trained_model(tmp_path, OTHER_NETWORKS[block]))
    theirs = monai_network(ours.model.stored["model"], 1, ours.model.outputs()).eval()
    theirs.load_state_dict(ours.state_dict())
    image = torch.randn(2, 1, 8, 12, 16)
    torch.testing.assert_close(ours(image), theirs(image), rtol=1e-4, atol=1e-4)


def test_a_released_model_keeps_its_blocks_as_modules():
    module, seen = load_module(ROOT / "tests/fixtures/run-1"), []
    module.get_submodule("encoder.0.0").register_forward_hook(lambda *call: seen.append(call[2].shape[1]))
    module(torch.randn(1, 1, *module.model.patch))
    assert seen == load_model(ROOT / "tests/fixtures/run-1").network.widths[:1]


def test_odd_layers_and_names_are_exported_too(tmp_path):
    """Uneven paddings, a bias past the last tap, and names that mean something to PyTorch."""
    layers = [
        {"name": "train.a", "kind": "conv", "inputs": ["image"], "channels": 4, "kernel": 2},
        {"name": "train", "kind": "max_pool", "kernel": 3, "stride": 2, "padding": [[0, 1], [1, 0], [1, 1]]},
        {
            "name": "model..x",
            "kind": "avg_pool",
            "kernel": 2,
            "stride": 1,
            "padding": [[0, 1], [1, 0], [0, 1]],
        },
        {"name": "bare", "kind": "norm", "norm": "batch", "affine": False},
        {"name": "twice", "kind": "add", "inputs": ["bare", "bare"]},
        {"name": "up", "kind": "conv_transpose", "channels": 4, "kernel": 1, "output_padding": 1},
        {
            "name": "logits",
            "kind": "conv_transpose",
            "channels": "outputs",
            "kernel": 3,
            "stride": 1,
            "dilation": 2,
            "padding": [[1, 3], [2, 2], [4, 0]],
        },
    ]
    test_an_export_gives_the_same_labels(
        tmp_path, {"model.graph": {"version": 1, "layers": layers, "outputs": ["logits"]}}
    )
