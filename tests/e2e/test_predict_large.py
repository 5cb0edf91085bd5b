"""Volumes that all ranks write cell by cell: formats, regions, masks, empty space and kills."""

import json
import re
import shutil

import mrcfile
import nibabel
import numpy as np
import pytest
import zarr
from jobs import children, contents, running, wait_until
from program import settings, shardseg
from scipy import ndimage
from small_models import SmallModel, load, save, smooth_noise
from stores import box_at, level, ome_of, ome_zarr

SHAPE = (150, 100, 141)
SPACING = (2, 0.5, 0.5)
MODES = {"tiles": ["--mode", "tiles", "--overlap", 0.25], "exact": ["--mode", "exact"]}
ZSCORE = {"version": 1, "crop": True, "channels": [{"kind": "zscore"}]}


class Scene:
    def __init__(self, folder):
        self.folder = folder
        self.image = (smooth_noise(SHAPE) * 30 + 128).clip(1, 255).astype(np.uint8)
        self.zarr = ome_zarr(folder / "in/a.ome.zarr", SHAPE, (40, 50, 60), {(0, 0, 0): self.image}, SPACING)
        self.model = SmallModel(patch=(32, 32, 32), preprocessing=ZSCORE).save(folder / "model.safetensors")
        self.whole = {}
        for mode in MODES:
            shardseg(*self.words(folder / mode, mode))
            self.whole[mode] = level(folder / mode / "a.ome.zarr")[:]

    def words(self, out, mode="tiles", volume=None):
        return ["predict", "--model", self.model, "--input", volume or self.zarr, "--out", out, *MODES[mode]]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("large"))


def test_cells_hold_what_numpy_computes(scene):
    x = ((scene.image - scene.image.mean()) / scene.image.std()).astype(np.float32)
    expected = SmallModel().exact(x[None, 40:88, 40:88, 104:]).argmax(0)[12:-12, 12:-12, 12:]
    assert len(np.unique(expected)) == 3
    assert np.mean(scene.whole["exact"][52:76, 52:76, 116:] == expected) > 0.98


@pytest.mark.parametrize("mode", MODES)
def test_the_files_do_not_depend_on_the_ranks(scene, tmp_path, mode):
    log = shardseg(*scene.words(tmp_path, mode), ranks=3).stderr
    assert contents(tmp_path / "a.ome.zarr") == contents(scene.folder / mode / "a.ome.zarr")
    assert int(re.search(r"writers took \d+ to (\d+) of the 18 blocks", log)[1]) < 18
    assert "block 18/18" in log
    assert [path.name for path in (tmp_path / ".shardseg").iterdir()] == ["a.ome.zarr"]


def test_ranks_that_shard_a_tile_write_its_cells(scene, tmp_path):
    model = SmallModel(norm="instance", preprocessing=ZSCORE).save(tmp_path / "model")
    words = ["predict", "--model", model, "--input", scene.zarr, "--mode", "exact", "--set", "precision=fp32"]
    shardseg(*words, "--out", tmp_path / "1")
    assert "sharded over 2" in shardseg(*words, "--out", tmp_path / "2", "--probabilities", ranks=2).stderr
    assert np.mean(level(tmp_path / "1/a.ome.zarr")[:] == level(tmp_path / "2/a.ome.zarr")[:]) > 0.9999


def test_a_background_that_is_not_0_is_written_everywhere(scene, tmp_path):
    labels = {"values": [7, 1, 300], "names": ["background", "one", '"two"']}
    model = SmallModel(patch=(32, 32, 32), preprocessing=ZSCORE, labels=labels).save(tmp_path / "model")
    mask = save(tmp_path / "mask.nii", np.array([1, 0, 0], np.uint8).reshape(3, 1, 1))
    expected = np.array([7, 1, 300])[scene.whole["tiles"]]
    expected[50:] = 7
    for ending in (".ome.zarr", ".n5", ".mrc"):
        words = ["--model", model, "--input", scene.zarr, "--out", tmp_path / "out", "--mask", mask]
        shardseg("predict", *words, *MODES["tiles"], "--format", ending, ranks=2)
        assert np.array_equal(READERS[ending](tmp_path / f"out/a{ending}"), expected)


def test_validation_of_one_case_does_not_depend_on_the_ranks(scene, tmp_path):
    labels = ome_zarr(
        tmp_path / "in/labels.ome.zarr", SHAPE, (64,) * 3, {(0, 0, 0): scene.whole["exact"]}, SPACING
    )
    values = {"train.steps": 1, "data.patch": [32] * 3, "model.widths": [8, 8], "data.validation": 0.5}
    values |= {"data.cache": str(tmp_path / "cache"), "data.spacing": "none"}
    run = tmp_path / "run"
    shardseg("train", "--image", scene.zarr, "--label", labels, "--out", run, *settings(values), ranks=2)
    shardseg("evaluate", "--pred", run, "--truth", labels, "--out", tmp_path / "alone.json")
    together, alone = (
        json.loads(file.read_text())["mean"] for file in (run / "summary.json", tmp_path / "alone.json")
    )
    assert together == alone
    assert together["1"]["HD95"] > 0


def read_mrc(path):
    with mrcfile.open(path) as file:
        assert file.header.dmax == file.data.max()
        assert file.header.dmean == pytest.approx(file.data.mean(dtype=float), rel=1e-5)
        return np.array(file.data)


READERS = {
    ".ome.zarr": level,
    ".n5": lambda path: zarr.open(zarr.N5Store(str(path)), mode="r")["labels"][:],
    ".nii": load,
    ".nii.gz": load,
    ".npy": np.load,
    ".mrc": read_mrc,
}


@pytest.mark.parametrize("ending", READERS)
def test_every_format_holds_the_same_inside_a_mask(scene, tmp_path, ending):
    mask = np.zeros((19, 13, 18), np.uint8)
    mask[3:7, 2:11, 5:] = 7
    flags = ["--mask", save(tmp_path / "mask.nii", mask), "--format", ending, "--probability-bits", 8]
    shardseg(*scene.words(tmp_path / "out"), *flags, ranks=2)
    inside = np.kron(mask > 0, np.ones((8, 8, 8), bool))[box_at((0, 0, 0), SHAPE)]
    labels = READERS[ending](tmp_path / f"out/a{ending}")
    assert np.array_equal(labels, scene.whole["tiles"] * inside)
    shares = np.stack([READERS[ending](tmp_path / f"out/probabilities/a_000{c}{ending}") for c in range(3)])
    assert np.all(shares[0][~inside] == 255)
    assert np.abs(shares.sum(0, dtype=int) - 255).max() <= 1
    assert np.array_equal(np.take_along_axis(shares, labels[None].astype(int), 0)[0], shares.max(0))


@pytest.mark.parametrize("mode", MODES)
def test_a_region_is_that_box_of_the_whole(scene, tmp_path, mode):
    shardseg(*scene.words(tmp_path, mode), "--region", "61:140,7:30,50:141", ranks=2)
    assert np.array_equal(level(tmp_path / "a.ome.zarr")[:], scene.whole[mode][61:140, 7:30, 50:])
    steps = ome_of(tmp_path / "a.ome.zarr")["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert steps[1]["translation"] == [122, 3.5, 25]
    scored = ["--pred", tmp_path, "--truth", scene.folder / mode, "--out", tmp_path / "scores.json"]
    assert "share the box" in shardseg("evaluate", *scored).stderr
    assert json.loads((tmp_path / "scores.json").read_text())["foreground_mean"]["Dice"] == 1


def test_a_turned_and_resampled_region_is_that_box_too(scene, tmp_path):
    turning = ZSCORE | {"reorient": True, "spacing": [1.6, 1.5, 1.3], "unit": "millimetre"}
    model = SmallModel(patch=(32, 32, 32), preprocessing=turning).save(tmp_path / "model.safetensors")
    affine = np.array([[0, -1, 0, 5], [0, 0, 1, 6], [-1, 0, 0, 7], [0, 0, 0, 1]])
    words = ["predict", "--model", model, "--input", save(tmp_path / "in/a.nii", scene.image, affine=affine)]
    shardseg(*words, *MODES["tiles"], "--out", tmp_path / "whole", ranks=2)
    shardseg(*words, *MODES["tiles"], "--out", tmp_path / "part", "--region", "3:77,60:100,9:131")
    assert np.array_equal(load(tmp_path / "part/a.nii"), load(tmp_path / "whole/a.nii")[3:77, 60:, 9:131])
    assert np.allclose(nibabel.load(tmp_path / "part/a.nii").affine[:, 3], affine @ [9, 60, 3, 1])


def test_a_region_keeps_the_whole_volumes_largest_component(scene, tmp_path):
    shardseg(*scene.words(tmp_path), "--region", "0:50,0:50,0:50", "--largest-component", "each", ranks=2)
    expected = np.zeros(SHAPE, np.uint8)
    for label in (1, 2):
        parts, _ = ndimage.label(scene.whole["tiles"] == label, np.ones((3, 3, 3)))
        expected[parts == 1 + np.bincount(parts.ravel())[1:].argmax()] = label
    assert np.array_equal(level(tmp_path / "a.ome.zarr")[:], expected[:50, :50, :50])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--region", "0:10,0:10"], "is no box"),
        (["--region", "5:5,0:10,0:10"], "is no box"),
        (["--region", "0:10,0:101,0:10"], "reaches outside"),
        (["--mask", "missing.nii"], "missing.nii"),
        (["--probability-bits", "16"], "8 or 32"),
    ],
)
def test_bad_selections_are_refused(scene, tmp_path, flags, said):
    assert said in shardseg(*scene.words(tmp_path), *flags, status=2).stderr
    assert not (tmp_path / "a.ome.zarr").exists()


def test_the_pyramid_lies_on_the_image_and_names_its_labels(scene):
    result = scene.folder / "tiles/a.ome.zarr"
    ome = ome_of(result)
    steps = [one["coordinateTransformations"] for one in ome["multiscales"][0]["datasets"]]
    assert [one[0]["scale"] for one in steps] == [[2, 0.5, 0.5], [2, 1, 1], [2, 2, 2], [4, 4, 4], [8, 8, 8]]
    assert steps[3][1]["translation"] == [1, 1.75, 1.75]
    assert ome["image-label"]["properties"][2] == {"label-value": 2, "name": "class 2"}
    assert [colour["rgba"][3] for colour in ome["image-label"]["colors"]] == [0, 255, 255]
    squares = scene.whole["tiles"][..., :140].reshape(150, 50, 2, 70, 2)
    counts = np.stack([(squares == label).sum((2, 4)) for label in range(3)])
    chosen = np.take_along_axis(counts, level(result, 1)[..., :70][None].astype(int), 0)[0]
    assert np.array_equal(chosen, counts.max(0))


@pytest.mark.parametrize(
    ("mode", "ending"), [("tiles", ".ome.zarr"), ("exact", ".ome.zarr"), ("tiles", ".nii.gz")]
)
def test_a_killed_job_goes_on_with_other_ranks(scene, tmp_path, mode, ending):
    words = [*scene.words(tmp_path, mode), "--format", ending]
    journal = tmp_path / f".shardseg/.drafts/a{ending}/journal"
    with running(*words) as job:
        wait_until(lambda: any(page.stat().st_size for page in journal.glob("*")), job)
    assert not (tmp_path / f"a{ending}").exists()
    (journal / "0123456789abcdef").write_bytes(b"\5\0\0")  # What a kill leaves of a page.
    assert "going on from" in shardseg(*words, ranks=2).stderr
    assert np.array_equal(READERS[ending](tmp_path / f"a{ending}"), scene.whole[mode])


def test_a_draft_of_another_input_is_not_taken_up(scene, tmp_path):
    volume = tmp_path / "in/a.ome.zarr"
    ome_zarr(volume, SHAPE, (40, 50, 60), {(0, 0, 0): scene.image[::-1]}, SPACING)
    words = scene.words(tmp_path / "out", volume=volume)
    with running(*words, ranks=2) as job:
        wait_until(lambda: any((tmp_path / "out").glob(".shardseg/.drafts/*/journal/*")), job)
        assert children(job)
    shutil.copytree(scene.zarr, volume, dirs_exist_ok=True)
    assert "going on from" not in shardseg(*words).stderr
    assert np.array_equal(level(tmp_path / "out/a.ome.zarr")[:], scene.whole["tiles"])


def test_constant_tiles_give_what_running_them_gives(tmp_path):
    image = np.full((24, 40, 60), 0.5, np.float32)
    image[:, :, 40:], image[:9, :9, :9] = -1, smooth_noise((9, 9, 9))
    model = SmallModel(norm="instance")
    words = ["--model", model.save(tmp_path / "model"), "--input", save(tmp_path / "in/a.nii", image)]
    shardseg("predict", *words, "--out", tmp_path / "out", "--probabilities", "--set", "precision=fp32")
    expected = model.probabilities(model.tiles(image[None]))[1]
    np.testing.assert_allclose(
        load(tmp_path / "out/probabilities/a_0001.nii"), expected, atol=1e-4, equal_nan=False
    )


def test_scores_do_not_depend_on_the_ranks(scene, tmp_path):
    for ranks in (1, 3):
        compared = ["--pred", scene.folder / "tiles", "--truth", scene.folder / "exact"]
        shardseg("evaluate", *compared, "--out", tmp_path / f"{ranks}.json", ranks=ranks)
    scores = json.loads((tmp_path / "1.json").read_text())
    assert scores == json.loads((tmp_path / "3.json").read_text())
    both = [scene.whole[mode] == 1 for mode in MODES]
    assert scores["mean"]["1"]["Dice"] == pytest.approx(2 * (both[0] & both[1]).sum() / np.sum(both))
    assert scores["mean"]["1"]["Dice"] < 1
