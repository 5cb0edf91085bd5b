"""launch/gpu-acceptance, from its archive, on a machine whose GPUs are hidden or absent."""

import os
import re
import subprocess
from pathlib import Path

import pytest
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


def test_a_rehearsal_runs_every_step_and_goes_on_after_a_failure(unpacked, tmp_path):
    # bench refuses this patch, which the network's stride does not divide.
    done = run([unpacked / "launch/gpu-acceptance", "--rehearse", "--patch", "17"], tmp_path)
    report = (tmp_path / "gpu-acceptance.txt").read_text()
    assert done.returncode == 1
    assert re.findall(r"^FAILED +(.*):", report, re.MULTILINE) == ["step time and memory, patch 17"], report
    for step in (
        "kernel suite",
        "training in bf16",
        "transport suite, 4 ranks over staged",
        "training on 4 ranks",
    ):
        assert re.search(f"^ok +{step}", report, re.MULTILINE)
    assert re.search("^skipped +compute-sanitizer memcheck: it needs a GPU", report, re.MULTILINE)
    assert "says nothing about a GPU" in report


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
        if not re.match(r"ld-linux|lib(c|m|dl|rt|pthread|cudnn\w*|nccl|cuda)\.", name)
    }
