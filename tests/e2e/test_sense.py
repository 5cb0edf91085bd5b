"""Labels, splits, preprocessing and predict's inputs that are readable, but cannot mean what they seem to."""

import json
import re

import numpy as np
import pytest
import tifffile
from datasets import case, check, describe, losses, plain, plan, save, scores, train, validated_cases
from program import metrics, settings, shardseg, steps
from scipy import ndimage
from small_models import SmallModel, load, smooth_noise


def with_labels(root, change, count=3):
    return plain(root, count, change=lambda image, label: (image, change(label)))


def test_ordinary_data_gets_no_warning(tmp_path):
    assert "with 0 warning" in check(plain(tmp_path)).stdout


def test_antialiased_masks_train_and_score_as_their_sharp_ones(tmp_path):
    def soft(label):
        return ndimage.gaussian_filter(255.0 * (label > 0), 0.6).round().astype(np.uint8)

    data = with_labels(tmp_path / "soft", soft)
    sharp = with_labels(
        tmp_path / "sharp", lambda label: np.where(soft(label) > 127, 255, 0).astype(np.uint8)
    )
    assert "anti-aliased" in check(data).stderr
    assert losses(data) == losses(sharp)
    assert scores(tmp_path, sharp / "labels", data)["mean"].keys() == {"255"}
    assert scores(tmp_path, sharp / "labels", data)["mean"]["255"]["Dice"] == 1
    assert "anti-aliased" not in check(data, {"data.mask_threshold": "none"}).stderr
    fractions = with_labels(tmp_path / "fractions", lambda label: soft(label) / np.float32(255))
    assert "data.mask_threshold=0.5" in check(fractions, status=2).stderr
    assert losses(fractions, {"data.mask_threshold": 0.5}) == losses(sharp)


def test_classes_that_reach_up_to_255_are_no_mask(tmp_path):
    def bands(label):
        values = np.array([0, 40, 80, 120, 160, 200, 255, 255, 255, 0], np.uint8)
        return np.broadcast_to(values[:, None, None], label.shape).copy()

    assert re.search(r"label 120 +120 +10%", check(with_labels(tmp_path, bands)).stdout)


def test_ids_are_noticed_and_the_remedy_works(tmp_path):
    def ids(label):
        numbers = np.arange(label.size).reshape(label.shape) // 28 + 1
        return np.where(label > 0, numbers, 0).astype(np.uint16)

    data = with_labels(tmp_path / "ids", ids)
    assert "look like ids" in check(data).stderr
    assert "warning" not in check(data, {"data.mask_threshold": 1}).stderr
    binary = with_labels(tmp_path / "binary", lambda label: np.minimum(label, 1))
    assert losses(data, {"data.mask_threshold": 1}) == losses(binary)


def test_a_background_that_is_not_the_surroundings(tmp_path):
    data = with_labels(tmp_path / "inverted", lambda label: np.array([9, 0, 5], np.uint8)[label])
    assert "set data.background_label=9" in check(data).stderr
    assert losses(data, {"data.background_label": 9}) == losses(plain(tmp_path / "plain"))
    assert "Choose one of them" in check(data, {"data.background_label": 4}, status=2).stderr
    assert list(scores(tmp_path, data / "labels", data, "--set", "data.background_label=9")["mean"]) == [
        "0",
        "5",
    ]


def test_evaluate_takes_the_background_that_train_takes(tmp_path):
    data = with_labels(tmp_path / "data", lambda label: np.minimum(label, 1) + 1)
    nothing = with_labels(tmp_path / "nothing", np.ones_like)
    summary = scores(tmp_path, nothing / "labels", data)
    assert list(summary["mean"]) == ["2"] and summary["foreground_mean"]["Dice"] == 0


def test_regions_that_cannot_be_painted_get_an_order_that_can(tmp_path):
    regions = {"background": 0, "core": 1, "whole": [1, 2]}
    said = check(describe(plain(tmp_path), regions, regions_class_order=[1, 2])).stderr
    assert (
        "get 'core' wrong. List the regions as 'whole', 'core', with the regions_class_order [2, 1]" in said
    )
    regions = {"background": 0, "whole": [1, 2], "core": 1}
    assert "warning" not in check(describe(tmp_path, regions, regions_class_order=[2, 1])).stderr
    assert "cannot be painted" in check(describe(tmp_path, regions, regions_class_order=[1, 1])).stderr


def healthy_but(root, count, ill):
    plain(root, count)
    for number in set(range(count)) - ill:
        save(root / f"labels/case{number}.nii.gz", np.zeros_like(case(0)[1]))
    return root


def test_every_fold_gets_foreground_where_there_is_enough(tmp_path):
    names = validated_cases(plain(tmp_path / "data", 6), {"data.folds": 2})
    data = healthy_but(tmp_path / "data", 6, set(range(6)) - {int(name[-1]) for name in names})
    folds = [validated_cases(data, {"data.folds": 2, "data.fold": fold}) for fold in range(2)]
    assert sorted(folds[0] + folds[1]) == [f"case{number}" for number in range(6)]
    assert all(set(fold) - set(names) for fold in folds)
    assert set(validated_cases(data, {"data.validation": 0.2})) - set(names)


def test_validation_without_foreground_gives_no_score_and_ends_no_run(tmp_path):
    data, run = healthy_but(tmp_path / "data", 3, {0, 1}), tmp_path / "run"
    values = {"data.validation": ["case2"], "train.steps": 6, "train.validate_every": 1}
    said = train(data, run, values | {"train.target_dice": 0.5, "train.patience": 1})
    assert "validation has no foreground" in said.stderr and "Dice" not in said.stdout
    assert len(steps(run)) == 6 and not (run / "best.safetensors").exists()
    assert [line["val_dice"] for line in metrics(run) if "val_dice" in line] == [None] * 6
    assert scores(tmp_path, data / "labels/case2.nii.gz", data)["foreground_mean"]["Dice"] is None


def test_a_patient_on_both_sides_is_noticed_and_the_remedy_works(tmp_path):
    for number in range(6):
        for folder, voxels in zip(("images", "labels"), case(number), strict=True):
            save(tmp_path / folder / f"patient{number // 2}_frame{number % 2}.npy", voxels)
    remedy = re.search(r"--set '(data.patient=.*)'", check(tmp_path, {"data.validation": 0.5}).stderr)[1]
    assert (
        "warning" not in shardseg("check", tmp_path, "--set", "data.validation=0.5", "--set", remedy).stderr
    )


@pytest.mark.parametrize(
    ("names", "mirrored"),
    [
        (("ctx-lh-insula", "ctx-rh-insula"), False),
        (("Lt_breast", "Rt_breast"), False),
        (("rib_L_4", "rib_R_4"), False),
        (("LV", "RT dose"), True),
    ],
)
def test_abbreviated_sides_turn_mirroring_off(tmp_path, names, mirrored):
    describe(plain(tmp_path), {"background": 0, names[0]: 1, names[1]: 2})
    assert bool(plan(tmp_path)["config"]["data"]["augment"]["mirror"]) == mirrored


def test_warnings_of_one_kind_become_one(tmp_path):
    plain(tmp_path, 15, change=lambda image, label: (np.where(label == 1, np.nan, image), label))
    said = check(tmp_path).stderr
    assert said.count("warning:") == 1 and "14 more" in said


@pytest.mark.parametrize("solid", [False, True])
def test_a_binary_input_keeps_its_contrast(tmp_path, solid):
    # A cropped case is one patch, so the network would learn a few noisy ones by heart.
    for number in range(2 if solid else 12):
        mask = np.zeros((16, 16, 16), np.uint8)
        mask[4:12, 4:12, 4 + number % 2 : 12] = solid or smooth_noise((8, 8, 8 - number % 2), number) > 0
        for folder in ("images", "labels"):
            save(tmp_path / f"data/{folder}/{number}.nii", mask)
    values = {"data.validation": ["1"], "train.steps": 200, "optimizer.lr": 0.02, "data.augment": "none"}
    assert "warning" not in train(tmp_path / "data", tmp_path / "run", values).stderr
    assert json.loads((tmp_path / "run/summary.json").read_text())["foreground_mean"]["Dice"] > 0.9


def test_cropping_never_cuts_off_labels_unasked(tmp_path):
    def blank_half(image, label):
        image[5:] = 0
        return image, label

    plain(tmp_path, change=blank_half)
    assert plan(tmp_path)["config"]["data"]["crop"] is False
    assert "cuts off labelled voxels" in check(tmp_path, {"data.crop": True}).stderr
    plain(tmp_path, change=lambda image, label: (np.pad(image, 2), np.pad(label, 2)))
    assert plan(tmp_path)["config"]["data"]["crop"] is True


def test_a_class_that_resampling_removes_is_named(tmp_path):
    def with_a_thread(label):
        label = np.minimum(label, 1)
        label[1, 1, :] = 2
        return label

    data = describe(with_labels(tmp_path / "data", with_a_thread), {"background": 0, "ball": 1, "thread": 2})
    coarse = {"data.spacing": [2, 2, 2]}
    for said in (check(data, coarse), train(data, tmp_path / "run", coarse)):
        assert "removes over half of 'thread', in 3 case(s)" in said.stderr
    assert "warning" not in check(data, {"data.spacing": [1, 1, 2]}).stderr


def hounsfield(image, label):
    image[:3] = -1000 + image[:3] / 10
    return np.where(label > 0, 90 + image / 2, image).astype(np.float32), label


def padded(value):
    def change(image, label):
        image, label = hounsfield(image, label)
        image[:, :2], label[:, :2] = value, 0
        return image, label

    return change


def test_padding_neither_hides_a_ct_nor_flattens_an_image_silently(tmp_path):
    assert plan(plain(tmp_path, change=padded(-8192)))["config"]["data"]["normalize"] == "ct"
    assert "no contrast" not in check(plain(tmp_path, change=padded(1e6))).stderr

    def with_an_outlier(image, label):
        image[0, 0, 0] = 1e6
        return image, label

    said = check(plain(tmp_path, change=with_an_outlier)).stderr
    assert said.count("almost no contrast") == 1 and "data.normalize=ct" in said
    assert "warning" not in check(tmp_path, {"data.normalize": "ct"}).stderr


def predict(folder, model, source, *flags, **options):
    return shardseg(
        "predict", "--model", model, "--input", source, "--out", folder / "out", *flags, **options
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_predict_names_the_inputs_that_are_unlike_the_training_data(tmp_path, ranks):
    train(describe(plain(tmp_path / "data", change=hounsfield), channels=["CT"]), tmp_path / "run")
    image = hounsfield(*case(9))[0]
    inputs = {"same": image, "unit_range": (image + 1000) / 1200, "offset": image + 1024}
    for name, voxels in inputs.items():
        save(tmp_path / f"in/{name}.nii", voxels)
    for name, spacing in {"thick": (3, 1, 1), "thin": (0.3, 1, 1), "similar": (1.5, 0.8, 0.8)}.items():
        save(tmp_path / f"in/{name}.nii", image, spacing)
    said = predict(tmp_path, tmp_path / "run", tmp_path / "in", ranks=ranks).stderr
    warnings = [line for line in said.splitlines() if line.startswith("warning")]
    for word, names in (("intensities", {"unit_range", "offset"}), ("spacing", {"thick", "thin"})):
        assert set(re.findall(r"in/(\w+)\.nii", " ".join(line for line in warnings if word in line))) == names


def test_a_z_score_minds_outliers_and_not_the_unit(tmp_path):
    train(plain(tmp_path / "data"), tmp_path / "run")
    image = case(9)[0]
    save(tmp_path / "in/scaled.nii", 1000 * image + 5)
    image[3, 3, 3] = 1e7
    save(tmp_path / "in/hot.nii", image)
    said = predict(tmp_path, tmp_path / "run", tmp_path / "in").stderr
    assert said.count("warning:") == 1 and re.search(r"hot\.nii .* far less contrast", said)


def test_a_model_without_a_record_is_judged_by_its_window(tmp_path):
    window = {"kind": "ct", "low": -50, "high": 200, "mean": 80, "deviation": 40}
    model = SmallModel(preprocessing={"version": 1, "channels": [window]}).save(
        tmp_path / "model.safetensors"
    )
    image = hounsfield(*case(9))[0]
    save(tmp_path / "in/same.nii", image)
    save(tmp_path / "in/unit_range.nii", (image + 1000) / 1200)
    said = predict(tmp_path, model, tmp_path / "in").stderr
    assert said.count("warning:") == 1 and "unit_range.nii" in said


@pytest.mark.parametrize(
    "flags",
    [
        settings({"data.normalize": "ct"}),
        settings({"data.spacing": [1, 1, 1]}),
        settings({"model.widths": [8, 8]}),
        settings({"parallel.shards": [1, 1, 1]}),
        settings({"predict.tolerance": 2}),
        ["--spacing", "2,1,1"],
        ["--mode", "exact", "--overlap", "0.25"],
    ],
)
def test_predict_refuses_settings_that_it_would_ignore(tmp_path, flags):
    model, image = SmallModel().save(tmp_path / "model.safetensors"), tmp_path / "a.nii"
    save(image, case(0)[0])
    assert "no effect" in predict(tmp_path, model, image, *flags, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_remedies_fit_what_the_fourth_axis_is(tmp_path):
    model = SmallModel().save(tmp_path / "model.safetensors")
    image = case(0)[0]
    save(tmp_path / "cine.nii", np.stack([image] * 5))
    tifffile.imwrite(tmp_path / "colour.tif", np.stack([image.astype(np.uint8)] * 3, -1), photometric="rgb")
    for name, remedy in (("cine.nii", "frame"), ("colour.tif", "3 colour planes.* in grey")):
        said = predict(tmp_path, model, tmp_path / name, status=2).stderr
        assert re.search(remedy, said) and "_0000" not in said
    save(tmp_path / "two/a_0000.nii", image)
    pair = SmallModel(channels=2).save(tmp_path / "pair.safetensors")
    assert "Add a_0001 beside it" in predict(tmp_path, pair, tmp_path / "two", status=2).stderr


def test_scans_numbered_like_channels_are_cases_for_a_model_of_one(tmp_path):
    model = SmallModel().save(tmp_path / "model.safetensors")
    for number in range(3):
        save(tmp_path / f"in/TS_000{number}.nii", case(number, (9, 10, 11 + number))[0])
    predict(tmp_path, model, tmp_path / "in")
    assert [load(tmp_path / f"out/TS_000{number}.nii").shape[2] for number in range(3)] == [11, 12, 13]


def test_a_grey_mask_saved_in_colour_is_read(tmp_path):
    data = plain(tmp_path / "data", ending=".tif")
    before = losses(data)
    colours = np.stack([case(1)[1]] * 3, -1)
    tifffile.imwrite(data / "labels/case1.tif", colours, photometric="rgb")
    assert losses(data) == before
    tifffile.imwrite(data / "labels/case1.tif", colours * np.array([1, 0, 0], np.uint8), photometric="rgb")
    assert "is in colour" in check(data, status=2).stderr
