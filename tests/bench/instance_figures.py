"""Trains on ids with no config but the task, scores a held-out volume, and shows what each output is worth.

usage: instance_figures.py FOLDER MINUTES [IMAGE IDS [TEST_IMAGE TEST_IDS]]

Without volumes it makes nuclei up. With one pair of TIFFs, it holds out the last 30% along H. A run that
is in FOLDER already is kept.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tifffile

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
from objects import nuclei
from program import settings, shardseg
from shardseg_exchange import load_model, save_model

# The output that stands in for each of the eight. None is a constant 0.5.
VARIANTS = {
    "cores and joins": range(8),
    "joins alone": [0, None, *range(2, 8)],
    "cores alone": [0] + [1] * 7,
    "the mask alone": [0] * 8,
}


def volumes(folder, given):
    """The paths of four volumes, and further flags for predict."""
    if len(given) == 4:
        return given, []
    flags = []
    if given:
        image, ids = map(tifffile.imread, given)
        cut = round(0.7 * ids.shape[1])
        arrays = [image[:, : cut - 2], ids[:, : cut - 2], image, ids[:, cut:]]
        flags = ["--region", f"0:{ids.shape[0]},{cut}:{ids.shape[1]},0:{ids.shape[2]}"]
    else:
        arrays = [*nuclei((64, 96, 96), 400, 7.5, seed=1), *nuclei((64, 96, 96), 400, 7.5, seed=2)]
    paths = [folder / f"{name}.npy" for name in ("image", "ids", "test", "test-ids")]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    return paths, flags


def scored(folder, model, image, ids, *flags):
    out = folder / "out"
    shardseg("predict", "--model", model, "--input", image, "--out", out, "--format", ".npy", *flags)
    shardseg(
        "evaluate", "--instances", "--pred", next(out.glob("*.npy")), "--truth", ids, "--out", out / "s.json"
    )
    return json.loads((out / "s.json").read_text())["metric_per_case"][0]["instances"]


def with_outputs(run, sources, path):
    model = load_model(run)
    for name in ("head.0.weight", "head.0.bias"):
        rows = model.weights[name]
        model.weights[name] = np.stack(
            [rows[0] * 0 if source is None else rows[source] for source in sources]
        )
    save_model(model, path)
    return path


def show(name, scores):
    print(f"{name}: F1 {scores['F1']:.3f}, adapted Rand error {scores['AdaptedRandError']:.3f},", end=" ")
    print(f"{scores['TP']} of {scores['n_ref']} found, {scores['n_pred']} predicted", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (image, ids, *test), flags = volumes(folder, sys.argv[3:])
    run = folder / "run"
    if not run.exists():
        keys = settings({"data.task": "instances", "train.max_minutes": float(sys.argv[2])})
        shardseg("train", "--image", image, "--label", ids, "--out", run, *keys, timeout=None)
    show(f"as fitted, {load_model(run).stored['decoding']}", scored(folder, run, *test, *flags))
    for name, sources in VARIANTS.items():
        model = with_outputs(run, sources, folder / "variant.safetensors")
        trials = [
            scored(folder, model, *test, *flags, *settings({"predict.merge_threshold": tenths / 10}))
            for tenths in range(2, 10)
        ]
        show(f"{name}, at its best threshold", max(trials, key=lambda scores: scores["Score"]))
