"""launch/gpu-acceptance, from its archive, on a machine whose GPUs are hidden or absent."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from datasets import plain
from program import BINARY, ROOT


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved elsewhere")
    archive = folder / "acceptance.tar.gz"
    subprocess.run([ROOT / "launch/acceptance/pack", Path(BINARY).parent, archive], check=True)
    assert archive.stat().st_size < 40e6
    subprocess.run(["tar", "-xzf", archive], cwd=folder, check=True)
    return folder / "shardseg-gpu-acceptance"


def run(words, folder, **variables):
    environment = {"PATH": "/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", **variables}
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_without_a_gpu_it_says_so_and_fails(unpacked, tmp_path):
    done = run([unpacked / "launch/gpu-acceptance"], tmp_path)
    assert done.returncode == 1
    assert "There is no GPU to test." in done.stdout
    assert "1 of 1 steps failed" in (tmp_path / "gpu-acceptance.txt").read_text()


def verdicts(folder):
    report = (folder / "gpu-acceptance.txt").read_text()
    return {
        name: word for word, name in re.findall(r"^(ok|FAILED|skipped) +([\w-]+), ", report, re.MULTILINE)
    }


def test_a_rehearsal_runs_every_step_and_goes_on_after_a_failure(unpacked, tmp_path):
    acceptance = unpacked / "launch/gpu-acceptance"
    # bench refuses this patch, which the network's stride does not divide.
    done = run([acceptance, "--rehearse", "--patch", "17"], tmp_path)
    names = [line.split()[0] for line in run([acceptance, "--list"], tmp_path).stdout.splitlines()]
    expected = dict.fromkeys(names, "ok") | dict.fromkeys(["speed", "loader", "scaling"], "FAILED")
    expected |= dict.fromkeys(["recipe-bf16", "recipe-fp16", "profile", "large"], "skipped")
    expected |= dict.fromkeys(["memcheck", "racecheck", "synccheck"], "skipped")
    found = verdicts(tmp_path)
    assert found == expected | {name: found[name] for name in ("eager", "compiled")}, done.stdout
    assert done.returncode == 1 and "says nothing about a GPU" in done.stdout


def test_named_steps_run_alone_and_judge_a_recipe(unpacked, tmp_path):
    data, recipe = plain(tmp_path / "my data", 5), tmp_path / "my recipe.json"
    network = {"data": {"patch": [8, 8, 8], "augment": "none"}, "model": {"widths": [8, 8]}}
    recipe.write_text(json.dumps(network | {"train": {"steps": 60}, "optimizer": {"lr": 0.02}}))
    words = [unpacked / "launch/gpu-acceptance", "--rehearse", "--data", data, "--recipe", recipe]
    done = run(
        [*words, "--patch", "16", "--dice", "0.3", "recipe-fp16", "speed", "loader", "scaling"], tmp_path
    )
    assert verdicts(tmp_path) == dict.fromkeys(["device", "speed", "recipe-fp16", "loader", "scaling"], "ok")
    for figure in (
        r"Dice 0\.\d+ on 2 rank",
        r"loader: \d+ samples/s",
        r"\[2,1,1\]: [\d.]+ ms",
        "by heuristics",
    ):
        assert re.search(figure, done.stdout)
    assert "GB/s" in (tmp_path / "gpu-acceptance.txt").read_text()

    assert run([*words, "--dice", "1", "recipe-bf16"], tmp_path).returncode == 1
    assert verdicts(tmp_path) == {"device": "ok", "recipe-bf16": "FAILED"}


def test_bad_usage_is_refused_and_harms_no_file(unpacked, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for flags, said in (
        (["sped"], "no step 'sped'"),
        (["recipe-bf16"], "needs --data"),
        (["--dice", "87"], "from 0 to 1"),
        (["--report", "notes.txt"], "Name another --report"),
    ):
        done = run([unpacked / "launch/gpu-acceptance", *flags], tmp_path)
        assert done.returncode == 2 and said in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_hang_ends_in_a_report_and_no_step_starts_after_the_limit(unpacked, tmp_path):
    for name in ("shardseg", "device_test"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$1" >>"{tmp_path}/calls"\nexec sleep 600\n')
        (tmp_path / name).chmod(0o755)
    done = run([unpacked / "launch/gpu-acceptance", "--bin", tmp_path, "--seconds", "3"], tmp_path)
    report = (tmp_path / "gpu-acceptance.txt").read_text()
    assert done.returncode == 1
    assert "finding the device: out of time" in report
    assert "compute-sanitizer synccheck: no time was left" in report
    assert (tmp_path / "calls").read_text() == "doctor\n"


def test_the_archive_takes_only_the_c_library_from_the_host(unpacked, tmp_path):
    mpi = {name: value for name, value in os.environ.items() if name.startswith("OMPI_")}
    words = [unpacked / "bin/mpirun", "-np", "2", unpacked / "bin/shardseg", "doctor", "--set", "device=cpu"]
    done = run(words, tmp_path, LD_DEBUG="libs", LD_DEBUG_OUTPUT=str(tmp_path / "loaded"), **mpi)
    assert done.returncode == 0, done.stderr
    loaded = set(
        re.findall("calling init: (.*)", "".join(log.read_text() for log in tmp_path.glob("loaded.*")))
    )
    outside = {Path(path).name for path in loaded if not path.startswith(str(unpacked))}
    assert any("libmpi.so" in path for path in loaded)
    assert not {
        name
        for name in outside
        if not re.match(r"ld-linux|lib(c|m|dl|rt|pthread|resolv|cudnn\w*|nccl|cuda)\.", name)
    }
