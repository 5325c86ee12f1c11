"""A picture of gradient descent finding a line."""

import numpy as np
from matplotlib.figure import Figure

from fastlogreg.descent import gradient_descent

POINTS, NOISE = 200, 0.01
RATES = (0.1, 0.3, 1.0)
BLUE, ORANGE = "#0072b2", "#e69f00"


def demo_data() -> tuple[np.ndarray, np.ndarray]:
    """Points in the unit square, labelled by x2 > 1 - x1 with a little noise."""
    rng = np.random.default_rng(0)
    X = rng.random((POINTS, 2))
    return X, X[:, 1] > 1 - X[:, 0] + rng.uniform(-NOISE, NOISE, POINTS)


def draw(figure: Figure) -> None:
    X, y = demo_data()
    descents = {rate: gradient_descent(X, y, rate) for rate in RATES}
    figure.set_size_inches(10, 4.8)
    figure.set_layout_engine("constrained")
    plane, curves = figure.subplots(1, 2)

    (w1, w2), b = descents[RATES[-1]].w, descents[RATES[-1]].b
    ends = np.array([0.0, 1.0])
    plane.scatter(*X[~y].T, s=18, color=BLUE, marker="o", label="y = 0")
    plane.scatter(*X[y].T, s=22, color=ORANGE, marker="^", label="y = 1")
    plane.plot(ends, 1 - ends, color="0.7", linewidth=4, label="true line", zorder=0)
    plane.plot(ends, -(b + w1 * ends) / w2, "k--", linewidth=1.2, label="fitted")
    plane.set(xlim=(0, 1), ylim=(0, 1), xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
    plane.set_title(f"Boundary at α = {RATES[-1]}: {w1:.1f}·x₁ {w2:+.1f}·x₂ {b:+.1f} = 0")
    plane.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=4, frameon=False)

    for rate, descent in descents.items():
        curves.plot(descent.losses, label=f"α = {rate}")
    curves.set(xlabel="step", ylabel="mean loss", ylim=(0, None), title="Loss by learning rate")
    curves.legend(frameon=False)
    curves.spines[["top", "right"]].set_visible(False)
