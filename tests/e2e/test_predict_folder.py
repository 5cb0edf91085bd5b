"""How `predict` treats files: bad cases, finished ones, inputs and other formats."""

import json
import os

import numpy as np
import pytest
from program import shardseg
from small_models import SmallModel, load, save, smooth_noise


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / f"in/{name}_0000.nii.gz", smooth_noise((9, 10, 13), seed))
    SmallModel().save(tmp_path / "model.safetensors")
    return tmp_path


def predict(folder, *flags, source="in", out="out", **options):
    return shardseg("predict", "--model", ".", "--input", source, "--out", out, *flags, cwd=folder, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def written(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "out").glob("*.nii.gz")}


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_a_folder_goes_on_past_bad_cases(folder, ranks):
    broken = folder / "in/a_0000.nii.gz"
    broken.write_bytes(broken.read_bytes()[:-900])
    save(folder / "in/b_0001.nii.gz", smooth_noise((9, 10, 13)))
    errors = predict(folder, ranks=ranks, status=2).stderr
    assert errors.count("2 of 3 cases failed") == 1 and "a_0000.nii.gz" in errors and "2 channel" in errors
    assert sorted(path.name for path in (folder / "out").iterdir()) == [".shardseg", "c.nii.gz"]


def test_a_case_is_skipped_only_if_all_matches(folder):
    def redone(*flags, **options):
        before = written(folder)
        predict(folder, *flags, **options)
        return "".join(sorted(name[0] for name, time in written(folder).items() if before.get(name) != time))

    assert redone() == "abc"
    assert redone("--memory", "1G", ranks=2) == ""

    image = folder / "in/a_0000.nii.gz"
    stamp = image.stat()
    save(image, smooth_noise((9, 10, 13), 9))
    os.utime(image, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (folder / "out/c.nii.gz").unlink()
    (folder / "out/.shardseg/c.nii.gz").write_text('{"version": 2, "orig')
    assert redone() == "ac"

    assert redone("--probabilities") == "abc"
    (folder / "out/probabilities/b_0002.nii.gz").unlink()
    assert redone("--probabilities") == "b"
    SmallModel(seed=1).save(folder / "model.safetensors")
    assert redone("--probabilities") == "abc"
    assert redone("--threshold", "auto", "--spacing", "auto") == ""
    assert len(contents(folder / "out/probabilities")) == 9 and not (folder / "out/replaced").exists()


def test_no_probabilities_stay_beside_labels_that_they_did_not_give(folder):
    probabilities = folder / "out/probabilities"
    SmallModel(4).save(folder / "model.safetensors")
    predict(folder, "--probabilities")
    first = contents(probabilities)
    others = {name: b"mine" for name in ("a_0001_0000.nii.gz", "a_mean.nii.gz", "z_0000.nii.gz")}
    for name, content in others.items():
        (probabilities / name).write_bytes(content)

    SmallModel(3).save(folder / "model.safetensors")
    predict(folder, "--probabilities", out="./out/")
    fourth = {name: content for name, content in first.items() if "_0003" in name}
    assert contents(folder / "out/replaced/probabilities") == fourth and len(fourth) == 3

    second = contents(probabilities)
    assert predict(folder, "--threshold", 0.2, ranks=2).stderr.count("earlier prediction") == 3
    assert contents(probabilities) == others
    assert contents(folder / "out/replaced/probabilities") | others == second | fourth


def test_inputs_are_never_written_over(folder):
    original = save(folder / "plain/scan.nii", smooth_noise((9, 10, 13))).read_bytes()
    (folder / "alias").symlink_to("plain")
    (folder / "links").mkdir()
    (folder / "links/scan.nii").symlink_to("../plain/scan.nii")
    for source, out in [("plain", "plain/"), ("plain/scan.nii", "alias"), ("links", "plain"), ("in", "in/.")]:
        assert "input" in predict(folder, source=source, out=out, status=2).stderr
    (folder / "in").rename(folder / "plain/probabilities")
    assert "holds inputs" in predict(folder, source="plain/probabilities", out="plain", status=2).stderr
    assert (folder / "plain/scan.nii").read_bytes() == original


def test_files_of_others_are_set_aside(folder):
    labels = save(folder / "out/a.nii.gz", np.ones((9, 10, 13), np.uint8)).read_bytes()
    assert "moved" in predict(folder).stderr
    assert (folder / "out/replaced/a.nii.gz").read_bytes() == labels

    corrected = save(folder / "out/a.nii.gz", np.full((9, 10, 13), 2, np.uint8)).read_bytes()
    probability = save(folder / "out/probabilities/b_0001.nii.gz", smooth_noise((9, 10, 13))).read_bytes()
    assert predict(folder, "--probabilities").stderr.count("moved") == 2
    assert (folder / "out/replaced/a.nii.gz").read_bytes() == labels
    assert (folder / "out/replaced/2/a.nii.gz").read_bytes() == corrected
    assert contents(folder / "out/replaced/probabilities") == {"b_0001.nii.gz": probability}


@pytest.mark.parametrize("ending", [".mrc", ".nrrd", ".tif", ".npy", ".zarr"])
def test_results_have_the_format_and_grid_of_the_input(tmp_path, ending):
    SmallModel().save(tmp_path / "model.safetensors")
    for name, spelt in [("plain", ".nii"), ("other", ending)]:
        words = ["--size", 16, "--cases", 2, "--ending", spelt, "--out", tmp_path / name]
        shardseg("synth", "--kind", "shapes", *words)
        predict(tmp_path, "--probabilities", source=f"{name}/imagesTr", out=f"{name}-out")
    assert (
        "skipped 2" in predict(tmp_path, "--probabilities", source="other/imagesTr", out="other-out").stdout
    )
    assert (tmp_path / f"other-out/shapes_000{ending}").exists()
    shardseg("evaluate", "--pred", "other-out", "--truth", "plain-out", "--out", "s.json", cwd=tmp_path)
    assert len(np.unique(load(tmp_path / "plain-out/shapes_000.nii"))) > 1
    assert json.loads((tmp_path / "s.json").read_text())["foreground_mean"]["Dice"] == 1


def test_a_header_is_set_aside_with_its_voxels(tmp_path):
    SmallModel().save(tmp_path / "model.safetensors")
    shardseg("synth", "--size", 16, "--cases", 1, "--ending", ".nhdr", "--out", tmp_path / "data")
    predict(tmp_path, "--probabilities", source="data/imagesTr")
    before = contents(tmp_path / "out/probabilities")
    predict(tmp_path, "--threshold", 0.2, source="data/imagesTr")
    assert len(before) == 6 and contents(tmp_path / "out/replaced/probabilities") == before


def test_an_overflow_is_no_empty_mask(folder):
    save(folder / "in/b_0000.nii.gz", smooth_noise((9, 10, 13)) * 1e6)
    assert "not finite" in predict(folder, "--set", "precision=fp16", status=2).stderr
    assert sorted(written(folder)) == ["a.nii.gz", "c.nii.gz"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mode", "fast"], "tiles, exact"),
        (["--memory", "lots"], "not a size"),
        (["--spacing", "1,2"], "three numbers"),
        (["--threshold", "0.1,0.2,0.3"], "2 foreground labels"),
        (["--set", "predict.patch=[7,8,8]"], "total stride"),
        (["--model", "five.safetensors"], "Models 1 and 2"),
        (["--model", "short.safetensors"], "short.safetensors"),
    ],
)
def test_bad_settings_are_refused_before_any_work(folder, flags, cause):
    model = SmallModel(5).save(folder / "five.safetensors")
    (folder / "short.safetensors").write_bytes(model.read_bytes()[:-10])
    assert cause in predict(folder, *flags, status=2).stderr
    assert not (folder / "out").exists()
