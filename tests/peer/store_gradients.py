"""Stores PyTorch's loss and gradients for small networks, which tests/e2e/test_parity.py holds shardseg to.

usage: store_gradients.py [NAME...]
"""

import json
import sys
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from graph_parity import EVERY_LAYER
from methods import total_loss
from networks import reference_network
from parity import Trial, config_of, write_cases

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/pytorch"
IGNORED_ID = 5
SMALL = {"widths": [4, 6, 6]}
MODELS = {
    "plain": SMALL | {"norm": "batch", "deep_supervision": True},
    "residual": SMALL | {"block": "residual", "norm": "instance"},
    "monai-residual": SMALL | {"block": "monai_residual", "norm": "group", "groups": 2},
    "max-pool": SMALL | {"downsample": "max_pool", "norm": "none"},
    "mednext": {"block": "mednext", "widths": [3, 6, 12], "blocks": [1, 1, 1], "deep_supervision": True},
    "segresnet": {"block": "segresnet", "widths": [2, 4, 8], "blocks": [1, 2, 1], "groups": 2},
    "every-layer": {"graph": EVERY_LAYER},
    "instances": SMALL | {"norm": "batch", "deep_supervision": True},
}


def gradients_at(weights, net, images, labels, loss):
    """The loss, and for each tensor its gradient, or its new value if it is a running statistic."""
    for name, tensor in net.tensors.items():
        tensor.data, tensor.grad = weights[name].to(torch.float64, copy=True), None
    value = total_loss(
        net(images),
        labels,
        loss,
        *((None, IGNORED_ID) if loss["kind"] == "sigmoid" else ([[0], [1], [2]], -1)),
    )
    value.backward()
    return value.item(), {name: x.grad if x.requires_grad else x.data for name, x in net.tensors.items()}


def fixture(model, instances, seed):
    """None if rounding could tip a ReLU or a maximum, which would make the gradients vary by machine."""
    torch.manual_seed(seed)
    trial = Trial(patch=(12, 12, 12) if "graph" in model else (12, 8, 8), model=model, twins="graph" in model)
    if instances:
        trial = replace(trial, classes=IGNORED_ID, ignore=True, instances=True, loss={"kind": "sigmoid"})
    with tempfile.TemporaryDirectory() as folder:
        images, labels = write_cases(trial, seed, Path(folder))
    images = images.half().double()
    config = config_of(trial, "")
    if instances:
        config["data"]["ignore_label"] = IGNORED_ID
    net = reference_network(config["model"], 1, 8 if instances else 3)
    net(images)
    weights = {name: tensor.detach().half() for name, tensor in net.tensors.items()}
    loss, results = gradients_at(weights, net, images, labels, config["loss"])
    for _ in range(4):
        nudged = {
            name: x.double() * (1 + 1e-5 * torch.randn(x.shape).double()) for name, x in weights.items()
        }
        _, near = gradients_at(nudged, net, images, labels, config["loss"])
        if any((near[name] - x).abs().max() > 5e-4 * x.abs().max() + 1e-9 for name, x in results.items()):
            return None
    return {
        "config": json.dumps({key: config[key] for key in ("data", "model", "loss")}),
        "images": images[:, 0].half().numpy(),
        "labels": labels.byte().numpy(),
        "loss": loss,
        **{f"weight/{name}": tensor.numpy() for name, tensor in weights.items()},
        **{f"result/{name}": tensor.float().numpy() for name, tensor in results.items()},
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or MODELS:
        arrays = next(filter(None, (fixture(MODELS[name], name == "instances", seed) for seed in count())))
        np.savez_compressed(FOLDER / f"{name}.npz", **arrays)
        print(f"{name}: loss {arrays['loss']:.6f}")
