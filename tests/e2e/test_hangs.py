"""The watchdog, and launchers that are misused."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from program import BINARY, IS_OPEN_MPI, shardseg

FAULTY_JOB = Path(BINARY).with_name("faulty_job")
TIMEOUT = 2  # As faulty_job sets it.
RANKS = 3


def start(fault, rank):
    """Returns once all ranks run, with the ranks' process ids."""
    words = ["mpirun", "-np", str(RANKS), FAULTY_JOB, fault, str(rank)]
    job = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return job, [int(job.stdout.readline()) for _ in range(RANKS)]


def finish(job):
    """A job that the watchdog fails to end would never end, so the limit can be generous."""
    try:
        return job.communicate(timeout=120)[1]
    finally:
        job.terminate()


@pytest.mark.parametrize(
    ("fault", "rank", "phrases"),
    [
        ("stop", 2, ["Nothing was heard from rank 2 (on ", "ranks 0, 1 wait for a barrier"]),
        ("stop", 0, ["Nothing was heard from rank 0 (on ", "rank 1 waits for a barrier"]),
        ("block", 0, ["No work was done by rank 0 (on ", "ranks 1, 2 wait for a barrier"]),
        ("deadlock", 1, ["ranks 0, 2 wait for a barrier; rank 1 waits for an all-gather"]),
        ("library", 1, ["ranks 0, 2 wait for a barrier; rank 1 waits for a library"]),
    ],
)
def test_a_hang_ends_the_job_with_its_cause(fault, rank, phrases):
    job, _ = start(fault, rank)
    errors = finish(job)
    assert job.returncode == 1 or (
        job.returncode == 9 and not IS_OPEN_MPI
    )  # It adds the ranks that it kills.
    assert errors.count("error: ") == 1
    for phrase in phrases:
        assert phrase in errors


def test_a_rank_that_computes_may_outlast_the_timeout():
    job, _ = start("compute", 1)
    assert finish(job) == ""
    assert job.returncode == 0


def test_a_watchdog_that_is_turned_off_says_nothing_and_ends_nothing(monkeypatch):
    monkeypatch.setenv("SHARDSEG_NO_WATCHDOG", "1")
    job, _ = start("compute", 0)
    assert finish(job) == ""
    assert job.returncode == 0
    job, _ = start("block", 0)
    with pytest.raises(subprocess.TimeoutExpired):
        job.wait(4 * TIMEOUT)
    job.terminate()
    assert "error: " not in finish(job)


def test_a_job_that_is_suspended_as_a_whole_goes_on():
    job, ranks = start("none", 0)
    for rank in ranks:
        os.kill(rank, signal.SIGSTOP)
    time.sleep(1.5 * TIMEOUT)  # The fault itself, which may last any longer. The job ends only after waking.
    for rank in ranks:
        os.kill(rank, signal.SIGCONT)
    assert finish(job) == ""
    assert job.returncode == 0


def test_copies_that_srun_did_not_join_are_refused_once(tmp_path):
    def copy(number, status, **more):
        variables = {**os.environ, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": str(number), **more}
        return shardseg(
            "synth", "--cases", 1, "--out", tmp_path / "data", status=status, env=variables
        ).stderr

    assert "srun started 4 copies" in copy(0, 2)
    assert copy(3, 2) == ""
    assert not (tmp_path / "data").exists()
    copy(3, 0, SHARDSEG_ALONE="1")


def test_one_rank_under_mpirun_inside_a_slurm_step_is_no_mistake():
    variables = {**os.environ, "SLURM_STEP_NUM_TASKS": "4"}
    subprocess.run(["mpirun", "-np", "1", BINARY, "--version"], env=variables, check=True, timeout=60)
