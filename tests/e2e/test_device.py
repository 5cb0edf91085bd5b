"""Choosing a device on a machine whose GPUs are hidden or absent, in any build."""

import os
import re
import subprocess

from program import BINARY, shardseg

NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
TINY = ["--steps", 1, "--set", "data.patch=[8,8,8]", "--set", "model.widths=[8,8]"]


def test_auto_says_that_it_chose_the_cpu_and_why():
    done = shardseg("bench", *TINY, env=NO_GPU)
    assert re.search("Using the CPU.*(No NVIDIA driver|no CUDA support|hides all GPUs)", done.stderr)


def test_cuda_without_a_gpu_is_refused_once():
    done = shardseg("bench", *TINY, "--set", "device=cuda", ranks=2, status=2, env=NO_GPU)
    assert done.stderr.count("there is no usable GPU") == 1


def test_a_cpu_run_loads_none_of_nvidias_large_libraries():
    linked = subprocess.run(["ldd", BINARY], capture_output=True, text=True, check=True).stdout
    loaded = shardseg("bench", *TINY, env=NO_GPU | {"LD_DEBUG": "files"}).stderr
    assert "libdnnl" in loaded
    assert not re.search("libcudnn|libnccl|libcudart", linked + loaded)


def test_doctor_maps_the_ranks_and_tests_the_transport():
    report = shardseg("doctor", ranks=3, env=NO_GPU).stdout
    assert len(re.findall(r"^\d +\S+ +CPU ", report, re.MULTILINE)) == 3
    for check in ("all-reduce over MPI: .*/s", "halo over MPI: .*/s", "training in fp32"):
        assert re.search(f"ok +{check}", report)
