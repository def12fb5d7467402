"""Draws the time of all pairs against the radius as an SVG chart: table in, chart out."""

import math
import re
import sys
from typing import NamedTuple

WIDTH = 720
HEIGHT = 400
# The edges of the plot.
LEFT = 70
RIGHT = 620
TOP = 44
BOTTOM = 350
DECADES = {-2: "10 ms", -1: "100 ms", 0: "1 s", 1: "10 s", 2: "100 s", 3: "1,000 s"}
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


class Row(NamedTuple):
    radius: int
    ours: float
    theirs: float


def seconds(cell: str) -> float:
    number, unit = cell.split()
    return float(number) * SECONDS[unit]


def read_row(line: str) -> Row | None:
    found = re.match(r"\| All pairs of 1M within (\d+) \|(.+?)\|.+?\|(.+?)\|", line)
    return Row(int(found[1]), seconds(found[2]), seconds(found[3])) if found else None


def text(x: float, y: float, anchor: str, content: str, colour: str = "black") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{content}</text>'


def draw(rows: list[Row]) -> list[str]:
    def x_of(radius: int) -> float:
        return LEFT + (RIGHT - LEFT) * radius / rows[-1].radius

    def y_of(time: float) -> float:
        share = (math.log10(time) - min(DECADES)) / (max(DECADES) - min(DECADES))
        return BOTTOM - (BOTTOM - TOP) * share

    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(WIDTH / 2, 22, "middle", "All pairs of a million 64-bit fingerprints, on one thread"),
        text((LEFT + RIGHT) / 2, HEIGHT - 10, "middle", "Radius"),
    ]
    for power, label in DECADES.items():
        y = y_of(10**power)
        shapes.append(f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="#ddd"/>')
        shapes.append(text(LEFT - 8, y + 4, "end", label))
    shapes.extend(text(x_of(row.radius), BOTTOM + 20, "middle", str(row.radius)) for row in rows)
    for name, colour, times in [
        ("FAISS", "#c8553d", [row.theirs for row in rows]),
        ("hamdex", "#2a6fb0", [row.ours for row in rows]),
    ]:
        rows_and_times = zip(rows, times, strict=True)
        points = " ".join(
            f"{x_of(row.radius):.0f},{y_of(time):.0f}" for row, time in rows_and_times
        )
        shapes.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="3"/>'
        )
        shapes.append(text(RIGHT + 8, y_of(times[-1]) + 4, "start", name, colour))
    return [*shapes, "</svg>"]


if __name__ == "__main__":
    print("\n".join(draw([row for row in map(read_row, sys.stdin) if row])))
