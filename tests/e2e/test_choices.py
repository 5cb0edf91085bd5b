"""What the planner makes of data that it has never seen: axes, sides, resolution, time and empty space."""

import json

import nibabel
import numpy as np
import pytest
from datasets import case, plain, plan, save, train
from program import metrics, settings, shardseg, steps

QUICK = {"precision": "fp32", "device": "cpu"}


def blurred(field, times):
    for _ in range(times):
        for axis in range(3):
            field = (np.roll(field, 1, axis) + field + np.roll(field, -1, axis)) / 3
    return field / field.std()


def thick_case(seed, size=48, slices=8):
    """Every sixth slice of a smooth volume."""
    field = blurred(np.random.default_rng(seed).standard_normal((6 * slices, size, size)), 8)[::6]
    return (100 + 20 * field).astype(np.float32), (field > 1).astype(np.uint8)


def write(root, name, image, label, ending=".nii", **header):
    save(root / "images" / f"{name}{ending}", image, **header)
    save(root / "labels" / f"{name}{ending}", label, **header)
    return root


def slanted(seed):
    turn = np.linalg.qr(np.random.default_rng(seed).standard_normal((3, 3)))[0]
    affine = np.eye(4)
    affine[:3, :3] = turn * [1, 1, 6]
    return affine


def shape_of(config):
    return config["data"]["patch"], config["data"]["batch"], config["model"]


def predicted(run, image, out, *flags):
    shardseg("predict", "--model", run, "--input", image, "--out", out, *flags)
    file = out / image.name
    return np.load(file) if file.suffix == ".npy" else np.asarray(nibabel.load(file).dataobj).T


def dice(a, b):
    return 2 * ((a == b) & (a > 0)).sum() / ((a > 0).sum() + (b > 0).sum())


@pytest.fixture(scope="module")
def thick(tmp_path_factory):
    root = tmp_path_factory.mktemp("thick")
    for seed in range(6):
        image, label = thick_case(seed)
        write(root / "stated", seed, image, label, spacing=(6, 1, 1))
        write(root / "slanted", seed, image, label, affine=slanted(seed))
        write(root / "unstated", seed, image, label, ".npy")
        write(root / "ones", seed, image, label)
        write(root / "mixed", seed, *(np.moveaxis(v, 0, seed % 3) for v in (image, label)), ".npy")
    return root


@pytest.mark.parametrize("kind", ["slanted", "unstated", "ones", "mixed"])
def test_thick_slices_get_one_plan_however_they_are_stored(thick, kind):
    config = plan(thick / kind)["config"]
    assert (config["data"]["patch"], config["data"]["thick_axis"]) == ([1, 48, 48], "d")
    assert shape_of(config) == shape_of(plan(thick / "stated")["config"])


def test_slices_that_face_every_way_stay_as_they_are_stored(tmp_path):
    for seed in range(12):
        image, label = thick_case(seed)
        one_way = slanted(1) @ np.diag([(-1) ** seed, 1, 1, 1])
        for kind, affine in (("straight", np.diag([1, 1, 6, 1])), ("any", slanted(seed)), ("one", one_way)):
            write(tmp_path / kind, seed, image, label, affine=affine)
    assert plan(tmp_path / "one")["config"]["data"]["reorient"] is True
    losses = []
    for kind in ("straight", "any"):
        values = settings(QUICK | {"train.steps": 2, "data.validation": 0})
        shardseg("train", "--data", tmp_path / kind, "--out", tmp_path / f"run-{kind}", *values)
        losses.append([step["loss"] for step in steps(tmp_path / f"run-{kind}")])
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


def test_a_smooth_cube_and_plain_noise_have_no_thick_axis(tmp_path):
    rng = np.random.default_rng(0)
    for name, times in (("smooth", 8), ("noise", 0)):
        field = blurred(rng.standard_normal((12, 48, 48)), times).astype(np.float32)
        root = write(tmp_path / name, "a", field + 9, (field > 1).astype(np.uint8), ".npy")
        assert plan(root)["config"]["data"]["thick_axis"] == "none"


def test_prediction_finds_the_slices_on_any_axis(thick, tmp_path):
    values = settings(QUICK | {"train.steps": 30, "data.validation": 0})
    shardseg("train", "--data", thick / "unstated", "--out", tmp_path / "run", *values)
    image, label = thick_case(99)
    results = []
    for axis in range(3):
        save(tmp_path / f"{axis}.npy", np.moveaxis(image, 0, axis))
        results.append(
            np.moveaxis(predicted(tmp_path / "run", tmp_path / f"{axis}.npy", tmp_path / "out"), axis, 0)
        )
    assert dice(results[0], label) > 0.5
    assert all(np.array_equal(results[0], other) for other in results[1:])


def test_a_given_patch_keeps_the_slices_where_they_are(tmp_path):
    write(tmp_path, "a", *(np.moveaxis(v, 0, 2) for v in thick_case(0)), spacing=(1, 1, 6))
    given = plan(tmp_path, {"data.patch": [48, 48, 8]})["config"]["data"]
    assert (given["thick_axis"], given["spacing"]) == ("w", [1, 1, 6])
    assert plan(tmp_path, {}, "--out", tmp_path / "plan.json")["config"]["data"]["spacing"] == [6, 1, 1]
    assert plan(tmp_path, {}, tmp_path / "plan.json")["config"] == plan(tmp_path)["config"]


def test_given_widths_say_that_they_lose_the_thick_axis(thick):
    said = shardseg("plan", "--data", thick / "unstated", "--set", "model.widths=[8,16,32]").stderr
    assert "times as thick" in said and "model.strides=[[1, 1, 1], [1, 2, 2], [1, 2, 2]]" in said


def paired_case(seed, lopsided=False):
    """Two pairs of equal balls, and a dark one between them or to one side."""
    rng = np.random.default_rng(seed)
    centres = [(8, 8, 7), (8, 8, 24), (8, 17, 22), (8, 17, 9), (16, 12, 6 if lopsided else 15.5)]
    grid = np.indices((24, 24, 32)).T
    label = np.zeros((24, 24, 32), np.uint8)
    for number, centre in enumerate(centres, 1):
        label[np.linalg.norm(grid - centre - rng.normal(0, 0.3, 3), axis=-1).T < 4] = number
    image = np.array([100, 160, 160, 220, 220, 40])[label] + rng.normal(0, 5, label.shape)
    return image.astype(np.float32), label


def paired(root, **options):
    for seed in range(4):
        write(root, seed, *paired_case(seed, **options))
    return root


def test_unnamed_pairs_are_swapped_in_training_and_prediction(tmp_path):
    data = paired(tmp_path / "data")
    values = {
        "train.steps": 150,
        "data.patch": [24, 24, 32],
        "model.widths": [8, 16, 16, 16],
        "model.prior": True,
    }
    train(data, tmp_path / "run", values | {"optimizer.lr": 0.03})
    augment = json.loads((tmp_path / "run/config.json").read_text())["data"]["augment"]
    assert (augment["mirror"], augment["swap"]) == (["w"], [[1, 2], [3, 4]])
    image, label = paired_case(9)
    save(tmp_path / "new.nii", image)
    for out, flags in (("plain", []), ("mirrored", ["--mirror"])):
        assert dice(predicted(tmp_path / "run", tmp_path / "new.nii", tmp_path / out, *flags), label) > 0.85


def test_pairs_in_a_lopsided_body_are_not_mirrored(tmp_path):
    found = plan(paired(tmp_path, lopsided=True), {"device": "cuda"})
    assert found["config"]["data"]["augment"]["mirror"] == found["config"]["data"]["augment"]["swap"] == []
    assert any("only their side" in reason for reason in found["reasons"])


@pytest.mark.parametrize(
    ("swap", "said"), [([[1, 7]], "no foreground label"), ([[1, 2], [2, 1]], "each label once")]
)
def test_a_swap_must_name_labels_once(tmp_path, swap, said):
    assert (
        said
        in train(plain(tmp_path / "data"), tmp_path / "run", {"data.augment.swap": swap}, status=2).stderr
    )


def blobs(root, ending=".npy", thin=False, **header):
    """Discs that are 60 voxels wide, in slices of 400 x 400, and perhaps a line."""
    h, w = np.indices((400, 400)) % 100 - 50
    label = (np.hypot(h, w) < 30)[None].astype(np.uint8)
    if thin:
        label[:, 2:4] = 2
    image = (100 + 50 * label + np.random.default_rng(0).normal(0, 5, label.shape)).astype(np.float32)
    for name in "ab":
        write(root, name, image + len(list(root.glob("*/*"))), label, ending, **header)
    return root


def test_thick_structures_are_shrunk_and_come_back_whole(tmp_path):
    data = blobs(tmp_path / "data")
    values = settings(QUICK | {"train.steps": 40, "data.batch": 2, "data.validation": ["b"]})
    assert (
        "data.shrink [1, 3, 3]"
        in shardseg("train", "--data", data, "--out", tmp_path / "run", *values).stderr
    )
    found = predicted(tmp_path / "run", data / "images/b.npy", tmp_path / "out")
    assert dice(found, np.load(data / "labels/b.npy")) > 0.9
    again = plan(data, {}, tmp_path / "run/config.json")["config"]["data"]
    assert (again["shrink"], again["spacing"]) == ([1, 3, 3], "none")


def test_thin_structures_and_given_settings_keep_the_resolution(tmp_path):
    assert plan(blobs(tmp_path / "thin", thin=True))["config"]["data"]["shrink"] == "none"
    data = blobs(tmp_path / "spaced", ".nii", spacing=(2, 2, 2))
    assert plan(data)["config"]["data"]["spacing"] == [2, 6, 6]
    for given in ({"data.spacing": [2, 2, 2]}, {"data.patch": [1, 64, 64]}, {"model.widths": [8, 8]}):
        assert plan(data, given)["config"]["data"]["spacing"] == [2, 2, 2]


def test_more_minutes_buy_a_larger_step(tmp_path):
    large = {"data.spacing": [0.05] * 3, "data.max_resampling": 100}
    plans = [plan(plain(tmp_path), large | {"train.max_minutes": minutes}) for minutes in (1, 100, 10000)]
    assert plans[0]["flops"] < plans[1]["flops"] < plans[2]["flops"]
    assert plans[2]["config"]["model"]["widths"][0] > plans[0]["config"]["model"]["widths"][0]


def without_data(values, *flags):
    words = settings({"device": "cuda"} | values)
    return json.loads(shardseg("plan", "--json", "--channels", 1, "--classes", 3, *words, *flags).stdout)[
        "config"
    ]


def test_gpus_share_small_patches_out_and_cut_large_ones():
    small, large = (without_data({"data.patch": patch}, "--ranks", 8) for patch in ([40, 56, 40], [256] * 3))
    assert (small["parallel"]["shards"], small["data"]["batch"]) == ([1, 1, 1], 8)
    assert (np.prod(large["parallel"]["shards"]), large["data"]["batch"]) == (4, 2)


def test_presets_are_residual_encoders_of_growing_patches(tmp_path):
    large = {"device": "cuda", "data.spacing": [0.02] * 3, "data.max_resampling": 100}
    configs = [
        plan(plain(tmp_path), large | {"model.preset": f"resenc_{size}"})["config"]
        for size in ("m", "l", "xl")
    ]
    model = configs[0]["model"]
    assert (model["block"], model["norm"], model["blocks"]) == ("residual", "instance", [1, 3, 4, 6, 6, 6])
    assert [config["data"]["patch"] for config in configs[:2]] == [[128] * 3, [192] * 3]
    assert np.prod(configs[2]["data"]["patch"]) > 192**3


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    data = plain(root / "data", 5, ".npy")
    train(data, root / "run", {"train.steps": 200, "optimizer.lr": 0.02, "data.validation": ["case0"]})
    return root / "run"


def test_a_short_run_shows_its_course(small_run):
    assert len([line for line in metrics(small_run) if "val_dice" in line]) >= 4
    assert "smoothed" in (small_run / "report.html").read_text()


def test_stray_voxels_change_nothing(small_run, tmp_path):
    image = np.pad(case(7, (16, 16, 16))[0], 20)
    save(tmp_path / "clean.npy", image)
    image[0, 0, 0] = image[-1, -1, -1] = 60
    save(tmp_path / "stray.npy", image)
    clean, stray = (
        predicted(small_run, tmp_path / f"{name}.npy", tmp_path / "out") for name in ("clean", "stray")
    )
    assert dice(clean, stray) > 0.99


@pytest.mark.parametrize("fill", [0, -3000, 77.5, 60000])
def test_padding_does_not_move_the_normalisation(small_run, tmp_path, fill):
    image = case(7, (24, 24, 24))[0]
    padded = np.pad(image, 24, constant_values=fill)
    padded[:4, :4, :4] = padded[-4:, -4:, -4:] = image[:4, :4, :4]
    save(tmp_path / "bare.npy", image)
    save(tmp_path / "padded.npy", padded)
    bare, within = (
        predicted(small_run, tmp_path / f"{name}.npy", tmp_path / "out") for name in ("bare", "padded")
    )
    assert dice(bare[3:-3, 3:-3, 3:-3], within[27:-27, 27:-27, 27:-27]) > 0.9


def ball_and_specks(root, specks_are_labelled):
    for seed in range(7):
        rng = np.random.default_rng(seed)
        grid = np.indices((16, 24, 24)).T
        ball, speck = (
            radius > np.linalg.norm(grid - at, axis=-1).T for at, radius in (((8, 7, 7), 5), ((8, 18, 18), 3))
        )
        speck &= specks_are_labelled or seed < 3
        image = (100 + 100 * (ball | speck) + rng.normal(0, 5, ball.shape)).astype(np.float32)
        write(root, seed, image, (ball | (speck & specks_are_labelled)).astype(np.uint8), ".npy")
    return root


@pytest.mark.parametrize(("labelled", "ranks"), [(False, 1), (False, 2), (True, 1)])
def test_validation_decides_whether_a_class_is_one_piece(tmp_path, labelled, ranks):
    data, run = ball_and_specks(tmp_path / "data", labelled), tmp_path / "run"
    values = {"train.steps": 60, "optimizer.lr": 0.02, "data.validation": ["0", "1", "2"]}
    assert ("largest component" in train(data, run, values, ranks=ranks).stderr) != labelled
    found = predicted(run, data / "images/0.npy", tmp_path / "out", "--set", "precision=fp32")
    assert np.array_equal(found, np.load(run / "validation/0.npy")) and found[8, 18, 18] == labelled
    assert json.loads((run / "summary.json").read_text())["foreground_mean"]["Dice"] > 0.93
    assert (
        predicted(run, data / "images/0.npy", tmp_path / "raw", "--largest-component", "none")[8, 18, 18] == 1
    )


def test_scribbles_take_some_unlabelled_voxels_for_background(tmp_path):
    for seed in range(3):
        image, label = thick_case(seed, 96)
        strokes = np.full_like(label, 9)
        strokes[:, ::32] = label[:, ::32]
        write(tmp_path, seed, image, strokes, ".npy")
    assert plan(tmp_path, {"data.ignore_label": 9})["config"]["data"]["assume_background"] > 0
    assert (
        plan(tmp_path, {"data.ignore_label": 9, "model.widths": [8]})["config"]["data"]["assume_background"]
        == 0
    )


def test_the_default_tolerance_forgives_a_shift_by_one_voxel(tmp_path):
    label = np.pad(case(0)[1], 2)
    save(tmp_path / "truth/a.nii", label, spacing=(40, 4, 4))
    save(tmp_path / "found/a.nii", np.roll(label, 1, 0), spacing=(40, 4, 4))
    words = [
        "evaluate",
        "--pred",
        tmp_path / "found",
        "--truth",
        tmp_path / "truth",
        "--out",
        tmp_path / "s.json",
    ]
    for flags, forgiven in (([], True), (["--tolerance", 1], False)):
        shardseg(*words, *flags)
        assert (
            json.loads((tmp_path / "s.json").read_text())["foreground_mean"]["SurfaceDice"] == 1
        ) == forgiven
