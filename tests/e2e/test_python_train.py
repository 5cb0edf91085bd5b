"""The package's `train`, `plan` and `evaluate`."""

import math
import os
import signal
import threading

import h5py
import numpy as np
import pytest
import zarr
from datasets import TINY, case, losses, plain, plan, save, scores
from jobs import checkpoints, status_of
from package import shardseg
from program import metrics, steps

CASES = [case(number) for number in range(3)]
ENDLESS = TINY | {"train.steps": 10**6}


def losses_of(run):
    return [step["loss"] for step in steps(run.folder)]


def test_arrays_of_any_kind_train_as_their_files_do(tmp_path):
    expected = losses(plain(tmp_path / "data", ending=".npy"))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        kinds = {
            "numpy": lambda array: array,
            "fortran": np.asfortranarray,
            "big-endian": lambda array: array.astype(">f8"),
            "zarr": lambda array: zarr.array(array, chunks=(4, 5, 6)),
            "h5py": lambda array: file.create_dataset(str(len(file)), data=array, chunks=(3, 12, 14)),
        }
        for name, convert in kinds.items():
            cases = [(convert(image), convert(labels)) for image, labels in CASES]
            assert losses_of(shardseg.train(cases, tmp_path / name, TINY)) == expected, name
    files = [(tmp_path / f"data/images/case{n}.npy", tmp_path / f"data/labels/case{n}.npy") for n in range(3)]
    assert losses_of(shardseg.train(files, tmp_path / "files", TINY)) == expected
    assert losses_of(shardseg.train(tmp_path / "data", tmp_path / "folder", TINY)) == expected


def test_a_changed_array_is_not_served_from_the_cache(tmp_path):
    image, labels = case(0)
    first = losses_of(shardseg.train((image, labels), tmp_path / "first", TINY))
    labels[labels == 1] = 2
    labels[5, 6, 7] = 1
    assert losses_of(shardseg.train((image, labels), tmp_path / "second", TINY)) != first


def test_callbacks_get_each_line_on_the_calling_thread_and_may_predict(tmp_path):
    lines, found = [], []

    def on_validation(line):
        lines.append(line)
        assert threading.current_thread() is threading.main_thread()
        found.append(shardseg.predict(tmp_path / "earlier", CASES[0][0]).shape)

    shardseg.train(CASES, tmp_path / "earlier", TINY)
    values = TINY | {"data.validation": ["c"], "train.validate_every": 2}
    named = dict(zip("abc", CASES, strict=True))
    run = shardseg.train(named, tmp_path / "run", values, on_step=lines.append, on_validation=on_validation)
    logged = metrics(run.folder)
    assert [(line["step"], line.get("loss"), line.get("val_dice")) for line in lines] == [
        (line["step"], line.get("loss"), line.get("val_dice")) for line in logged
    ]
    assert "val_dice_per_class/label 1" in lines[-1] and found == [(10, 12, 14)] * 2
    assert run.finished and run.steps == 4 and run.dice == run.summary()["foreground_mean"]["Dice"]
    truth = shardseg.evaluate(run.folder / "validation/c.npy", CASES[2][1])
    assert truth["foreground_mean"]["Dice"] == run.dice


def fail():
    raise ZeroDivisionError


@pytest.mark.parametrize(
    ("act", "raised"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt),
        (fail, ZeroDivisionError),
        (shardseg.stop, ()),
    ],
)
def test_a_stop_leaves_a_checkpoint_that_resumes(tmp_path, act, raised):
    try:
        run = shardseg.train(CASES, tmp_path, ENDLESS, on_step=lambda line: line["step"] == 3 and act())
        assert not raised and not run.finished
    except raised:
        pass
    last = checkpoints(tmp_path)[-1]
    assert last == len(steps(tmp_path)) >= 3 and status_of(tmp_path) == "stopped"
    assert shardseg.train(CASES, tmp_path, resume=True, stop_at=last + 2).steps == last + 2
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_other_threads_run_meanwhile_and_may_stop_it(tmp_path):
    def watch():
        while not (tmp_path / "metrics.jsonl").exists() or not (tmp_path / "metrics.jsonl").stat().st_size:
            threading.Event().wait(0.01)
        shardseg.stop()

    threading.Thread(target=watch, daemon=True).start()
    assert not shardseg.train(CASES, tmp_path, ENDLESS).finished


class Failing:
    shape = CASES[0][0].shape

    def __init__(self, act):
        self.act = act

    def __getitem__(self, key):
        return CASES[0][0][key] if key[0].stop == 1 else self.act() or CASES[0][0][key]


def test_a_failure_or_stop_before_training_is_an_exception(tmp_path):
    with pytest.raises(ZeroDivisionError):
        shardseg.train((Failing(fail), CASES[0][1]), tmp_path / "failed", TINY)
    with pytest.raises(shardseg.Stopped):
        shardseg.train((Failing(shardseg.stop), CASES[0][1]), tmp_path / "stopped", TINY)
    assert shardseg.train(CASES, tmp_path / "stopped", TINY).finished


@pytest.mark.parametrize(
    ("data", "config", "words"),
    [
        (CASES, {"train": {"stpes": 1}}, "Did you mean 'train.steps'"),
        (CASES, {"optimizer.lr": math.nan}, "finite numbers"),
        (CASES, [1], "Give a dict"),
        ([], TINY, "no case"),
        (CASES[0][0], TINY, "pairs"),
        ([(CASES[0][0], "labels.nii")], TINY, "mixes"),
        ([(CASES[0][0][0], CASES[0][1][0])], TINY, r"\[D, H, W\]"),
        ([(CASES[0][0], CASES[0][1][1:])], TINY, "case_000"),
        ([(CASES[0][0].astype(complex), CASES[0][1])], TINY, "complex128"),
        ([(shardseg.Volume(CASES[0][0], (1, 0, 1)), CASES[0][1])], TINY, "above 0"),
        ({"../out": CASES[0]}, TINY, "Rename it"),
        ("no such folder", TINY, "Check the path"),
    ],
)
def test_bad_input_is_a_value_error(tmp_path, data, config, words):
    with pytest.raises(ValueError, match=words) as caught:
        shardseg.train(data, tmp_path / "run", config)
    assert caught.type is shardseg.InputError


def test_quiet_prints_nothing(tmp_path, capfd):
    shardseg.train(CASES, tmp_path, TINY, quiet=True)
    assert capfd.readouterr() == ("", "")


def test_plan_is_the_commands(tmp_path):
    expected = plan(plain(tmp_path, spacing=(3, 1, 1)), {}, "--ranks", 2, "--memory", "2G")
    found = shardseg.plan(CASES, {"device": "cpu"}, spacing=(3, 1, 1), ranks=2, memory="2G")
    assert found["config"]["model"] == expected["config"]["model"]
    assert found["peak_bytes"] == expected["peak_bytes"]
    assert (
        shardseg.train(
            CASES, tmp_path.parent / "planned", found["config"] | {"parallel": {}}, stop_at=1
        ).steps
        == 1
    )


def test_evaluate_is_the_commands(tmp_path):
    truths, found = [labels for _, labels in CASES], [case(n + 5)[1] for n in range(3)]
    for folder, volumes in {"truth": truths, "found": found}.items():
        for number, labels in enumerate(volumes):
            save(tmp_path / folder / f"{number}.nii", labels, spacing=(2, 1, 0.5))
    expected = scores(tmp_path, tmp_path / "found", tmp_path / "truth")
    assert shardseg.evaluate(tmp_path / "found", tmp_path / "truth") == expected
    assert shardseg.evaluate(found, truths, spacing=(2, 1, 0.5))["mean"] == expected["mean"]
    assert shardseg.evaluate(truths[0] == 2, truths[0] == 2)["foreground_mean"]["Dice"] == 1
    ids = truths[0].astype(np.uint64) + (truths[0] > 0) * np.uint64(2**60)
    assert shardseg.evaluate(ids, truths[0], instances=True)["instances"]["F1"] == 1
    with pytest.raises(shardseg.InputError, match="shape"):
        shardseg.evaluate(found[0][1:], truths[0])
