"""What is past a limit of docs/limits.md is refused, within a small allowance of memory and CPU time."""

import resource

import pytest
from datasets import TINY, plain
from program import settings, shardseg
from small_models import SmallModel


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return plain(tmp_path_factory.mktemp("limits") / "data", ending=".npy")


def refusal(*words):
    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    return shardseg(*words, status=2, preexec_fn=confine).stderr


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"data.patch": [65536] * 3}, "4096^3"),
        ({"data.patch": [65536, 65536, 8]}, "2048^3"),
        ({"data.patch": [128] * 3, "data.batch": 2**20}, "2048^3"),
        ({"data.patch": "auto", "data.batch": 20000}, "samples per rank"),
        ({"model.widths": [8192] * 3, "model.blocks": [64] * 3}, "parameters"),
    ],
)
def test_a_hopeless_step(data, tmp_path, values, cause):
    flags = settings(TINY | values)
    for words in (
        ["train", "--out", tmp_path / "out"],
        ["find-lr", "--out", tmp_path / "out"],
        ["plan", "--memory", "80G"],
        [],
    ):
        assert cause in refusal(*([*words, "--data", data] if words else ["bench"]), *flags)
    assert not (tmp_path / "out").exists()


def test_a_hopeless_tile(data, tmp_path):
    tile = settings({"predict.patch": [65536] * 3})
    model = SmallModel().save(tmp_path / "model.safetensors")
    assert "predict.patch" in refusal(
        "predict", "--model", model, "--input", data / "images", "--out", tmp_path / "out", *tile
    )
    flags = settings(TINY | {"data.validation": ["case0"]})
    assert "predict.patch" in refusal("train", "--data", data, "--out", tmp_path / "out", *flags, *tile)


def test_a_data_set_larger_than_any_disk(tmp_path):
    assert "free" in refusal("synth", "--size", 16384, "--cases", 10**6, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("x" * 3000, "characters"),
        ("(" * 40 + "c" + ")" * 40, "brackets"),
        ("(c{200}){200}", "parts"),
        ("[](]{99}{99}{99}", "parts"),
        ("c" + "+" * 40, "parts"),
        ("(^|$|\\b){60}", "anchors"),
        ("(c*|d*){1,90}", "may be empty"),
        ("(c*)\\1", "back-reference"),
    ],
    ids=range(8),
)
def test_a_hopeless_pattern(data, pattern, cause):
    assert cause in refusal("check", data, "--set", f"data.patient={pattern}")


@pytest.mark.parametrize(
    "pattern",
    ["[a-z]+[0-9]", "^([[:alpha:]]{1,255}[0-9]{1,255})(_.*)?$", "|".join(f"case{n}" for n in range(200))],
    ids=range(3),
)
def test_patterns_that_people_write_are_within_the_limits(data, pattern):
    shardseg("check", data, "--set", f"data.patient={pattern}")
