"""Results as rows, and rows as Markdown and CSV."""

import csv
from pathlib import Path
from statistics import median

from .measure import Point, Study, loss_gap
from .program import Json


def measured_rows(study: Study, mode: str, points: list[Point]) -> list[Json]:
    base = points[0]
    rows = []
    for point in points:
        config = point.results[0]["config"]
        speed_up = point.voxels_per_second / base.voxels_per_second
        rows.append(
            {
                "ranks": point.ranks,
                "shards": config["parallel"]["shards"],
                "patch": config["data"]["patch"],
                "batch": config["data"]["batch"],
                "step_ms": 1000 * median(point.seconds),
                "fastest_ms": 1000 * min(point.seconds),
                "slowest_ms": 1000 * max(point.seconds),
                "speed_up": speed_up,
                "efficiency": speed_up * base.ranks / point.ranks,
                "peak_mib": max(result["peak_bytes"] for result in point.results) / 2**20,
                **({"loss_gap": loss_gap(point, base)} if mode == "strong" else {}),
                "note": "oversubscribed" if study.is_oversubscribed(point) else "",
            }
        )
    return rows


def cell(value: object) -> str:
    if isinstance(value, list):
        return "x".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 1000 else f"{value:.3g}"
    return str(value)


def markdown(rows: list[Json]) -> str:
    lines = [
        [key.replace("_", " ") for key in rows[0]],
        *([cell(value) for value in row.values()] for row in rows),
    ]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.rjust, line, widths)) + " |" for line in lines)


def write_csv(file: Path, rows: list[Json]) -> None:
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(rows[0])
        writer.writerows([cell(v) if isinstance(v, list) else v for v in row.values()] for row in rows)
