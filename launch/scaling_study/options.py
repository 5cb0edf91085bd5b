"""The command line."""

import argparse
import math
import shlex
from collections.abc import Callable
from pathlib import Path

MODES = ("strong", "weak", "projection")
BUILT_PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/shardseg"


def at_least(low: float, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {low:g}")
        return kind(text)

    return number


def counts(text: str) -> list[int]:
    return sorted({int(at_least(1)(word)) for word in text.split(",")})


def modes(text: str) -> list[str]:
    if not set(text.split(",")) <= set(MODES):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(MODES)}")
    return text.split(",")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Measures strong and weak scaling with `shardseg bench`, and projects to 1024 GPUs.",
        epilog="Example: launch/scaling --ranks 1,2,4 --out scaling",
    )
    add = parser.add_argument
    add("config", nargs="?", help="a config for bench")
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--ranks", type=counts, default="1,2,4", metavar="N,N", help="rank counts (%(default)s)")
    add("--modes", type=modes, default=",".join(MODES), help="what to report (%(default)s)")
    add("--split", choices=["spatial", "data"], default="spatial", help="shards or replicas (%(default)s)")
    add("--set", action="append", default=[], metavar="KEY=JSON", help="override a config key")
    add("--steps", type=at_least(1), default=10, metavar="N", help="timed steps a run (%(default)s)")
    add("--warmup", type=at_least(0), default=3, metavar="N", help="steps before those (%(default)s)")
    add("--repeats", type=at_least(1), default=3, metavar="N", help="runs a count (%(default)s)")
    add("--threads", type=at_least(1), default=1, metavar="N", help="threads a rank (%(default)s)")
    add("--slurm", action="store_true", help="launch with srun, not mpirun")
    add("--launch-options", type=shlex.split, default=[], metavar="WORDS", help="more for the launcher")
    add("--program", default=str(BUILT_PROGRAM) if BUILT_PROGRAM.exists() else "shardseg", metavar="FILE")

    assume = parser.add_argument_group("assumptions of the projection").add_argument
    positive = at_least(1e-9, float)
    assume("--bench", metavar="FILE", help="a GPU's speeds, from shardseg bench --json")
    assume("--gpu-voxels-per-second", type=positive, metavar="X", help="in place of plan's compute time")
    assume("--gpu-gib", type=positive, default=80, metavar="X", help="memory of a GPU (%(default)g)")
    assume("--link-gb-per-second", type=positive, default=25, metavar="X", help="for each GPU (%(default)g)")
    assume("--latency-us", type=at_least(0, float), default=20, metavar="X", help="a message (%(default)g)")
    return parser.parse_args()
