"""Runs the study, and writes each part as soon as it is done."""

import json
import os
import platform
import shlex
import subprocess
import sys
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from .measure import LOSS_TOLERANCE, Study
from .options import parse_options
from .plot import plot
from .program import Json, Program, StudyError
from .project import Assumptions, project
from .tables import markdown, measured_rows, write_csv


def publish(out: Path, name: str, title: str, rows: list[Json], remark: str) -> None:
    section = f"## {title}\n\n{markdown(rows)}\n\n{remark}\n"
    print(section)
    with (out / "scaling.md").open("a", encoding="utf-8") as page:
        print(section, file=page)
    write_csv(out / f"{name}.csv", rows)
    (out / f"{name}.svg").write_text(plot(title, rows), encoding="utf-8")


def describe_machine(program: Program) -> Json:
    models = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")
    ]
    launcher = subprocess.run(
        [program.launcher(1)[0], "--version"], capture_output=True, text=True, check=False
    )
    return {
        "command": shlex.join(sys.argv),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "shardseg": program.run(["--version"]).strip(),
        "launcher": launcher.stdout.partition("\n")[0],
        "system": platform.platform(),
        "cpu": models[0].partition(":")[2].strip() if models else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
    }


def measure(options: Namespace, program: Program, modes: list[str]) -> bool:
    """Returns whether all rank counts reached the same losses."""
    study = Study(program, options.split, options.steps, options.warmup, options.repeats)
    arguments = [options.config] if options.config else []
    arguments += [word for setting in options.set for word in ("--set", setting)]
    frozen = options.out.resolve() / "config.json"
    counts = study.freeze(arguments, options.ranks, frozen)
    record = describe_machine(program)
    agree = True
    for mode in modes:
        points = study.measure(mode, counts, frozen)
        record[mode] = {point.ranks: point.results for point in points}
        (options.out / "results.json").write_text(json.dumps({"version": 1, **record}, indent=2) + "\n")
        rows = measured_rows(study, mode, points)
        last = points[-1].results[0]
        remark = (
            f"{record['shardseg']}, {last['device']}, {last['precision']}, {last['transport']}, "
            f"{options.threads} thread(s) a rank. "
            f"Launched from {record['cpu']} with {record['cores']} cores. "
            f"Median and range of {options.repeats} runs of {options.steps} steps, "
            f"after {options.warmup} to warm up."
        )
        if mode == "strong":
            tolerance = LOSS_TOLERANCE[last["precision"]]
            agree = all(row["loss_gap"] <= tolerance for row in rows)
            remark += f" The losses {'agree' if agree else 'DO NOT AGREE'} within {tolerance:g}."
        publish(options.out, mode, f"{mode.capitalize()} scaling", rows, remark)
    return agree


def run(options: Namespace) -> None:
    if options.out.exists() and (not options.out.is_dir() or any(options.out.iterdir())):
        raise StudyError(f"{options.out} is not a new or empty folder. Choose another --out.", 2)
    options.out.mkdir(parents=True, exist_ok=True)
    program = Program(options.program, options.threads, options.slurm, options.launch_options)
    measured = [mode for mode in options.modes if mode != "projection"]
    agree = not measured or measure(options, program, measured)
    if "projection" in options.modes:
        assumed = Assumptions(
            options.gpu_voxels_per_second,
            options.gpu_gib,
            options.link_gb_per_second,
            options.latency_us,
            options.bench,
        )
        remark = f"Not measured. Times, bytes and memory come from `shardseg plan`. Assumed: {assumed}."
        publish(
            options.out, "projection", "Projection for one 2048³ volume", project(program, assumed), remark
        )
    if not agree:
        raise StudyError(
            "The rank counts reached different losses. Try --set precision=fp32 to rule out rounding."
        )


def main() -> int:
    try:
        run(parse_options())
    except (StudyError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status if isinstance(error, StudyError) else 1
    return 0
