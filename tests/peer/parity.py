"""Trains the same network in shardseg and in PyTorch (float64, one process), and compares them.

usage: parity.py BINARY [--seed N] [--set key=value]... [CASE...]
"""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from harness import random_case, run, set_flags, training_steps, write_dataset
from methods import build_optimizer, total_loss
from networks import MONAI_BLOCKS, reference_network
from safetensors.torch import load_file, save_file

STEPS = 4
# Relative error allowed in: each step's loss, the first gradient norm, the change of the weights.
TOLERANCE = {"fp32": (1e-4, 1e-3, 1e-2), "fp16": (2e-3, 1e-2, 0.1), "bf16": (1e-2, 5e-2, 0.25)}
SGD = {"kind": "sgd", "lr": 0.02, "momentum": 0.9, "weight_decay": 1e-3, "clip": 12, "schedule": "constant"}
ADAM = {"kind": "adam", "lr": 1e-4, "weight_decay": 0.1, "clip": 0.5}
FLAT = {"strides": [[1, 1, 1], [1, 2, 2], [1, 2, 2]], "kernels": [[1, 3, 3]] * 3}
RESENC = {"block": "residual", "blocks": [1, 2, 2], "widths": [8, 12, 12], "deep_supervision": True}


@dataclass
class Trial:
    shards: tuple = (2, 1, 1)
    replicas: int = 1
    precision: str = "fp32"
    patch: tuple = (12, 16, 20)
    channels: int = 1
    classes: int = 3
    ignore: bool = False
    twins: bool = False  # Dropout goes by a sample's place in the batch, so both places get the same case.
    instances: bool = False
    regions: list = field(default_factory=list)
    model: dict = field(default_factory=dict)
    loss: dict = field(default_factory=dict)
    optimizer: dict = field(default_factory=dict)
    train: dict = field(default_factory=dict)


def together(precision):
    return Trial(
        precision=precision,
        ignore=True,
        model=RESENC | {"norm": "instance"},
        loss={"class_weights": [1, 2, 3], "skeleton_weight": 0.5},
        train={"accumulate": 2, "recompute": True, "loss_scale": {"initial": 1024}},
    )


TRIALS = {
    "terms": Trial(
        ignore=True,
        loss={"class_weights": [0.5, 1, 3], "entropy_weight": 0.3, "dice_weight": 2, "smooth": 50},
    ),
    "sigmoid": Trial(
        classes=11, loss={"kind": "sigmoid", "batch_dice": False, "class_weights": [*range(1, 11)]}
    ),
    "regions": Trial(classes=4, ignore=True, regions=[[1, 2, 3], [2, 3], [3]], loss={"kind": "sigmoid"}),
    "supervision": Trial(
        (3, 1, 1), ignore=True, model={"widths": [8, 8, 8, 8], "deep_supervision": True}, patch=(16, 16, 24)
    ),
    "skeleton": Trial((2, 2, 1), ignore=True, loss={"skeleton_weight": 2}),
    "skeleton-sigmoid": Trial(
        (1, 1, 2),
        2,
        classes=2,
        loss={"kind": "sigmoid", "batch_dice": False, "skeleton_weight": 1, "skeleton_iterations": 1},
    ),
    "resenc": Trial((1, 1, 3), channels=2, model=RESENC | {"norm": "instance"}),
    "monai-residual": Trial((1, 3, 1), model={"block": "monai_residual"}),
    "identity-input": Trial(channels=3, model={"block": "monai_residual", "widths": [3, 8]}),
    "max-pool": Trial((1, 1, 3), model={"downsample": "max_pool", "slope": 0, "norm": "group", "groups": 4}),
    "blocks": Trial(model={"blocks": [1, 3, 2], "decoder_blocks": [3, 1]}, train={"recompute": True}),
    "no-norm": Trial(model={"norm": "none", "widths": [8, 8]}, optimizer={"lr": 1e-3}),
    "2d": Trial((1, 2, 1), patch=(1, 24, 20), model=FLAT),
    "frozen": Trial(model={"freeze": ["encoder.0", "decoder.1"]}, train={"recompute": True}),
    "adam-poly": Trial(optimizer=ADAM | {"schedule": "poly"}),
    "cosine": Trial(optimizer={"schedule": "cosine"}, train={"steps_per_execution": 3}),
    "restarts": Trial(optimizer={"schedule": "cosine_restarts", "cycles": 2}),
    "instances": Trial(
        (3, 2, 1),
        patch=(20, 12, 12),
        classes=5,
        ignore=True,
        instances=True,
        model={"deep_supervision": True},
        loss={"kind": "sigmoid"},
    ),
    "warm-up": Trial(optimizer={"warmup": 3}),
} | {f"together-{precision}": together(precision) for precision in TOLERANCE}


def config_of(trial, weights):
    batch = 2 // trial.train.get("accumulate", 1)
    model = {} if "graph" in trial.model else {"widths": [8, 16, 24], "deep_supervision": False}
    if model and trial.model.get("block") not in MONAI_BLOCKS:
        model["norm"] = "batch"
    return {
        "data": {
            "patch": trial.patch,
            "batch": batch,
            "validation": 0,
            "normalize": "none",
            "augment": "none",
            "task": "instances" if trial.instances else "semantic",
        },
        "model": model | {"init": str(weights)} | trial.model,
        "loss": {"kind": "softmax", "batch_dice": True} | trial.loss,
        "optimizer": SGD | trial.optimizer,
        "train": {"steps": STEPS} | trial.train,
        "parallel": {"shards": trial.shards},
        "precision": trial.precision,
    }


def write_cases(trial, seed, folder):
    rng = np.random.default_rng(seed)
    cases = [random_case(rng, list(trial.patch), trial.channels, trial.classes) for _ in range(2)]
    if trial.twins:
        cases[1] = cases[0]
    groups = trial.regions or range(1, trial.classes)
    labels = {"background": 0} | {f"part{number}": members for number, members in enumerate(groups)}
    if trial.ignore:
        labels["ignore"] = trial.classes
        for _, label in cases:
            label[: trial.patch[0] // 2 + 1] = trial.classes  # The first rank sees no labelled voxel.
    write_dataset(folder, cases, labels)
    if trial.regions:
        description = json.loads((folder / "dataset.json").read_text())
        order = {"regions_class_order": [members[0] for members in trial.regions]}
        (folder / "dataset.json").write_text(json.dumps(description | order))
    images, labels = (torch.tensor(np.stack(column)) for column in zip(*cases, strict=True))
    return images.double(), labels.long()


def reference_steps(net, config, images, labels, outputs, ignore):
    """Loss and gradient norm of each step."""
    parameters = [tensor for tensor in net.tensors.values() if tensor.requires_grad]
    optimizer, schedule = build_optimizer(parameters, config["optimizer"], STEPS)
    passes = list(
        zip(images.split(config["data"]["batch"]), labels.split(config["data"]["batch"]), strict=True)
    )
    for step in range(STEPS):
        net.step = step
        optimizer.zero_grad()
        loss = sum(total_loss(net(x), y, config["loss"], outputs, ignore) for x, y in passes) / len(passes)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, config["optimizer"]["clip"])
        optimizer.step()
        schedule.step()
        yield loss.item(), norm.item()


def change_error(start, expected, actual):
    """The larger of two relative errors: over the learned weights, and over the running statistics."""
    if actual.keys() != expected.keys():
        raise KeyError(actual.keys() ^ expected.keys())
    errors = []
    for running in (False, True):
        if names := [name for name in expected if ("running" in name) == running]:
            miss = sum((actual[name] - expected[name]).square().sum().item() for name in names)
            moved = sum((expected[name] - start[name]).square().sum().item() for name in names)
            errors.append(math.sqrt(miss / moved))
    return float(np.max(errors))


def errors_of(trial, binary, settings, seed, folder):
    torch.manual_seed(seed)
    images, labels = write_cases(trial, seed, folder / "data")
    config = config_of(trial, folder / "init.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    first = 1 if config["loss"]["kind"] == "sigmoid" else 0
    outputs = trial.regions or [[label] for label in range(first, trial.classes)]
    outputs = None if trial.instances else outputs
    net = reference_network(config["model"], trial.channels, len(outputs) if outputs else 8)
    net(images)
    start = {name: tensor.detach().float() for name, tensor in net.tensors.items()}
    save_file(start, folder / "init.safetensors")

    arguments = [
        folder / "config.json",
        "--data",
        folder / "data",
        "--out",
        folder / "run",
        *set_flags(settings),
    ]
    run(binary, math.prod(trial.shards) * trial.replicas, "train", *arguments)
    steps = training_steps(folder / "run")
    expected = list(reference_steps(net, config, images, labels, outputs, trial.classes))
    return (
        float(
            np.max([abs(step["loss"] / loss - 1) for step, (loss, _) in zip(steps, expected, strict=True)])
        ),
        abs(steps[0]["grad_norm"] / expected[0][1] - 1),
        change_error(start, net.tensors, load_file(folder / "run/model.safetensors")),
    )


def agrees(name, trial, binary, settings, seed):
    with tempfile.TemporaryDirectory() as folder:
        try:
            errors = errors_of(trial, binary, settings, seed, Path(folder))
            limits = TOLERANCE[trial.precision]
            passed = all(error <= limit for error, limit in zip(errors, limits, strict=True))
            detail = "loss {:.1e}  gradient norm {:.1e}  weight change {:.1e}".format(*errors)
        except (RuntimeError, OSError, KeyError, ValueError) as error:
            passed, detail = False, repr(error)
    print(f"{name:18}{'ok  ' if passed else 'FAIL'}  {detail}", flush=True)
    return passed


def main(trials, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary")
    parser.add_argument("names", nargs="*", help=", ".join(trials))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_intermixed_args()
    results = [
        agrees(name, trials[name], options.binary, options.set, options.seed)
        for name in options.names or trials
    ]
    print(f"{sum(results)} of {len(results)} agree with PyTorch")
    sys.exit(not all(results))


if __name__ == "__main__":
    main(TRIALS, __doc__)
