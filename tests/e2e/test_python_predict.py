"""A loaded model gives what the command writes."""

import csv
import shutil
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import program
import pytest
import zarr
from datasets import TINY, case, plain, save, train
from package import shardseg

IMAGE = case(7, (9, 30, 26))[0]
SPACING = (1.5, 0.75, 0.5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    train(plain(folder / "data"), folder / "run", {"train.steps": 150})
    return folder / "run"


def by_command(run, folder, image, *flags, **header):
    save(folder / "x.nii", image, **header)
    program.shardseg("predict", "--model", run, "--input", folder / "x.nii", "--out", folder / "out", *flags)
    return read(folder / "out/x.nii")


def read(path):
    return np.asarray(nibabel.load(path).dataobj).T


@pytest.mark.parametrize("mode", ["exact", "tiles"])
def test_resampled_labels_and_probabilities_are_the_commands(run, tmp_path, mode):
    expected = by_command(run, tmp_path, IMAGE, "--mode", mode, "--probabilities", spacing=SPACING)
    assert len(np.unique(expected)) == 3
    model = shardseg.load(run, mode=mode, probabilities=True)
    assert not np.array_equal(model.predict(IMAGE), expected)
    for image in (IMAGE, IMAGE[None], np.asfortranarray(IMAGE), zarr.array(IMAGE, chunks=7)):
        labels = model.predict(image, spacing=SPACING)
        assert labels.dtype == np.uint8 and np.array_equal(labels, expected)
    written = [read(path) for path in sorted((tmp_path / "out/probabilities").glob("x_*"))]
    assert np.array_equal(model.segment(IMAGE, SPACING).probabilities, written)


def test_an_affine_turns_an_array_as_a_header_does(run, tmp_path):
    affine = np.array([[0, -0.75, 0, 5], [0, 0, 1.5, 0], [-0.5, 0, 0, 0], [0, 0, 0, 1]])
    expected = by_command(run, tmp_path, IMAGE, affine=affine)
    model = shardseg.load(run)
    assert np.array_equal(model.predict(IMAGE, affine=affine[:, [2, 1, 0, 3]]), expected)
    assert np.array_equal(model.predict(IMAGE.T, affine=affine).T, expected)
    assert np.array_equal(model.predict(tmp_path / "x.nii"), expected)
    assert model.predict(tmp_path / "x.nii", out=tmp_path / "again") == {"x": str(tmp_path / "again/x.nii")}


def test_a_lazy_array_fills_another_box_by_box(run, tmp_path, monkeypatch):
    monkeypatch.setattr(shardseg.model, "VOXELS_PER_COPY", 30_000)
    image = np.tile(IMAGE, (8, 3, 3))
    out = zarr.zeros(image.shape, chunks=(25, 16, 32), dtype=np.uint8)
    assert shardseg.predict(run, zarr.array(image, chunks=64), (1, 1, 1), out=out) is out
    assert np.array_equal(out[:], by_command(run, tmp_path, image))


@pytest.mark.parametrize("instances", [False, True])
def test_objects_are_the_commands(run, tmp_path, instances):
    if instances:
        run = shardseg.train(
            run.parent / "data", tmp_path / "run", TINY | {"data.task": "instances", "train.steps": 150}
        )
    expected = by_command(
        run.folder if instances else run, tmp_path, np.tile(case(1)[0], (1, 2, 2)), "--objects"
    )
    found = shardseg.load(run, objects=True).segment(np.tile(case(1)[0], (1, 2, 2)), (1, 1, 1))
    assert expected.max() > 1 and np.array_equal(found.labels, expected)
    with (tmp_path / "out/x.objects.csv").open() as table:
        assert [row["voxels"] for row in found.objects] == [
            int(row["voxels"]) for row in csv.DictReader(table)
        ]


def test_a_model_needs_its_file_no_more_and_serves_several_threads(run, tmp_path):
    with shardseg.load(shutil.copy(run / "model.safetensors", tmp_path)) as model:
        (tmp_path / "model.safetensors").unlink()
        images = [case(number, (10, 12 + number, 14))[0] for number in range(6)]
        with ThreadPoolExecutor(3) as pool:
            for image, labels in zip(images, pool.map(model.predict, images), strict=True):
                assert np.array_equal(labels, shardseg.predict(run, image))
        assert (model.channels, list(model.labels.values())) == (1, [0, 1, 2])
    with pytest.raises(shardseg.InputError, match="closed"):
        model.predict(IMAGE)


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.stack([IMAGE] * 2), {}, r"\[C, D, H, W\]"),
        (IMAGE[:0], {}, "shape"),
        (IMAGE * np.nan, {}, "no finite voxel"),
        (IMAGE.tolist(), {}, "sliced"),
        (IMAGE, {"spacing": (1, 1)}, "three numbers"),
        (IMAGE, {"affine": np.zeros((4, 4))}, "inverted"),
        (IMAGE, {"out": np.zeros(3)}, "shape"),
        (case(0)[0], {"out": np.zeros((10, 12, 14), bool)}, "cannot hold"),
        ("missing.nii", {}, "missing.nii"),
    ],
)
def test_bad_input_is_refused_and_the_model_goes_on(run, image, options, words):
    model = shardseg.load(run)
    with pytest.raises(shardseg.InputError, match=words):
        model.predict(image, **options)
    assert model.predict(IMAGE).shape == IMAGE.shape


def test_bad_models_and_settings_are_refused(run, tmp_path):
    for arguments, settings in [
        ([tmp_path], {}),
        ([[]], {}),
        ([run], {"mirorr": True}),
        ([run, {"train.steps": 1}], {}),
    ]:
        with pytest.raises(shardseg.InputError):
            shardseg.load(*arguments, **settings)
