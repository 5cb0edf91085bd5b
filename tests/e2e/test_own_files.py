"""Commands replace only what they wrote, and find out before the work that they cannot write."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from datasets import TINY, plain, train
from jobs import as_user, contents, ended, put, running, wait_for_line, wait_until
from program import command, settings, shardseg, steps
from small_models import SmallModel, save, smooth_noise

VALIDATED = {"data.validation": ["case0"]}
EVERY_FILE = VALIDATED | {"data.preview": 1, "optimizer.lr": "auto", "optimizer.sweep.steps": 10}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return plain(tmp_path_factory.mktemp("own") / "data")


@pytest.fixture(scope="module")
def finished(data):
    train(data, data.parent / "run", EVERY_FILE)
    return data.parent / "run"


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def again(data, run, flag, values=None, **options):
    return shardseg("train", "--data", data, "--out", run, flag, *settings(TINY | (values or {})), **options)


@pytest.mark.parametrize(
    "name",
    [
        *("config.json", "run.json", "metrics.jsonl", "report.html", "summary.json", "samples.png", "lr.svg"),
        *("model.safetensors", "best.safetensors", "validation/case0.nii.gz", "checkpoints", "tensorboard"),
    ],
)
def test_no_flag_lets_a_run_replace_a_strangers_file(data, tmp_path, name):
    mine = put(tmp_path, name)
    for flag in ("--overwrite", "--resume"):
        again(data, tmp_path, flag, EVERY_FILE, status=2)
        assert contents(tmp_path) == mine


def test_a_model_alone_makes_no_run(data, finished, tmp_path):
    shutil.copy(finished / "best.safetensors", tmp_path)
    before = contents(tmp_path)
    assert "best.safetensors is in the way" in again(data, tmp_path, "--overwrite", status=2).stderr
    assert contents(tmp_path) == before


def as_before_receipts(run):
    shutil.rmtree(run / ".shardseg")
    facts = json.loads((run / "run.json").read_text())
    del facts["fits_steps"]
    (run / "run.json").write_text(json.dumps(facts, indent=2))


@pytest.mark.parametrize("change", [lambda run: None, as_before_receipts])
def test_overwriting_removes_the_whole_run_and_nothing_else(data, run, change):
    change(run)
    names = [
        "checkpoints/step-best.safetensors",
        "checkpoints/step-0000000001.safetensors",
        ".pending-review",
    ]
    mine = put(run, *names, "validation/case1.nii.gz", "tensorboard/events.out.tfevents.17.host.1")
    again(data, run, "--overwrite", {"train.steps": 2})
    left = contents(run)
    assert mine.items() <= left.items()
    assert {name.split(".")[0] for name in left.keys() - mine.keys()} == {
        *("config", "run", "metrics", "report", "model", "checkpoints/step-0000000002", "tensorboard/events")
    }
    assert len(list((run / "tensorboard").iterdir())) == 2


def test_an_overwrite_that_is_refused_leaves_the_run(data, run, tmp_path):
    pseudo = shutil.copytree(data, tmp_path / "pseudo")
    (pseudo / "labels/case0.nii.gz").unlink()
    (pseudo / "labels/case0.nii.gz").symlink_to(run / "validation/case0.nii.gz")
    before = contents(run)
    for source, values, cause in [
        (data, {"model.init": str(run)}, "the model to start from"),
        (data, {"model.init": f"{run}/../run/best.safetensors"}, "the model to start from"),
        (data, {"optimizer.lr": "auto", "optimizer.sweep.from": 50}, "sweep.from"),
        (data, {"train.patience": 2}, "need validations"),
        (pseudo, {}, "part of the data set"),
    ]:
        assert cause in again(source, run, "--overwrite", values, status=2).stderr
        assert contents(run) == before


def test_nothing_is_written_among_a_data_sets_files(data, finished):
    before = contents(data)
    for words in (
        ["train", "--data", data, "--out", data / "labels/run", "--overwrite"],
        ["train", "--data", data, "--out", data.parent / "new", "--set", f"data.cache={data}/images"],
        ["find-lr", "--data", data, "--out", data],
        ["predict", "--model", finished, "--input", data / "images", "--out", data / "labels"],
    ):
        assert "data set" in shardseg(*words, status=2).stderr
    assert contents(data) == before and not (data.parent / "new").exists()


def test_a_runs_scores_are_those_of_its_last_validation(data, run, tmp_path):
    again(data, run, "--resume", {"data.validation": ["case1"], "train.steps": 6})
    assert [path.name for path in (run / "validation").iterdir()] == ["case1.nii.gz"]
    shutil.copy(data / "labels/case2.nii.gz", run / "validation")
    assert "\n1 case," in shardseg("evaluate", "--pred", run, "--truth", data).stdout
    shardseg("evaluate", "--pred", data / "labels", "--truth", data, "--out", run, status=2)
    shardseg("predict", "--model", run, "--input", data / "images", "--out", run / "validation", status=2)

    again(data, run, "--resume", {"train.steps": 8})
    assert not (run / "summary.json").exists()
    assert [path.name for path in (run / "validation").iterdir()] == ["case2.nii.gz"]
    assert "validation" in shardseg("evaluate", "--pred", run, "--truth", data, status=2).stderr


def writers(data, model, out):
    """Each command that writes into `out`, with a file that it would write."""
    return [
        ("s.csv", ["evaluate", "--pred", data / "labels", "--truth", data, "--out", out / "s.json"]),
        ("lr.svg", ["find-lr", "--data", data, "--out", out, "--overwrite", *settings(TINY | EVERY_FILE)]),
        ("p.json", ["plan", "--data", data, "--out", out / "p.json", *settings(TINY)]),
        (None, ["train", "--data", data, "--out", out, *settings(TINY)]),
        (None, ["predict", "--model", model, "--input", data / "images", "--out", out]),
        (None, ["synth", "--out", out]),
        (None, ["demo", "--out", out]),
    ]


def test_results_replace_earlier_results_only(data, tmp_path):
    for name, words in writers(data, None, tmp_path)[:3]:
        shardseg(*words)
        shardseg(*words)
        put(tmp_path, name)
        before = contents(tmp_path)
        assert f"{name} is in the way" in shardseg(*words, status=2).stderr
        assert contents(tmp_path) == before and not list(tmp_path.glob(".*"))


def test_a_folder_that_cannot_be_written_is_refused_before_any_work(data, finished, tmp_path):
    (tmp_path / "out").mkdir(mode=0o555)
    for _, words in writers(data, finished, tmp_path / "out"):
        (line,) = (line for line in as_user(*words, status=2).splitlines() if "Using the CPU" not in line)
        assert "Cannot write in" in line


@pytest.mark.parametrize("stream", ["full", "unread", "closed"])
def test_output_that_is_lost_is_a_failure_and_costs_no_file(data, tmp_path, stream):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full:
        options = {
            "full": {"stdout": full},
            "unread": {"stdout": writer},
            "closed": {"preexec_fn": lambda: os.close(1)},
        }
        for words in (writers(data, None, tmp_path)[0][1], ["check", data], ["--version"]):
            done = subprocess.run(command(*words), stderr=subprocess.PIPE, check=False, **options[stream])
            assert done.returncode == 1 and b"standard output" in done.stderr
    os.close(writer)
    assert len(json.loads((tmp_path / "s.json").read_text())["metric_per_case"]) == 3


def test_the_cache_deletes_only_its_own_entries(data, tmp_path):
    cache = tmp_path / "shardseg"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    train(data, tmp_path / "first", env=environment)
    (entry,) = cache.glob("*.data")
    mine = put(cache, "shardseg-notes/a.txt", "shardseg-paper.draft-2", f"{entry.name}/notes.txt")
    for path in cache.rglob("*"):
        os.utime(path, (0, 0))
    assert "Preprocessing" in train(data, tmp_path / "second", env=environment).stderr
    assert (
        mine.items() <= contents(cache).items()
        and steps(tmp_path / "second")[0]["loss"] == steps(tmp_path / "first")[0]["loss"]
    )

    before = contents(cache)
    (entry / "index").chmod(0)
    words = [
        "train",
        "--data",
        data,
        "--out",
        tmp_path / "third",
        *settings(TINY | {"data.cache": str(cache)}),
    ]
    assert "Permission denied" in as_user(*words, status=2)
    (entry / "index").chmod(0o644)
    assert contents(cache) == before


@pytest.fixture
def predict(tmp_path):
    """The words for a quick case, and then an endless one if the overlap is 0.9."""
    SmallModel(patch=(8, 8, 8)).save(tmp_path / "model.safetensors")
    save(tmp_path / "in/a.nii", smooth_noise((8, 8, 8)))
    save(tmp_path / "in/b.nii", smooth_noise((24, 200, 200)))
    return ["predict", "--model", tmp_path, "--input", tmp_path / "in", "--out", tmp_path / "out"]


def test_a_second_prediction_is_refused_unless_it_does_the_same(predict, tmp_path):
    with running(*predict, "--overlap", 0.9) as first:
        wait_until((tmp_path / "out/a.nii").exists, first)
        assert "Another job" in shardseg(*predict, status=2).stderr
        quick = [tmp_path / "in/a.nii" if word == tmp_path / "in" else word for word in predict]
        with running(*quick, "--overlap", 0.9) as second:
            wait_for_line("Waiting for another job", second)
            first.kill()
            ended(second, 0)
    assert sorted(contents(tmp_path / "out")) == [".shardseg/a.nii", "a.nii"]


def test_an_earlier_prediction_does_not_pass_for_a_later_one(predict, tmp_path):
    out = tmp_path / "out"
    shardseg(*predict, "--mode", "exact")
    earlier = (out / "b.nii").read_bytes()
    with running(*predict, "--overlap", 0.9) as job:
        wait_for_line("tiles mode", job)
        job.send_signal(signal.SIGTERM)
        ended(job, 75)
    assert "earlier prediction" in shardseg("evaluate", "--pred", out, "--truth", out, status=2).stderr

    (tmp_path / "in/b.nii").write_text("broken")
    shardseg(*predict, "--overlap", 0.9, status=2)
    assert not (out / "b.nii").exists() and (out / "replaced/b.nii").read_bytes() == earlier


@pytest.mark.parametrize(("ending", "name"), [(".nhdr", "shapes_000.raw*"), (".zarr", "shapes_000.zarr")])
def test_no_part_of_a_volume_takes_a_strangers_file_with_it(tmp_path, ending, name):
    SmallModel().save(tmp_path / "model.safetensors")
    shardseg("synth", "--size", 8, "--cases", 1, "--ending", ending, "--out", tmp_path / "data")
    words = ["predict", "--model", tmp_path, "--input", tmp_path / "data/imagesTr", "--out", tmp_path / "out"]
    shardseg(*words)
    shardseg(*words, "--threshold", 0.3)
    assert not (tmp_path / "out/replaced").exists()
    (part,) = (tmp_path / "out").glob(name)
    (tmp_path / "out/shapes_000.nhdr").unlink(missing_ok=True)
    mine = put(tmp_path / "out", f"{part.name}/notes.txt" if part.is_dir() else part.name)
    shardseg(*words)
    assert mine.items() <= contents(tmp_path / "out/replaced").items()
