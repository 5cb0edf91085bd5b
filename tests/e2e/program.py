"""Runs the built program."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("SHARDSEG_BINARY", str(ROOT / "build/bin/shardseg"))
IS_OPEN_MPI = "HYDRA" not in subprocess.run(["mpirun", "--version"], capture_output=True, text=True).stdout


def command(*arguments, ranks=1):
    launcher = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
    return [*launcher, BINARY, *map(str, arguments)]


def shardseg(*arguments, ranks=1, status=0, timeout=600, **options):
    """Returns the finished process, after checking its exit status."""
    words = command(*arguments, ranks=ranks)
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, check=False, **options)
    assert done.returncode == status, f"exited {done.returncode}:\n{done.stderr}"
    return done


def settings(values):
    """{"train.steps": 3} as --set flags."""
    return [word for key, value in values.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def steps(run):
    return [line for line in metrics(run) if "loss" in line]
