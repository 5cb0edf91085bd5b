"""What `cmake --install` leaves works away from the checkout."""

import re
import subprocess
from pathlib import Path

from program import BINARY, ROOT

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(outside CXX)
find_package(shardseg REQUIRED)
add_executable(example example.cpp)
target_link_libraries(example PRIVATE shardseg::shardseg)
"""


def run(*words):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_outside_project_links_the_installed_library(tmp_path):
    build = Path(BINARY).parents[1]
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert (prefix / "share/shardseg/recipes/mri.json").exists()
    run(prefix / "bin/shardseg", "synth", "--size", 16, "--cases", 5, "--out", tmp_path / "data")

    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "example.cpp").write_bytes((ROOT / "docs/examples/train_and_predict.cpp").read_bytes())
    options = [f"-DCMAKE_PREFIX_PATH={prefix}"]
    if sanitizers := re.search("SHARDSEG_SANITIZE:STRING=(.+)", (build / "CMakeCache.txt").read_text()):
        options.append(f"-DCMAKE_CXX_FLAGS=-fsanitize={sanitizers[1]}")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", *options)
    run("cmake", "--build", tmp_path / "build")
    run(tmp_path / "build/example", tmp_path / "data", tmp_path / "out")
    assert list((tmp_path / "out").rglob("model.safetensors"))
