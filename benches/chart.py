"""Draws the benchmark's rows against peers as an SVG bar chart: table in, chart out."""

import math
import sys
from html import escape
from typing import NamedTuple

PEERS = ("mih-rs", "FAISS", "Moz", "gaoya", "PyPI", "usearch", "rensa", "datasketch", "hamming")
WIDTH, ROW, TOP = 960, 24, 44
ONE, DECADE = 540, 95  # Where a ratio of 1 stands, and the width of a factor of 10.


class Bar(NamedTuple):
    label: str
    speedup: float


def read_bar(line: str) -> Bar | None:
    cells = [cell.strip().replace("`", "") for cell in line.strip().split("|")[1:-1]]
    if len(cells) != 6 or not cells[2].startswith(PEERS):
        return None
    ratio, sense = cells[4].split("× ")
    speedup = 1 / float(ratio) if sense == "the time" else float(ratio)
    return Bar(f"{cells[0]} ({cells[2].split(',')[0].split()[0]})", speedup)


def text(x: float, y: float, anchor: str, content: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(content)}</text>'


def draw(bars: list[Bar]) -> list[str]:
    height = TOP + ROW * len(bars) + 28
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(WIDTH / 2, 22, "middle", "hamdex's speed as a multiple of the peer's (log scale)"),
    ]
    for power in range(-1, 5):
        x = ONE + DECADE * power
        colour = "black" if power == 0 else "#ddd"
        shapes.append(f'<path d="M{x} {TOP - 6}V{height - 26}" stroke="{colour}"/>')
        shapes.append(text(x, height - 10, "middle", f"{10**power:,}×"))
    for position, bar in enumerate(bars):
        y, end = TOP + ROW * position, ONE + DECADE * math.log10(bar.speedup)
        colour = "#2a6fb0" if bar.speedup >= 1 else "#c8553d"
        figure = f"{bar.speedup:,.0f}×" if bar.speedup >= 10 else f"{bar.speedup:.2g}×"
        shapes.append(f'<path d="M{ONE} {y + 8}H{end:.0f}" stroke="{colour}" stroke-width="16"/>')
        shapes.append(text(ONE - DECADE - 12, y + 13, "end", bar.label))
        shapes.append(text(max(end, ONE) + 6, y + 13, "start", figure))
    return [*shapes, "</svg>"]


if __name__ == "__main__":
    print("\n".join(draw([bar for bar in map(read_bar, sys.stdin) if bar])))
