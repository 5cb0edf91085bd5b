"""`evaluate` against SciPy's distance transform."""

import csv
import json

import numpy as np
import pytest
from program import shardseg
from scipy import ndimage
from small_models import save


def blobs(seed, shape, classes):
    fields = np.random.default_rng(seed).standard_normal((classes, *shape))
    fields = ndimage.gaussian_filter(fields, (0, 3, 3, 3))
    fields[0] += 0.02
    return fields.argmax(0).astype(np.uint8)


def expected_scores(found, truth, spacing, tolerance):
    edges = [mask ^ ndimage.binary_erosion(mask) for mask in (found, truth)]
    distances = [ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (edges, edges[::-1])]
    hits = (found & truth).sum()
    return {
        "Dice": 2 * hits / (found.sum() + truth.sum()),
        "IoU": hits / (found | truth).sum(),
        "Precision": hits / found.sum(),
        "Recall": hits / truth.sum(),
        "HD95": max(np.percentile(d, 95) for d in distances),
        "SurfaceDice": np.mean(np.concatenate(distances) <= tolerance),
    }


def evaluate(folder, *flags, **options):
    words = ["--pred", folder / "pred", "--truth", folder / "truth", "--out", folder / "scores.json"]
    done = shardseg("evaluate", *words, *flags, **options)
    return json.loads((folder / "scores.json").read_text()), done.stdout


def evaluate_refusal(folder, *flags):
    return shardseg(
        "evaluate", "--pred", folder / "pred", "--truth", folder / "truth", *flags, status=2
    ).stderr


def assert_scores(scores, expected):
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", [(70, 67, 130), (1, 40, 50), (5, 9, 600)])
def test_metrics_with_anisotropic_spacing(tmp_path, shape):
    spacing = (2.5, 0.75, 1.25)
    truth, found = blobs(1, shape, 3), blobs(2, shape, 3)
    found[..., shape[2] // 3 :][found[..., shape[2] // 3 :] == 2] = 0  # Leaves distances that cross blocks.
    found[0, 0, 0] = 2
    save(tmp_path / "truth/a.nii.gz", truth, spacing)
    save(tmp_path / "pred/a.nii", found.astype(np.float32), spacing)
    summary, _ = evaluate(tmp_path, "--tolerance", 2.5)
    for label in (1, 2):
        expected = expected_scores(found == label, truth == label, spacing, 2.5)
        assert_scores(summary["mean"][str(label)], expected)


def test_regions_and_ignore_label_come_from_the_data_set(tmp_path):
    truth, found = blobs(3, (20, 30, 25), 3), blobs(4, (20, 30, 25), 3)
    truth[5:9] = 3
    save(tmp_path / "truth/labelsTr/a.nii.gz", truth)
    save(tmp_path / "pred/a.nii.gz", found)
    labels = {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3}
    description = {"labels": labels, "regions_class_order": [1, 2]}
    (tmp_path / "truth/dataset.json").write_text(json.dumps(description))
    summary, table = evaluate(tmp_path)
    assert list(summary["mean"]) == ["(1, 2)", "2"] and "whole" in table
    known = truth != 3
    expected = expected_scores((found > 0) & known, (truth > 0) & known, (1, 1, 1), 1)
    assert_scores(summary["mean"]["(1, 2)"], expected)
    counts = summary["metric_per_case"][0]["metrics"]["2"]
    assert sum(counts[key] for key in ("TP", "FP", "FN", "TN")) == known.sum()
    assert "--ignore-label is 2" in evaluate_refusal(tmp_path, "--ignore-label", 2)


@pytest.mark.parametrize(("ignored", "scored"), [(0, [1, 2]), (1, [2])])
def test_ignoring_one_label_leaves_all_others_scored(tmp_path, ignored, scored):
    truth, found = blobs(3, (20, 30, 25), 3), blobs(4, (20, 30, 25), 3)
    save(tmp_path / "truth/labelsTr/a.nii", truth)
    save(tmp_path / "pred/a.nii", found)
    (tmp_path / "truth/dataset.json").write_text(json.dumps({"labels": {"background": 0, "a": 1, "b": 2}}))
    summary, _ = evaluate(tmp_path, "--ignore-label", ignored)
    assert list(map(int, summary["mean"])) == scored
    for label in scored:
        expected = expected_scores((found == label) & (truth != ignored), truth == label, (1, 1, 1), 1)
        assert_scores(summary["mean"][str(label)], expected)


def cube(label, start=2):
    volume = np.zeros((8, 8, 12), np.uint8)
    volume[2:5, 2:5, start : start + 3] = label
    return volume


@pytest.mark.parametrize("ranks", [1, 3])
def test_folds_pool_and_empty_masks_are_counted(tmp_path, ranks):
    cases = {"hit": (7, 7), "missed": (0, 7), "nothing": (0, 0), "spurious": (3, 0)}
    for fold, (name, (found, truth)) in enumerate(cases.items()):
        save(tmp_path / ("pred" if fold < 2 else "run/validation") / f"{name}.nii.gz", cube(found))
        save(tmp_path / f"truth/{name}.nii.gz", cube(truth))
    summary, table = evaluate(tmp_path, "--pred", tmp_path / "run", ranks=ranks)
    assert list(summary["mean"]) == ["3", "7"]
    assert_scores(summary["mean"]["7"], {"Dice": 0.5, "HD95": 0, "SurfaceDice": 0.5, "missed": 1, "cases": 2})
    assert summary["std"]["7"]["Dice"] == pytest.approx(np.std([1, 0], ddof=1))
    assert summary["mean"]["3"]["spurious"] == 1 and summary["mean"]["3"]["HD95"] is None
    assert summary["foreground_mean"]["Dice"] == 0.25 and "1 of 2" in table
    nothing = summary["metric_per_case"][2]["metrics"]["7"]
    assert nothing["Dice"] is None and nothing["TN"] == 8 * 8 * 12


def test_distances_share_the_first_unit(tmp_path):
    for name, spacing, unit in [("a", 0.5, "mm"), ("b", 500, "micron")]:
        save(tmp_path / f"pred/{name}.nii", cube(1, start=6), [spacing] * 3, unit)
        save(tmp_path / f"truth/{name}.nii", cube(1), [spacing] * 3, unit)
    summary, _ = evaluate(tmp_path)
    assert [(c["metrics"]["1"]["HD95"], c["unit"]) for c in summary["metric_per_case"]] == [(2, "mm")] * 2


def test_names_stay_text_in_the_csv(tmp_path):
    names = ["=1+1", 'a,"b"\nc', "é"]
    for name in names:
        save(tmp_path / f"pred/{name}.nii", cube(1))
        save(tmp_path / f"truth/{name}.nii", cube(1))
    evaluate(tmp_path)
    with (tmp_path / "scores.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["case"], row["Dice"]) for row in rows] == [("'=1+1", "1"), (names[1], "1"), ("é", "1")]


@pytest.mark.parametrize(
    ("name", "volume", "spacing", "cause"),
    [
        ("other", cube(1), 1, "no truth named other"),
        ("a", cube(1)[1:], 1, "[7, 8, 12]"),
        ("a", cube(1), 2, "spacing"),
        ("a", cube(1) * np.float32(0.4), 1, "0.4"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, name, volume, spacing, cause):
    save(tmp_path / "truth/a.nii", cube(1))
    save(tmp_path / f"pred/{name}.nii", volume, [spacing] * 3)
    assert cause in evaluate_refusal(tmp_path)


@pytest.mark.parametrize("name", ["dataset.json", "dataset.csv"])
def test_the_description_of_a_data_set_is_never_replaced(tmp_path, name):
    volume = save(tmp_path / "a.nii", cube(1))
    done = shardseg("evaluate", "--pred", volume, "--truth", volume, "--out", tmp_path / name, status=2)
    assert "dataset.json" in done.stderr and list(tmp_path.iterdir()) == [volume]


def test_a_case_counts_once(tmp_path):
    save(tmp_path / "a.nii", cube(1))
    done = shardseg("evaluate", "--pred", tmp_path, "--pred", tmp_path, "--truth", tmp_path, status=2)
    assert "twice" in done.stderr


def test_shape_only_takes_the_spacing_of_the_truth(tmp_path):
    save(tmp_path / "truth/a.nii", cube(1), (3, 3, 3))
    save(tmp_path / "pred/a.nii", cube(1, start=6))
    assert evaluate(tmp_path, "--shape-only")[0]["mean"]["1"]["HD95"] == 12


@pytest.mark.parametrize("shape", [(70, 200, 66), (1, 150, 140), (90, 3, 130)])
def test_specks_far_from_a_surface(tmp_path, shape):
    """Such distances come from the sweep. The ball leaves slabs of rows empty, on both of its sides."""
    spacing = (1.1, 0.9, 1.3)
    places = np.indices(shape, sparse=True)
    truth = sum((place - length / 2) ** 2 for place, length in zip(places, shape, strict=True)) < 31**2
    found = np.random.default_rng(5).random(shape) < 0.04
    save(tmp_path / "truth/a.nii", truth.astype(np.uint8), spacing)
    save(tmp_path / "pred/a.nii", found.astype(np.uint8), spacing)
    for tolerance in (2, 9, 40):
        summary, _ = evaluate(tmp_path, "--tolerance", tolerance)
        assert_scores(summary["mean"]["1"], expected_scores(found, truth, np.float32(spacing), tolerance))
