"""A held-out slab, where volumes are too few to spare one."""

import json
import shutil

import nibabel
import numpy as np
import pytest
from datasets import case, check, plain, save, scores, train
from program import ROOT, settings, shardseg, steps
from small_models import load, smooth_noise

FIRST_RELEASE = ROOT / "tests/fixtures/one-volume-run-1"
SHAPE = (12, 16, 60)
AUTO = {"data.validation": "auto"}
# Far turns, zooms and bends reach well beyond a patch.
WILD = {
    "data.augment": {
        "rotation": {"probability": 1, "range": [-180, 180]},
        "scaling": {"probability": 1, "range": [0.4, 2.5]},
        "elastic": {"probability": 1, "range": [0.1, 0.25]},
        "blur": 0.5,
    },
    "train.steps": 25,
    "data.batch": 4,
}


def textured(seed=0):
    noise = smooth_noise(SHAPE, seed)
    return 100 + 10 * noise, (noise > 0.3).astype(np.uint8)


def one_volume(root, image, label, **header):
    save(root / "images/stack.nii", image, **header)
    save(root / "labels/stack.nii", label, **header)
    return root


def regions(run):
    return [
        entry.get("region") for entry in json.loads((run / "summary.json").read_text())["metric_per_case"]
    ]


@pytest.mark.parametrize("values", [{}, {"data.normalize": "ct", "data.spacing": [1, 1, 0.7]}])
def test_nothing_of_the_slab_or_its_gap_reaches_the_weights(tmp_path, values):
    def weights_with_other_voxels(first):
        image, label = textured()
        image[..., first:], label[..., first:] = 5 * textured(1)[0][..., first:], textured(1)[1][..., first:]
        run = tmp_path / f"run{first}"
        train(one_volume(tmp_path / f"data{first}", image, label), run, AUTO | WILD | values)
        assert regions(run) == [{"first": [0, 0, 48], "end": list(SHAPE)}]
        return [step["loss"] for step in steps(run)], (run / "model.safetensors").read_bytes()

    untouched = weights_with_other_voxels(60)
    assert None not in untouched[0]
    assert weights_with_other_voxels(45) == untouched
    assert weights_with_other_voxels(44)[0] != untouched[0]


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_score_is_the_slabs_and_its_prediction_lies_in_place(tmp_path, ranks):
    image, label = textured()
    affine = np.array([[0, -2, 0, 7], [1, 0, 0, -3], [0, 0, 1.5, 11], [0, 0, 0, 1]])
    data, run = one_volume(tmp_path / "data", image, label, affine=affine), tmp_path / "run"
    said = train(data, run, {"data.validation": 0.25, "train.steps": 20, "optimizer.lr": 0.02}, ranks=ranks)
    assert "W 45:60 of stack with a gap of 3" in said.stderr
    found, truth = load(run / "validation/stack.nii") > 0, label[..., 45:] > 0
    dice = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    assert dice > 0.5 and f"slab's validation Dice: {dice:.4f}" in said.stdout
    expected = nibabel.load(data / "images/stack.nii").slicer[45:].affine
    np.testing.assert_allclose(nibabel.load(run / "validation/stack.nii").affine, expected, atol=1e-5)
    for pred, named in ((run, data), (run / "validation", data / "labels/stack.nii")):
        assert scores(tmp_path, pred, named)["foreground_mean"]["Dice"] == pytest.approx(dice, abs=1e-12)
    page = (run / "report.html").read_text()
    assert "held-out slab" in page and "No picture" not in page


def test_the_slab_goes_where_both_sides_have_foreground(tmp_path):
    image, label = textured()
    label[..., 30:] = 0
    assert "W 0:12 of stack" in check(one_volume(tmp_path, image, label)).stdout
    label[..., :20] = 0
    assert "W 0:2" in check(one_volume(tmp_path, image, label)).stdout
    thick = one_volume(tmp_path, *textured(), spacing=(20, 1, 1))
    assert "D 10:12 of stack with a gap of 4" in check(thick, {"data.validation_gap": 4}).stdout


def test_a_few_volumes_get_slabs_where_a_whole_one_is_too_much(tmp_path):
    data = plain(tmp_path / "data", 2)
    for values, split in (
        ({}, "1 for training and 1 for validation, by seeded fold 0"),
        ({"data.validation": 0.5}, "1 for training and 1 for validation, by data.validation"),
        ({"data.validation": 0.2}, "2 for training and 2 for validation, by held-out slabs"),
        ({"data.holdout": "slabs"}, "2 for training and 2 for validation, by held-out slabs"),
    ):
        assert split in check(data, values).stdout
    assert "Leave out data.fold" in check(data, {"data.holdout": "slabs", "data.fold": 1}, status=2).stderr


def test_validating_nothing_is_never_silent(tmp_path):
    assert "Nothing is validated" in check(plain(tmp_path, 1), {"data.holdout": "cases"}).stderr
    assert "too small for a slab" in check(tmp_path, {"data.validation_gap": 20}).stderr
    assert "warning" not in check(tmp_path, {"data.validation": 0}).stderr


def test_a_run_from_before_slabs_resumes_on_the_whole_volume(tmp_path):
    """Its checkpoint has no record of the training data, and it has learnt from what a slab would hold."""
    data = one_volume(tmp_path / "data", *case(0))
    train(data, tmp_path / "whole", {"model.widths": [4, 4]})
    shutil.copytree(FIRST_RELEASE, tmp_path / "run")
    said = shardseg(
        "train", "--data", data, "--out", tmp_path / "run", "--resume", *settings({"device": "cpu"})
    )
    assert "Nothing is validated" in said.stderr and "has changed" not in said.stderr
    assert not (tmp_path / "run/summary.json").exists()
    found, expected = ([step["loss"] for step in steps(tmp_path / name)] for name in ("run", "whole"))
    np.testing.assert_allclose(found, expected, rtol=1e-4, equal_nan=False)
