"""Runs `shardseg bench` over the rank counts."""

import json
import math
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from .layouts import strong_settings, weak_settings
from .program import DoesNotFit, Json, Program, as_flags

# Layouts sum in different orders, and training then widens the gap a little with each step.
LOSS_TOLERANCE = {"fp32": 1e-3, "bf16": 2e-2, "fp16": 2e-2}


@dataclass
class Point:
    """One rank count, with a result per repeat."""

    ranks: int
    settings: Json
    results: list[Json] = field(default_factory=list)

    @property
    def seconds(self) -> list[float]:
        return [result["step_seconds"] for result in self.results]

    @property
    def voxels_per_second(self) -> float:
        config = self.results[0]["config"]
        samples = config["data"]["batch"] * config["train"]["accumulate"]
        return float(samples * math.prod(config["data"]["patch"]) / median(self.seconds))


@dataclass
class Study:
    program: Program
    split: str
    steps: int
    warmup: int
    repeats: int

    def bench(self, arguments: list[str], ranks: int, steps: int, warmup: int) -> Json:
        return self.program.ask(["bench", *arguments, "--steps", str(steps), "--warmup", str(warmup)], ranks)

    def freeze(self, arguments: list[str], counts: list[int], file: Path) -> list[int]:
        """Writes the config of the smallest count that fits. Returns the counts from there on."""
        try:
            result = self.bench(
                [*arguments, *as_flags(strong_settings(self.split, counts[0]))], counts[0], 1, 0
            )
        except DoesNotFit:
            if len(counts) == 1:
                raise
            print(f"Leaving out {counts[0]} rank(s), which ran out of memory.", file=sys.stderr)
            return self.freeze(arguments, counts[1:], file)
        file.write_text(json.dumps(result["config"], indent=2) + "\n")
        return counts

    def measure(self, mode: str, counts: list[int], frozen: Path) -> list[Point]:
        config = json.loads(frozen.read_text())
        points = [
            Point(
                n,
                strong_settings(self.split, n)
                if mode == "strong"
                else weak_settings(self.split, n, counts[0], config),
            )
            for n in counts
        ]
        # Counts take turns, so that a machine whose speed drifts treats them alike.
        for repeat in range(1, self.repeats + 1):
            for point in points:
                print(f"{mode}: {point.ranks} rank(s), repeat {repeat} of {self.repeats}", file=sys.stderr)
                arguments = [str(frozen), *as_flags(point.settings)]
                point.results.append(self.bench(arguments, point.ranks, self.steps, self.warmup))
        return points

    def is_oversubscribed(self, point: Point) -> bool:
        result = point.results[0]
        if result["config"]["device"] == "cuda":
            return point.ranks > 1 and "nccl" not in result["transport"].lower()
        return not self.program.slurm and point.ranks * self.program.threads > len(os.sched_getaffinity(0))


def loss_gap(point: Point, base: Point) -> float:
    """The largest relative difference on any step of any repeat. Infinite if a loss is not finite."""
    gaps = [
        math.inf if mine is None or theirs is None else abs(mine - theirs) / max(abs(theirs), 1e-6)
        for result in point.results
        for mine, theirs in zip(result["losses"], base.results[0]["losses"], strict=True)
    ]
    return max(gaps, default=math.inf)
