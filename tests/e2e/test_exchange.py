"""shardseg-exchange without PyTorch. tests/peer/foreign_models.py made the checkpoints with the real
programs, from random weights, and saved what those programs predict."""

import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import onnx
import pytest
import tifffile
from exchange_tool import OTHER_NETWORKS, exchange, predict, trained_model
from program import ROOT, settings, shardseg
from shardseg_exchange import ExchangeError, import_nnunet, load_model, save_model
from shardseg_exchange.importers import nnunet
from shardseg_exchange.importers.checkpoint import read_checkpoint

KEPT = Path(__file__).parent / "checkpoints"
DYNUNET = ["dynunet", KEPT / "dynunet/checkpoint.pt", "--patch", 16, 12, 8, "--window", 20, 220, "--ras"]
PLAIN = KEPT / "nnunet_plain/checkpoint.pt"


@pytest.mark.parametrize("name", ["nnunet_plain", "nnunet_residual", "nnunet_resampled", "dynunet"])
def test_an_import_predicts_as_its_origin_does(tmp_path, name):
    model = tmp_path / "new folder/model.safetensors"
    exchange(*(DYNUNET if name == "dynunet" else ["nnunet", KEPT / name / "checkpoint.pt"]), "--out", model)
    _, probabilities = predict(model, KEPT / name / "images", tmp_path / "out", "--mode", "tiles")
    np.testing.assert_allclose(
        probabilities, np.load(KEPT / name / "probabilities.npy"), atol=2e-3, equal_nan=False
    )


@pytest.mark.parametrize("flags", [[], ["--memory", "140M"]], ids=str)
def test_monais_windows_spacing_and_mirroring(tmp_path, flags):
    kept = KEPT / "dynunet_windows"
    options = ["--windows", "gaussian", "--overlap", 0.6, "--spacing", 1.7, 0.8, 2.2]
    exchange(
        "dynunet", kept / "checkpoint.pt", *DYNUNET[2:], *options, "--out", tmp_path / "model.safetensors"
    )
    _, probabilities = predict(tmp_path, kept / "images", tmp_path / "out", "--mirror", *flags)
    np.testing.assert_allclose(probabilities, np.load(kept / "probabilities.npy"), atol=2e-3, equal_nan=False)


def imported_with(folder, reader, spacing):
    """From a results folder whose plans.json was edited after the training."""
    arguments = read_checkpoint(PLAIN)["init_args"]
    plans = arguments["plans"] | {"image_reader_writer": reader}
    plans["configurations"]["base"]["spacing"] = [spacing] * 3
    (folder / "fold_0").mkdir()
    shutil.copy(PLAIN, folder / "fold_0/checkpoint_final.pth")
    (folder / "plans.json").write_text(json.dumps(plans), encoding="utf-8-sig")
    exchange("nnunet", folder / "fold_0", "--out", folder / "model.safetensors")
    assert load_model(folder).preprocessing["spacing"] == [spacing] * 3
    return folder


def probabilities_of(model, name, save, *flags):
    """`save(stem, voxels)` writes one channel."""
    (model / name).mkdir()
    for channel in range(2):
        voxels = np.random.default_rng(channel).integers(1, 250, (16, 20, 24)).astype("u1")
        save(model / name / f"case_{channel:04}", voxels)
    return predict(model, model / name, model / f"out-{name}", *flags)[1]


def nifti(affine):
    return lambda stem, voxels: nibabel.Nifti1Image(voxels.T, affine).to_filename(stem.with_suffix(".nii"))


@pytest.mark.parametrize(
    ("reader", "signs"), [("NibabelIOWithReorient", [-1, 1]), ("SimpleITKIOWithReorient", [-1, -1])]
)
def test_a_nifti_without_a_transform_lies_as_its_reader_has_it(tmp_path, reader, signs):
    model = imported_with(tmp_path, reader, 1)
    bare = probabilities_of(model, "bare", nifti(None))
    assert np.array_equal(bare, probabilities_of(model, "same", nifti(np.diag([*signs, 1, 1]))))
    assert np.abs(bare - probabilities_of(model, "other", nifti(np.eye(4)))).max() > 0.01


def test_a_tiffs_spacing_is_its_sidecars_or_one(tmp_path):
    def calibrated(stem, voxels):
        metadata = {"axes": "ZYX", "spacing": 0.5, "unit": "um"}
        tifffile.imwrite(stem.with_suffix(".tif"), voxels, imagej=True, resolution=(4, 4), metadata=metadata)

    def with_sidecar(stem, voxels):
        calibrated(stem, voxels)
        stem.with_name("case.json").write_text(json.dumps({"spacing": [2, 1.5, 1.5]}))

    model = imported_with(tmp_path, "Tiff3DIO", 2)
    alone, beside = (
        probabilities_of(model, "alone", calibrated),
        probabilities_of(model, "beside", with_sidecar),
    )
    assert np.array_equal(alone, probabilities_of(model, "one", calibrated, "--spacing", "1,1,1"))
    assert np.array_equal(beside, probabilities_of(model, "given", calibrated, "--spacing", "2,1.5,1.5"))
    assert np.abs(alone - beside).max() > 0.01


def test_a_coarse_import_takes_a_fine_scan_but_no_wrong_unit(tmp_path):
    model = imported_with(tmp_path, "NibabelIO", 6)
    assert probabilities_of(model, "fine", nifti(np.eye(4))).shape == (3, 16, 20, 24)
    for flags in (
        ["--spacing", "0.006,0.006,0.006"],
        ["--spacing", "36,36,36"],
        ["--set", "data.max_resampling=2"],
    ):
        done = shardseg(
            "predict", "--model", model, "--input", model / "fine", "--out", model / "no", *flags, status=2
        )
        assert "wrong unit" in done.stderr


def test_membrain_sees_a_tomogram_as_xyz(tmp_path):
    exchange("membrain", DYNUNET[1], "--pixel-size", 10, "--out", tmp_path / "model.safetensors")
    model = load_model(tmp_path)
    assert (model.output, model.patch, model.labels["ignore"]) == ("sigmoid", [160] * 3, 2)
    assert [model.preprocessing[key] for key in ("axes", "spacing", "unit")] == [
        [2, 1, 0],
        [10] * 3,
        "angstrom",
    ]


def test_a_results_folder_is_searched(tmp_path):
    for fold in (0, 1):
        (tmp_path / f"fold_{fold}").mkdir()
        shutil.copy(PLAIN, tmp_path / f"fold_{fold}/checkpoint_final.pth")
    assert import_nnunet(tmp_path / "fold_1").preprocessing["mirror"] == [True, True, False]
    with pytest.raises(ExchangeError, match="2 folds"):
        import_nnunet(tmp_path)
    fold = tmp_path / "fold_0"
    exchange("nnunet", fold, "--out", fold / "checkpoint_final.pth", "--overwrite", status=2)
    exchange("nnunet", fold, "--out", fold / "model.safetensors")
    exchange("onnx", fold, "--out", fold / "model.safetensors", "--overwrite", status=2)


def test_plans_without_resampling_keep_each_volumes_spacing(tmp_path, monkeypatch):
    checkpoint = read_checkpoint(PLAIN)
    configuration = checkpoint["init_args"]["plans"]["configurations"]["base"]
    configuration |= {"resampling_fn_data": "no_resampling_hack", "spacing": [0.7, 0.7, 0.7]}
    monkeypatch.setattr(nnunet, "read_checkpoint", lambda _: checkpoint)
    exchange("nnunet", PLAIN, "--out", tmp_path / "model.safetensors")
    _, probabilities = predict(tmp_path, PLAIN.with_name("images"), tmp_path / "out", "--mode", "tiles")
    expected = np.load(PLAIN.with_name("probabilities.npy"))
    np.testing.assert_allclose(probabilities, expected, atol=2e-3, equal_nan=False)


@pytest.mark.parametrize(
    ("part", "key", "value", "message"),
    [
        ("weights", "encoder.stages.0.0.attention.weight", np.ones(3, "f4"), "no place for"),
        ("weights", "decoder.seg_layers.1.bias", np.ones(9, "f4"), "head.0.bias"),
        ("weights", "decoder.seg_layers.1.bias", np.full(3, np.nan, "f4"), "not finite"),
        ("configuration", "previous_stage", "3d_lowres", "cascade"),
        ("configuration", "normalization_schemes", ["Mine", "Mine"], "no Mine"),
        ("options", "nonlin", "torch.nn.GELU", "GELU"),
        ("options", "norm_op_kwargs", {"eps": 1e-3}, "epsilon"),
    ],
)
def test_what_would_predict_differently_is_refused(monkeypatch, part, key, value, message):
    checkpoint = read_checkpoint(PLAIN)
    configuration = checkpoint["init_args"]["plans"]["configurations"]["base"]
    options = configuration["architecture"]["arch_kwargs"]
    parts = {"weights": checkpoint["network_weights"], "configuration": configuration, "options": options}
    parts[part][key] = value
    monkeypatch.setattr(nnunet, "read_checkpoint", lambda _: checkpoint)
    with pytest.raises(ExchangeError, match=message):
        import_nnunet(PLAIN)


def test_bad_usage_gets_a_message_and_loses_nothing(tmp_path, capsys):
    out = tmp_path / "model.safetensors"
    (tmp_path / "cut.pth").write_bytes(PLAIN.read_bytes()[:5000])
    for arguments, message in [
        (["nnunet", tmp_path / "cut.pth"], "damaged"),
        (["nnunet", tmp_path / "missing.pth"], "No such file"),
        (["nnunet", DYNUNET[1]], "lacks 'network_weights'"),
        (["membrain", PLAIN], "as a DynUNet"),
        ([*DYNUNET, "--patch", 16, 10, 8], "multiples of [4, 4, 2]"),
        ([*DYNUNET, "--labels", "a", "b"], "1 foreground"),
        ([*DYNUNET, "--window", 5, 5], "LOW below HIGH"),
        ([*DYNUNET, "--overlap", 1], "from 0 to 0.9"),
    ]:
        exchange(*arguments, "--out", out, status=2)
        assert message in capsys.readouterr().err
        assert not out.exists()
    out.write_text("mine")
    exchange(*DYNUNET, "--out", out, status=2)
    exchange("membrain", out, "--out", out, "--overwrite", status=2)
    assert out.read_text() == "mine"


def test_both_programs_find_a_flipped_bit(tmp_path):
    model = tmp_path / "model.safetensors"
    exchange(*DYNUNET, "--out", model)
    content = bytearray(model.read_bytes())
    content[-4] ^= 1
    model.write_bytes(content)
    with pytest.raises(ExchangeError, match="checksum"):
        load_model(model)
    done = shardseg(
        "predict", "--model", model, "--input", KEPT / "dynunet/images", "--out", tmp_path / "out", status=2
    )
    assert "checksum" in done.stderr


def test_a_checkpoint_runs_no_code(tmp_path):
    class Call:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"epoch": 3, "extra": Call()}))
    assert read_checkpoint(tmp_path / "a.pt")["epoch"] == 3
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"model.norm": "batch", "model.block": "residual", "model.deep_supervision": True},
        {"model.norm": "group", "model.groups": 2, "model.block": "monai_residual"},
        {"model.norm": "none", "model.downsample": "max_pool", "loss.kind": "sigmoid"},
    ],
)
def test_a_run_becomes_a_valid_onnx_graph(tmp_path, keys):
    """Debian has no runtime for it. tests/peer compares the values."""
    run = trained_model(tmp_path, keys)
    exchange("onnx", run, "--out", tmp_path / "model.onnx")
    graph = onnx.load(str(tmp_path / "model.onnx"))
    onnx.checker.check_model(graph, full_check=True)
    assert [output.name for output in graph.graph.output] == ["logits", "probabilities", "labels"]
    assert json.loads(graph.metadata_props[0].value)["model"]["norm"] == keys["model.norm"]


@pytest.mark.parametrize("name", OTHER_NETWORKS)
def test_other_networks_are_exported_and_saved_from_their_graph(tmp_path, name):
    run = trained_model(tmp_path, OTHER_NETWORKS[name])
    exchange("onnx", run, "--out", tmp_path / "model.onnx")
    onnx.checker.check_model(str(tmp_path / "model.onnx"), full_check=True)
    model = load_model(run)
    save_model(model, tmp_path / "again.safetensors")
    np.save(tmp_path / "case.npy", np.random.default_rng(0).normal(size=(16, 16, 16)).astype("f4"))
    first, second = (
        predict(source, tmp_path / "case.npy", tmp_path / f"out-{source.stem}")[1]
        for source in (run, tmp_path / "again.safetensors")
    )
    assert np.array_equal(first, second)

    layer = model.stored["graph"]["layers"][0]
    layer["kind"] = "attention"
    with pytest.raises(ExchangeError, match=f"{layer['name']}.*attention"):
        model.check()


def test_a_loaded_unet_may_be_reshaped_through_its_keys(tmp_path):
    """Its file's graph must not outlive the keys that it was built from."""
    model = load_model(trained_model(tmp_path, {}))
    np.save(tmp_path / "case.npy", np.random.default_rng(0).normal(size=(16, 16, 16)).astype("f4"))
    results = []
    for name, changed in {
        "stored": model,
        "rebuilt": replace(model, stored={}),
        "steeper": replace(model, network=replace(model.network, slope=0.5)),
    }.items():
        save_model(changed, tmp_path / name / "model.safetensors")
        assert ("graph" in load_model(tmp_path / name).stored) == (name == "stored")
        results.append(predict(tmp_path / name, tmp_path / "case.npy", tmp_path / name / "out")[1])
    assert np.array_equal(results[0], results[1]) and np.abs(results[0] - results[2]).max() > 1e-3


def test_a_released_model_without_a_graph_is_exported(tmp_path):
    model = load_model(ROOT / "tests/fixtures/run-1")
    assert "graph" not in model.stored and model.layers()[-1].name == "head.0"
    exchange("onnx", ROOT / "tests/fixtures/run-1", "--out", tmp_path / "model.onnx")
    onnx.checker.check_model(str(tmp_path / "model.onnx"), full_check=True)


def test_an_import_is_fine_tuned(tmp_path):
    exchange(*DYNUNET, "--out", tmp_path / "start.safetensors")
    shardseg("synth", "--kind", "shapes", "--size", 16, "--cases", 2, "--out", tmp_path / "data")
    keys = {"model.init": str(tmp_path / "start.safetensors"), "train.steps": 2, "data.validation": 0}
    shardseg("train", "--data", tmp_path / "data", "--out", tmp_path / "run", *settings(keys))
    start, tuned = load_model(tmp_path / "start.safetensors"), load_model(tmp_path / "run")
    assert (tuned.network, tuned.preprocessing["axes"]) == (start.network, [2, 1, 0])
    change = np.abs(tuned.weights["encoder.1.0.0.conv.weight"] - start.weights["encoder.1.0.0.conv.weight"])
    assert 0 < change.max() < 0.05
