"""Measures prediction and its metrics against PyTorch and MONAI. Exits with 1 if a figure misses its goal.

    python tests/peer/prediction.py exact|metrics|speed|memory

It needs torch, monai, nibabel, scipy and safetensors. SHARDSEG_BINARY names another build.
"""

import argparse
import itertools
import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from monai import metrics
from monai.inferers import sliding_window_inference

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/e2e"), str(ROOT / "python")]
from program import shardseg  # noqa: E402
from resource_use import measured  # noqa: E402
from shardseg_exchange.pytorch import load_module  # noqa: E402
from small_models import SmallModel, load, save, smooth_noise  # noqa: E402


def predict_words(folder, out, *flags):
    return [
        "predict",
        "--model",
        folder / "model",
        "--input",
        folder / "a.nii",
        "--out",
        folder / out,
        *flags,
    ]


def exact(folder, _):
    image = smooth_noise((120, 148, 172))
    save(folder / "a.nii", image)
    module = load_module(SmallModel(40, (8, 16, 32), patch=(64, 64, 64)).save(folder / "model"))
    expected = module(torch.from_numpy(image)[None, None])[0].argmax(0).numpy()
    shares = []
    for budget, ranks in itertools.product(("300M", "2G"), (1, 3)):
        out, flags = f"{budget}-{ranks}", ["--mode", "exact", "--memory", budget, "--set", "precision=fp32"]
        log = shardseg(*predict_words(folder, out, *flags), ranks=ranks).stderr
        shares.append(np.mean(load(folder / out / "a.nii") == expected))
        print(f"{budget}, {ranks} rank(s), {re.search('[0-9]+ blocks?', log)[0]}: {shares[-1]:.5%} agree")
    return min(shares) >= 0.9999


def scores(folder, _):
    spacing, tolerance, differences = (3.0, 0.75, 1.25), 2.0, {}
    for seed in range(4):
        fields = [smooth_noise((40, 90, 75), seed + offset) for offset in (0, 10)]
        masks = [np.digitize(fields[0] + share * fields[1], [0.8, 1.6, 3]) for share in (0.3 + seed, 0)]
        for name, mask in zip(("pred", "truth"), masks, strict=True):
            save(folder / f"{name}.nii", mask.astype(np.uint8), spacing)
        words = ["--pred", folder / "pred.nii", "--truth", folder / "truth.nii", "--tolerance", tolerance]
        shardseg("evaluate", *words, "--out", folder / "scores.json")
        ours = json.loads((folder / "scores.json").read_text())["mean"]

        pair = [torch.nn.functional.one_hot(torch.from_numpy(m)[None]).movedim(-1, 1)[:, 1:] for m in masks]
        confusion = metrics.get_confusion_matrix(*pair)
        theirs = {
            "Dice": metrics.compute_dice(*pair),
            "IoU": metrics.compute_iou(*pair),
            "Precision": metrics.compute_confusion_matrix_metric("precision", confusion),
            "Recall": metrics.compute_confusion_matrix_metric("recall", confusion),
            "HD95": metrics.compute_hausdorff_distance(*pair, True, percentile=95, spacing=spacing),
            "SurfaceDice": metrics.compute_surface_dice(*pair, [tolerance] * 3, True, spacing=spacing),
        }
        for (key, values), label in itertools.product(theirs.items(), (1, 2, 3)):
            differences.setdefault(key, []).append(abs(ours[str(label)][key] - values[0, label - 1].item()))
    for key, values in differences.items():
        print(f"{key}: differs by at most {np.max(values):.1e}")
    return np.max(list(differences.values())) <= 1e-4


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(folder, options):
    """shardseg's time is that of the whole command. MONAI's leaves out starting, reading and writing."""
    patch, image = (64, 64, 64), smooth_noise((options.size,) * 3)
    save(folder / "a.nii", image)
    model = SmallModel(options.classes, options.widths, options.norm, patch).save(folder / "model")

    def monai(volume, bf16, layout, batch):
        module = load_module(model).to(memory_format=layout)

        def network(x):
            return module(x.contiguous(memory_format=layout))

        def run():
            with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
                x = torch.from_numpy(volume)[None, None]
                sliding_window_inference(x, patch, batch, network, overlap=0.5, mode="gaussian").argmax(1)

        return seconds(run)

    choices = itertools.product((False, True), (torch.contiguous_format, torch.channels_last_3d), (1, 2))
    best = min(choices, key=lambda choice: min(monai(image[:96, :64, :64], *choice) for _ in range(2)))
    times = [
        (
            seconds(lambda n=n: shardseg(*predict_words(folder, f"{n}", "--mode", "tiles"))),
            monai(image, *best),
        )
        for n in range(options.repeats)
    ]
    ours, theirs = zip(*times, strict=True)
    for name, each in (("shardseg", ours), (f"MONAI (bf16, layout, batch = {best})", theirs)):
        print(f"{name}: {statistics.median(each):.2f} s, from {min(each):.2f} to {max(each):.2f}")
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"{ratio:.2f}x as fast, on {torch.get_num_threads()} threads")
    return ratio >= 1.3


def memory(folder, _):
    """Times are the process's CPU seconds, which other jobs disturb less than the clock."""
    SmallModel(40, (8, 16), patch=(64, 64, 64)).save(folder / "model")
    passed, costs = True, {}
    for size, mode in itertools.product((256, 512), ("tiles", "exact")):
        save(folder / "a.nii", np.tile(smooth_noise((128,) * 3), (size // 128,) * 3))
        use = measured(*predict_words(folder, f"{mode}{size}", "--mode", mode, "--memory", "2G"))
        # Exact tiles grow with the budget, so the work is counted in patches' worth of the volume.
        tiles = (size // 32 - 1) ** 3 if mode == "tiles" else (size // 64) ** 3
        costs[size, mode] = use.cpu_seconds / tiles
        print(f"{size}^3, {re.search('.* mode: .*', use.log)[0]}")
        print(
            f"  peak {use.megabytes} MiB, {use.cpu_seconds:.1f} s, {1000 * costs[size, mode]:.1f} ms per tile"
        )
        passed &= use.megabytes <= 2048 and costs[size, mode] <= 1.15 * costs[256, mode]
    return passed


def main():
    checks = {"exact": exact, "metrics": scores, "speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    timing = parser.add_argument_group("speed")
    timing.add_argument("--widths", type=int, nargs="+", default=[16, 32, 64])
    timing.add_argument("--norm", choices=["batch", "instance"], default="batch")
    timing.add_argument("--classes", type=int, default=3)
    timing.add_argument("--size", type=int, default=128)
    timing.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        return 0 if checks[options.check](Path(folder), options) else 1


if __name__ == "__main__":
    sys.exit(main())
