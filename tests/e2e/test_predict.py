"""What `predict` computes, against NumPy."""

import re

import nibabel
import numpy as np
import pytest
from program import shardseg
from scipy import ndimage
from small_models import SmallModel, load, save, smooth_noise

SHAPE = (21, 18, 27)


def predict(folder, models, *flags, ranks=1, out="out"):
    """Labels, probabilities and the log for folder/in/a*.nii."""
    words = ["--input", folder / "in", "--out", folder / out, "--probabilities", "--set", "precision=fp32"]
    for number, model in enumerate(models):
        words += ["--model", model.save(folder / f"{number}.safetensors")]
    done = shardseg("predict", *words, *flags, ranks=ranks)
    probabilities = [load(path) for path in sorted((folder / out / "probabilities").iterdir())]
    return load(folder / out / "a.nii"), np.stack(probabilities), done.stderr


def given(folder, shape=SHAPE, **geometry):
    image = smooth_noise(shape)
    save(folder / "in/a.nii", image, **geometry)
    return image[None]


def assert_predicts(result, expected):
    labels, probabilities, _ = result
    np.testing.assert_allclose(probabilities, expected, atol=1e-4, equal_nan=False)
    assert len(np.unique(labels)) > 1
    assert np.mean(labels == expected.argmax(0)) > 0.9995


@pytest.mark.parametrize(
    ("shape", "classes", "norm", "overlap", "ranks"),
    [
        (SHAPE, 3, "batch", 0.5, 1),
        (SHAPE, 19, "instance", 0.25, 3),
        ((5, 18, 9), 3, "batch", 0, 2),
        ((1, 9, 14), 32, "batch", 0.75, 1),
    ],
)
def test_tiles_are_blended_under_a_gaussian(tmp_path, shape, classes, norm, overlap, ranks):
    model, image = SmallModel(classes, norm=norm), given(tmp_path, shape)
    result = predict(tmp_path, [model], "--mode", "tiles", "--overlap", overlap, ranks=ranks)
    assert_predicts(result, model.probabilities(model.tiles(image, overlap=overlap)))


@pytest.mark.parametrize(
    ("norm", "widths", "ranks"),
    [("batch", (4, 8), 1), ("batch", (4, 8, 8), 3), ("instance", (4, 8), 1), ("instance", (4, 8, 8), 4)],
)
def test_exact_mode_is_one_pass_over_the_volume(tmp_path, norm, widths, ranks):
    model, image = SmallModel(11, widths, norm), given(tmp_path, (9, 14, 2531 if norm == "batch" else 131))
    result = predict(tmp_path, [model], "--mode", "exact", ranks=ranks)
    assert re.search(
        r"in 1 block" if (norm, ranks) == ("instance", 1) else r"\d blocks|sharded over 4 ranks", result[2]
    )
    assert_predicts(result, model.probabilities(model.exact(image)))


@pytest.mark.parametrize(
    ("mode", "norm", "ranks"), [("tiles", "batch", 1), ("exact", "batch", 2), ("exact", "instance", 3)]
)
def test_mirroring(tmp_path, mode, norm, ranks):
    model = SmallModel(norm=norm, preprocessing={"version": 1, "mirror": [True, False, True]})
    image = given(tmp_path, (9, 11, 53))
    result = predict(tmp_path, [model], "--mode", mode, "--mirror", ranks=ranks)
    assert_predicts(result, model.probabilities(getattr(model, mode)(image, mirror=(0, 2))))
    result = predict(tmp_path, [model], "--mode", mode, "--set", "predict.mirror_axes=[1]", ranks=ranks)
    assert_predicts(result, model.probabilities(getattr(model, mode)(image, mirror=(1,))))


def test_mirroring_a_model_that_never_saw_it_warns(tmp_path):
    model = SmallModel(preprocessing={"version": 1, "mirror": [False] * 3})
    image = given(tmp_path, (6, 8, 10))
    result = predict(tmp_path, [model], "--mode", "exact", "--mirror")
    assert "left and right" in result[2]
    assert_predicts(result, model.probabilities(model.exact(image, mirror=(0, 1, 2))))


def enlarged(volume, shape):
    """By Keys' cubic, as images are."""
    for axis, size in enumerate(shape, 1):
        centres = (np.arange(size) + 0.5) * volume.shape[axis] / size - 0.5
        sources = np.arange(-2, volume.shape[axis] + 2)
        x = np.minimum(np.abs(centres[:, None] - sources), 2)
        weights = np.where(x < 1, np.polyval([1.5, -2.5, 0, 1], x), np.polyval([-0.5, 2.5, -4, 2], x))
        volume = np.moveaxis(
            np.tensordot(weights, volume.take(sources, axis, mode="clip"), (1, axis)), 0, axis
        )
    return volume


def resized(volume, shape):
    zoom = np.divide((len(volume), *shape), volume.shape)
    return ndimage.zoom(volume, zoom, order=1, mode="nearest", grid_mode=True)


@pytest.mark.parametrize(("mode", "ranks"), [("tiles", 1), ("tiles", 3), ("exact", 2)])
def test_an_ensemble_undoes_turning_cropping_and_resampling(tmp_path, mode, ranks):
    # Upright, the content is 14 x 16 x 40. The file's axes are its H, W and D, and two run backwards.
    upright = np.pad(smooth_noise((14, 16, 40)), [(1, 2), (0, 3), (4, 1)])
    affine = np.array([[0, -1, 0, 5], [0, 0, 1, 6], [-1, 0, 0, 7], [0, 0, 0, 1]])
    save(tmp_path / "in/a.nii", upright[::-1, :, ::-1].transpose(1, 2, 0), affine=affine)
    inside = np.s_[:, 1:15, :16, 4:44]
    models, expected = [], np.zeros((10, *upright.shape))
    for seed, (shape, patch) in enumerate([((21, 16, 50), (8, 8, 12)), ((14, 24, 64), (12, 16, 16))]):
        steps = {"reorient": True, "crop": True, "spacing": list(np.divide((14, 16, 40), shape))}
        models.append(model := SmallModel(10, patch=patch, seed=seed, preprocessing={"version": 1, **steps}))
        logits = getattr(model, mode)(enlarged(upright[None][inside], shape))
        expected[inside] += model.probabilities(resized(logits, (14, 16, 40))) / 2
    expected[0] += 1 - expected.sum(0)
    result = predict(tmp_path, models, "--mode", mode, ranks=ranks)
    assert_predicts(result, expected[:, ::-1, :, ::-1].transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(nibabel.load(tmp_path / "out/a.nii").affine, affine)


def test_spacing_replaces_the_headers(tmp_path):
    model = SmallModel(preprocessing={"version": 1, "spacing": [1, 1, 1], "unit": "millimetre"})
    image = given(tmp_path, spacing=(9, 9, 9))
    words = ["--model", model.save(tmp_path / "m"), "--input", tmp_path / "in", "--out", tmp_path / "out"]
    assert "--spacing" in shardseg("predict", *words, status=2).stderr
    result = predict(tmp_path, [model], "--spacing", "1", "--mode", "exact")
    assert_predicts(result, model.probabilities(model.exact(image)))


def test_channels_and_label_values(tmp_path):
    model = SmallModel(channels=2, labels={"values": [0, 300, 7], "names": ["none", "a", "b"]})
    image = np.stack([smooth_noise(SHAPE, seed) for seed in (1, 2)])
    for channel, volume in enumerate(image):
        save(tmp_path / f"in/a_000{channel}.nii", volume)
    labels, *rest = predict(tmp_path, [model], "--mode", "exact", "--set", "predict.mirror_axes=[2]")
    assert set(np.unique(labels)) == {0, 7, 300}
    classes = (labels == 300) + 2 * (labels == 7)
    assert_predicts((classes, *rest), model.probabilities(model.exact(image, mirror=(2,))))


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_the_likeliest_label_above_its_threshold_wins(tmp_path, output):
    model, image = SmallModel(4, output=output), given(tmp_path)
    expected = model.probabilities(model.exact(image))
    limits = np.quantile(expected[-3:], 0.6, (1, 2, 3)).astype(np.float32)
    flags = ["--mode", "exact", "--threshold", ",".join(map(str, limits))]
    labels, probabilities, _ = predict(tmp_path, [model], *flags)
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    passing = probabilities[-3:] * (probabilities[-3:] > limits[:, None, None, None])
    np.testing.assert_array_equal(labels, (passing.argmax(0) + 1) * passing.any(0))
    assert len(np.unique(labels)) == 4


def test_later_regions_paint_over_earlier_ones(tmp_path):
    regions = [
        {"name": "whole", "classes": [1, 2], "paints": 2},
        {"name": "core", "classes": [1], "paints": 1},
    ]
    model = SmallModel(output="sigmoid", labels={"values": [0, 1, 2], "names": [*"abc"], "regions": regions})
    given(tmp_path)
    labels, (whole, core), _ = predict(tmp_path, [model])
    assert ((whole > core) & (core > 0.5)).any()
    np.testing.assert_array_equal(labels, np.where(core > 0.5, 1, 2 * (whole > 0.5)))


@pytest.mark.parametrize("kind", ["each", "foreground"])
def test_largest_component(tmp_path, kind):
    model = SmallModel()
    logits = model.exact(given(tmp_path, (30, 30, 30)))
    model.tensors["head.0.bias"] -= np.quantile(logits, [0.02, 0.5, 0.5], (1, 2, 3)).diagonal()
    labels, probabilities, _ = predict(tmp_path, [model], "--mode", "exact", "--largest-component", kind)
    before, expected = probabilities.argmax(0), np.zeros_like(labels)
    for mask in [before == 1, before == 2] if kind == "each" else [before > 0]:
        components, count = ndimage.label(mask, np.ones((3, 3, 3)))
        assert count > 1
        largest = components == np.bincount(components[mask]).argmax()
        expected[largest] = before[largest]
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_stays_close(tmp_path, precision):
    model, image = SmallModel(12), given(tmp_path)
    _, probabilities, _ = predict(tmp_path, [model], "--mode", "tiles", "--set", f"precision={precision}")
    assert 1e-5 < np.abs(probabilities - model.probabilities(model.tiles(image))).max() < 0.05


@pytest.mark.parametrize(
    ("norm", "patch", "mode"),
    [("batch", (24, 24, 24), "exact"), ("batch", (8, 24, 24), "tiles"), ("instance", (24, 24, 24), "tiles")],
)
def test_default_mode(tmp_path, norm, patch, mode):
    given(tmp_path)
    assert f"{mode} mode" in predict(tmp_path, [SmallModel(norm=norm, patch=patch)])[2]
