"""ScaFFold's network, loss, schedule and validation rule in plain PyTorch, beside shardseg's recipe.

usage: scaffold.py parity BINARY   the same steps from the same weights, on two shards
       scaffold.py time DATASET    PyTorch's time to a Dice of 0.95
"""

import json
import math
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from harness import run, set_flags, training_steps
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

RECIPES = Path(__file__).resolve().parents[2] / "launch/recipes/scaffold"
CLASSES = 6
SMOOTH = 1e-6
TARGET = 0.95
TOLERANCE = {"loss": 2e-3, "lr": 1e-6, "score": 2e-2}


def pair(inputs, width):
    layers = []
    for channels in (inputs, width):
        layers += [
            nn.Conv3d(channels, width, 3, padding=1, bias=False),
            nn.GroupNorm(8, width),
            nn.ReLU(True),
        ]
    return nn.ModuleDict({"double_conv": nn.Sequential(*layers)})


class Network(nn.Module):
    """The attributes' names are those of ScaFFold's checkpoints."""

    def __init__(self, widths):
        super().__init__()
        self.down_list = nn.ModuleList([pair(3, widths[0])])
        self.up_list = nn.ModuleList()
        for fine, coarse in pairwise(widths):
            self.down_list.append(nn.ModuleDict({"maxpool_conv": nn.ModuleDict({"1": pair(fine, coarse)})}))
            up = {"up": nn.ConvTranspose3d(coarse, fine, 2, 2), "conv": pair(2 * fine, fine)}
            self.up_list.insert(0, nn.ModuleDict(up))
        self.up_list.append(nn.ModuleDict({"conv": nn.Conv3d(widths[0], CLASSES, 1)}))

    def forward(self, image):
        skips = [self.down_list[0].double_conv(image)]
        for level in self.down_list[1:]:
            skips.append(level.maxpool_conv["1"].double_conv(functional.max_pool3d(skips[-1], 2)))
        x = skips.pop()
        for level in self.up_list[:-1]:
            x = level.conv.double_conv(torch.cat([skips.pop(), level.up(x)], 1))
        return self.up_list[-1].conv(x)


def cases(data, part):
    names = sorted((data / "volumes" / part).glob("*.npy"))
    return [(name, data / "masks" / part / f"{name.stem}_mask.npy") for name in names]


def load(batch):
    images = torch.from_numpy(np.stack([np.load(image) for image, _ in batch]))
    labels = torch.from_numpy(np.stack([np.load(mask) for _, mask in batch]).astype(np.int64))
    return images.contiguous(memory_format=torch.channels_last_3d), labels


def one_hot(labels):
    return functional.one_hot(labels, CLASSES).movedim(-1, 1).float()


def dice(predicted, labels):
    truth = one_hot(labels)
    space = (2, 3, 4)
    return (2 * (predicted * truth).sum(space) + SMOOTH) / (predicted.sum(space) + truth.sum(space) + SMOOTH)


class Training:
    def __init__(self, data, widths, first_cycle=10, halves=False):
        self.training, self.validation = cases(data, "training"), cases(data, "validation")
        self.network = Network(widths).to(memory_format=torch.channels_last_3d)
        self.optimizer = torch.optim.Adam(self.network.parameters(), 1e-3)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(
            self.optimizer, first_cycle, 2, 1e-4
        )
        share = np.mean([(np.load(mask) > 0).mean() for _, mask in self.training])
        self.weights = torch.tensor([1 / (1 - share)] + [1 / share] * (CLASSES - 1), dtype=torch.float32)
        self.halves = halves

    def logits(self, images):
        with torch.autocast("cpu", torch.bfloat16, self.halves):
            return self.network(images).float()

    def step(self, batch):
        images, labels = load(batch)
        logits = self.logits(images)
        loss = (
            functional.cross_entropy(logits, labels, self.weights)
            + 1
            - dice(logits.softmax(1), labels).mean()
        )
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        self.optimizer.step()
        return loss.item()

    @torch.no_grad()
    def score(self):
        batches = (load([case]) for case in self.validation)
        return np.mean([dice(one_hot(self.logits(x).argmax(1)), y)[:, 1:].mean().item() for x, y in batches])


def widths_of(scale):
    return json.loads((RECIPES / f"scale-{scale}.json").read_text().partition("\n")[2])["model"]["widths"]


def parity(binary, folder):
    """A batch holds all training cases, so each step is an epoch, and the order of cases does not matter."""
    steps, first_cycle = 8, 2
    run(binary, 1, "synth", "--kind", "scaffold", "--size", 32, "--cases", 4, "--out", folder / "data")
    reference = Training(folder / "data", widths_of(5), first_cycle)
    save_file(
        {k: v.contiguous() for k, v in reference.network.state_dict().items()}, folder / "init.safetensors"
    )
    given = [f"model.init={folder / 'init.safetensors'}", f"data.cache={folder / 'cache'}", "precision=fp32"]
    given += [f"train.steps={steps}", f"optimizer.cycle_epochs={first_cycle}", "parallel.shards=[2,1,1]"]
    given += [f"data.batch={len(reference.training)}"]
    flags = ["--data", folder / "data", "--out", folder / "run", *set_flags(given)]
    run(binary, 2, "train", RECIPES / "scale-5.json", *flags)

    lines = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines())
    scores = {line["step"]: line["val_score"] for line in lines if "val_score" in line}
    ours = training_steps(folder / "run")
    agree = len(ours) == steps
    for line in ours:
        theirs = {"lr": reference.schedule.get_last_lr()[0], "loss": reference.step(reference.training)}
        theirs["score"] = reference.score()
        reference.schedule.step()
        mine = line | {"score": scores[line["step"]]}
        print(line["step"], *(f"{key} {mine[key]:.6f} / {theirs[key]:.6f}" for key in TOLERANCE), sep="   ")
        agree &= all(math.isclose(mine[key], theirs[key], rel_tol=most) for key, most in TOLERANCE.items())
    return agree


def time_to_target(data):
    side = np.load(cases(data, "training")[0][1]).shape[0]
    reference = Training(data, widths_of(side.bit_length() - 1), halves=torch.cpu._is_avx512_bf16_supported())
    start = time.perf_counter()
    for epoch in range(1, 2001):
        for index in torch.randperm(len(reference.training)):
            reference.step([reference.training[index]])
        score = reference.score()
        reference.schedule.step()
        print(f"epoch {epoch}: Dice {score:.4f} after {time.perf_counter() - start:.0f} s", flush=True)
        if score >= TARGET:
            return True
    return False


if __name__ == "__main__":
    torch.manual_seed(0)
    match sys.argv[1:]:
        case ["parity", binary]:
            with tempfile.TemporaryDirectory() as scratch:
                sys.exit(0 if parity(binary, Path(scratch)) else "They differ.")
        case ["time", data]:
            sys.exit(0 if time_to_target(Path(data)) else "It did not converge.")
        case _:
            sys.exit(__doc__)
