"""Whatever the commands, flags and interruptions, no stranger's byte changes and no checkpoint is lost.

SHARDSEG_SEEDS sets the number of random histories. A seed fixes all but the exact moments.
"""

import os
import random
import signal
import time

import pytest
from datasets import TINY, plain, train
from jobs import checkpoints, contents, running
from program import settings, shardseg

COMMANDS_PER_HISTORY = 14
RECIPE = TINY | {"train.steps": 24, "train.checkpoint_every": 3, "optimizer.sweep.steps": 10}
# Names that no command writes, but that look like those that one does.
LOOKALIKES = [
    *("checkpoints/epoch9.pt", "checkpoints/step-final.safetensors", "checkpoints/.pending-upload"),
    *("validation/notes.txt", "validation/other.nii.gz", "tensorboard/events.out.tfevents.1.host.2"),
    *("probabilities/case0_mean.nii.gz", "replaced/case0.nii.gz", ".pending-review", ".shardseg/notes"),
    *("cache/shardseg-plans.draft-1", "cache/shardseg-1-notes.data/voxels", "imagesTr/scan.txt"),
]
CLASHES = [
    *(
        "config.json",
        "run.json",
        "metrics.jsonl",
        "report.html",
        "summary.json",
        "summary.csv",
        "samples.png",
    ),
    *("model.safetensors", "best.safetensors", "lr.json", "lr.svg", "plan.json", "dataset.json", ".lock"),
    *("validation/case0.nii.gz", "case0.nii.gz", "case1.nii.gz", "probabilities/case0_0001.nii.gz"),
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    train(plain(root / "data"), root / "model")
    return root


def random_command(rng, inputs, out):
    data, model = inputs / "data", inputs / "model"
    options = {
        "data.validation": [0, ["case0"], ["case0", "case1"]],
        "train.validate_every": [0, 5],
        "data.preview": [0, 1],
        "optimizer.lr": [0.01, 0.01, "auto"],
        "model.init": ["", "", "", str(model), str(out), str(out / "best.safetensors")],
        "data.cache": ["", str(out / "cache")],
    }
    keys = settings(RECIPE | {key: rng.choice(values) for key, values in options.items()})
    mode = rng.choice([[], ["--overwrite"], ["--resume"], ["--resume"], ["--resume"]])
    training = ["train", "--data", data, "--out", out, *mode, "--stop-at", rng.choice([0, 0, 7, 16]), *keys]
    flags = rng.choice([[], ["--probabilities"], ["--probabilities", "--threshold", 0.3]])
    target = rng.choice([out, out, out, out / "validation", data / "labels"])
    prediction = ["predict", "--model", model, "--input", data / "images", "--out", target, *flags]
    others = [
        [
            "evaluate",
            "--pred",
            data / "labels",
            "--truth",
            data,
            "--out",
            out / rng.choice(["", "lr.json", "run.json"]),
        ],
        ["find-lr", "--data", data, "--out", out, "--overwrite", *keys],
        ["plan", "--data", data, "--out", out / rng.choice(["plan.json", "config.json"]), *keys],
        ["synth", "--size", 8, "--cases", 6, "--out", out],
    ]
    return rng.choice([training] * 7 + [prediction] * 3 + others)


def strew(rng, folder, names, foreign):
    for name in names:
        path = folder / name
        # A user may also save over a prediction.
        if not path.exists() or (name.endswith(".gz") and path not in foreign):
            path.parent.mkdir(parents=True, exist_ok=True)
            foreign[path] = f"{name} {rng.random()}".encode()
            path.write_bytes(foreign[path])


def run_interrupted(rng, words):
    """The moment is counted from a line of output, so that it falls into the work on any machine."""
    number = rng.choice(
        [None, None, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT]
    )
    lines, delay = rng.choice([0, 1, 1, 3, 5, 6, 7]), rng.expovariate(1 / 0.02)
    with running(*words) as job:
        if number:
            for _ in range(lines):
                job.stderr.readline()
            time.sleep(delay)
            job.send_signal(number)
        errors = job.communicate(timeout=120)[1]
    assert job.returncode in (0, 2, 75, -(number or 0)), errors
    return job.returncode


def follow_moves(foreign, folder, words):
    """`predict` may move a file in its way to replaced/, with its bytes."""
    for path, content in list(foreign.items()):
        if (
            words[0] == "predict"
            and path.is_relative_to(folder)
            and not (path.exists() and path.read_bytes() == content)
        ):
            (moved,) = (
                other for other in folder.glob(f"**/replaced/**/{path.name}") if other.read_bytes() == content
            )
            foreign[moved] = foreign.pop(path)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHARDSEG_SEEDS", "8"))))
def test_no_foreign_byte_changes_and_no_checkpoint_is_lost(inputs, tmp_path, seed):
    rng, foreign, originals = random.Random(seed), {}, contents(inputs)
    folders = [tmp_path / "first", tmp_path / "second"]
    for _ in range(COMMANDS_PER_HISTORY):
        out = rng.choice(folders)
        strew(
            rng,
            out,
            rng.sample(LOOKALIKES, rng.randrange(3)) + rng.sample(CLASHES, int(rng.random() < 0.3)),
            foreign,
        )
        words = random_command(rng, inputs, out)
        newest = {folder: checkpoints(folder)[-1:] for folder in folders}
        status = run_interrupted(rng, words)

        follow_moves(foreign, out, words)
        assert {path: path.read_bytes() for path in foreign} == foreign, words
        assert contents(inputs) == originals, words
        for folder in folders:
            replaced = folder == out and words[0] == "train" and "--overwrite" in words and status != 2
            assert replaced or checkpoints(folder)[-1:] >= newest[folder], words
        if status == 0 and words[0] == "train":
            assert not [
                path
                for name in (".", "checkpoints", "validation")
                for path in (out / name).glob(".pending-" + "?" * 16)
            ]

    # Whatever has a checkpoint's name is whole. A copy shows it, since strangers may be in the run's way.
    for folder in folders:
        for step in checkpoints(folder):
            name, copy = f"checkpoints/step-{step:010}.safetensors", tmp_path / f"{folder.name}-{step}"
            (copy / "checkpoints").mkdir(parents=True)
            os.link(folder / name, copy / name)
            done = shardseg("train", "--data", inputs / "data", "--out", copy, "--resume", "--stop-at", 1)
            assert f"Resuming after step {step}." in done.stderr
