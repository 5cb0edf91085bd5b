"""Trains the quick recipe on the Decathlon's hippocampus task in several variants, and prints each Dice.

usage: hippocampus.py BINARY DATASET [VARIANT...]

The data set needs a splits_final.json. `scribbles` labels every fifth slice of the training cases only, and
is scored against the full labels.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np

IGNORE = 3
RECIPE = {
    "data": {"patch": [32, 48, 32], "batch": 4, "augment": "none"},
    "model": {"widths": [16, 32, 64], "norm": "batch", "deep_supervision": False},
    "loss": {"kind": "softmax", "batch_dice": True},
    "optimizer": {"kind": "adamw", "lr": 0.003, "weight_decay": 0.0001, "clip": 12, "schedule": "poly"},
    "train": {"steps": 400, "seed": 1},
}
VARIANTS = {
    "auto-rate": ["optimizer.lr=auto"],
    "scribbles": [f"data.ignore_label={IGNORE}"],
    "fp16": ["precision=fp16"],
    "fp32": ["precision=fp32"],
    "bf16": ["precision=bf16"],
} | {name: [f"cpu.convolution={name}"] for name in ("direct", "winograd", "winograd4", "gathered")}


def with_sparse_labels(data, copy):
    shutil.copytree(data, copy, copy_function=shutil.copyfile)
    for name in json.loads((data / "splits_final.json").read_text())[0]["train"]:
        path = copy / f"labelsTr/{name}.nii.gz"
        image = nibabel.load(path)
        labels = np.asanyarray(image.dataobj).astype(np.uint8)
        labels[:, :, np.arange(labels.shape[2]) % 5 != 0] = IGNORE
        nibabel.save(nibabel.Nifti1Image(labels, image.affine), path)
    return copy


def dice_of(binary, data, variant, folder):
    if variant == "scribbles":
        data = with_sparse_labels(data, folder / "data")
    (folder / "recipe.json").write_text(json.dumps(RECIPE))
    flags = [word for setting in VARIANTS[variant] for word in ("--set", setting)]
    words = [binary, "train", folder / "recipe.json", "--data", data, "--out", folder / "run", *flags]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    return json.loads((folder / "run/summary.json").read_text())["foreground_mean"]["Dice"]


if __name__ == "__main__":
    for chosen in sys.argv[3:] or VARIANTS:
        with tempfile.TemporaryDirectory() as scratch:
            print(
                f"{chosen:10} {dice_of(sys.argv[1], Path(sys.argv[2]), chosen, Path(scratch)):.4f}",
                flush=True,
            )
