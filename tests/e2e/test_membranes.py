"""Rescaling, skeletons, the skeleton Dice and uncertainty."""

import itertools

import mrcfile
import numpy as np
import pytest
from datasets import save, scores
from program import shardseg
from scipy import ndimage
from small_models import SmallModel, load, smooth_noise


def rescaled(folder, image, *flags, spacing=(8, 8, 8)):
    save(folder / "in.mrc", image, spacing)
    shardseg("rescale", "--input", folder / "in.mrc", "--out", folder / "out.mrc", *flags)
    with mrcfile.open(folder / "out.mrc") as file:
        return file.data.copy(), file.voxel_size.tolist()[::-1]


@pytest.mark.parametrize("spacing", [11, 5])
def test_rescaling_is_fouriers(tmp_path, spacing):
    image = smooth_noise((31, 41, 53)) + 5
    found, voxel = rescaled(tmp_path, image, "--spacing", spacing, "--no-smoothing")
    shape = tuple(round(n * 8 / spacing) + round(n * 8 / spacing) % 2 for n in image.shape)
    expected = image
    for axis, length in enumerate(shape):
        before = expected.shape[axis]
        frequencies = np.arange(min(length, before)) - min(length, before) // 2
        spectrum = np.take(np.fft.fft(expected, axis=axis), frequencies, axis) / before
        waves = np.exp(2j * np.pi * np.outer(frequencies, np.arange(length)) / length)
        expected = np.moveaxis(np.tensordot(spectrum, waves, (axis, 0)).real, -1, axis)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.multiply(voxel, shape) == pytest.approx(np.multiply(image.shape, 8))


def test_smoothing_fades_only_the_highest_frequencies(tmp_path):
    d, _, w = np.indices((100, 80, 100))
    slow, fast = np.cos(2 * np.pi * 5 * w / 100), np.cos(2 * np.pi * 39 * d / 100)
    found = rescaled(tmp_path, slow + fast, "--spacing", 10)[0]
    np.testing.assert_allclose(
        found, np.broadcast_to(np.cos(2 * np.pi * 5 * np.arange(80) / 80), (80, 64, 80)), atol=0.02
    )


def test_labels_go_back_onto_their_image(tmp_path):
    ball = np.linalg.norm(np.indices((40, 50, 60)).T - [25, 30, 45], axis=-1).T < 11
    small = rescaled(tmp_path, ball, "--spacing", 12, "--no-smoothing")[0]
    save(tmp_path / "labels.npy", (small > 0.5) * (2**24 + 1))
    words = ["rescale", "--input", tmp_path / "labels.npy", "--like", tmp_path / "in.mrc", "--out"]
    shardseg(*words, tmp_path / "back.npy")
    back = np.load(tmp_path / "back.npy")
    assert set(np.unique(back)) == {0, 2**24 + 1}
    assert ndimage.center_of_mass(back) == pytest.approx(ndimage.center_of_mass(ball), abs=0.3)
    assert "would round" in shardseg(*words, tmp_path / "back.mrc", status=2).stderr


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("in.mrc", ["--spacing", 0.8], "in the unit of"),
        ("in.mrc", ["--spacing", "0"], "is no spacing"),
        ("in.mrc", [], "either --spacing"),
        ("in.npy", ["--spacing", 2], "--from"),
        ("nan.npy", ["--spacing", 2, "--from", 1], "NaN"),
    ],
)
def test_rescaling_refuses(tmp_path, name, flags, said):
    save(tmp_path / name, np.full((8, 8, 8), np.nan if "nan" in name else 1), (8, 8, 8))
    done = shardseg("rescale", "--input", tmp_path / name, "--out", tmp_path / "out.mrc", *flags, status=2)
    assert said in done.stderr and [path.name for path in tmp_path.iterdir()] == [name]


def shell_radius(shape=(150, 70, 70)):
    return np.linalg.norm(np.indices(shape).T - [118.3, 35.2, 34.6], axis=-1).T


def test_a_skeleton_is_the_closed_middle_of_a_membrane(tmp_path):
    radius = shell_radius()
    membranes = np.abs(radius - 25) < 3
    membranes[20:24] = True
    save(tmp_path / "in.mrc", membranes, (10, 10, 10))
    for ranks in (1, 2):
        shardseg(
            "skeletonize", "--input", tmp_path / "in.mrc", "--out", tmp_path / f"{ranks}.npy", ranks=ranks
        )
    skeleton = np.load(tmp_path / "1.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "2.npy"), skeleton)
    assert (skeleton[:40].sum(0) == 1).all() and skeleton[21:23].sum() == skeleton[:40].sum()
    skeleton[:40] = 0
    assert np.abs(radius[skeleton == 1] - 25).max() < 1
    assert ndimage.distance_transform_edt(skeleton == 0)[np.abs(radius - 25) < 0.3].max() <= 1
    assert (
        "is not replaced"
        in shardseg(
            "skeletonize", "--input", tmp_path / "in.mrc", "--out", tmp_path / "in.mrc", status=2
        ).stderr
    )


def soft_skeleton(mask):
    image = 1.5 * ndimage.gaussian_filter(mask.astype(float), 2, mode="constant", truncate=3.5)
    skeleton = np.zeros_like(image)
    for _ in range(6):
        eroded = ndimage.minimum_filter(image, 3)
        skeleton += np.maximum((image - ndimage.maximum_filter(eroded, 3)) * (1 - skeleton), 0)
        image = eroded
    return skeleton


def test_the_skeleton_dice_forgives_thickness_and_not_holes(tmp_path):
    radius = shell_radius()
    truth = (np.abs(radius - 25) < 2).astype(np.uint8)
    predictions = {"thick": np.abs(radius - 25) < 4, "holed": (truth == 1) & (np.arange(70) < 48)}
    truth[:, :20] = 2
    for name, mask in predictions.items():
        save(tmp_path / f"truth/{name}.npy", truth)
        save(tmp_path / f"pred/{name}.npy", mask.astype(np.uint8))
    summary = scores(tmp_path, tmp_path / "pred", tmp_path / "truth", "--skeletons", "--ignore-label", 2)
    found = {case["case"]: case["metrics"]["1"] for case in summary["metric_per_case"]}
    for name, mask in predictions.items():
        own, true = soft_skeleton(mask) * (truth != 2), soft_skeleton(truth == 1) * (truth != 2)
        precision, recall = (
            (own[truth == 1].sum() + 1) / (own.sum() + 1),
            (true[mask].sum() + 1) / (true.sum() + 1),
        )
        assert found[name]["SkeletonDice"] == pytest.approx(
            2 * precision * recall / (precision + recall), abs=1e-5
        )
    assert found["thick"]["Dice"] < found["holed"]["Dice"]
    assert found["thick"]["SkeletonDice"] > found["holed"]["SkeletonDice"]


@pytest.mark.parametrize(("output", "classes"), [("softmax", 3), ("sigmoid", 2), ("softmax", 11)])
def test_uncertainty_is_the_variance_among_all_passes(tmp_path, output, classes):
    models = [SmallModel(classes, seed=seed, output=output) for seed in (0, 1)]
    image = smooth_noise((12, 14, 16))
    save(tmp_path / "in/a.nii", image)
    words = [
        "predict",
        "--input",
        tmp_path / "in",
        "--mode",
        "exact",
        "--set",
        "precision=fp32",
        "--probabilities",
    ]
    for number, model in enumerate(models):
        words += ["--model", model.save(tmp_path / f"model{number}")]
    shardseg(*words, "--mirror", "--out", tmp_path / "plain")
    shardseg(*words, "--mirror", "--out", tmp_path / "out", "--uncertainty")
    flips = [axes for count in range(4) for axes in itertools.combinations((1, 2, 3), count)]
    passes = [
        m.probabilities(np.flip(m.forward(np.flip(image[None], axes)), axes))
        for m in models
        for axes in flips
    ]
    np.testing.assert_allclose(
        load(tmp_path / "out/uncertainty/a.nii"), np.var(passes, 0, ddof=1).max(0), atol=1e-4
    )
    np.testing.assert_allclose(
        *(load(tmp_path / out / "probabilities/a_0000.nii") for out in ("out", "plain")), atol=1e-5
    )
    shardseg(*words, "--out", tmp_path / "out")
    assert not (tmp_path / "out/uncertainty/a.nii").exists()
    assert "--mirror" in shardseg(*words[:-2], "--out", tmp_path / "one", "--uncertainty", status=2).stderr


@pytest.mark.parametrize("flags", [[], ["--objects"], ["--format", ".nii.gz"]])
def test_a_large_volume_has_an_uncertainty_too(tmp_path, flags):
    image = smooth_noise((130, 128, 128))
    save(tmp_path / "in/a.nii", image)
    models = [SmallModel(seed=seed) for seed in (0, 1)]
    words = [
        word for n, model in enumerate(models) for word in ("--model", model.save(tmp_path / f"model{n}"))
    ]
    shardseg(
        "predict",
        *words,
        "--input",
        tmp_path / "in",
        "--out",
        tmp_path / "out",
        "--mode",
        "exact",
        "--uncertainty",
        "--set",
        "precision=fp32",
        *flags,
        ranks=2,
    )
    corner = [model.probabilities(model.forward(image[None, -32:, -32:, -32:])) for model in models]
    found = load(next(tmp_path.glob("out/uncertainty/a.nii*")))
    np.testing.assert_allclose(
        found[-16:, -16:, -16:], np.var(corner, 0, ddof=1).max(0)[16:, 16:, 16:], atol=1e-4
    )
