"""Huge volumes that are nearly all missing chunks."""

import json

import numpy as np
import pytest
from program import settings, shardseg
from resource_use import measured
from small_models import SmallModel, smooth_noise
from stores import box_at, level, ome_zarr

HUGE = (2048, 4096, 4096)
CHUNKS = (64, 64, 64)
CORNERS = [(5, 700, 3000), (1000, 40, 90), (1990, 4040, 4030)]
SIZE = (48, 56, 60)
WINDOW = {"version": 1, "channels": [{"kind": "ct", "low": 0, "high": 255, "mean": 128, "deviation": 30}]}
TRAINING = {"train.steps": 30, "data.patch": [16, 16, 16], "model.widths": [8, 16], "data.augment": "none"}


def island(seed):
    return (smooth_noise(SIZE, seed) * 30 + 128).clip(1, 255).astype(np.uint8)


def labels_of(image):
    return (image > 140).astype(np.uint8)


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    boxes = {corner: island(seed) for seed, corner in enumerate(CORNERS)}
    return ome_zarr(tmp_path_factory.mktemp("sparse") / "in/a.ome.zarr", HUGE, CHUNKS, boxes)


@pytest.mark.parametrize("mode", ["tiles", "exact"])
def test_islands_are_predicted_as_if_alone(volume, tmp_path, mode):
    model = SmallModel(patch=(32, 32, 32), preprocessing=WINDOW).save(tmp_path / "model")
    words = ["predict", "--model", model, "--mode", mode, "--set", "precision=fp32"]
    use = measured(*words, "--input", volume, "--out", tmp_path / "whole", "--memory", "400M", ranks=2)
    assert use.megabytes < 400
    whole = level(tmp_path / "whole/a.ome.zarr")
    assert len(list((tmp_path / "whole/a.ome.zarr/0").glob("*/*/*"))) <= 8 * len(CORNERS)
    for seed in range(len(CORNERS)):
        ome_zarr(tmp_path / f"alone/{seed}.ome.zarr", SIZE, CHUNKS, {(0, 0, 0): island(seed)})
    shardseg(*words, "--input", tmp_path / "alone", "--out", tmp_path / "each")
    for seed, corner in enumerate(CORNERS):
        alone = level(tmp_path / f"each/{seed}.ome.zarr")[:]
        assert np.mean(whole[box_at(corner, SIZE)] == alone) > 0.9999
        assert np.count_nonzero(
            whole[box_at(np.maximum(np.subtract(corner, 64), 0), (200,) * 3)]
        ) == np.count_nonzero(whole[box_at(corner, SIZE)])
    shardseg(*words, "--input", volume, "--out", tmp_path / "part", "--region", "990:1030,0:70,100:900")
    assert np.array_equal(level(tmp_path / "part/a.ome.zarr")[:], whole[990:1030, :70, 100:900])
    assert level(tmp_path / "whole/a.ome.zarr", 1)[500:524, 20:48, 45:75].any()


def test_a_changed_chunk_is_noticed_without_reading_it(tmp_path):
    volume = ome_zarr(tmp_path / "in/a.ome.zarr", HUGE, CHUNKS, {CORNERS[0]: island(0)})
    model = SmallModel(patch=(32, 32, 32), preprocessing=WINDOW).save(tmp_path / "model")
    words = ["predict", "--model", model, "--input", volume, "--out", tmp_path / "out"]
    shardseg(*words)
    assert "skipped 1" in shardseg(*words).stdout
    ome_zarr(volume, HUGE, CHUNKS, {CORNERS[0]: island(1)})
    assert "Predicted 1 case" in shardseg(*words).stdout
    assert not (tmp_path / "out/replaced").exists()


def test_inspect_counts_missing_chunks_as_their_fill(volume):
    found = json.loads(shardseg("inspect", volume, "--json").stdout)
    assert found["mean"] == pytest.approx(sum(int(island(seed).sum()) for seed in range(3)) / np.prod(HUGE))


def given_as(kind, folder):
    boxes = {corner: labels_of(island(seed)) for seed, corner in enumerate(CORNERS)}
    if kind == "sparse":
        return ome_zarr(folder / "labels/a.ome.zarr", HUGE, CHUNKS, boxes, fill=255)
    for number, (corner, labels) in enumerate(boxes.items()):
        ome_zarr(folder / f"labels/box{number}.ome.zarr", SIZE, CHUNKS, {(0, 0, 0): labels}, origin=corner)
    return folder / ("labels" if kind == "folder" else "labels/box1.ome.zarr")


@pytest.mark.parametrize("kind", ["one", "folder", "sparse"])
def test_training_reads_only_the_labelled_boxes(volume, tmp_path, kind):
    labels = given_as(kind, tmp_path)
    values = TRAINING | {
        "data.cache": str(tmp_path / "cache"),
        "data.ignore_label": 255,
        "optimizer.lr": 0.01,
    }
    run = tmp_path / "run"
    shardseg("train", "--image", volume, "--label", labels, "--out", run, *settings(values), ranks=2)
    assert sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*")) < 4e6
    validated = json.loads((run / "summary.json").read_text())["foreground_mean"]["Dice"]
    assert validated > 0.8
    shardseg("predict", "--model", run, "--input", volume, "--out", tmp_path / "out")
    truth = labels if kind != "folder" else labels / "box0.ome.zarr"
    compared = ["--pred", tmp_path / "out/a.ome.zarr", "--truth", truth, "--ignore-label", 255]
    shardseg("evaluate", *compared, "--out", tmp_path / "scores.json", ranks=2)
    assert json.loads((tmp_path / "scores.json").read_text())["foreground_mean"]["Dice"] > validated - 0.05
