"""A file's name is any bytes."""

import json
import os

import pytest
import tifffile
from datasets import TINY, case, describe, plain, save
from program import settings, shardseg
from small_models import SmallModel

NAMES = [
    os.fsdecode(name)
    for name in (b"caf\xe8", b"caf\xe9", b"\xed\xb3\xa9", b'a\n"<b>\\udce9', b"probabilities")
]


def run(*words, **options):
    return shardseg(*words, errors="surrogateescape", **options)


def test_they_survive_a_run_its_report_and_the_ranks(tmp_path):
    data, out = tmp_path / os.fsdecode(b"donn\xe9es"), tmp_path / os.fsdecode(b"r\xfcn")
    for number, name in enumerate(["plain", *NAMES]):
        for folder, voxels in zip(("images", "labels"), case(number), strict=True):
            save(data / folder / f"{name}.npy", voxels)
    (data / "folds.json").write_text(json.dumps({"train": ["plain"], "val": NAMES}))
    flags = [*settings(TINY | {"data.validation": "auto"}), "--set", f"data.splits={data}/folds.json"]
    run("train", "--data", data, "--out", out, "--stop-at", 2, *flags)
    run("train", "--data", data, "--out", out, "--resume", ranks=2)

    def scored(file):
        return {entry["case"] for entry in json.loads(file.read_text())["metric_per_case"]}

    assert scored(out / "summary.json") == set(NAMES)
    assert json.loads((out / "config.json").read_text())["data"]["splits"] == f"{data}/folds.json"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "No picture" not in page and page.count("<img") == 12 and "caf\\xe8" in page and "caf\\xe9" in page

    run("train", "--data", data, "--out", tmp_path / "tuned", *flags, "--set", f"model.init={out}")
    run(
        "predict", "--model", out, "--input", data / "images", "--out", tmp_path / "labels", "--probabilities"
    )
    for ranks in (1, 2):
        run(
            "evaluate",
            "--pred",
            tmp_path / "labels",
            "--truth",
            data,
            "--out",
            tmp_path / f"{ranks}.json",
            ranks=ranks,
        )
    assert scored(tmp_path / "2.json") == {"plain", *NAMES}
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "2.csv").read_bytes()


def test_a_list_in_latin_1_finds_its_cases(tmp_path):
    data = plain(tmp_path / "data", ending=".npy")
    for folder in ("images", "labels"):
        (data / folder / "case0.npy").rename(data / folder / f"{NAMES[1]}.npy")
    (data / "splits_final.json").write_bytes(b'{"train": ["case1"], "val": ["caf\xe9"]}')
    run("check", data)


def test_a_case_cannot_name_a_file_elsewhere(tmp_path):
    data = plain(tmp_path / "data", ending=".npy")
    describe(data, dataset={"../../x": {"images": ["images/case0.npy"], "label": "labels/case0.npy"}})
    assert "no file can have" in run("check", data, status=2).stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [("x" * 251 + ".npy", "255 bytes"), ("probabilities", "keeps for itself")],
    ids=range(2),
)
def test_a_name_that_no_result_can_have_is_refused_before_the_work(tmp_path, name, cause):
    source = tmp_path / "in" / name
    if source.suffix:
        save(source, case(0)[0])
    else:
        source.mkdir(parents=True)
        for depth, plane in enumerate(case(0)[0]):
            tifffile.imwrite(source / f"{depth}.tif", plane)
    model = SmallModel().save(tmp_path / "model.safetensors")
    done = run(
        "predict", "--model", model, "--input", source, "--out", tmp_path / "out", "--probabilities", status=2
    )
    assert cause in done.stderr and "tile" not in done.stderr
