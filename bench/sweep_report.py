"""The results page's account of `bench.sweep`."""

import math
from itertools import pairwise
from statistics import median

from bench.formats import figures, table

BANDS = {0: "under 3 ms", 0.003: "3 to 30 ms", 0.03: "30 to 300 ms", 0.3: "longer"}
WORST_SHOWN = 8


def sweep_section(seed, size, rows):
    def times(row):
        return f"{row['ratio']:.1f}x" if row["peer"] else "over 4x"

    bands = []
    for (low, high), name in zip(pairwise([*BANDS, math.inf]), BANDS.values(), strict=True):
        if band := [row for row in rows if low <= row["seconds"] < high]:
            ratios = [row["ratio"] for row in band]
            counts = len(band), sum(r >= 2 for r in ratios), sum(r < 1 for r in ratios)
            middle = "over 4x" if median(ratios) > 3.999 else f"{median(ratios):.1f}x"
            bands.append([name, *map(str, counts), middle, f"{min(ratios):.1f}x"])
    worst = sorted(rows, key=lambda row: row["ratio"])[:WORST_SHOWN]
    return [
        "## Random problems",
        f"{len(rows)} problems from `python -m bench.sweep --seed {seed} --size {size:g}`. "
        "The worst ended "
        f"{max(row['excess'] for row in rows):.0e} above the lowest objective that any fit found, "
        f"and {sum(not row['converged'] for row in rows)} stopped short with a warning. Duality "
        f"certified that minimum in {sum(row['certified'] for row in rows)}.",
        table(["our time", "problems", "2x or better", "losses", "median", "worst"], bands),
        table(
            ["the worst", "fastlogreg", "fastest peer", "speed-up"],
            [[r["problem"], figures(1e3 * r["seconds"]), str(r["peer"]), times(r)] for r in worst],
        ),
    ]
