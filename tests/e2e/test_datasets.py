"""Layouts, labels, splits and `check`."""

import json
import os
import re

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from datasets import LABELS, case, describe, losses, plain, plan, save, train, validated_cases
from program import settings, shardseg


def nnunet(root):
    for number in range(3):
        image, label = case(number)
        save(root / f"imagesTr/cäse {number}_0000.NII.GZ", image)
        save(root / f"labelsTr/cäse {number}.NII.GZ", label.astype(np.float32))
    (root / "imagesTr/._cäse 0_0000.NII.GZ").write_text("a resource fork")
    (root / "imagesTr/notes.txt").write_text("no volume")
    text = json.dumps({"channel_names": {"0": "T1"}, "labels": LABELS, "file_ending": ".nii.gz"}, indent=1)
    (root / "dataset.json").write_text(text, encoding="utf-8-sig", newline="\r\n")


def decathlon(root):
    plain(root)
    pairs = [{"image": f"./images/case{n}.nii.gz", "label": f"./labels/case{n}.nii.gz"} for n in (2, 0, 1)]
    labels = {value: name for name, value in LABELS.items()}
    (root / "dataset.json").write_text(
        json.dumps({"modality": {0: "MRI"}, "labels": labels, "training": pairs})
    )


def slices(root):
    for number in range(3):
        image, label = case(number)
        (root / f"Images/s{number}_image").mkdir(parents=True)
        for depth, plane in enumerate(image):
            tifffile.imwrite(root / f"Images/s{number}_image/z{depth}.tif", plane)
        save(root / f"masks/s{number}_mask.tif", label)


def zarr_groups(root):
    images, labels = (zarr.open_group(str(root / name), "w") for name in ("images", "labels"))
    for number in range(3):
        images[f"case{number}"], labels[f"case{number}"] = case(number)


def reoriented(root):
    plain(root)
    for path in root.glob("*/*.nii.gz"):
        nibabel.save(nibabel.load(path).as_reoriented([[2, -1], [0, 1], [1, -1]]), path)


def renumbered(values):
    return lambda root: plain(root, change=lambda image, label: (image, np.array(values, np.int16)[label]))


SAME_CASES = {
    "nnunet": nnunet,
    "decathlon": decathlon,
    "slices": slices,
    "zarr": zarr_groups,
    "reoriented": reoriented,
    "mrc": lambda root: plain(root, ending=".mrc", spacing=(13.5, 13.5, 13.5)),
    "npy": lambda root: plain(root, ending=".npy"),
    "gaps": renumbered([0, 17, 255]),
    "negative": renumbered([-128, -127, 5]),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return losses(plain(tmp_path_factory.mktemp("reference") / "data"), {"train.steps": 12})


@pytest.mark.parametrize("name", SAME_CASES)
def test_the_same_cases_train_to_the_same_losses(tmp_path, reference, name):
    SAME_CASES[name](tmp_path / "data")
    before = sorted((tmp_path / "data").rglob("*"))
    assert losses(tmp_path / "data", {"train.steps": 12}) == reference
    assert sorted((tmp_path / "data").rglob("*")) == before


def test_zarr_without_an_ending_is_validated_and_predicted(tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    zarr_groups(data)
    train(data, run, {"data.validation": ["case1"]})
    as_trained = ["--model", run, "--set", "precision=fp32"]
    shardseg("predict", *as_trained, "--input", data / "images/case1", "--out", tmp_path / "out")
    validated, predicted = (zarr.load(str(path / "case1")) for path in (run / "validation", tmp_path / "out"))
    assert predicted.shape == case(1)[1].shape
    np.testing.assert_array_equal(predicted, validated)
    pair = ["--pred", tmp_path / "out/case1", "--truth", data / "labels/case1"]
    shardseg("evaluate", *pair, "--out", tmp_path / "scores.json")
    scores, summary = (
        json.loads(path.read_text()) for path in (tmp_path / "scores.json", run / "summary.json")
    )
    assert scores["foreground_mean"]["Dice"] == summary["foreground_mean"]["Dice"]


def test_channels_come_from_files_or_from_one_volume(tmp_path):
    for number in range(2):
        image, label = case(number)
        both = np.stack([image, image[::-1]])
        for channel in range(2):
            save(tmp_path / f"files/imagesTr/c{number}_{channel:04}.nii", both[channel])
        save(tmp_path / f"joined/imagesTr/c{number}.nii", both)
        for layout in ("files", "joined"):
            save(tmp_path / f"{layout}/labelsTr/c{number}.nii", label)
    assert "2 channel(s)" in shardseg("check", tmp_path / "files").stdout
    assert losses(tmp_path / "files") == losses(tmp_path / "joined")


@pytest.mark.parametrize("ranks", [1, 3])
def test_check_lists_every_problem_once(tmp_path, ranks):
    data = describe(plain(tmp_path / "data", 11))
    image, label = case(0)
    (data / "labels/case0.nii.gz").unlink()
    (data / "images/case1.nii.gz").write_bytes((data / "images/case1.nii.gz").read_bytes()[:900])
    save(data / "labels/case2.nii.gz", label[1:])
    save(data / "labels/case3.nii.gz", label, spacing=(2, 1, 1))
    save(data / "labels/case4.nii.gz", label, affine=np.diag([-1, 1, 1, 1]))
    save(data / "labels/case5.nii.gz", (label > 0) * np.float32(0.9882))
    save(data / "labels/case6.nii.gz", label * 100)
    save(data / "images/case7.nii.gz", np.stack([image, image]))
    save(data / "images/case8.nii.gz", np.where(label == 1, np.nan, image))
    save(data / "labels/stray.nii.gz", label)
    save(data / "labels/case9.nii.gz", label, affine=np.eye(4) + 1e-6 * np.triu(np.ones((4, 4)), 1))
    done = shardseg("check", data, ranks=ranks, status=2)
    for pattern in (
        "has 9 problems",
        "case0.nii.gz has no label",
        "images/case1.nii.gz",
        r"case2.nii.gz has the shape \[9, 12, 14\], but .* has \[10, 12, 14\]",
        r"case3.nii.gz has the spacing \[2, 1, 1\] mm, but .* has \[1, 1, 1\] mm",
        "case4.nii.gz has the W axis along",
        "case5.nii.gz holds the value 0.9882",
        r"case6.nii.gz holds the value\(s\) 100, 200",
        "'case7' has 2 channel",
        f"warning: .*case8.nii.gz has {(label == 1).sum()} voxel",
        "stray.nii.gz has no image",
    ):
        assert len(re.findall(pattern, done.stderr)) == 1, (pattern, done.stderr)
    assert "case9" not in done.stderr
    assert "has 9 problems" in train(data, tmp_path / "run", status=2).stderr


def test_a_pipe_among_the_files_does_not_stall_the_ranks(tmp_path):
    path = plain(tmp_path) / "images/case0.nii.gz"
    path.unlink()
    os.mkfifo(path)
    assert "not an ordinary file" in shardseg("check", tmp_path, ranks=2, status=2).stderr


def test_masks_of_1_and_of_255_are_noticed(tmp_path):
    plain(tmp_path, change=lambda image, label: (image, np.minimum(label, 1)))
    save(tmp_path / "labels/case1.nii.gz", np.minimum(case(1)[1], 1) * np.uint8(255))
    assert "use 1 and others 255" in shardseg("check", tmp_path).stderr


def test_labels_that_floats_cannot_hold_are_noticed(tmp_path):
    for largest, warned in ((2**24 - 1, False), (2**24 + 1, True)):
        values = np.array([0, 1, largest], np.int32)
        plain(tmp_path, change=lambda image, label, values=values: (image, values[label]))
        assert ("Renumber the labels" in shardseg("check", tmp_path).stderr) == warned


def test_the_cases_with_the_rarer_channels_are_blamed(tmp_path):
    plain(tmp_path, 7)
    for number, channels in enumerate([2, 2, 3, 3]):
        save(tmp_path / f"images/case{number}.nii.gz", np.stack([case(number)[0]] * channels))
    assert shardseg("check", tmp_path, status=2).stderr.count("but most have 1") == 4


def test_check_tabulates_shapes_spacings_and_shares(tmp_path):
    table = shardseg("check", describe(plain(tmp_path, spacing=(2.5, 1, 1)))).stdout
    share = 100 * np.mean([case(n)[1] == 2 for n in range(3)])
    assert re.search(r"median +\[10, 12, 14\] +\[2.5, 1, 1\] mm", table)
    assert re.search(rf"rim +2 +{share:.3g}% +3", table)


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("{", "dataset.json"),
        ("[]", "dataset.json"),
        ('{"labels": {"background": 0, "a": 1.5}}', "the label 'a' is 1.5"),
        ('{"labels": {"background": 0}}', "has 1 labels"),
        ('{"labels": {"background": 0, "a": [1, 2], "b": 2}}', "regions_class_order"),
        ('{"channel_names": {"0": 1}, "labels": {"a": 1}}', "the channel 0 is 1"),
        ('{"training": [{"image": "a.nii"}]}', "nor the Decathlon's: key 'label' not found"),
    ],
)
def test_a_bad_description_is_refused(tmp_path, description, message):
    (plain(tmp_path) / "dataset.json").write_text(description)
    assert message in shardseg("check", tmp_path, status=2).stderr


def test_blanks_and_remarks_in_a_description_change_nothing(tmp_path):
    labels = {"background": 0, "core": 1, " Ignore ": 2}
    describe(plain(tmp_path), labels, channel_names={"0": "CT ", "_comment": "venous phase"})
    assert re.search(r"\(ignored\) +2", shardseg("check", tmp_path).stdout)
    assert plan(tmp_path)["config"]["data"]["normalize"] == "ct"


def test_a_ct_under_another_name_is_noticed(tmp_path):
    plain(tmp_path, change=lambda image, label: (np.where(label > 0, image + 100, -1000), label))
    for name, warned in (("CT venous", True), ("CT", False), ("zscore", False)):
        assert ("looks like a CT" in shardseg("check", describe(tmp_path, channels=[name])).stderr) == warned


def test_ignoring_the_named_background_is_noticed(tmp_path):
    done = shardseg("check", describe(plain(tmp_path)), "--set", "data.ignore_label=0")
    assert "'core' becomes the background" in done.stderr


def test_folds_validate_each_case_once_and_keep_patients_together(tmp_path):
    data = tmp_path / "data"
    names = [f"p{number // 2}_visit{number % 2}" for number in range(13)]
    for number, name in enumerate(names):
        for folder, voxels in zip(("images", "labels"), case(number), strict=True):
            save(data / folder / f"{name}.npy", voxels)
    folds = [
        validated_cases(data, {"data.fold": n, "train.seed": n, "data.patient": "^(p[0-9]+)_"})
        for n in range(5)
    ]
    assert sorted(name for fold in folds for name in fold) == names
    assert sum(len({name[:2] for name in fold}) for fold in folds) == 7
    assert len(validated_cases(data, {"data.validation": 0.25})) == 3
    assert validated_cases(data, {"data.validation": ["p2_visit1"]}) == ["p2_visit1"]
    splits = tmp_path / "splits.json"
    splits.write_text(
        json.dumps([{"train": names, "val": names[:1]}, {"train": names[2:], "val": names[:2]}])
    )
    assert validated_cases(data, {"data.splits": str(splits), "data.fold": 1}) == names[:2]
    for values, message in (
        ({"data.splits": str(splits)}, "both trained and validated"),
        ({"data.fold": 5}, "Choose 0 to 4"),
        ({"data.validation": ["p2_visit3"]}, "Did you mean 'p2_visit"),
        ({"data.validation": names}, "no case is left"),
        ({"data.patient": "("}, "no POSIX extended regular expression"),
    ):
        assert message in shardseg("check", data, *settings(values), status=2).stderr


def test_membrain_segs_layout_validates_on_its_own_folder(tmp_path):
    data = tmp_path / "data"
    for number, part in enumerate(["Tr", "Tr", "Val"]):
        image, label = case(number)
        save(data / f"images{part}/patch{number}_0000.nii.gz", image)
        save(data / f"labels{part}/patch{number}.nii.gz", label)
    assert validated_cases(data, {"data.ignore_label": 2}) == ["patch2"]
    assert list(json.loads((tmp_path / "run1/summary.json").read_text())["mean"]) == ["1"]
