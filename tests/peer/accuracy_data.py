"""Makes the data sets of docs/accuracy.md that are not public as they are.

usage: accuracy_data.py PUBLIC OUT, where PUBLIC holds the folders acdc and hippocampus.
"""

import json
import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

ACDC_SPACING = [1.5, 1.5, 10]
ACDC_HELD_OUT = ("017", "037", "057", "077", "097")


def acdc_split(acdc):
    names = sorted(path.stem for path in acdc.glob("*.h5"))
    held_out = [name for name in names if name[7:10] in ACDC_HELD_OUT]
    return {"train": [name for name in names if name not in held_out], "val": held_out}


def save_case(root, name, image, label, affine):
    for path, voxels in ((f"imagesTr/{name}_0000", image), (f"labelsTr/{name}", label)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(voxels.T, affine), root / f"{path}.nii.gz")


def describe(root, classes, split):
    labels = {"background": 0} | {f"label {number}": number for number in range(1, classes)}
    description = {"channel_names": {"0": "MRI"}, "labels": labels, "file_ending": ".nii.gz"}
    description["numTraining"] = len(split["train"] + split["val"])
    (root / "dataset.json").write_text(json.dumps(description))
    (root / "splits_final.json").write_text(json.dumps([split]))


def acdc_as_nifti(acdc, root, slanted):
    """With a thick spacing and, if `slanted`, each scan turned any way in space."""
    for number, path in enumerate(sorted(acdc.glob("*.h5"))):
        affine = np.diag([*ACDC_SPACING, 1.0])
        if slanted:
            affine[:3, :3] = Rotation.random(random_state=number).as_matrix() @ affine[:3, :3]
        with h5py.File(path) as file:
            save_case(root, path.stem, file["image"][:], file["label"][:].astype(np.uint8), affine)
    describe(root, 4, acdc_split(acdc))


def pair_layout(rng, pairs):
    """Centres and radii of blobs that do not touch, in one half of a ball of radius 1."""
    blobs = []
    while len(blobs) < pairs:
        centre, radii = rng.uniform([-0.8, -0.8, 0.1], 0.8), rng.uniform(0.08, 0.2, 3)
        inside = np.linalg.norm(centre) + radii.max() < 0.95 and centre[2] > radii[2]
        if inside and all(np.linalg.norm((centre - c) / (radii + r)) > 1.05 for c, r in blobs):
            blobs.append((centre, radii))
    return blobs


def left_and_right_pairs(root, pairs=20, cases=15, shape=(72, 88, 80)):
    """A head with pairs of blobs. Both of a pair look alike, and so do every five pairs."""
    rng = np.random.default_rng(0)
    blobs = pair_layout(rng, pairs)
    numbers = rng.permutation(2 * pairs) + 1
    grid = (np.indices(shape).T - (np.array(shape) - 1) / 2).transpose(2, 1, 0, 3) / shape * 2.2
    for case in range(cases):
        turn = Rotation.from_rotvec(rng.normal(0, 0.06, 3)).as_matrix()
        at = grid @ turn / rng.uniform(0.92, 1.04, 3) + rng.normal(0, 0.03, 3)
        image = np.where(np.linalg.norm(at, axis=-1) < 1, 100.0, 10.0)
        label = np.zeros(shape, np.uint8)
        for number, (pair, side) in zip(numbers, np.ndindex(pairs, 2), strict=True):
            centre, radii = blobs[pair]
            centre = centre * [1, 1, 1 - 2 * side] + rng.normal(0, 0.015, 3)
            blob = np.linalg.norm((at - centre) / radii / rng.uniform(0.9, 1.1), axis=-1) < 1
            image[blob], label[blob] = [40, 150, 180, 210][pair % 4], number
        image = gaussian_filter(image, 0.6) + rng.normal(0, 10, shape)
        save_case(root, f"head{case:02}", image.astype(np.float32), label, np.eye(4))
    names = [f"head{case:02}" for case in range(cases)]
    describe(root, 2 * pairs + 1, {"train": names[3:], "val": names[:3]})


def hippocampus_for_nnunet(decathlon, root):
    for image in sorted((decathlon / "imagesTr").glob("*.nii.gz")):
        name = image.name.removesuffix(".nii.gz")
        voxels, label = (nibabel.load(decathlon / f"{kind}Tr" / image.name) for kind in ("images", "labels"))
        save_case(root, name, voxels.get_fdata(dtype="f4").T, label.get_fdata().T.astype("u1"), voxels.affine)
    describe(root, 3, json.loads((decathlon / "splits_final.json").read_text())[0])


if __name__ == "__main__":
    public, out = map(Path, sys.argv[1:])
    acdc_as_nifti(public / "acdc", out / "acdc-straight", slanted=False)
    acdc_as_nifti(public / "acdc", out / "acdc-slanted", slanted=True)
    hippocampus_for_nnunet(public / "hippocampus", out / "hippocampus")
    left_and_right_pairs(out / "pairs")
