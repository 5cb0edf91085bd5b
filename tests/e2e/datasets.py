"""Small data sets in every layout, and short runs on them."""

import json

import mrcfile
import nibabel
import numpy as np
import tifffile
from program import settings, shardseg, steps

LABELS = {"background": 0, "core": 1, "rim": 2}
TINY = {
    "data.patch": [8, 8, 8],
    "data.batch": 2,
    "data.validation": 0,
    "model.widths": [8, 8],
    "train.steps": 4,
    "precision": "fp32",
    "device": "cpu",
}


def case(seed, shape=(10, 12, 14)):
    """An image and its labels, as [D, H, W]."""
    rng = np.random.default_rng(seed)
    radius = np.linalg.norm(np.indices(shape).T - rng.uniform(0.3, 0.7, 3) * shape, axis=-1).T
    label = np.select([radius < 2.5, radius < 4], [1, 2]).astype(np.uint8)
    return (50 + 20 * label + rng.integers(0, 30, shape)).astype(np.float32), label


def save(path, voxels, spacing=(1, 1, 1), affine=None, unit="mm"):
    path.parent.mkdir(parents=True, exist_ok=True)
    name = path.name.lower()
    if ".nii" in name:
        image = nibabel.Nifti1Image(voxels.T, np.diag([*spacing[::-1], 1]) if affine is None else affine)
        image.header.set_xyzt_units(unit)
        lower = path.with_name(name)
        nibabel.save(image, lower)
        lower.rename(path)
    elif name.endswith(".mrc"):
        mrcfile.write(path, voxels.astype(np.float32), voxel_size=spacing[::-1], overwrite=True)
    elif name.endswith(".tif"):
        tifffile.imwrite(path, voxels, photometric="minisblack")
    else:
        np.save(path, voxels)


def plain(root, count=3, ending=".nii.gz", change=lambda image, label: (image, label), **header):
    for number in range(count):
        for folder, voxels in zip(("images", "labels"), change(*case(number)), strict=True):
            save(root / folder / f"case{number}{ending}", voxels, **header)
    return root


def describe(root, labels=LABELS, channels=("MRI",), **more):
    description = {"channel_names": dict(enumerate(channels)), "labels": labels, **more}
    (root / "dataset.json").write_text(json.dumps(description))
    return root


def train(data, run, values=None, **options):
    return shardseg("train", "--data", data, "--out", run, *settings(TINY | (values or {})), **options)


def losses(data, values=None, **options):
    run = data.parent / f"run{len(list(data.parent.iterdir()))}"
    train(data, run, values, **options)
    found = [step["loss"] for step in steps(run)]
    assert found and None not in found
    return found


def plan(data, values=None, *flags):
    words = settings({"device": "cpu"} | (values or {}))
    return json.loads(shardseg("plan", "--data", data, "--json", *words, *flags).stdout)


def validated_cases(data, values):
    run = data.parent / f"run{len(list(data.parent.iterdir()))}"
    train(data, run, {"train.steps": 1, "data.validation": "auto"} | values)
    return sorted(path.name.split(".")[0] for path in (run / "validation").glob("[!.]*"))


def check(data, values=None, **options):
    return shardseg("check", data, *settings(values or {}), **options)


def scores(folder, pred, truth, *flags):
    shardseg("evaluate", "--pred", pred, "--truth", truth, "--out", folder / "scores.json", *flags)
    return json.loads((folder / "scores.json").read_text())
