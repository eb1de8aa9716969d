"""Draws saved results: python3 benches/chart.py benches/results.csv > docs/performance.svg"""

import csv
import math
import statistics
import sys
from html import escape

WIDTH, TOP, ROW = 900, 64, 19
LABELS_END, EVEN, DECADE = 320, 390, 110
# Within this factor, two runs of one program differ as much as the two sides do.
TIE = 1.15


def ratios(path: str) -> dict[str, float]:
    """The better library peer's median over ours, for each figure that is not a tail."""
    medians: dict[str, dict[str, float]] = {}
    with open(path, encoding="utf-8") as file:
        for line in csv.DictReader(line for line in file if not line.startswith("#")):
            if line["side"] != "bare rcl" and not line["figure"].endswith("p99"):
                median = statistics.median_high(map(float, line["rounds"].split()))
                medians.setdefault(line["figure"], {})[line["side"]] = median
    found = {}
    for figure, sides in medians.items():
        ours = sides.pop("ours")
        if sides:
            found[figure.removesuffix(", p50")] = min(sides.values()) / ours
    return found


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(figures: dict[str, float]) -> list[str]:
    bottom = TOP + ROW * len(figures)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(
            WIDTH / 2, 24, "middle", "The peer's figure over ours: green wins, grey ties, red loses"
        ),
    ]
    for power in range(5):
        x = EVEN + DECADE * power
        parts.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{"#ddd" if power else "#222"}"/>')
        parts.append(text(x, TOP - 12, "middle", f"{10**power:,}×"))
    for index, (figure, ratio) in enumerate(sorted(figures.items(), key=lambda item: -item[1])):
        y, end = TOP + ROW * index, EVEN + DECADE * math.log10(ratio)
        colour = "#1a7f5a" if ratio > TIE else "#c4432b" if ratio < 1 / TIE else "#888"
        parts += [
            text(LABELS_END, y + 12, "end", figure),
            f'<path d="M{EVEN} {y + 8}H{end:.1f}" stroke="{colour}" stroke-width="13"/>',
            text(max(end, EVEN) + 6, y + 12, "start", f"{ratio:,.{int(ratio < 10)}f}×"),
        ]
    return [*parts, "</svg>"]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("\n".join(draw(ratios(sys.argv[1]))))
