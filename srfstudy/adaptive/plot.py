"""The plot of a response along its leading directions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector

N_BINS, N_NAMED = 15, 3


def plot_directions(
    positions: Matrix,
    y: Vector,
    predicted: Vector,
    directions: Matrix,
    shares: Vector,
    names: Sequence[str],
) -> Any:
    """A panel for each column of `positions`: the targets, and the mean prediction in bins."""
    from matplotlib import pyplot  # Here, so that fitting does not load matplotlib.

    count = positions.shape[1]
    if count == 0:
        raise ValueError("There is no direction to plot: none was asked for, or no input was kept.")
    figure, panels = pyplot.subplots(
        1, count, figsize=(3 * count, 3), sharey=True, squeeze=False, layout="constrained"
    )
    for k, (panel, along) in enumerate(zip(panels[0], positions.T, strict=True)):
        bins = np.array_split(np.argsort(along), min(N_BINS, len(along)))
        panel.plot(along, y, ".", color="#8A8F98", alpha=0.4, label="observed")
        centres, means = ([values[rows].mean() for rows in bins] for values in (along, predicted))
        panel.plot(centres, means, color="#0072B2", label="mean prediction")
        panel.set_title(f"Direction {k + 1}: {shares[k]:.1%} of squared slopes", fontsize=9.5)
        panel.set_xlabel(_formula(directions[k], names), parse_math=False)
    panels[0, 0].set_ylabel("target")
    panels[0, 0].legend()
    return figure


def _formula(direction: Vector, names: Sequence[str]) -> str:
    heavy = [i for i in np.argsort(-np.abs(direction)) if abs(direction[i]) >= 0.05]
    terms = " ".join(f"{direction[i]:+.2f} {names[i]}" for i in heavy[:N_NAMED])
    return terms.removeprefix("+") + (" ..." if len(heavy) > N_NAMED or not heavy else "")
