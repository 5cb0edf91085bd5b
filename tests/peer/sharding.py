"""What sharding, recomputation and larger patches cost, as ratios of medians from interleaved runs.

usage: sharding.py BINARY [--rounds N] [--only shards|recompute|size]
"""

import argparse
import json
import statistics

from harness import run, set_flags

MEDIUM = ["data.patch=[64,64,64]", "data.batch=2", "model.widths=[32,64,128,256]", "optimizer.kind=sgd"]
RUNS = {
    "one rank": (1, []),
    "two shards": (2, ["parallel.shards=[2,1,1]"]),
    "two shards on H": (2, ["parallel.shards=[1,2,1]"]),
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


def column(rounds, name, key="step_seconds"):
    return [results[name][key] for results in rounds]


def show_shards(rounds):
    steps, parts = column(rounds, "two shards"), column(rounds, "two shards", "parts")
    show("Two shards over one rank", steps, column(rounds, "one rank"))
    show("The same on H", column(rounds, "two shards on H"), column(rounds, "one rank"))
    show("Norm collectives' share", column(rounds, "two shards", "norm_transfer_seconds"), steps)
    show("The same with waiting", [each["norm"] for each in parts], steps)
    show("The parts' sum over the step", [sum(each.values()) for each in parts], steps)


def show_recompute(rounds):
    for what, key in (("time", "step_seconds"), ("memory", "peak_bytes")):
        show(f"Recomputing, {what}", column(rounds, "recomputing", key), column(rounds, "one rank", key))


def show_size(rounds):
    speeds = [column(rounds, name, "voxels_per_second") for name in ("64^3", "144^3")]
    show("Time per voxel, 144^3 over 64^3", *speeds)


COMPARISONS = {
    "shards": (["one rank", "two shards", "two shards on H"], show_shards),
    "recompute": (["one rank", "recomputing"], show_recompute),
    "size": (["144^3", "64^3"], show_size),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=COMPARISONS)
    options = parser.parse_args()
    chosen = [COMPARISONS[options.only]] if options.only else COMPARISONS.values()
    names = [name for name in RUNS if any(name in runs for runs, _ in chosen)]
    measured = [{name: bench(options.binary, name) for name in names} for _ in range(options.rounds)]
    print(measured[0][names[0]]["device"], f"{statistics.median(column(measured, names[0])):.3f} s per step")
    for _, show_comparison in chosen:
        show_comparison(measured)
