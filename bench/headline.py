"""The README's picture: every fit against the fastest peer."""

from matplotlib.figure import Figure

WIN, LOSS = "#0072b2", "#d55e00"


def draw_headline(speed_ups, path):
    """`speed_ups` maps each problem's description to its ratio."""
    labels, ratios = zip(*sorted(speed_ups.items(), key=lambda item: item[1]), strict=True)
    figure = Figure((9, 1 + 0.22 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.barh(
        labels, [r - 1 for r in ratios], left=1, color=[WIN if r >= 1 else LOSS for r in ratios]
    )
    for place, ratio in enumerate(ratios):
        axes.text(1.04 * max(ratio, 1), place, f"{ratio:.2g}x", va="center", fontsize=9)
    axes.set(xscale="log", xlim=(min(0.7, 0.9 * ratios[0]), 1.5 * ratios[-1]), ymargin=0.01)
    axes.set_xticks(
        ticks := [t for t in (1, 2, 5, 10, 20, 50) if t < ratios[-1]], [f"{t}x" for t in ticks]
    )
    axes.minorticks_off()
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.set_xlabel("speed against the fastest peer, at equal accuracy")
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=90)
