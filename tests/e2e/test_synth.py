import json

import nibabel
import numpy as np
import pytest
from program import shardseg


def synth(out, *flags, **options):
    return shardseg("synth", "--out", out, *flags, **options)


def cases(folder):
    for labels in sorted((folder / "labelsTr").iterdir()):
        image = folder / "imagesTr" / labels.name.replace(".nii", "_0000.nii")
        yield tuple(np.asarray(nibabel.load(file).dataobj) for file in (image, labels))


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("kind", ["shapes", "fractal"])
@pytest.mark.parametrize(("size", "classes"), [(8, 1), (17, 3), (40, 9)])
def test_every_case_holds_every_class(tmp_path, kind, size, classes):
    synth(tmp_path, "--kind", kind, "--size", size, "--classes", classes, "--cases", 4)
    described = json.loads((tmp_path / "dataset.json").read_text())
    assert list(described["labels"].values()) == list(range(classes + 1))
    assert described["numTraining"] == 4 == len(list(cases(tmp_path)))
    for image, labels in cases(tmp_path):
        assert image.shape == labels.shape == (size,) * 3
        assert list(np.unique(labels)) == list(range(classes + 1))


@pytest.mark.parametrize("kind", ["shapes", "fractal"])
def test_the_seed_decides_the_data_and_the_ranks_do_not(tmp_path, kind):
    flags = ["--kind", kind, "--size", 16, "--cases", 2]
    synth(tmp_path / "one", *flags, "--seed", 5)
    synth(tmp_path / "three", *flags, "--seed", 5, ranks=3)
    synth(tmp_path / "other", *flags, "--seed", 6)
    assert contents(tmp_path / "one") == contents(tmp_path / "three")
    (_, first), (_, second) = cases(tmp_path / "one")
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, next(cases(tmp_path / "other"))[1])


def test_neither_brightness_nor_place_tells_fractal_classes_apart(tmp_path):
    synth(tmp_path, "--kind", "fractal", "--cases", 120, "--ending", "nii")
    images, labels = (np.stack(arrays) for arrays in zip(*cases(tmp_path), strict=True))
    foreground = labels > 0
    octant = np.broadcast_to(np.tensordot([4, 2, 1], np.indices((32,) * 3) // 16, 1), labels.shape)
    for clue in (images // 16, octant):
        # The best possible guess from this clue alone, with equal weight on each class. Chance is 1/3.
        shares = np.array(
            [np.bincount(clue[labels == c], minlength=16) / np.sum(labels == c) for c in (1, 2, 3)]
        )
        assert shares.max(axis=0).sum() / 3 < 0.42
    assert np.mean((images > 95) == foreground) > 0.999


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--kind", "fractals"], "--kind fractal"),
        (["--size", 0], "from 8"),
        (["--cases", -1], "from 1"),
        (["--classes", 1000], "to 255"),
        (["--kind", "fractal", "--size", 8, "--classes", 5], "--size 12"),
        (["--ending", ".jpg"], ".nii.gz"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(tmp_path, flags, remedy):
    assert remedy in synth(tmp_path / "out", *flags, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "dataset.json").write_text("mine")
    assert synth(tmp_path, status=2, ranks=2).stderr.count("not a new or empty folder") == 1
    assert list(contents(tmp_path).values()) == [b"mine"]
