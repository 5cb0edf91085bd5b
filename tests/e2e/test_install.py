"""What `cmake --install` leaves works away from the checkout."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from datasets import plain
from program import BINARY, ROOT, shardseg, steps

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(outside CXX)
find_package(shardseg REQUIRED)
foreach(name example released)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE shardseg::shardseg)
endforeach()
"""


def run(*words):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """A project that is built against an installation, which was moved first."""
    folder, build = tmp_path_factory.mktemp("outside"), Path(BINARY).parents[1]
    run("cmake", "--install", build, "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    shutil.copy(ROOT / "docs/examples/train_and_predict.cpp", folder / "example.cpp")
    shutil.copy(ROOT / "tests/fixtures/program-1/program.cpp", folder / "released.cpp")
    options = [f"-DCMAKE_PREFIX_PATH={prefix}"]
    if sanitizers := re.search("SHARDSEG_SANITIZE:STRING=(.+)", (build / "CMakeCache.txt").read_text()):
        options.append(f"-DCMAKE_CXX_FLAGS=-fsanitize={sanitizers[1]}")
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
    run("cmake", "--build", folder / "build")
    return folder


def test_an_outside_project_links_the_installed_library(outside, tmp_path):
    assert (outside / "moved/share/shardseg/recipes/mri.json").exists()
    run(outside / "moved/bin/shardseg", "synth", "--size", 16, "--cases", 5, "--out", tmp_path / "data")
    run(outside / "build/example", tmp_path / "data", tmp_path / "out")
    assert (tmp_path / "out/run/model.safetensors").exists()
    assert len(steps(tmp_path / "out/run")) == 20  # The example assigns that to a field.


def test_a_program_of_the_first_release_resumes_and_predicts_with_its_run(outside, tmp_path):
    stored, data = ROOT / "tests/fixtures/run-1-residual", plain(tmp_path / "data")
    expected = json.loads((stored / "expected.json").read_text())
    shutil.copytree(stored / "checkpoints", tmp_path / "run/checkpoints")
    printed = run(
        "mpirun", "-np", 2, outside / "build/released", data, tmp_path / "run", stored, tmp_path / "labels"
    )
    assert "trained 160 steps" in printed
    assert [step["loss"] for step in steps(tmp_path / "run")] == pytest.approx(expected["losses"], rel=1e-3)
    shardseg(
        "evaluate", "--pred", tmp_path / "labels", "--truth", data / "labels", "--out", tmp_path / "s.json"
    )
    dice = json.loads((tmp_path / "s.json").read_text())["foreground_mean"]["Dice"]
    assert dice == pytest.approx(expected["dice"], abs=0.02)
