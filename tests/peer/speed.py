"""Times a training step in shardseg (bf16) and in PyTorch, in turns, and prints the ratios.

The sizes small, medium and large are U-Nets, and mednext and segresnet are MONAI's own modules.
PyTorch runs eager. Its time is that of the fastest precision and layout that `compare` tries, and its memory
that of the leanest, counting only the growth past its imports. shardseg's memory is a rank's whole process.

usage: speed.py BINARY [--size SIZE] [--rounds N] [--shards N] [--set key=value]...
"""

from __future__ import annotations

import argparse
import itertools
import json
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import output_of, peak_megabytes, random_case, set_flags, training_steps, write_dataset

WARM_UP = 1
SIZES = {  # patch, batch, widths, steps
    "small": ([32, 48, 32], 4, [16, 32, 64], 12),
    "medium": ([64, 64, 64], 2, [32, 64, 128, 256], 5),
    "large": ([128, 128, 128], 1, [32, 64, 128, 256, 320], 4),
    "mednext": ([64, 64, 64], 2, [32, 64, 128, 256, 512], 4),  # MedNeXt-S
    "segresnet": ([64, 64, 64], 2, [32, 64, 128, 256], 4),
}


def config_of(size: str) -> dict:
    patch, batch, widths, steps = SIZES[size]
    kind = {"block": size} if size in ("mednext", "segresnet") else {"norm": "batch"}
    return {
        "data": {"patch": patch, "batch": batch, "validation": 0, "augment": "none"},
        "model": {"widths": widths, "deep_supervision": False} | kind,
        "loss": {"kind": "softmax", "batch_dice": True},
        "optimizer": {"kind": "sgd", "lr": 0.01, "momentum": 0.99, "weight_decay": 3e-5, "clip": 12},
        "train": {"steps": steps},
        "precision": "bf16",
        "device": "cpu",
    }


def pytorch_steps(config: dict, precision: str, layout: str, steps: int) -> None:
    """Runs in a child process, so that its memory is its own. Prints seconds per step and megabytes."""
    import torch
    from networks import monai_network
    from unet import build_network, build_optimizer, loss_of

    memory_format = torch.channels_last_3d if layout == "last" else torch.contiguous_format
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    shape = [config["data"]["batch"], *config["data"]["patch"]]
    images = torch.randn(shape).unsqueeze(1).contiguous(memory_format=memory_format)
    labels = torch.randint(3, shape)
    build = monai_network if "block" in config["model"] else build_network
    net = build(config["model"], 1, 3).to(memory_format=memory_format)
    optimizer = build_optimizer(net, config["optimizer"])
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            logits = net(images)
        loss_of(logits.float(), labels, config["loss"]).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), config["optimizer"]["clip"])
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(json.dumps([statistics.median(seconds[WARM_UP:]), grown / 1024]))


def measure_pytorch(size: str, way: tuple[str, str], steps: int) -> list[float]:
    return json.loads(output_of([sys.executable, "-B", __file__, "pytorch", size, *way, str(steps)]))


def pytorch_precisions() -> list[str]:
    """Without oneDNN's bf16, as on AVX2, PyTorch falls back to code that is 80 times slower, and larger."""
    probe = "import torch; print(torch.ops.mkldnn._is_mkldnn_bf16_supported())"
    return ["bf16", "fp32"] if output_of([sys.executable, "-c", probe]).strip() == "True" else ["fp32"]


def prepare(folder: Path, size: str) -> None:
    config, rng = config_of(size), np.random.default_rng(0)
    cases = [random_case(rng, config["data"]["patch"], 1, 3) for _ in range(config["data"]["batch"])]
    write_dataset(folder / "data", cases, {"background": 0, "a": 1, "b": 2})
    (folder / "config.json").write_text(json.dumps(config))


def measure_shardseg(binary: str, folder: Path, shards: int, settings: list[str]) -> list[float]:
    """Seconds per step and megabytes, on a prepared folder, split along depth."""
    out = Path(tempfile.mkdtemp(dir=folder)) / "run"
    flags = set_flags([f"parallel.shards=[{shards},1,1]", *settings])
    peak = peak_megabytes(
        binary, shards, "train", folder / "config.json", "--data", folder / "data", "--out", out, *flags
    )
    return [statistics.median(step["seconds"] for step in training_steps(out)[WARM_UP:]), peak]


def compare(binary: str, size: str, rounds: int, shards: int, settings: list[str]) -> tuple[float, float]:
    """Median speed-up over PyTorch, and median share of its memory."""
    # Channels last suits a U-Net, but not every depthwise convolution or group norm.
    layouts = ["last", "first"] if "block" in config_of(size)["model"] else ["last"]
    ways = itertools.product(pytorch_precisions(), layouts)
    probes = {way: measure_pytorch(size, way, WARM_UP + 1) for way in ways}
    fastest = min(probes, key=lambda way: probes[way][0])
    leanest = min(megabytes for _, megabytes in probes.values())
    speed_ups, shares = [], []
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), size)
        for _ in range(rounds):
            seconds, megabytes = measure_shardseg(binary, Path(folder), shards, settings)
            theirs, _ = measure_pytorch(size, fastest, SIZES[size][3])
            print(
                f"shardseg {seconds:.3f} s {megabytes:.0f} MB   "
                f"PyTorch {theirs:.3f} s ({fastest[0]}, channels {fastest[1]}) {leanest:.0f} MB",
                flush=True,
            )
            speed_ups.append(theirs / seconds)
            shares.append(megabytes / leanest)
    speed_up, share = statistics.median(speed_ups), statistics.median(shares)
    print(
        f"{size}: {speed_up:.2f}x PyTorch's speed ({min(speed_ups):.2f} to {max(speed_ups):.2f}), "
        f"{share:.2f}x its memory"
    )
    return speed_up, share


if __name__ == "__main__":
    if sys.argv[1:2] == ["pytorch"]:
        pytorch_steps(config_of(sys.argv[2]), sys.argv[3], sys.argv[4], int(sys.argv[5]))
    else:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("binary")
        parser.add_argument("--size", choices=SIZES, default="medium")
        parser.add_argument("--rounds", type=int, default=5)
        parser.add_argument("--shards", type=int, default=1)
        parser.add_argument("--set", action="append", default=[])
        options = parser.parse_args()
        compare(options.binary, options.size, options.rounds, options.shards, options.set)
