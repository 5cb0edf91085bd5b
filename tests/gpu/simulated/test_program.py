"""The whole program with `device: cuda`, on the simulated GPU."""

import json
import os
import re
import subprocess

import nibabel
import numpy as np
import pytest
from program import BINARY, ROOT, settings, shardseg, steps
from simulation import simulating, train


def figures(run):
    return np.array([[step["loss"], step["grad_norm"]] for step in steps(run)], dtype=float)


@pytest.mark.parametrize(
    ("changes", "ranks", "machine", "transport"),
    [
        (
            {"model.deep_supervision": True, "optimizer.kind": "adamw", "parallel.shards": [2, 1, 1]},
            4,
            {},
            "NCCL",
        ),
        (
            {"loss.skeleton_weight": 0.5, "train.recompute": True, "parallel.shards": [1, 2, 1]},
            2,
            {"nccl": 22105},
            "NCCL",
        ),
        (
            {
                "loss.kind": "sigmoid",
                "model.norm": "instance",
                "parallel.shards": [3, 1, 1],
                "parallel.shard_optimizer": True,
            },
            3,
            {"gpus": 1},
            "staged MPI",
        ),
    ],
)
def test_sharded_gpus_train_like_one_cpu(data, tmp_path, changes, ranks, machine, transport):
    changes = changes | {"precision": "fp32", "train.steps_per_execution": 2}
    train(data, tmp_path / "cpu", changes | {"device": "cpu", "parallel.shards": [1, 1, 1]})
    done = train(data, tmp_path / "gpu", changes, ranks=ranks, **simulating(**machine))
    assert re.search(f"Using the GPU.*over {transport}", done.stderr)
    np.testing.assert_allclose(
        figures(tmp_path / "gpu"), figures(tmp_path / "cpu"), rtol=2e-3, equal_nan=False
    )


@pytest.mark.parametrize(
    "network",
    [
        {"model.block": "mednext"},
        {"model.block": "segresnet", "model.groups": 4},
        {"model.widths": "auto", "model.graph": str(ROOT / "tests/fixtures/every-layer.json")},
    ],
    ids=["mednext", "segresnet", "every-layer"],
)
def test_other_networks_train_like_one_cpu(data, tmp_path, network):
    changes = network | {"precision": "fp32"}
    train(data, tmp_path / "cpu", changes | {"device": "cpu"})
    train(data, tmp_path / "gpu", changes | {"device": "cuda", "parallel.shards": [1, 2, 1]}, ranks=2)
    np.testing.assert_allclose(
        figures(tmp_path / "gpu"), figures(tmp_path / "cpu"), rtol=2e-3, equal_nan=False
    )


def test_graphs_and_grouped_steps_change_no_bit(data, tmp_path):
    train(data, tmp_path / "graphs", {"train.steps_per_execution": 3})
    train(data, tmp_path / "plain", {"cuda.graphs": False})
    assert np.array_equal(figures(tmp_path / "graphs"), figures(tmp_path / "plain"))


@pytest.mark.parametrize(("mode", "norm"), [("tiles", "batch"), ("exact", "instance")])
def test_two_gpus_predict_like_two_cpus(data, tmp_path, mode, norm):
    train(data, tmp_path / "run", {"device": "cpu", "model.norm": norm})
    image = min((data / "imagesTr").iterdir())
    found = []
    for device in ("cpu", "cuda"):
        flags = ["--mode", mode, "--probabilities", *settings({"device": device, "precision": "fp32"})]
        files = ["--model", tmp_path / "run", "--input", image, "--out", tmp_path / device]
        shardseg("predict", *files, *flags, ranks=2)
        found.append(nibabel.load(min((tmp_path / device / "probabilities").iterdir())).get_fdata())
    np.testing.assert_allclose(*found, atol=1e-4, equal_nan=False)


def test_an_older_gpu_gets_fp16_and_refuses_bf16(data, tmp_path):
    done = shardseg("doctor", ranks=2, **simulating(profile="t4"))
    assert re.search(r"1 +\S+ +GPU 1 \(0000:11", done.stdout)
    for check in ("all-reduce over NCCL", "halo over NCCL", "training in fp32", "training in fp16"):
        assert re.search(f"ok +{check}", done.stdout)
    refused = train(data, tmp_path / "run", {"precision": "bf16"}, status=2, **simulating(profile="t4"))
    assert "sm_75. Set precision to auto or fp16" in refused.stderr


def test_doctor_dumps_a_profile_that_cudnn_can_plan_by():
    profile = json.loads(shardseg("doctor", "--cudnn-profile", **simulating(profile="a100")).stdout)
    stored = json.loads((ROOT / "tests/gpu/profiles/a100.json").read_text())
    assert profile == stored


def test_doctor_fails_on_a_gpu_that_computes_wrongly():
    done = shardseg("doctor", status=1, **simulating(wrong_engines=1000))
    assert "no working engine" in done.stderr


def test_too_little_memory_names_settings_that_fit(data, tmp_path):
    changes = {"data.patch": [256, 256, 256], "model.widths": [32, 64], "train.recompute": False}
    done = train(data, tmp_path / "run", changes, status=2, **simulating(memory=2 << 30))
    assert re.search(r"needs [\d.]+ GiB.*data.patch=", done.stderr)


def test_nccl_on_a_shared_gpu_is_refused(data, tmp_path):
    done = train(data, tmp_path / "run", {"cuda.transport": "nccl"}, ranks=2, status=2, **simulating(gpus=1))
    assert done.stderr.count("ranks share a GPU, which NCCL refuses") == 1


@pytest.mark.parametrize(
    ("visible", "said"),
    [
        ("", "Using the CPU. CUDA_VISIBLE"),
        ("-1", "Using the CPU. CUDA_VISIBLE"),
        ("9", "warning: using the CPU"),
    ],
)
def test_falling_back_to_the_cpu_is_a_warning_unless_asked_for(data, tmp_path, visible, said):
    variables = os.environ | {"SIMULATED_GPUS": "0", "CUDA_VISIBLE_DEVICES": visible}
    assert said in train(data, tmp_path / "run", {}, env=variables).stderr


def test_a_rank_without_a_gpu_is_named():
    doctor = [BINARY, "doctor"]
    words = ["mpirun", "-np", "1", *doctor, ":", "-np", "1", "env", "SIMULATED_GPUS=0", *doctor]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 2
    assert "rank 1 has none" in done.stderr


def test_kernels_keep_several_loads_of_16_bytes_in_flight(tmp_path):
    flags = ["-std=c++20", "--expt-relaxed-constexpr", "-arch=sm_80", "-ptx", "-I.", "-Isrc", "-Iinclude"]
    nvcc = [os.environ["SHARDSEG_NVCC"], *flags, "kernels/cuda/launch.cu", "-o", tmp_path / "launch.ptx"]
    subprocess.run(nvcc, cwd=ROOT, check=True)
    kernels = (tmp_path / "launch.ptx").read_text().split(".entry")[1:]
    assert not [kernel for kernel in kernels if re.search(r"\b(atom|red)\.", kernel)]
    names = r"3mapINS0_8Transfer|8map_list|12NormGradient|16NormGradientSums|11ShiftedSums|4Fold"
    streaming = [kernel for kernel in kernels if re.match(rf" \S*({names})\S*LaneVectorILi8EJLN", kernel)]
    assert len(streaming) == 3 * 10, "Each is compiled for three types."
    for kernel in streaming:
        name = kernel.split("(")[0]
        body = kernel.split("bar.sync")[1 if "map_list" in name else 0]
        loads = r"\bld(?:\.global\S*)?\.v4\.[bfu]32"
        assert not re.search(r"\b(?:ld|st)\.local|\bld\.global\S*\.[bu]16", body), name
        if "DTypeE0" in name:
            continue  # In fp32 one voxel is twice the bytes already.
        # The tables take as many, so only the loop's blocks count: those that go on to the arithmetic.
        blocks = [block for block in re.split(r"\bbra\b", body) if re.search(r"\b(add|sub)\S*\.f32", block)]
        assert max(len(re.findall(loads, block)) for block in blocks) >= 4, name
