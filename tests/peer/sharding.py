"""What sharding, recomputation and larger patches cost, as ratios of medians from interleaved runs.

usage: sharding.py BINARY [--rounds N]
"""

import argparse
import json
import statistics

from harness import run, set_flags

MEDIUM = ["data.patch=[64,64,64]", "data.batch=2", "model.widths=[32,64,128,256]", "optimizer.kind=sgd"]
RUNS = {
    "one rank": (1, []),
    "two shards": (2, ["parallel.shards=[2,1,1]"]),
    "recomputing": (1, ["train.recompute=true"]),
    "144^3": (1, ["data.patch=[144,144,144]", "data.batch=1"]),
    "64^3": (1, ["data.batch=1"]),
}


def bench(binary, name):
    ranks, settings = RUNS[name]
    flags = set_flags([*MEDIUM, "precision=bf16", "device=cpu", *settings])
    steps = 1 if name == "144^3" else 3
    return json.loads(run(binary, ranks, "bench", "--json", "--warmup", 1, "--steps", steps, *flags))


def show(what, above, below):
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    median = statistics.median(above) / statistics.median(below)
    print(f"{what}: {median:.3f} ({min(ratios):.3f} to {max(ratios):.3f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rounds = [{name: bench(options.binary, name) for name in RUNS} for _ in range(options.rounds)]

    def column(name, key="step_seconds"):
        return [results[name][key] for results in rounds]

    print(rounds[0]["one rank"]["device"], f"{statistics.median(column('one rank')):.3f} s per step")
    show("Two shards over one rank", column("two shards"), column("one rank"))
    show("Norm collectives' share", column("two shards", "norm_transfer_seconds"), column("two shards"))
    show(
        "The same with waiting",
        [parts["norm"] for parts in column("two shards", "parts")],
        column("two shards"),
    )
    show(
        "The parts' sum over the step",
        [sum(p.values()) for p in column("two shards", "parts")],
        column("two shards"),
    )
    show("Recomputing, time", column("recomputing"), column("one rank"))
    show("Recomputing, memory", column("recomputing", "peak_bytes"), column("one rank", "peak_bytes"))
    show(
        "Time per voxel, 144^3 over 64^3",
        column("64^3", "voxels_per_second"),
        column("144^3", "voxels_per_second"),
    )
