"""`--memory` holds, by the kernel's count, and changes no result."""

import re

import numpy as np
import pytest
import tifffile
import zarr
from jobs import contents, ended, running, wait_for_line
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


@pytest.mark.parametrize("ending", [".zarr", ".tif"])
def test_large_chunks_count_against_the_budget(tmp_path, ending):
    scan = tmp_path / f"a{ending}"
    volume = np.random.default_rng(0).standard_normal((2, 2048, 3072))
    if ending == ".zarr":
        zarr.save_array(scan, volume, chunks=volume.shape)
    else:
        tifffile.imwrite(
            scan,
            volume.reshape(1, -1, 3072),
            rowsperstrip=4096,
            compression="zlib",
            compressionargs={"level": 0},
        )
    model = SmallModel(2, widths=(2,), patch=(1, 256, 256)).save(tmp_path / "model")
    words = ["predict", "--model", model, "--input", scan, "--overlap", 0]
    least = least_megabytes(words, tmp_path)
    assert measured(*words, "--out", tmp_path / "out", "--memory", f"{least}M").megabytes <= least


def test_large_chunks_are_unpacked_once_where_the_budget_allows(tmp_path):
    """Once the tiles have begun, the chunks are gone from the disk, and would read as zeros."""
    volume = np.tile(smooth_noise((4, 64, 64)).astype(np.float64), (1, 16, 32))
    zarr.save_array(tmp_path / "a.zarr", volume, chunks=(4, 512, 512))
    model = SmallModel(widths=(2,), patch=(4, 64, 64)).save(tmp_path / "model")
    words = ["predict", "--model", model, "--input", tmp_path / "a.zarr", "--overlap", 0, "--memory", "1G"]
    shardseg(*words, "--out", tmp_path / "whole")
    with running(*words, "--out", tmp_path / "robbed") as job:
        wait_for_line("tiles mode", job)
        for chunk in (tmp_path / "a.zarr").glob("0.*"):
            chunk.unlink()
        ended(job, 0)
    assert contents(tmp_path / "robbed/a.zarr") == contents(tmp_path / "whole/a.zarr")
