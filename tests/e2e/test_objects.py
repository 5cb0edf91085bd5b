"""Decoding: a model of instances, and a semantic model's components."""

import itertools
import shutil

import h5py
import nibabel
import numpy as np
import pytest
from jobs import contents, running, wait_until
from objects import by_first_voxel, components, shade_model, table_of, touching_balls
from program import shardseg
from resource_use import measured
from scipy import ndimage
from small_models import SmallModel, load, save, smooth_noise
from stores import level, ome_of, ome_zarr

LARGE = (150, 100, 141)
SMALL = (70, 66, 80)


def predict(model, volume, out, *flags, **options):
    return shardseg("predict", "--model", model, "--input", volume, "--out", out, *flags, **options)


class Balls:
    def __init__(self, folder, shape):
        ids, self.image = touching_balls(shape, np.prod(shape) // 3000, 8.5)
        self.ids = by_first_voxel(ids)
        self.model = shade_model().save(folder / "model")
        self.nifti = save(folder / "in/a.nii", self.image, (2, 0.5, 0.25))

    def predict(self, out, *flags, volume=None, **options):
        return predict(self.model, volume or self.nifti, out, "--overlap", 0.25, *flags, **options)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Balls(tmp_path_factory.mktemp("small"), SMALL)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return Balls(tmp_path_factory.mktemp("large"), LARGE)


def test_touching_objects_get_their_ids_and_a_table(small, tmp_path):
    assert components(small.ids > 0).max() < small.ids.max() / 10
    small.predict(tmp_path)
    np.testing.assert_array_equal(load(tmp_path / "a.nii"), small.ids)
    rows = table_of(tmp_path / "a.objects.csv")
    assert [int(row["id"]) for row in rows] == list(range(1, small.ids.max() + 1))
    for row, box in zip(rows, ndimage.find_objects(small.ids), strict=True):
        voxels = np.argwhere(small.ids == int(row["id"]))
        assert (row["label"], int(row["voxels"]), row["unit"]) == ("1", len(voxels), "mm")
        assert float(row["volume"]) == len(voxels) / 4
        assert [float(row[f"centre_{a}"]) for a in "dhw"] == pytest.approx(voxels.mean(0) * [2, 0.5, 0.25])
        assert tuple(slice(int(row[f"first_{a}"]), int(row[f"end_{a}"])) for a in "dhw") == box


def test_joins_follow_mirror_images_and_turned_files(small, tmp_path):
    small.predict(tmp_path / "plain", "--probabilities")
    turned = shade_model(preprocessing={"version": 1, "reorient": True}).save(tmp_path / "turned")
    affine = np.array([[0, 0, -1, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
    scan = save(tmp_path / "in/a.nii", small.image, affine=affine)
    predict(turned, scan, tmp_path / "out", "--overlap", 0.25, "--mirror", "--probabilities")
    np.testing.assert_array_equal(load(tmp_path / "out/a.nii"), small.ids)
    for output in range(8):
        plain, other = (load(tmp_path / f"{out}/probabilities/a_{output:04}.nii") for out in ("plain", "out"))
        np.testing.assert_array_equal(plain > 0.5, other > 0.5, err_msg=f"output {output}")


@pytest.mark.parametrize(("ending", "ranks"), [(".nii", 2), (".nii.gz", 3), (".ome.zarr", 3), (".h5", 1)])
def test_all_ranks_decode_and_write_a_large_volume(large, tmp_path, ending, ranks):
    large.predict(tmp_path, "--format", ending, ranks=ranks)
    result = tmp_path / f"a{ending}"
    read = {".ome.zarr": level, ".h5": lambda path: h5py.File(path)["labels"]}.get(ending, load)
    np.testing.assert_array_equal(read(result)[:], large.ids)
    assert len(table_of(tmp_path / "a.objects.csv")) == large.ids.max()
    assert not list(tmp_path.glob(".shardseg/.drafts/*"))
    if ending == ".ome.zarr":
        assert "image-label" in ome_of(result)
        assert set(np.unique(level(result, 1))) <= set(np.unique(large.ids))


def test_ids_depend_on_neither_ranks_nor_budget(tmp_path):
    noisy = shade_model(decoding={"merge_threshold": 0.5, "min_size": 20})
    noisy.tensors = {
        name: noisy.random.normal(0, 0.3, x.shape).astype("f4") for name, x in noisy.tensors.items()
    }
    noisy.tensors["head.bias"][0] = 1
    model, scan = noisy.save(tmp_path / "model"), save(tmp_path / "in/a.nii", smooth_noise(LARGE))
    results = []
    for ranks, memory in ((1, "4G"), (3, "4G"), (1, "290M")):
        out = tmp_path / f"out{len(results)}"
        use = measured(
            "predict",
            "--model",
            model,
            "--input",
            scan,
            "--out",
            out,
            "--memory",
            memory,
            "--overlap",
            0.25,
            ranks=ranks,
        )
        results.append([(out / name).read_bytes() for name in ("a.nii", "a.objects.csv")])
    assert use.megabytes <= 290
    assert results[0] == results[1] == results[2]
    ids = load(out / "a.nii")
    assert ids.max() > 100 and np.bincount(ids.ravel())[1:].min() >= 20
    np.testing.assert_array_equal(by_first_voxel(ids), ids)


@pytest.mark.parametrize(("shape", "ranks"), [(SMALL, 1), (LARGE, 3)])
def test_components_are_scipys(tmp_path, shape, ranks):
    labels = {"values": [0, 5, 300], "names": ["background", "one", "other"]}
    model = SmallModel(patch=(32, 32, 32), labels=labels).save(tmp_path / "model")
    scan = save(tmp_path / "in/a.nii", smooth_noise(shape))
    runs = {
        "plain": [],
        "all": ["--objects"],
        "large": ["--objects", "--min-size", 9],
        "cleaned": ["--min-size", 9],
    }
    for name, flags in runs.items():
        predict(model, scan, tmp_path / name, "--mode", "tiles", "--overlap", 0, *flags, ranks=ranks)
    classes, ids, large, cleaned = (load(tmp_path / name / "a.nii") for name in runs)
    assert ids.max() > large.max() > 10
    np.testing.assert_array_equal(ids, components(classes))
    np.testing.assert_array_equal(large, components(classes, 9))
    np.testing.assert_array_equal(cleaned, np.where(large > 0, classes, 0))
    assert not (tmp_path / "cleaned/a.objects.csv").exists()
    of_objects = np.array([0] + [int(row["label"]) for row in table_of(tmp_path / "all/a.objects.csv")])
    np.testing.assert_array_equal(of_objects[ids], classes)


def bright_model(path):
    model = shade_model(version=2, labels={"values": [0, 1], "names": ["background", "bright"]})
    for name in ("head.weight", "head.bias"):
        model.tensors[name] = model.tensors[name][:1]
    return model.save(path)


def test_components_of_one_plane(tmp_path):
    image = (smooth_noise((1, 700, 600)) > 0.3).astype(np.uint8)
    scan = save(tmp_path / "in/a.nii", image)
    predict(bright_model(tmp_path / "model"), scan, tmp_path / "out", "--objects")
    np.testing.assert_array_equal(load(tmp_path / "out/a.nii"), components(image))


def test_components_meet_across_the_edges_and_corners_of_blocks(tmp_path):
    image = np.zeros((130, 130, 194), np.uint8)
    for number, step in enumerate(s for s in itertools.product((-1, 0, 1), repeat=3) if s > (0, 0, 0)):
        # The two voxels straddle a face across each axis that they differ on.
        first = [{1: 63, -1: 64, 0: 4 + 4 * number}[along] for along in step]
        first[2] += 64 * (number % 2) if step[2] else 0
        image[tuple(first)] = image[tuple(np.add(first, step))] = 1
    scan = save(tmp_path / "in/a.nii", image)
    predict(bright_model(tmp_path / "model"), scan, tmp_path / "out", "--objects", ranks=3)
    assert components(image).max() > 6
    np.testing.assert_array_equal(load(tmp_path / "out/a.nii"), components(image))


def test_a_region_and_a_mask_hold_their_own_objects(large, tmp_path):
    large.predict(tmp_path / "region", "--region", "10:140,3:90,70:141", "--min-size", 0, ranks=2)
    part = large.ids[10:140, 3:90, 70:]
    found = load(tmp_path / "region/a.nii")
    np.testing.assert_array_equal(found > 0, part > 0)
    assert np.mean(by_first_voxel(found) == found) == 1
    assert all(
        len(np.unique(found[part == whole])) == 1 for whole in np.unique(large.ids[30:120, 30:60, 95:120])
    )
    mask = save(tmp_path / "mask.nii", np.zeros(LARGE, np.uint8), (2, 0.5, 0.25))
    large.predict(tmp_path / "masked", "--mask", mask)
    assert not load(tmp_path / "masked/a.nii").any() and table_of(tmp_path / "masked/a.objects.csv") == []


def test_a_sparse_volume_costs_only_its_content(small, tmp_path):
    corners = [(100, 200, 300), (3000, 3900, 40)]
    store = ome_zarr(tmp_path / "in/a.ome.zarr", (4096,) * 3, (64,) * 3, dict.fromkeys(corners, small.image))
    small.predict(tmp_path / "out", volume=store)
    for number, corner in enumerate(corners):
        found = level(tmp_path / "out/a.ome.zarr")[tuple(map(slice, corner, np.add(corner, SMALL)))]
        np.testing.assert_array_equal(found, np.where(small.ids > 0, small.ids + number * small.ids.max(), 0))


def test_a_job_that_is_killed_while_it_writes_ids_goes_on(large, tmp_path):
    words = ["predict", "--model", large.model, "--input", large.nifti, "--out", tmp_path, "--overlap", 0.25]
    with running(*words) as job:
        wait_until(lambda: any(tmp_path.glob(".shardseg/.drafts/*/objects/journal/*")), job)
    assert not (tmp_path / "a.nii").exists()
    assert "going on from" in shardseg(*words, ranks=2).stderr
    np.testing.assert_array_equal(load(tmp_path / "a.nii"), large.ids)


def test_the_table_belongs_to_its_ids(small, tmp_path):
    out = tmp_path / "out"
    small.predict(out)
    first = contents(out)
    assert "skipped 1" in small.predict(out).stdout
    (out / "a.objects.csv").write_text("my own notes\n")
    assert "has been moved" in small.predict(out).stderr
    assert (out / "replaced/a.objects.csv").read_text() == "my own notes\n"
    shutil.rmtree(out / "replaced")
    assert contents(out) == first
    predict(SmallModel(patch=(32, 32, 32)).save(tmp_path / "classes"), small.nifti, out, "--overlap", 0)
    assert not (out / "a.objects.csv").exists()


def test_a_least_size_drops_objects(small, tmp_path):
    sizes = np.bincount(small.ids.ravel())
    least = int(np.median(sizes))
    small.predict(tmp_path, "--min-size", least)
    expected = by_first_voxel(np.where(sizes[small.ids] >= least, small.ids, 0))
    np.testing.assert_array_equal(load(tmp_path / "a.nii"), expected)
    assert nibabel.load(tmp_path / "a.nii").get_data_dtype() == np.uint8


def test_too_many_fragments_are_refused(tmp_path):
    specks = np.zeros(LARGE, np.uint8)
    specks[::2, ::2, ::2] = 1
    scan = save(tmp_path / "in/a.nii", specks)
    said = predict(
        shade_model().save(tmp_path / "model"),
        scan,
        tmp_path / "out",
        "--memory",
        "228M",
        "--overlap",
        0,
        status=2,
    ).stderr
    assert "fragments" in said and "--memory" in said


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--largest-component", "each"], "--min-size"),
        (["--min-size", "-1"], "whole number"),
        (["--min-size", "2.5"], "whole number"),
        (["--set", "predict.merge_threshold=2"], "from 0 to 1"),
        (["--threshold", "0.2,0.3"], "1 foreground labels"),
    ],
)
def test_settings_that_cannot_work_are_refused(small, tmp_path, flags, said):
    assert said in small.predict(tmp_path, *flags, status=2).stderr
