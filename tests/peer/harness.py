"""Writes small data sets and runs the shardseg binary on them."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy.ndimage import gaussian_filter

Case = tuple[np.ndarray, np.ndarray]  # image [C, D, H, W], labels [D, H, W]

# Ranks may outnumber cores, and they talk through shared memory only.
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
}


def random_case(rng: np.random.Generator, shape: list[int], channels: int, classes: int) -> Case:
    """Smooth blobs under noise, on a slope so that no two shards share their statistics."""
    fields = np.stack([gaussian_filter(rng.standard_normal(shape), 2) for _ in range(classes)])
    labels = fields.argmax(0)
    slope = sum(axis / n for axis, n in zip(np.indices(shape), shape, strict=True))
    image = np.stack(
        [labels * rng.uniform(0.5, 1) + slope + rng.standard_normal(shape) for _ in range(channels)]
    )
    return (image - image.mean()).astype(np.float32), labels.astype(np.uint8)


def save_nifti(path: Path, volume: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), path)


def write_dataset(root: Path, cases: list[Case], labels: dict[str, int]) -> None:
    """nnU-Net v2 layout."""
    for number, (image, label) in enumerate(cases):
        for channel, volume in enumerate(image):
            save_nifti(root / f"imagesTr/case{number}_{channel:04}.nii.gz", volume)
        save_nifti(root / f"labelsTr/case{number}.nii.gz", label)
    description = {
        "channel_names": {str(n): f"channel{n}" for n in range(len(cases[0][0]))},
        "labels": labels,
        "numTraining": len(cases),
        "file_ending": ".nii.gz",
    }
    (root / "dataset.json").write_text(json.dumps(description))


def command(binary: str, ranks: int, *arguments: object) -> list[str]:
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)] if ranks > 1 else []
    return [*launcher, binary, *map(str, arguments)]


def output_of(words: list[str]) -> str:
    done = subprocess.run(
        words, env=os.environ | MPI_ENVIRONMENT, capture_output=True, text=True, timeout=3600
    )
    if done.returncode != 0:
        raise RuntimeError(f"exited {done.returncode}: {done.stderr.strip()[-600:]}")
    return done.stdout


def run(binary: str, ranks: int, *arguments: object) -> str:
    return output_of(command(binary, ranks, *arguments))


def peak_megabytes(binary: str, ranks: int, *arguments: object) -> float:
    """The largest process's peak. A child inherits its parent's, hence the go-between."""
    go_between = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
    )
    printed = output_of([sys.executable, "-S", "-c", go_between, *command(binary, ranks, *arguments)])
    return int(printed.split()[-1]) / 1024


def set_flags(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def training_steps(run_folder: Path) -> list[dict[str, Any]]:
    lines = map(json.loads, (run_folder / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if "loss" in line]
