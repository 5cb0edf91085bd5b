"""Measures how CPU time and peak memory grow at ten times the usual size, for docs/limits.md.

usage: growth.py [NAME]...      Exits with 1 if any grows by more than 13 times.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from program import settings, shardseg
from resource_use import measured
from small_models import SmallModel

MOST_GROWTH = 13
REPEATS = 3
SMALL = {"data.patch": [8] * 3, "data.batch": 2, "model.widths": [4, 8], "train.steps": 1, "device": "cpu"}
SMALL |= {"precision": "fp32", "data.augment": "none"}


def make_data(folder, cases=5, side=8, classes=3):
    """Speckled, with every class in every case."""
    rng = np.random.default_rng(0)
    for part in ("images", "labels"):
        (folder / part).mkdir()
    for number in range(cases):
        labels = rng.permutation(np.arange(side**3) % classes).reshape(side, side, side)
        np.save(folder / f"images/{number}.npy", (labels + rng.random(labels.shape)).astype("f4"))
        np.save(folder / f"labels/{number}.npy", labels.astype("i2"))


def train(folder, values=None):
    cache = {"data.cache": str(folder / "out/cache")}
    return ["train", "--data", folder, "--out", folder / "out/run", *settings(SMALL | cache | (values or {}))]


def evaluate(folder, predictions="labels"):
    return [
        "evaluate",
        "--pred",
        folder / predictions,
        "--truth",
        folder / "labels",
        "--out",
        folder / "out/s.json",
    ]


def predict(folder, *flags):
    model = SmallModel(patch=(32, 32, 32)).save(folder / "model.safetensors")
    return ["predict", "--model", model, "--input", folder / "images", "--out", folder / "out", *flags]


def side_of(voxels):
    return round(voxels ** (1 / 3))


def cases_train(folder, count):
    make_data(folder, count)
    return train(folder)


def cases_predict(folder, count):
    make_data(folder, count)
    return predict(folder, "--probabilities")


def cases_evaluate(folder, count):
    make_data(folder, count)
    return evaluate(folder)


def classes_train(folder, count):
    make_data(folder, 10, 24, count)
    return train(folder, {"data.validation": 0.5})


def classes_evaluate(folder, count):
    make_data(folder, 20, 24, count)
    return evaluate(folder)


def blocks_train(folder, count):
    make_data(folder)
    levels = {
        "widths": [4] * 12,
        "strides": [[1] * 3] * 12,
        "blocks": [count] * 12,
        "decoder_blocks": [count] * 11,
    }
    return train(folder, {"model": levels | {"block": "residual"}})


def voxels_train(folder, count):
    make_data(folder, 2, side_of(count))
    return train(folder, {"data.validation": 0})


def voxels_predict(folder, count):
    make_data(folder, 1, side_of(count))
    return predict(folder, "--mode", "tiles", "--overlap", 0)


def voxels_evaluate(folder, count):
    """Specks against a ball, where the nearest surface voxel is hardest to find."""
    shape = (side_of(count),) * 3
    squares = sum((place - shape[0] / 2) ** 2 for place in np.indices(shape, sparse=True))
    for part, mask in (
        ("labels", squares < (0.4 * shape[0]) ** 2),
        ("specks", np.random.default_rng(0).random(shape) < 0.05),
    ):
        (folder / part).mkdir()
        np.save(folder / part / "a.npy", mask)
    return evaluate(folder, "specks")


def log_lines_resume(folder, count):
    """A short run whose log has been lengthened. The resume rewinds it, and reports on all of it."""
    make_data(folder)
    shardseg(*train(folder, {"train.steps": 10}), "--stop-at", 1)
    log = folder / "out/run/metrics.jsonl"
    log.write_text(log.read_text() * count)
    (folder / "out").rename(folder / "start")
    return [*train(folder, {"train.steps": 10}), "--resume"]


USUAL_SIZES = {
    cases_train: 300,
    cases_predict: 100,
    cases_evaluate: 300,
    classes_train: 400,
    classes_evaluate: 400,
    blocks_train: 6,
    voxels_train: 128**3,
    voxels_predict: 128**3,
    voxels_evaluate: 128**3,
    log_lines_resume: 100_000,
}


def measure(prepare, size):
    """The least CPU time, and the most memory."""
    with tempfile.TemporaryDirectory() as name:
        folder, uses = Path(name), []
        words = prepare(folder, size)
        for _ in range(REPEATS):
            shutil.rmtree(folder / "out", ignore_errors=True)
            if (folder / "start").exists():
                shutil.copytree(folder / "start", folder / "out")
            uses.append(measured(*words))
    return min(use.cpu_seconds for use in uses), max(use.megabytes for use in uses)


def main(names):
    os.environ["OMP_NUM_THREADS"] = "1"
    growths = []
    print("| Name | Usual size | CPU time | Growth | Peak memory | Growth |\n|---|---|---|---|---|---|")
    for prepare, size in USUAL_SIZES.items():
        if names and prepare.__name__ not in names:
            continue
        (time, memory), (more_time, more_memory) = measure(prepare, size), measure(prepare, 10 * size)
        growths += [more_time / time, more_memory / memory]
        cells = [
            f"`{prepare.__name__}`",
            f"{size:,}",
            f"{time:.2f} to {more_time:.2f} s",
            f"{growths[-2]:.1f}",
        ]
        print(
            "|", " | ".join([*cells, f"{memory} to {more_memory} MiB", f"{growths[-1]:.1f}"]), "|", flush=True
        )
    return 0 if growths and all(growth <= MOST_GROWTH for growth in growths) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
