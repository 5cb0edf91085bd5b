"""Users' own graphs, MedNeXt and SegResNet, from the config to the prediction."""

import json
import re
import sys

import nibabel
import numpy as np
import pytest
from datasets import TINY, case, plain, save
from program import ROOT, settings, shardseg, steps

sys.path.insert(0, str(ROOT / "python"))
from shardseg_exchange import load_model

EVERY_LAYER = ROOT / "tests/fixtures/every-layer.json"
DOCUMENTED = re.search(r"```json\n(.*?)```", (ROOT / "docs/graph.md").read_text(), re.DOTALL)[1]
BASE = {key: value for key, value in TINY.items() if key != "model.widths"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return plain(tmp_path_factory.mktemp("graph") / "data")


def train(data, run, values, *flags, **options):
    return shardseg("train", "--data", data, "--out", run, *settings(BASE | values), *flags, **options)


def probabilities(model, image, out, *flags, **options):
    files = ["--model", model, "--input", image, "--out", out]
    done = shardseg("predict", *files, "--probabilities", "--set", "precision=fp32", *flags, **options)
    return np.stack(
        [nibabel.load(file).get_fdata() for file in sorted((out / "probabilities").iterdir())]
    ), done


def test_the_documented_graph_trains_from_a_file_with_all_else_planned(data, tmp_path):
    (tmp_path / "net.json").write_text(DOCUMENTED)
    (tmp_path / "config.json").write_text('{"model": {"graph": "net.json"}, "train": {"steps": 60}}')
    shardseg("train", tmp_path / "config.json", "--data", data, "--out", tmp_path / "run", ranks=2)
    losses = [step["loss"] for step in steps(tmp_path / "run")]
    assert np.mean(losses[-5:]) < 0.8 * losses[0]
    assert (
        json.loads((tmp_path / "run/config.json").read_text())["model"]["graph"]["layers"][4]["dilation"] == 2
    )
    assert load_model(tmp_path / "run").weights["context.weight"].shape == (32, 16, 3, 3, 3)


@pytest.mark.parametrize(
    "network",
    [
        {"model.graph": str(EVERY_LAYER)},
        {"model.block": "mednext", "model.widths": [4, 8], "model.dropout": 0.2},
        {"model.block": "segresnet", "model.widths": [8, 16]},
    ],
    ids=["every-layer", "mednext", "segresnet"],
)
def test_a_resume_keeps_every_bit_and_the_model_predicts_on_any_ranks(data, tmp_path, network):
    train(data, tmp_path / "whole", network)
    train(data, tmp_path / "parts", network, "--stop-at", 2)
    shardseg("train", "--data", data, "--out", tmp_path / "parts", "--resume")
    whole, parts = (load_model(tmp_path / run).weights for run in ("whole", "parts"))
    np.testing.assert_equal(parts, whole)
    image = data / "images/case0.nii.gz"
    one, three = (probabilities(tmp_path / "whole", image, tmp_path / f"{n}", ranks=n)[0] for n in (1, 3))
    np.testing.assert_allclose(three, one, atol=1e-4, equal_nan=False)


def test_exact_mode_is_the_same_in_blocks_and_pads_a_tiny_volume(data, tmp_path):
    graph = json.loads(DOCUMENTED)
    graph["layers"][4:5] = [
        graph["layers"][4] | {"padding": 0},
        {"name": "back", "kind": "pad", "padding": 2},
    ]
    train(data, tmp_path / "run", {"model.graph": graph, "data.patch": [10, 12, 14]})
    save(tmp_path / "large.nii.gz", case(7, (151, 90, 83))[0])
    found = [
        probabilities(
            tmp_path / "run", tmp_path / "large.nii.gz", tmp_path / size, "--mode", "exact", "--memory", size
        )[0]
        for size in ("2G", "160M")
    ]
    np.testing.assert_allclose(*found, atol=1e-5, equal_nan=False)
    save(tmp_path / "tiny.nii.gz", case(7, (3, 20, 5))[0])
    tiny = probabilities(tmp_path / "run", tmp_path / "tiny.nii.gz", tmp_path / "tiny", "--mode", "exact")[0]
    assert tiny.size == 3 * 3 * 20 * 5 and np.isfinite(tiny).all()


def test_fine_tuning_inherits_the_graph_and_freezes_by_name(data, tmp_path):
    train(data, tmp_path / "first", {"model.graph": json.loads(DOCUMENTED)})
    train(data, tmp_path / "second", {"model.init": str(tmp_path / "first"), "model.freeze": ["stem"]})
    first, second = (load_model(tmp_path / run).weights for run in ("first", "second"))
    assert {name for name in first if np.array_equal(first[name], second[name])} == {
        name for name in first if name.startswith("stem.")
    }


def test_fine_tuning_a_graph_on_other_classes_starts_its_head_afresh(data, tmp_path):
    train(data, tmp_path / "first", {"model.graph": json.loads(DOCUMENTED)})
    other = plain(tmp_path / "other", change=lambda image, label: (image, np.minimum(label, 1)))
    done = train(other, tmp_path / "second", {"model.init": str(tmp_path / "first")})
    assert "start afresh: head.bias" in done.stderr


def test_a_graph_beside_widths_or_with_a_fault_is_refused_before_any_run(data, tmp_path):
    graph = json.loads(DOCUMENTED)
    done = train(data, tmp_path / "run", {"model.graph": graph, "model.widths": [8]}, status=2)
    assert "model.widths would be ignored" in done.stderr
    del graph["layers"][6]
    graph["layers"][6]["inputs"] = ["context.act", "skip"]
    done = train(data, tmp_path / "run", {"model.graph": graph}, status=2, ranks=2)
    assert done.stderr.count("layer 'both' joins") == 1
    assert not (tmp_path / "run").exists()


def test_the_page_on_adding_a_layer_shows_the_files_that_are_built():
    page = (ROOT / "docs/new-layer.md").read_text()
    shown = re.findall(r"`([\w/.]+)`:\n\n```cpp\n(.*?)```", page, re.DOTALL)
    assert len(shown) == 3
    for path, code in shown:
        assert (ROOT / path).read_text() == code
