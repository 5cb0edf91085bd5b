"""Training on ids, and scoring them."""

import json
import re
import sys

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from datasets import TINY, check, describe, losses, save, scores, train
from objects import nuclei, reference_scores, touching_balls
from program import ROOT, metrics, settings, shardseg
from small_models import load

sys.path.insert(0, str(ROOT / "python"))
from shardseg_exchange import load_model, save_model

TASK = {"data.task": "instances"}
SHAPE = (20, 24, 28)


def dataset(root, change=lambda ids: ids, ending=".npy", count=2):
    for number in range(count):
        image, ids = nuclei(SHAPE, 20, 5.5, number)
        save(root / f"images/case{number}{ending}", image)
        save(root / f"labels/case{number}{ending}", change(ids))
    return root


def far_apart(ids):
    """Neighbours that a float, or even a double, would round to one."""
    return np.where(ids > 0, ids.astype(np.uint64) + np.uint64(2**63 + 2**40), np.uint64(0))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("instances")
    data = dataset(folder / "data", ending=".nii.gz", count=6)
    keys = {"data.patch": [16, 16, 16], "model.widths": [16, 16], "train.steps": 300, "optimizer.lr": 0.01}
    train(
        data,
        folder / "run",
        TASK | keys | {"data.validation": ["case4", "case5"], "train.validate_every": 100, "data.preview": 2},
        ranks=2,
    )
    return folder / "run"


def test_touching_nuclei_are_learnt(run, tmp_path):
    image, ids = nuclei((40, 40, 40), 100, 5.5, seed=99)
    save(tmp_path / "in/new.nii.gz", image)
    save(tmp_path / "truth/new.nii.gz", ids)
    shardseg("predict", "--model", run, "--input", tmp_path / "in", "--out", tmp_path / "out")
    assert scores(tmp_path, tmp_path / "out", tmp_path / "truth", "--instances")["instances"]["F1"] > 0.9
    assert (
        "Give --instances"
        in shardseg("evaluate", "--pred", tmp_path / "out", "--truth", tmp_path / "truth").stderr
    )


def test_validation_is_what_predict_and_evaluate_give(run, tmp_path):
    summary = json.loads((run / "summary.json").read_text())
    data = run.parent / "data"
    shardseg(
        "predict",
        "--model",
        run,
        "--input",
        data / "images/case4.nii.gz",
        "--out",
        tmp_path,
        "--set",
        "precision=fp32",
    )
    np.testing.assert_array_equal(load(tmp_path / "case4.nii.gz"), load(run / "validation/case4.nii.gz"))
    assert scores(tmp_path, run, data)["instances"] == pytest.approx(summary["instances"])
    lines = [line for line in metrics(run) if "val_score" in line]
    assert [line["step"] for line in lines] == [100, 200, 300]
    assert lines[-1]["val_f1"] == summary["instances"]["F1"]
    for name in ("model", "best"):
        assert load_model(run / f"{name}.safetensors").stored["decoding"].keys() == {
            "merge_threshold",
            "min_size",
        }
    page = (run / "report.html").read_text()
    assert "merged into another" in page and "Validation score" in page and "No picture" not in page


def test_a_model_survives_the_exchange_package_and_fine_tuning(run, tmp_path):
    save_model(load_model(run), tmp_path / "copy")
    assert load_model(tmp_path / "copy").stored == load_model(run).stored
    keys = {"model.init": str(tmp_path / "copy"), "train.steps": 1, "data.validation": 0}
    for task, outputs in (({}, 8), ({"data.task": "semantic", "data.mask_threshold": 1}, 2)):
        out = tmp_path / f"run{outputs}"
        shardseg("train", "--data", run.parent / "data", "--out", out, *settings(keys | task))
        assert load_model(out).outputs() == outputs


def test_one_volume_is_validated_on_a_slab_and_resumes_bit_for_bit(tmp_path):
    data = dataset(tmp_path / "data", count=1)
    keys = TASK | {"data.validation": "auto", "train.steps": 30, "optimizer.lr": 0.02}
    train(data, tmp_path / "whole", keys)
    words = ["train", "--data", data, "--out", tmp_path / "run", "--resume"]
    shardseg(*words, *settings(TINY | keys), "--stop-at", 11)
    assert "cannot resume" in shardseg(*words, "--set", "data.task=semantic", status=2).stderr
    shardseg(*words)
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("run", "whole")}) == 1
    case = json.loads((tmp_path / "run/summary.json").read_text())["metric_per_case"][0]
    assert case["region"] and case["instances"]["n_pred"] > 0
    assert scores(tmp_path, tmp_path / "run", data)["metric_per_case"][0]["instances"] == pytest.approx(
        case["instances"]
    )
    assert "No picture" not in (tmp_path / "run/report.html").read_text()


def test_patience_goes_by_the_score(tmp_path):
    keys = {
        "optimizer.lr": 0,
        "model.norm": "instance",
        "train.steps": 50,
        "train.patience": 2,
        "train.validate_every": 2,
    }
    done = train(dataset(tmp_path / "data"), tmp_path / "run", TASK | keys | {"data.validation": ["case1"]})
    assert "ends at step 6: 2 validations in a row brought no better score" in done.stderr


def test_ids_of_any_size_and_uneven_shards_train_alike(tmp_path):
    effects = {f"data.augment.{name}": 0.7 for name in ("rotation", "scaling", "elastic")}
    keys = TASK | effects | {"data.patch": [8, 10, 8], "model.deep_supervision": False}
    plain = losses(dataset(tmp_path / "plain"), keys)
    assert losses(dataset(tmp_path / "wide", far_apart), keys) == plain
    assert (
        losses(
            dataset(tmp_path / "past", lambda ids: np.where(ids > 0, ids + 2**24, 0).astype("i4"), ".tif"),
            keys,
        )
        == plain
    )
    assert losses(dataset(tmp_path / "mask", lambda ids: ids > 0), keys) != plain
    assert losses(tmp_path / "plain", keys | {"parallel.shards": [1, 3, 1]}, ranks=3) == pytest.approx(
        plain, rel=1e-4
    )


def test_ignored_voxels_teach_nothing(tmp_path):
    def hiding(value):
        def change(ids):
            ids = ids.astype(np.uint64)
            ids[:, 8:14] = value
            return ids

        return change

    named = describe(dataset(tmp_path / "named", hiding(999)), {"background": 0, "cell": 1, "ignore": 999})
    highest = dataset(tmp_path / "highest", hiding(2**64 - 1))
    assert (
        losses(named, TASK)
        == losses(highest, TASK | {"data.ignore_label": 2**64 - 1})
        != losses(highest, TASK)
    )
    assert "data.ignore_label=-1" in check(highest, TASK).stderr
    assert losses(
        dataset(tmp_path / "none", lambda ids: np.where(ids == 1, 1, 5)), TASK | {"data.ignore_label": 5}
    )


def test_ids_taken_for_classes_get_one_warning_with_the_remedy(tmp_path):
    data = dataset(tmp_path / "data", lambda ids: ids * 1000)
    save(data / "labels/case1.npy", nuclei(SHAPE, 20, 5.5, 1)[1] + 0)
    warnings = re.findall("warning: .*", train(data, tmp_path / "run", {"data.validation": ["case1"]}).stderr)
    assert len(warnings) <= 2 and "data.task=instances" in warnings[0]
    assert "warning" not in train(data, tmp_path / "instances", TASK).stderr


@pytest.mark.parametrize(
    ("change", "keys", "said"),
    [
        (lambda ids: ids / 2, {}, "ids are whole numbers"),
        (lambda ids: ids * 0, {}, "no object"),
        (lambda ids: ids, {"loss.kind": "softmax"}, "Leave loss.kind"),
        (lambda ids: ids, {"data.mask_threshold": 1}, "every other value an object"),
    ],
)
def test_what_cannot_be_instances_is_refused(tmp_path, change, keys, said):
    assert said in train(dataset(tmp_path / "data", change), tmp_path / "run", TASK | keys, status=2).stderr


def damaged(ids):
    """With shifts, a merge, splits and an invention."""
    predicted = np.roll(ids, 1, 2)
    predicted[predicted == 7] = 8
    predicted[:, :11][predicted[:, :11] % 3 == 1] += 1000
    predicted[:2, :2] = 5000
    return predicted


@pytest.mark.parametrize("ranks", [1, 3])
def test_scores_are_scikit_images(tmp_path, ranks):
    expected = []
    for number, shape in enumerate([(70, 40, 50), (1, 90, 80)]):
        ids = touching_balls(shape, 60, 8, number)[0]
        save(tmp_path / f"truth/{number}.npy", far_apart(ids))
        save(tmp_path / f"pred/{number}.npy", damaged(ids))
        expected.append(reference_scores(ids, damaged(ids)))
    out = tmp_path / "scores.json"
    shardseg(
        "evaluate",
        "--instances",
        "--pred",
        tmp_path / "pred",
        "--truth",
        tmp_path / "truth",
        "--out",
        out,
        ranks=ranks,
    )
    summary = json.loads(out.read_text())
    for key in expected[0]:
        assert 0 < expected[0][key] < 1
        assert [case["instances"][key] for case in summary["metric_per_case"]] == pytest.approx(
            [e[key] for e in expected], abs=1e-9
        )
        assert summary["instances"][key] == pytest.approx(np.mean([e[key] for e in expected]), abs=1e-9)
    assert "instances.F1" in out.with_suffix(".csv").read_text()


def write_text_nrrd(path, ids):
    sizes = " ".join(map(str, ids.shape[::-1]))
    path.write_text(
        f"NRRD0004\ntype: uint64\ndimension: 3\nsizes: {sizes}\nencoding: ascii\n\n"
        + " ".join(map(str, ids.ravel()))
    )


def write_hdf5(path, ids):
    with h5py.File(path, "w") as file:
        file.create_dataset("labels", data=ids.astype(">u8"), compression="gzip")


WRITERS = {
    ".zarr": lambda path, ids: zarr.array(
        ids, store=str(path), chunks=(2, 2, 2), fill_value=int(ids.max()), write_empty_chunks=False
    ),
    ".tif": lambda path, ids: tifffile.imwrite(path, ids, compression="zlib", photometric="minisblack"),
    ".h5": write_hdf5,
    ".nrrd": write_text_nrrd,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_every_reader_keeps_64_bits(tmp_path, ending):
    ids = touching_balls(SHAPE, 20, 6)[0]
    WRITERS[ending](tmp_path / f"truth{ending}", far_apart(ids))
    save(tmp_path / "pred.npy", ids)
    found = scores(tmp_path, tmp_path / "pred.npy", tmp_path / f"truth{ending}", "--instances")["instances"]
    assert (found["PanopticQuality"], found["SplitVoI"], found["MergeVoI"]) == (1, 0, 0)


def test_scores_leave_out_what_is_ignored_or_empty(tmp_path):
    ids = touching_balls(SHAPE, 20, 6)[0]
    truth = np.where(np.arange(SHAPE[2]) < 17, ids, -1)
    for name, volumes in {"a": (damaged(ids), truth), "empty": (ids * 0, ids * 0)}.items():
        save(tmp_path / f"pred/{name}.npy", volumes[0])
        save(tmp_path / f"truth/{name}.npy", volumes[1])
    summary = scores(tmp_path, tmp_path / "pred", tmp_path / "truth", "--instances", "--ignore-label=-1")
    for key, value in reference_scores(ids[..., :17], damaged(ids)[..., :17]).items():
        assert summary["instances"][key] == pytest.approx(value, abs=1e-9)
        assert summary["metric_per_case"][1]["instances"][key] is None


def test_noise_is_refused_within_the_budget(tmp_path):
    save(tmp_path / "noise.npy", np.arange(2**21).reshape(128, 128, 128))
    words = ["evaluate", "--pred", tmp_path / "noise.npy", "--truth", tmp_path / "noise.npy"]
    assert "overlapping ids" in shardseg(*words, "--instances", "--memory", "250M", status=2).stderr
