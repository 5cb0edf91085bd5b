"""The planner, through `plan`."""

import json

import numpy as np
import pytest
from datasets import case, describe, plain, plan, save, train
from program import settings, shardseg, steps

LARGE = {"device": "cuda", "data.spacing": [0.02] * 3, "data.max_resampling": 100}  # 500 x 600 x 700


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return plain(tmp_path_factory.mktemp("data"), 5)


def test_given_values_stay_and_widths_bring_default_strides(data):
    given = {"data.patch": [4, 16, 24], "data.batch": 3, "model.widths": [8, 16], "train.steps": 7}
    config = plan(data, given)["config"]
    assert {key: config[key.split(".")[0]][key.split(".")[1]] for key in given} == given
    assert config["model"]["strides"] == [[1, 1, 1], [2, 2, 2]]
    assert config["model"]["kernels"] == [[3, 3, 3]] * 2


@pytest.mark.parametrize("patch", [[20, 18, 7], [1, 64, 64]])
def test_the_strides_divide_a_given_patch(data, patch):
    strides = plan(data, {"data.patch": patch})["config"]["model"]["strides"]
    assert len(strides) > 1 and not (patch % np.prod(strides, axis=0)).any()


def test_thick_slices_get_flat_kernels_and_turn_in_their_plane(tmp_path):
    for folder, voxels in zip(("images", "labels"), case(0, (12, 96, 96)), strict=True):
        save(tmp_path / folder / "a.nii", voxels, spacing=(5, 1, 1))
    config = plan(tmp_path, {"device": "cuda"})["config"]
    assert config["data"]["patch"] == [12, 96, 96]
    assert config["model"]["strides"][:4] == [[1, 1, 1], [1, 2, 2], [1, 2, 2], [2, 2, 2]]
    assert config["model"]["kernels"][:3] == [[1, 3, 3], [1, 3, 3], [3, 3, 3]]
    assert config["data"]["augment"]["rotation"]["axes"] == ["d"]


def test_spacing_is_the_median_in_one_unit(tmp_path):
    for number, (step, unit) in enumerate([(0.8, "mm"), (900, "micron"), (1.2, "mm")]):
        for folder, voxels in zip(("images", "labels"), case(number), strict=True):
            save(tmp_path / folder / f"{number}.nii", voxels, spacing=(step,) * 3, unit=unit)
    assert plan(tmp_path)["config"]["data"]["spacing"] == [0.9] * 3
    untouched = plan(tmp_path, {"data.normalize": "none", "data.augment": "none"})["config"]["data"]
    assert (untouched["spacing"], untouched["crop"], untouched["reorient"]) == ("none", False, False)


def test_names_choose_normalisation_mirroring_and_the_loss(tmp_path):
    labels = {"background": 0, "kidneys": [1, 2], "LeftKidney": 1}
    found = plan(describe(plain(tmp_path), labels, ["CT"], regions_class_order=[2, 1]))
    assert found["config"]["data"]["normalize"] == "ct"
    assert found["config"]["data"]["augment"]["mirror"] == []
    assert found["config"]["loss"]["kind"] == "sigmoid"
    assert any("LeftKidney" in reason for reason in found["reasons"])
    config = plan(
        describe(tmp_path, {"background": 0, "bright cleft": 1, "vertebra L4": 2}), {"device": "cuda"}
    )["config"]
    assert (config["data"]["normalize"], config["data"]["augment"]["mirror"]) == ("zscore", ["d", "h", "w"])
    assert plan(tmp_path)["config"]["data"]["augment"]["mirror"] == ["w"]


def test_the_plan_fits_the_memory_and_grows_with_the_ranks(data):
    small, large = (plan(data, LARGE, "--memory", "3G", "--ranks", ranks) for ranks in (1, 16))
    assert max(small["peak_bytes"], large["peak_bytes"]) <= 3 << 30
    assert small["config"]["train"]["recompute"]
    assert np.prod(large["config"]["data"]["patch"]) > 2 * np.prod(small["config"]["data"]["patch"])
    assert small["sent_bytes"] == 0 < large["sent_bytes"]


def test_what_cannot_fit_is_refused_with_a_remedy(data):
    values = settings({"device": "cuda", "data.patch": [512] * 3})
    assert "would fit" in shardseg("plan", "--data", data, "--memory", "8G", *values, status=2).stderr
    assert plan(data, {"device": "cuda", "data.patch": [2048] * 3}, "--ranks", 1024)["peak_bytes"] < 80 << 30


def test_a_frozen_plan_serves_other_folds_and_rank_counts(data, tmp_path):
    frozen = tmp_path / "plan.json"
    assert "Peak memory" in shardseg("plan", "--data", data, "--ranks", 8, "--out", frozen).stdout
    flags = settings({"train.steps": 2, "data.fold": 3, "precision": "fp32", "device": "cpu"})
    shardseg("train", frozen, "--data", data, "--out", tmp_path / "two", *flags, ranks=2)
    shardseg("train", "--data", data, "--out", tmp_path / "unplanned", *flags)
    runs = [tmp_path / "two", tmp_path / "unplanned"]
    assert (
        json.loads((runs[0] / "config.json").read_text())["model"] == json.loads(frozen.read_text())["model"]
    )
    np.testing.assert_allclose(*([step["loss"] for step in steps(run)] for run in runs), rtol=1e-3)


def test_plan_and_check_see_fine_tuning_as_train_does(data, tmp_path):
    train(data, tmp_path / "first", {"data.spacing": [2, 2, 2]})
    values = {"model.init": str(tmp_path / "first"), "train.steps": 1, "device": "cpu", "precision": "fp32"}
    frozen = tmp_path / "plan.json"
    planned = plan(data, values, "--out", frozen)["config"]
    assert (planned["model"]["widths"], planned["data"]["spacing"]) == ([8, 8], [2, 2, 2])
    assert planned["optimizer"]["lr"] == pytest.approx(0.0003)
    for name, words in (("direct", settings(values)), ("frozen", [frozen])):
        shardseg("train", *words, "--data", data, "--out", tmp_path / name)
        assert json.loads((tmp_path / name / "config.json").read_text()) == planned

    finer = plain(tmp_path / "finer", spacing=(0.1, 0.1, 0.1))
    assert "wrong unit" in shardseg("check", finer, *settings(values), status=2).stderr


def plan_without_data(values, *flags, **options):
    return shardseg("plan", "--json", *flags, *settings(values), **options)


def test_without_data_it_plans_the_same_step(data):
    values = {"device": "cuda", "data.patch": [32, 48, 32], "data.batch": 2, "model.widths": [16, 32]}
    found = json.loads(plan_without_data(values, "--channels", 1, "--classes", 3, "--ranks", 4).stdout)
    expected = plan(data, values, "--ranks", 4)
    for key in ("peak_bytes", "nccl_bytes", "flops", "device_bytes", "launches", "collectives"):
        assert found[key] == expected[key] > 0


def test_the_full_size_step_keeps_within_its_counts():
    values = {
        "device": "cuda",
        "data.patch": [128] * 3,
        "data.batch": 2,
        "model.widths": [32, 64, 128, 256, 320],
    }

    def planned(*flags):
        return json.loads(plan_without_data(values, "--channels", 1, "--classes", 3, *flags).stdout)

    alone, shared, tight = planned(), planned("--ranks", 8), planned("--memory", "4G")
    assert alone["device_bytes"] <= 26e9
    assert alone["launches"] <= 300
    assert shared["launches"] <= 450
    assert shared["collectives"] <= 65
    assert [each["config"]["train"]["keep_inputs"] for each in (alone, tight)] == [True, False]


def test_many_ranks_share_a_large_optimizer():
    values = {"device": "cuda", "data.patch": [1024] * 3, "data.batch": 1}
    values["model.widths"] = [64, 128, 256, 512, 1024, 2048]
    flags = ["--channels", 1, "--classes", 3, "--ranks", 256]
    shared, whole = (
        json.loads(plan_without_data(values | change, *flags).stdout)
        for change in ({}, {"parallel.shard_optimizer": False})
    )
    assert shared["config"]["parallel"]["shard_optimizer"] is True
    assert shared["sent_bytes"] < 0.85 * whole["sent_bytes"]
    assert shared["peak_bytes"] < whole["peak_bytes"] - 2**30


def test_flops_are_the_direct_convolutions_in_all_directions():
    values = {"device": "cuda", "data.patch": [8] * 3, "data.batch": 1, "model.widths": [16]}
    flags = ["--channels", 8, "--classes", 8]
    found = json.loads(plan_without_data(values | {"train.accumulate": 2}, *flags).stdout)
    # The image needs no gradient.
    weights = 2 * 27 * 8 * 16 + 3 * 27 * 16 * 16 + 3 * 16 * 8
    assert (found["flops"], found["collectives"], found["nccl_bytes"]) == (2 * 2 * 8**3 * weights, 0, 0)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "Give --data"),
        (["--channels", 1, "--set", "data.patch=[8,8,8]"], "--classes"),
        (["--channels", 1, "--classes", 2], "data.patch"),
        (["--channels", 0, "--classes", 2, "--set", "data.patch=[8,8,8]"], "--channels is 0"),
        (["--channels", 1, "--classes", 10**12, "--set", "data.patch=[8,8,8]"], "Give 2 to"),
        (["--channels", 1, "--data", "."], "leave them out"),
    ],
)
def test_a_stand_in_for_data_must_be_whole(flags, said):
    assert said in plan_without_data({"device": "cuda"}, *flags, status=2).stderr


def test_the_printed_step_adds_up_to_the_counts():
    values = {
        "device": "cuda",
        "data.patch": [24, 16, 16],
        "model.widths": [8, 16],
        "parallel.shards": [3, 1, 1],
    }
    flags = ["--channels", 1, "--classes", 3]
    counts = json.loads(plan_without_data(values, *flags).stdout)
    title, header, *lines = shardseg("plan", "--step", *flags, *settings(values)).stdout.splitlines()
    assert title == "The step, on shard 1 of [3, 1, 1]:"
    column = slice(header.index("launches"), header.index("bytes"))
    feeding = 3
    printed = sum(int(line[column].strip() or 0) for line in lines if line[:1].isdigit())
    assert printed + feeding == counts["launches"]
