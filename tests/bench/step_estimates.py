"""Calibrates `plan` on one step, and holds its estimates of others against `bench`. It needs two idle cores.

A shared machine's pace drifts, so every round calibrates anew, and the median round counts.

usage: step_estimates.py [KEY=JSON]...
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from program import settings, shardseg

MOST_ERROR = 0.25
ROUNDS = 5
USUAL = [32, 64, 128, 256]
# Patch, batch, widths, shards and ranks. The first calibrates.
STEPS = [
    ([64, 64, 64], 2, USUAL, [2, 1, 1], 2),
    ([32, 32, 32], 2, USUAL, [1, 1, 1], 1),
    ([48, 48, 48], 4, USUAL, [1, 1, 1], 2),
    ([32, 128, 128], 1, USUAL, [1, 1, 2], 2),
    ([96, 96, 96], 1, [*USUAL, 320], [1, 2, 1], 2),
    ([64, 64, 64], 2, [16, 32, 64, 128], [2, 1, 1], 2),
]


def one_round(calibration):
    """Yields each step's measured and estimated seconds."""
    for number, (patch, batch, widths, shards, ranks) in enumerate(STEPS):
        flags = settings({"data.patch": patch, "data.batch": batch, "model.widths": widths})
        flags += settings({"parallel.shards": shards, "device": "cpu", "data.augment": "none"})
        flags += [word for given in sys.argv[1:] for word in ("--set", given)]
        flags += ["--channels", 1, "--classes", 3, "--json"]
        variables = os.environ | {"OMP_NUM_THREADS": str(2 // ranks)}
        bench = shardseg("bench", *flags, "--steps", 3, "--warmup", 1, ranks=ranks, env=variables).stdout
        if number == 0:
            calibration.write_text(bench)
        plan = shardseg("plan", *flags, "--ranks", ranks, "--threads", 2 // ranks, "--bench", calibration)
        yield [json.loads(text)["step_seconds"] for text in (bench, plan.stdout)]


def main(calibration):
    rounds = [list(one_round(calibration)) for _ in range(ROUNDS)]
    all_close = True
    for step, *pairs in zip(STEPS, *rounds, strict=True):
        errors = [estimate / measured - 1 for measured, estimate in pairs]
        seconds, error = statistics.median(measured for measured, _ in pairs), statistics.median(errors)
        print(
            *step, f"{seconds:.2f} s", f"{error:+.0%} ({min(errors):+.0%} to {max(errors):+.0%})", sep=" | "
        )
        all_close &= abs(error) <= MOST_ERROR
    return all_close


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch) / "bench.json") else f"An estimate is off by over {MOST_ERROR:.0%}.")
