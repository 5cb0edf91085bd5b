"""Labels lie on their image, whatever its format and geometry, as other programs read the two."""

import numpy as np
import pytest
from placed_files import (
    LPS,
    WRITERS,
    read_placed,
    write_dicom,
    write_hdf5,
    write_meta,
    write_nrrd,
    write_slices,
)
from program import shardseg
from small_models import SmallModel

CASES = 24
THRESHOLD = 127.5


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Marks the voxels above the threshold, so a label that has moved shows."""
    model = SmallModel(classes=2, patch=(8, 8, 8))
    for name, tensor in model.tensors.items():
        tensor[...] = name.endswith(("norm.weight", "running_var"))
    for block, source in (("encoder.0.0", 0), ("encoder.0.1", 0), ("decoder.0.0", 4), ("decoder.0.1", 0)):
        model.tensors[f"{block}.conv.weight"][0, source, 1, 1, 1] = 1
    model.tensors["head.0.weight"][1, 0] = 1
    model.tensors["head.0.bias"][0] = THRESHOLD
    return model.save(tmp_path_factory.mktemp("model") / "model.safetensors")


def write_cases(folder, write, count=CASES):
    """Returns the voxels of each, and what the writer returned. Every fourth is a plane."""
    folder.mkdir()
    cases = []
    for case in range(count):
        random = np.random.default_rng([case, *write.__name__.encode()])
        shape = random.permutation(np.arange(5, 13))[:3]
        voxels = random.integers(1, 256, (1 if case % 4 == 3 else shape[0], *shape[1:]), "u1")
        cases.append((voxels, write(folder / f"case{case}", voxels, random)))
    return cases


def predict(model, scans, out, *options):
    arguments = ["--model", model, "--input", scans, "--out", out, "--set", "precision=fp32", *options]
    return shardseg("predict", *arguments)


def assert_close(found, expected, message):
    if np.asarray(expected).dtype.kind in "fiu":
        assert np.shape(found) == np.shape(expected), message
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-5, equal_nan=False, err_msg=message)
    else:
        assert found == expected, message


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
def test_labels_lie_on_the_image(tmp_path, model, write):
    cases = write_cases(tmp_path / "scans", write)
    # Single pictures in one folder would be the slices of one volume.
    pictures = [path for _, path in cases if write is write_slices and path.is_file()]
    (tmp_path / "single").mkdir()
    for path in pictures:
        predict(model, path.rename(tmp_path / "single" / path.name), tmp_path / "out")
    predict(model, tmp_path / "scans", tmp_path / "out")
    for path in [*(path for _, path in cases if path not in pictures), *(tmp_path / "single").iterdir()]:
        image, labels = read_placed(path), read_placed(tmp_path / "out" / path.name)
        np.testing.assert_array_equal(
            labels.voxels.astype(bool), image.voxels > THRESHOLD, path.name, strict=True
        )
        for key, value in image.place.items():
            assert_close(labels.place[key], value, f"{key} of {path.name}")


def affine_of(path):
    """In right-anterior-superior space, as ITK and nibabel place the file."""
    place, affine = read_placed(path).place, np.eye(4)
    if "affine" in place:
        return place["affine"]
    if "Offset" in place:
        steps, origin = place["TransformMatrix"], place["Offset"]
        steps = steps.reshape(len(origin), -1) * place["ElementSpacing"][:, None]
    else:
        origin = place["space origin"]
        steps = place["space directions"].reshape(len(origin), -1)
    affine[: len(origin), : len(origin)], affine[: len(origin), 3] = steps.T, origin
    return {"RAS": np.eye(4), "left-anterior-superior": np.diag([-1, 1, 1, 1])}.get(
        place.get("space"), LPS
    ) @ affine


@pytest.mark.parametrize("ending", [None, ".nrrd", ".mha"])
def test_dicom_labels_lie_on_the_series(tmp_path, model, ending):
    cases = write_cases(tmp_path / "scans", write_dicom, 12)
    # A file beside folders of volumes would be taken for their source.
    (tmp_path / "frames").mkdir()
    for file in (tmp_path / "scans").glob("*.dcm"):
        file.rename(tmp_path / "frames" / file.name)
    for scans in ("scans", "frames"):
        predict(model, tmp_path / scans, tmp_path / "out", *(["--format", ending] if ending else []))
    for voxels, (path, affine) in cases:
        result = tmp_path / "out" / (path.stem + (ending or ".nii.gz"))
        np.testing.assert_array_equal(
            read_placed(result).voxels.astype(bool), voxels > THRESHOLD, strict=True
        )
        assert_close(affine_of(result), affine, result.name)


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("write", [write_nrrd, write_meta], ids=lambda write: write.__name__)
def test_another_format_lies_on_the_image(tmp_path, model, write, ending):
    cases = write_cases(tmp_path / "scans", write, 12)
    predict(model, tmp_path / "scans", tmp_path / "out", "--format", ending)
    oriented = [case for case in cases if len(read_placed(case[1]).place.get("spacings", [])) == 0]
    assert len(oriented) > 3
    for voxels, path in oriented:
        result = tmp_path / "out" / (path.stem + ending)
        np.testing.assert_array_equal(read_placed(result).voxels.reshape(voxels.shape), voxels > THRESHOLD)
        columns = [0, 1, 3] if len(voxels) == 1 else [0, 1, 2, 3]
        assert_close(affine_of(result)[:, columns], affine_of(path)[:, columns], result.name)


def test_a_format_that_cannot_hold_the_place_is_named(tmp_path, model):
    ((voxels, path),) = write_cases(tmp_path / "scans", write_meta, 1)
    assert "cannot hold" not in predict(model, path, tmp_path / "out", "--format", "nrrd").stderr
    assert (
        "cannot hold" in predict(model, path, tmp_path / "out", "--format", ".png", "--probabilities").stderr
    )
    assert len(list((tmp_path / "out/case0.png").glob("*.png"))) == len(voxels)
    assert read_placed(tmp_path / "out/probabilities/case0_0001.tif").voxels.shape == voxels.shape
    for ending in (".dcm", ".jpg"):
        arguments = ["--model", model, "--input", path, "--out", tmp_path / "never", "--format", ending]
        assert (
            "no ending of a format that shardseg writes" in shardseg("predict", *arguments, status=2).stderr
        )


def test_a_finished_hdf5_result_is_skipped(tmp_path, model):
    ((_, path),) = write_cases(tmp_path / "scans", write_hdf5, 1)
    predict(model, path, tmp_path / "out")
    assert "skipped 1" in predict(model, path, tmp_path / "out").stdout
