"""ScaFFold's data, layout, loss, validation rule and figure of merit."""

import json

import numpy as np
import pytest
from datasets import TINY, check, losses, plain
from jobs import contents
from program import ROOT, metrics, settings, shardseg, steps

RECIPES = ROOT / "launch/recipes/scaffold"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaffold") / "data"
    shardseg("synth", "--kind", "scaffold", "--size", 32, "--cases", 10, "--out", folder)
    return folder


def masks(data, part="*"):
    return {path.name[:-9]: np.load(path) for path in data.glob(f"masks/{part}/*_mask.npy")}


def test_each_class_has_one_colour_and_a_case_has_three_clouds(data):
    colours = {}
    for path in data.glob("volumes/*/*.npy"):
        volume, mask = np.load(path), masks(data)[path.stem]
        assert (volume.shape, volume.dtype) == ((3, 32, 32, 32), np.float32)
        assert 0 < np.count_nonzero(mask) <= 3 * 32**3 // 256 and len(np.unique(mask)) <= 4
        assert max(np.ptp(np.argwhere(mask), axis=0)) >= 30
        for label in np.unique(mask):
            colours.setdefault(label, set()).update(map(tuple, volume[:, mask == label].T))
    assert colours[0] == {(0, 0, 0)} and len(colours) == 6
    assert sum(map(len, colours.values())) == len(set.union(*colours.values())) == 6
    assert (len(masks(data, "training")), len(masks(data, "validation"))) == (7, 3)


def test_a_case_does_not_depend_on_the_ranks_or_the_number_of_cases(data, tmp_path):
    shardseg("synth", "--kind", "scaffold", "--size", 32, "--cases", 4, "--out", tmp_path, ranks=2)
    fewer = {name: content for name, content in contents(tmp_path).items() if name.endswith(".npy")}
    assert len(fewer) == 8 and fewer.items() <= contents(data).items()


@pytest.mark.parametrize("channels_last", [False, True])
def test_the_benchmarks_own_folders_are_read(data, tmp_path, channels_last):
    for path in data.rglob("*.npy"):
        copy, voxels = tmp_path / "own" / path.relative_to(data), np.load(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        np.save(copy, np.moveaxis(voxels, 0, -1) if channels_last and voxels.ndim == 4 else voxels)
    (tmp_path / "own/meta.yaml").write_text("dataset_format_version: 2\n")
    assert "7 for training and 3 for validation" in check(tmp_path / "own").stdout
    assert losses(tmp_path / "own") == losses(data)
    np.save(tmp_path / "own/volumes/training/0_shard000001.npy", np.zeros((3, 8, 8, 8)))
    assert "in pieces" in check(tmp_path / "own", status=2).stderr


def test_the_recipe_weighs_schedules_and_scores_as_the_benchmark_does(data, tmp_path):
    small = {"model.widths": [8, 16], "train.steps": 28, "optimizer.cycle_epochs": 1, "train.target_dice": 1}
    shardseg("train", RECIPES / "scale-5.json", "--data", data, "--out", tmp_path, *settings(small), ranks=2)
    share = np.mean([np.mean(mask > 0) for mask in masks(data, "training").values()])
    weights = json.loads((tmp_path / "config.json").read_text())["loss"]["class_weights"]
    assert weights == pytest.approx([1 / (1 - share)] + [1 / share] * 5)
    assert [step["lr"] for step in steps(tmp_path)] == pytest.approx(np.repeat([1e-3, 1e-3, 5.5e-4, 1e-3], 7))

    validations = [line for line in metrics(tmp_path) if "val_score" in line]
    assert [line["step"] for line in validations] == [7, 14, 21, 28]
    dices = []
    for name, truth in masks(data, "validation").items():
        found = np.load(tmp_path / f"validation/{name}.npy")
        for a, b in ((found == label, truth == label) for label in range(1, 6)):
            dices.append((2 * np.sum(a & b) + 1e-6) / (a.sum() + b.sum() + 1e-6))
    assert validations[-1]["val_score"] == pytest.approx(np.mean(dices), abs=1e-5)
    assert "figure_of_merit" not in json.loads((tmp_path / "run.json").read_text())


def test_the_figure_of_merit_counts_the_steps_and_validations_of_all_jobs(tmp_path):
    values = TINY | {"data.validation": 0.3, "train.steps": 400, "train.target_dice": 0.2}
    words = [
        "train",
        "--data",
        plain(tmp_path / "data"),
        "--out",
        tmp_path / "run",
        "--resume",
        *settings(values),
    ]
    shardseg(*words, "--stop-at", 2)
    assert "figure of merit" in shardseg(*words).stderr
    seconds = sum(line.get("seconds", 0) + line.get("val_seconds", 0) for line in metrics(tmp_path / "run"))
    facts = json.loads((tmp_path / "run/run.json").read_text())
    assert (facts["seconds_to_target"], facts["figure_of_merit"]) == pytest.approx((seconds, 1e6 / seconds))


def test_the_background_in_the_dice_is_one_more_class(tmp_path):
    """With only one voxel of foreground, the background's Dice follows from the foreground's."""

    def one_voxel(image, label):
        return image[:8, :8, :8], (np.arange(512) == 0).reshape(8, 8, 8).astype(np.uint8)

    data = plain(tmp_path / "data", 1, change=one_voxel)
    values = {"loss.entropy_weight": 0, "loss.smooth": 1e9, "data.augment": "none", "data.batch": 1}
    # So large a smoothing leaves (Σp + Σy - 2Σpy) / smooth, which two classes share.
    values["loss.dice_weight"] = 1e9
    alone, both = (losses(data, values | {"loss.dice_background": flag}) for flag in (False, True))
    assert both[0] == pytest.approx(alone[0], rel=1e-3)
    values |= {"loss.smooth": 1e-6, "loss.dice_weight": 1}
    wrong = alone[0]
    background = 2 * (511 - wrong) / (2 * 511 - wrong)
    alone, both = (losses(data, values | {"loss.dice_background": flag}) for flag in (False, True))
    assert both[0] == pytest.approx((alone[0] + 1 - background) / 2, abs=2e-3)


@pytest.mark.parametrize(("scale", "levels"), [(5, 3), (6, 4), (7, 5), (8, 6), (9, 6), (10, 6)])
def test_each_scale_has_a_recipe_that_plans(scale, levels):
    job = ["--channels", 3, "--classes", 6, "--ranks", 8 ** max(scale - 8, 0), "--set", "device=cuda"]
    config = json.loads(shardseg("plan", RECIPES / f"scale-{scale}.json", *job, "--json").stdout)["config"]
    assert config["data"]["patch"] == [2**scale] * 3
    assert config["model"]["widths"] == [64 << level for level in range(levels)]
    assert [config["model"][key] for key in ("norm", "downsample", "slope")] == ["group", "max_pool", 0]
