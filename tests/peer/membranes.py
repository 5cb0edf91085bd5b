"""Compares the membrane tools with membrain-seg's, and fails where they differ much.

usage: membranes.py BINARY        (needs: pip install membrain-seg)
"""

import json
import sys
import tempfile
from pathlib import Path

import mrcfile
import numpy as np
import torch
from harness import run
from membrain_seg.segmentation.skeletonize import skeletonization
from membrain_seg.segmentation.training.surface_dice import masked_surface_dice
from membrain_seg.tomo_preprocessing.matching_utils import px_matching_utils as matching
from scipy import ndimage

SHAPE = (100, 140, 160)


def shardseg(*arguments):
    run(sys.argv[1], 1, *arguments)


def membranes(seed, half_thickness=2.2):
    """Winding sheets, and each voxel's distance from their middle."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(SHAPE), 16)
    distance = ndimage.distance_transform_edt(field > 0) + ndimage.distance_transform_edt(field <= 0) - 0.5
    return distance < half_thickness, distance


def rescaling(folder):
    noise = np.random.default_rng(0).standard_normal(SHAPE)
    image = (ndimage.gaussian_filter(membranes(0)[0] * -1.0, 1) + noise / 2).astype(np.float32)
    mrcfile.write(folder / "image.mrc", image, voxel_size=8)
    for spacing, resize in ((10.5, matching.fourier_cropping), (6.5, matching.fourier_extend)):
        for smooths in (False, True):
            out = folder / f"{spacing}-{smooths}.mrc"
            shardseg(
                "rescale",
                "--input",
                folder / "image.mrc",
                "--spacing",
                spacing,
                "--out",
                out,
                *([] if smooths else ["--no-smoothing"]),
            )
            ours, theirs = (
                mrcfile.read(out),
                resize(image, matching.determine_output_shape(8, spacing, SHAPE), smooths),
            )
            theirs *= theirs.size / image.size  # It standardises afterwards, and so leaves this out.
            yield (
                f"rescale to {spacing}, smoothing {smooths}: relative error",
                (ours - theirs).std() / theirs.std(),
                0.03,
            )


def skeletons(folder):
    mask, distance = membranes(1)
    np.save(folder / "mask.npy", mask.astype(np.uint8))
    shardseg("skeletonize", "--input", folder / "mask.npy", "--out", folder / "skeleton.npy")
    inner = (slice(1, -1),) * 3  # It leaves the volume's faces empty.
    ours, theirs = np.load(folder / "skeleton.npy")[inner] > 0, skeletonization(mask, None, "cpu")[inner] > 0
    for name, one, other in (("ours", ours, theirs), ("theirs", theirs, ours)):
        print(f"{name}: {one.sum()} voxels, {np.mean(distance[inner][one] > 0.5):.3f} off the middle")
        far = ndimage.distance_transform_edt(~other)[one] > 1.5
        yield f"skeleton: share of {name} that has no neighbour in the other", far.mean(), 0.05


def surface_dice(folder):
    truth = membranes(2)[0].astype(np.uint8)
    predicted = np.roll(membranes(2, 3)[0], 2, 1) & (membranes(3)[1] > 4)
    truth[:, :, 130:] = 2
    np.save(folder / "truth.npy", truth)
    np.save(folder / "predicted.npy", predicted.astype(np.uint8))
    words = [
        "--pred",
        folder / "predicted.npy",
        "--truth",
        folder / "truth.npy",
        "--out",
        folder / "scores.json",
    ]
    shardseg("evaluate", *words, "--skeletons", "--ignore-label", 2, "--no-surfaces")
    ours = json.loads((folder / "scores.json").read_text())["foreground_mean"]["SkeletonDice"]
    logits, target = (
        torch.tensor(x, dtype=torch.float32)[None, None] for x in (predicted * 400 - 200, truth)
    )
    theirs = masked_surface_dice(logits, target, 2, 5, 1.0, binary_prediction=True).item()
    yield f"skeleton Dice {ours:.6f}: error", abs(ours - theirs), 1e-4


if __name__ == "__main__":
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for comparison in (rescaling, skeletons, surface_dice):
            for name, error, limit in comparison(Path(scratch)):
                print(f"{name} {error:.2g} {'ok' if error <= limit else 'FAIL'}", flush=True)
                passed &= bool(error <= limit)
    sys.exit(0 if passed else 1)
