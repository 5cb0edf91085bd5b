"""`--memory` holds, by the kernel's count, and changes no result."""

import re

import numpy as np
import pytest
from program import shardseg
from resource_use import measured
from small_models import SmallModel, load, save, smooth_noise


def prepare(folder, model, shape, mode):
    save(folder / "a.nii", smooth_noise(shape))
    words = ["predict", "--model", model.save(folder / "model"), "--input", folder / "a.nii"]
    return [*words, "--mode", mode, "--set", "precision=fp32"]


def least_megabytes(words, folder, ranks=1):
    errors = shardseg(*words, "--out", folder / "refused", "--memory", "20M", ranks=ranks, status=2).stderr
    assert not (folder / "refused").exists()
    return int(re.search(r"--memory (\d+)M", errors)[1])


def run_within(megabytes, words, out, ranks=1):
    """The labels and the log."""
    use = measured(*words, "--out", out, "--memory", f"{megabytes}M", ranks=ranks)
    assert use.megabytes <= megabytes
    return load(out / "a.nii"), use.log


def blocks(log):
    return int(re.search(r"(\d+) block", log)[1])


@pytest.mark.parametrize(("mode", "shape"), [("tiles", (24, 150, 160)), ("exact", (50, 100, 110))])
def test_the_least_budget_works_and_gives_the_same_labels(tmp_path, mode, shape):
    words = prepare(tmp_path, SmallModel(117, patch=(16, 32, 32)), shape, mode)
    least = least_megabytes(words, tmp_path)
    shardseg(*words, "--out", tmp_path / "refused", "--memory", f"{least - 10}M", status=2)
    tight, log = run_within(least, words, tmp_path / "tight")
    assert blocks(log) > 3
    roomy, log = run_within(2000, words, tmp_path / "roomy")
    assert blocks(log) < 3 and len(np.unique(roomy)) > 5
    assert np.mean(tight == roomy) >= (1 if mode == "tiles" else 0.9999)


def test_a_volume_larger_than_the_budget(tmp_path):
    """Its logits would take 2 GB, and the blended features 160 MB."""
    words = prepare(tmp_path, SmallModel(117, widths=(4,), patch=(4, 64, 64)), (5, 1000, 1000), "tiles")
    labels, _ = run_within(least_megabytes(words, tmp_path) + 10, [*words, "--overlap", 0], tmp_path / "out")
    assert len(np.unique(labels)) > 5


@pytest.mark.parametrize("mode", ["tiles", "exact"])
def test_a_tile_that_only_fits_when_sharded(tmp_path, mode):
    words = prepare(tmp_path, SmallModel(norm="instance", patch=(64, 96, 96)), (64, 96, 110), mode)
    least = least_megabytes(words, tmp_path, ranks=3)
    sharded, log = run_within(least, words, tmp_path / "sharded", ranks=3)
    assert "sharded over 3 ranks" in log
    alone, _ = run_within(2000, words, tmp_path / "alone")
    assert np.mean(sharded == alone) >= 0.9999 and len(np.unique(alone)) > 1
