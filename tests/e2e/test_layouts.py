"""Containers, single volumes, data lists, patients' folders, sidecars and Slicer's segmentations."""

import json
import re

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from datasets import LABELS, TINY, case, check, describe, losses, plain, save, scores, train, validated_cases
from program import settings, shardseg, steps
from small_models import SmallModel


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def containers(root, image_key="image", label_key="label"):
    root.mkdir(exist_ok=True)
    for number in range(3):
        with h5py.File(root / f"case{number}.h5", "w") as file:
            file[image_key], file[label_key] = case(number)
            file["scribble"] = np.minimum(case(number)[1], 1)
    return root


def patients(root):
    for number in range(3):
        image, label = case(number)
        save(root / f"case{number}/image.nii.gz", image)
        save(root / f"case{number}/label.nii.gz", label)
    return root


def listed_patients(root):
    entries = [{"image": f"case{n}/image.nii.gz", "label": f"case{n}/label.nii.gz"} for n in (1, 2, 0)]
    write_json(patients(root) / "datalist.json", {"training": entries, "testing": [{"image": "x.nii"}]})
    return root


def listed(root, count=3):
    entries = [{"image": f"scans/case{n}.nii.gz", "label": f"drawn/label{n}.nii.gz"} for n in range(count)]
    for number, entry in enumerate(entries):
        for key, voxels in zip(("image", "label"), case(number), strict=True):
            save(root / entry[key], voxels)
    return entries


def list_in_a_folder(root):
    write_json(root / "lists/folds.json", {"training": listed(root)})
    return root / "lists/folds.json"


def tails(root):
    for number in range(3):
        save(root / f"images/case{number}.nii.gz", case(number)[0])
        save(root / f"masks/Case{number}_seg.nii.gz", case(number)[1])
    return root


def turned_labels(root):
    for path in (plain(root) / "labels").iterdir():
        nibabel.save(nibabel.load(path).as_reoriented([[2, -1], [0, 1], [1, -1]]), path)
    return root


def save_slicer(path, layers, segments=(), first=(0, 0, 0)):
    """As Slicer's developer guide describes it. A segment is a name, a layer and a value."""
    voxels = np.stack(layers, axis=-1)
    listed = len(layers) > 1
    lines = [
        "NRRD0004",
        f"type: {'float' if voxels.dtype == np.float32 else 'unsigned char'}",
        f"dimension: {3 + listed}",
        "space: right-anterior-superior",
        "sizes: " + " ".join(map(str, voxels.shape[::-1][1 - listed :])),
        f"space directions: {'none ' * listed}(1,0,0) (0,1,0) (0,0,1)",
        f"kinds: {'list ' * listed}domain domain domain",
        "endian: little",
        "encoding: raw",
        "space origin: ({2},{1},{0})".format(*first),
    ]
    for number, (name, layer, value) in enumerate(segments):
        fields = {"ID": f"Segment_{number + 1}", "Name": name, "Layer": layer, "LabelValue": value}
        lines += [f"Segment{number}_{key}:={text}" for key, text in fields.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\n".join([*lines, "", ""]).encode() + voxels.tobytes())


def slicer(root):
    """Cropped; numbered in another order; and in layers, where the rim covers a part of the core."""
    labels = [case(number)[1] for number in range(3)]
    for number in range(3):
        save_slicer(root / f"images/case{number}.nrrd", [case(number)[0]])
    first, last = np.argwhere(labels[0]).min(0), np.argwhere(labels[0]).max(0)
    cropped = labels[0][tuple(map(slice, first, last + 1))]
    assert first.any()
    save_slicer(root / "labels/case0.seg.nrrd", [cropped], [("core", 0, 1), ("rim", 0, 2)], first)
    swapped = np.array([0, 2, 1], np.uint8)[labels[1]]
    save_slicer(root / "labels/case1.seg.nrrd", [swapped], [("Rim", 0, 1), ("core", 0, 2)])
    layers = [(labels[2] == 2).astype(np.uint8), (labels[2] > 0).astype(np.uint8)]
    save_slicer(root / "labels/case2.seg.nrrd", layers, [("rim", 0, 1), ("core", 1, 1)])
    return root


LAYOUTS = {
    "containers": containers,
    "keys": lambda root: containers(root, "volumes/em", "volumes/cells"),
    "patients": patients,
    "listed patients": listed_patients,
    "list in a folder": list_in_a_folder,
    "tails": tails,
    "turned labels": turned_labels,
    "slicer": slicer,
    "described slicer": lambda root: describe(slicer(root)),
}
KEYS = {"data.image_key": "volumes/em", "data.label_key": "/volumes/cells"}
HELD_OUT = {"data.validation": ["case2"]}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    train(plain(folder / "data"), folder / "run", HELD_OUT)
    shardseg("predict", "--model", folder / "run", "--input", folder / "data/images", "--out", folder / "all")
    return folder


def counts(summary):
    return [
        (entry["case"], label, score["TP"], score["FP"], score["FN"])
        for entry in summary["metric_per_case"]
        for label, score in entry["metrics"].items()
    ]


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_trains_and_scores_as_plain_folders_do(tmp_path, reference, name):
    data, run = LAYOUTS[name](tmp_path / "data"), tmp_path / "run"
    keys = KEYS if name == "keys" else {}
    before = sorted((tmp_path / "data").rglob("*"))
    train(data, run, HELD_OUT | keys)
    assert [step["loss"] for step in steps(run)] == [step["loss"] for step in steps(reference / "run")]
    expected = counts(json.loads((reference / "run/summary.json").read_text()))
    assert counts(json.loads((run / "summary.json").read_text())) == expected
    assert counts(scores(tmp_path, run, data)) == expected
    assert counts(scores(tmp_path, reference / "all", data, *settings(keys))) == counts(
        scores(tmp_path, reference / "all", reference / "data")
    )
    assert "No picture" not in (run / "report.html").read_text()
    assert sorted((tmp_path / "data").rglob("*")) == before


def test_arrays_that_are_not_obvious_are_listed_and_kept_for_prediction(tmp_path):
    data = containers(tmp_path / "data", "em", "cells")
    assert "cells, em, scribble, and none is clearly the label" in check(data, status=2).stderr
    assert "data.label_key is 'cell'" in check(data, {"data.label_key": "cell"}, status=2).stderr
    train(data, tmp_path / "run", {"data.image_key": "em", "data.label_key": "cells"} | HELD_OUT)
    words = ["--model", tmp_path / "run", "--set", "precision=fp32", "--out", tmp_path / "out"]
    shardseg("predict", *words, "--input", data)
    with (
        h5py.File(tmp_path / "out/case2.h5") as found,
        h5py.File(tmp_path / "run/validation/case2.h5") as kept,
    ):
        np.testing.assert_array_equal(found["labels"], kept["labels"])
    assert "skipped 1" in shardseg("predict", *words, "--input", data / "case2.h5/em").stdout
    assert "skipped" not in shardseg("predict", *words, "--input", data / "case2.h5/scribble").stdout


def test_a_changed_container_is_read_again(tmp_path):
    data = containers(tmp_path / "data")
    before = losses(data)
    with h5py.File(data / "case1.h5", "r+") as file:
        file["label"][...] = file["label"][()][::-1]
    assert losses(data) != before


def test_a_patients_scans_are_channels_in_training_and_prediction(tmp_path):
    for number in range(2):
        image, label = case(number)
        for name, voxels in (("t1", image), ("flair", image[::-1]), ("seg", label)):
            save(tmp_path / f"data/p{number}/p{number}_{name}.nii", voxels)
        save(tmp_path / f"joined/images/p{number}.nii", np.stack([image[::-1], image]))
        save(tmp_path / f"joined/labels/p{number}.nii", label)
    assert losses(tmp_path / "data") == losses(tmp_path / "joined")
    words = ["predict", "--model", next(tmp_path.glob("run*")), "--input", tmp_path / "data", "--out"]
    shardseg(*words, tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").glob("*.nii")) == ["p0.nii", "p1.nii"]
    assert "holds the inputs" in shardseg(*words, tmp_path / "data", status=2).stderr
    assert "among the data set's files" in train(tmp_path / "data", tmp_path / "data/p0/run", status=2).stderr
    (tmp_path / "data/p1/p1_t1.nii").rename(tmp_path / "data/p1/p1_t2.nii")
    assert "flair,t2, but the first has flair,t1" in check(tmp_path / "data", status=2).stderr


def test_one_volume_serves_every_command(tmp_path):
    data = plain(tmp_path / "data", 1)
    image, label = data / "images/case0.nii.gz", data / "labels/case0.nii.gz"
    volume, keys = ["--image", image, "--label", label], settings(TINY)
    assert "1 readable case" in shardseg("check", *volume).stdout
    assert "patch [8, 8, 8]" in shardseg("plan", *volume, *keys).stdout
    shardseg("find-lr", *volume, *keys, "--set", "optimizer.sweep.steps=20", "--out", tmp_path / "sweep")
    shardseg("train", *volume, *keys, "--out", tmp_path / "run", "--stop-at", 2)
    shardseg("train", *volume, "--out", tmp_path / "run", "--resume")
    assert [step["loss"] for step in steps(tmp_path / "run")] == losses(data)
    for flags, cause in (
        (["--image", image, "--out", tmp_path / "new"], "Add --label"),
        (["--label", label, "--out", tmp_path / "new"], "Add --image"),
        (["--out", tmp_path / "new"], "--data is required"),
        ([*volume, "--data", data, "--out", tmp_path / "new"], "Give either"),
        ([*volume, "--out", data / "labels"], "among the data set's files"),
    ):
        assert cause in shardseg("train", *flags, status=2).stderr
    assert list((data / "labels").iterdir()) == [label]


def test_a_data_lists_folds_and_validation_list_decide(tmp_path):
    data = tmp_path / "data"
    entries = listed(data, 5)
    folds = [entry | {"fold": fold} for entry, fold in zip(entries, (1, -1, "0", 1, 0), strict=True)]
    write_json(data / "dataset_0.json", {"training": folds})
    assert validated_cases(data, {}) == ["case2", "case4"]
    assert validated_cases(data, {"data.fold": 1}) == ["case0", "case3"]
    assert "folds in" in check(data, {"data.fold": 2}, status=2).stderr
    write_json(data / "dataset_0.json", {"training": entries[:3], "validation": entries[3:]})
    assert validated_cases(data, {}) == ["case3", "case4"]
    assert "3 for training and 2 for validation" in check(data).stdout
    write_json(data / "dataset_1.json", {"training": entries})
    assert "the folder has several" in check(data, status=2).stderr


def test_what_is_left_out_is_named_once(tmp_path):
    data = describe(plain(tmp_path / "data"), numTraining=5)
    for name in ("images/case3.czi", "images/case4.czi", "images/notes.txt", "splits_final.pkl"):
        (data / name).write_text("something else")
    save(data / "imagesVal/case5.nii.gz", case(5)[0])
    said = check(data).stderr
    for pattern in (
        r"case3\.czi .* 1 more: .*case4\.czi",
        "numTraining of 5",
        "splits_final.pkl",
        "labelsVal is",
    ):
        assert len(re.findall(f"warning: .*{pattern}", said)) == 1, said
    assert said.count("warning") == 4
    write_json(data / "splits_final.json", [{"train": ["case0"], "val": ["case1"]}])
    assert "neither trained nor validated on: case2" in check(data).stderr


def test_a_sidecars_spacing_counts_as_a_headers_does(tmp_path):
    spacings = [(2, 1, 1), (3, 1.5, 1), (2, 1, 1)]
    for number, spacing in enumerate(spacings):
        image, label = case(number)
        save(tmp_path / f"tiff/imagesTr/case{number}_0000.tif", image)
        save(tmp_path / f"tiff/labelsTr/case{number}.tif", label)
        write_json(tmp_path / f"tiff/imagesTr/case{number}.json", {"spacing": spacing})
        save(tmp_path / f"nifti/images/case{number}.nii", image, spacing)
        save(tmp_path / f"nifti/labels/case{number}.nii", label, spacing)
    results = []
    for name in ("tiff", "nifti"):
        run = tmp_path / f"{name}-run"
        train(tmp_path / name, run, {"data.validation": ["case1"]})
        results.append((steps(run)[-1]["loss"], json.loads((run / "summary.json").read_text())["mean"]))
    assert results[0] == results[1]

    words = [
        "predict",
        "--model",
        tmp_path / "tiff-run",
        "--set",
        "precision=fp32",
        "--out",
        tmp_path / "out",
    ]
    words += ["--input", tmp_path / "tiff/imagesTr/case1_0000.tif"]
    assert "warning" not in shardseg(*words).stderr
    kept = tifffile.imread(tmp_path / "tiff-run/validation/case1.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/case1.tif"), kept)
    write_json(tmp_path / "tiff/imagesTr/case1.json", {"spacing": [2, 1, 1]})
    shardseg(*words)
    assert (tifffile.imread(tmp_path / "out/case1.tif") != kept).any()
    write_json(tmp_path / "tiff/imagesTr/case1.json", {"spacing": [2, 0]})
    assert "three numbers above 0" in check(tmp_path / "tiff", status=2).stderr


def test_slicers_segments_bring_their_names_and_their_faults(tmp_path):
    data = slicer(tmp_path)
    assert re.search(r"core +1 .*\nrim +2 ", check(data).stdout)
    save_slicer(data / "labels/case1.seg.nrrd", [np.zeros((1, 1, 1), np.uint8)], [("core", 0, 1)])
    assert re.search(r"case1 .* 0%", check(data).stdout)
    describe(data, {"background": 0, "core": 1, "edge": 2})
    assert "case2.seg.nrrd has the segment 'rim'" in check(data, status=2).stderr
    describe(data, LABELS)
    save_slicer(data / "labels/case1.seg.nrrd", [np.ones((3, 3, 3), np.uint8)], [("core", 0, 1)], (0, 0, 12))
    assert "beyond the extent" in check(data, status=2).stderr


def test_the_odd_label_of_a_decathlon_list_is_the_one_named(tmp_path):
    said = check(describe(plain(tmp_path), {"0": "background", "1": None, "2": "rim"}), status=2).stderr
    assert "the label 1 is null" in said


def test_a_predicted_stack_of_slices_is_scored_as_one_volume(tmp_path):
    for folder, voxels in zip(("raw", "mask"), case(0), strict=True):
        for d, plane in enumerate(voxels):
            save(tmp_path / f"{folder}/{d:02}.tif", plane)
    model = SmallModel().save(tmp_path / "model.safetensors")
    shardseg("predict", "--model", model, "--input", tmp_path / "raw", "--out", tmp_path / "out")
    found = [
        scores(tmp_path, f"{tmp_path}/{pred}", tmp_path / "mask") for pred in ("out", "out/raw", "out/raw/")
    ]
    assert [len(summary["metric_per_case"]) for summary in found] == [1, 1, 1]
    assert found[0]["mean"] == found[1]["mean"] == found[2]["mean"]
