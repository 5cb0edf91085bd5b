"""Speed-up, efficiency and memory over the rank count, as SVG."""

import math
from html import escape

from .program import Json

PANEL, WIDTH, TOP, HEIGHT = 340, 260, 70, 200


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def panel(left: float, title: str, rows: list[Json], key: str, ideal: list[float]) -> list[str]:
    values = [row[key] for row in rows]
    highest = max(values + ideal)
    decade = 10.0 ** math.floor(math.log10(highest / 5))
    step: float = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor * 5 >= highest)
    ticks: int = math.ceil(highest / step)
    doublings = [math.log2(row["ranks"] / rows[0]["ranks"]) for row in rows]
    xs = [left + WIDTH * doubling / (doublings[-1] or 1) for doubling in doublings]

    def y(value: float) -> float:
        return TOP + HEIGHT * (1 - value / (ticks * step))

    def line(heights: list[float], style: str) -> str:
        points = " ".join(f"{x:.1f},{y(value):.1f}" for x, value in zip(xs, heights, strict=False))
        return f'<polyline points="{points}" fill="none" {style}/>'

    parts = [
        text(left, TOP - 14, title, "start", 'font-weight="bold"'),
        text(left + WIDTH / 2, TOP + HEIGHT + 36, "ranks"),
    ]
    for value in (step * tick for tick in range(ticks + 1)):
        parts += [
            f'<path d="M{left} {y(value):.1f}h{WIDTH}" stroke="#e1e5ec"/>',
            text(left - 8, y(value) + 4, f"{value:g}", "end"),
        ]
    parts += [
        line(ideal, 'stroke="#98a2b3" stroke-dasharray="4 4"'),
        line(values, 'stroke="#3b76e0" stroke-width="2"'),
    ]
    for x, row in zip(xs, rows, strict=True):
        fill = "white" if row["note"] else "#3b76e0"
        parts += [
            f'<circle cx="{x:.1f}" cy="{y(row[key]):.1f}" r="4" fill="{fill}" stroke="#3b76e0"/>',
            text(x, TOP + HEIGHT + 18, str(row["ranks"])),
        ]
    return parts


def plot(title: str, rows: list[Json]) -> str:
    notes = sorted({row["note"] for row in rows} - {""})
    legend = "Dashed: ideal." + (f" Hollow: {'; '.join(notes)}." if notes else "")
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {3 * PANEL + 10} 340"',
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(60, 26, title, "start", 'font-size="16" font-weight="bold"'),
        *panel(60, "Speed-up", rows, "speed_up", [row["ranks"] / rows[0]["ranks"] for row in rows]),
        *panel(60 + PANEL, "Efficiency", rows, "efficiency", [1.0] * len(rows)),
        *panel(60 + 2 * PANEL, "Peak MiB per rank", rows, "peak_mib", []),
        text(60, 328, legend, "start"),
    ]
    return "\n".join(parts) + "\n</svg>\n"
