"""What `plan` promises and NCCL costs, against what the simulated runtime and the NCCL double receive."""

import json
import re

import numpy as np
import pytest
from program import settings, shardseg
from simulation import RECIPE, simulating, train


def tally(data, folder, changes, ranks, **variables):
    """For each rank, a row per graph launch: launches and collectives so far, NCCL's bytes, the late ones."""
    folder.mkdir()
    options = simulating(tally=folder)
    options["env"] |= variables
    train(data, folder / "run", changes, ranks=ranks, **options)
    return np.array([np.loadtxt(folder / str(rank), dtype=np.int64) for rank in range(ranks)])


@pytest.mark.parametrize(
    ("changes", "ranks"),
    [
        ({"data.patch": [16, 16, 16], "train.accumulate": 3, "cuda.slab_bytes": 65536}, 1),
        ({"parallel.shards": [3, 1, 1], "model.norm": "instance", "train.recompute": True}, 3),
        ({"parallel.shards": [1, 2, 1], "model.deep_supervision": True, "precision": "fp16"}, 4),
        ({"parallel.shards": [2, 2, 1], "parallel.shard_optimizer": True, "parallel.gather_below": 8}, 4),
    ],
)
def test_the_plan_counts_what_the_gpu_and_nccl_receive(data, tmp_path, changes, ranks):
    changes = changes | {"device": "cuda", "train.steps_per_execution": 3}
    flags = ["--data", data, "--ranks", ranks, *settings(RECIPE | changes)]
    plan = json.loads(shardseg("plan", "--json", *flags).stdout)
    rows = tally(data, tmp_path / "tally", changes, ranks)
    last_step = rows[:, -1] - rows[:, -1 - changes.get("train.accumulate", 1)]
    assert last_step[:, :2].max(axis=0).tolist() == [plan["launches"], plan["collectives"]]
    nccl_bytes, after_measuring = rows[:, -1, 2:].max(axis=0)
    assert plan["nccl_bytes"] / 4 <= nccl_bytes <= plan["nccl_bytes"]
    assert after_measuring == 0


def test_memory_that_nccl_takes_is_missed_before_the_first_step(data, tmp_path):
    changes = {"parallel.shards": [2, 1, 1]}
    taken = tally(data, tmp_path / "tally", changes, 2, NCCL_MAX_CTAS="32")[0, -1, 2]
    tight = simulating(memory=taken + (64 << 20))
    train(data, tmp_path / "bounded", changes, ranks=2, **tight)
    tight["env"]["NCCL_MAX_CTAS"] = "32"
    done = train(data, tmp_path / "unbounded", changes, ranks=2, status=2, **tight)
    assert "Out of memory: a rank needs" in done.stderr


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("start", "ranks 0, 1 wait for NCCL to start"),
        ("transfer", "rank 1 waits for NCCL to connect a transfer; rank 0 waits for its GPU"),
    ],
)
def test_a_rank_that_spins_inside_nccl_ends_the_job(place, said):
    done = shardseg("doctor", "--set", "parallel.timeout=2", ranks=2, status=1, **simulating(stuck_in=place))
    assert done.stderr.count("error: ") == 1
    assert f"All ranks have waited for 2 s: {said}" in done.stderr


@pytest.mark.parametrize(
    ("machine", "ranks", "notes"),
    [
        ({}, 3, ["On a machine with NVSwitch"]),
        ({"driver": 12080}, 2, ["In graphs, transfers are serial"]),
        ({"nccl": 22602}, 2, ["In graphs, transfers are serial"]),
        ({"nccl": 22105, "profile": "a100"}, 3, ["Transfers are serial"]),
    ],
)
def test_doctor_says_what_nccl_cannot_promise(machine, ranks, notes):
    # The notes come before the training check, which a wrong engine cuts short.
    done = shardseg("doctor", ranks=ranks, status=1, **simulating(wrong_engines=1000, **machine))
    assert re.findall(r"^note +(.*?(?:serial|NVSwitch))", done.stdout, re.MULTILINE) == notes
