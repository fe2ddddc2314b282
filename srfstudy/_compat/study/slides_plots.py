"""The figures of the sensitivity study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from srfstudy._compat.study import slides_frames as experiments
from srfstudy._compat.study.slides_tables import medians, title
from srfstudy.study import style
from srfstudy.study.slides.experiments import BY_INPUT, GP, PLAIN, SALIB, WEIGHTED

COLOURS = {
    PLAIN: style.GREY,
    BY_INPUT: style.GREEN,
    WEIGHTED: style.BLUE,
    GP: style.ORANGE,
    SALIB: style.ORANGE,
}


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure, (panels,) = style.figure(
        1, count, width=min(style.WIDTH, 2 + 3.5 * count), squeeze=False
    )
    return figure, list(panels)


def _curve(axes: Axes, results: pd.DataFrame, along: str, method: str) -> None:
    errors = results.groupby(along)["error"].agg(["median", "min", "max"])
    axes.plot(errors.index, errors["median"], "o-", color=COLOURS[method], label=method)
    axes.fill_between(
        errors.index, errors["min"], errors["max"], color=COLOURS[method], alpha=0.15, lw=0
    )


def _finish(figure: Figure, panels: list[Axes], ylabel: str) -> Figure:
    panels[0].set_ylabel(ylabel)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def errors_by_round(benchmark: pd.DataFrame, functions: tuple[str, ...]) -> Figure:
    """Test error by round, with the levels of plain features and the Gaussian process."""
    rounds, levels = experiments.rounds(benchmark), medians(benchmark)
    figure, panels = _panels(len(functions))
    for axes, function in zip(panels, functions, strict=True):
        _curve(axes, rounds[rounds["function"] == function], "round", WEIGHTED)
        for method in (PLAIN, GP):
            axes.axhline(levels.at[function, method], color=COLOURS[method], ls="--", label=method)
        axes.set(title=title(function), xlabel="Round", xticks=rounds["round"].unique())
        axes.set_yscale("log")
        style.plain_log_ticks(axes.yaxis)
    return _finish(figure, panels, "Relative RMSE")


def weights_by_round(benchmark: pd.DataFrame) -> Figure:
    """The median weight of each input in each round."""
    weights = experiments.weights(benchmark)
    figure, panels = style.figure(1, weights["function"].nunique(), height=2.6, sharey=True)
    for axes, (function, rows) in zip(panels, weights.groupby("function", sort=False), strict=True):
        grid = rows.pivot_table("weight", "round", "input", aggfunc="median")
        mesh = axes.pcolormesh(grid.columns, grid.index, grid, norm=LogNorm(1e-3, 1))
        axes.set(title=title(function), xlabel="Input", yticks=grid.index)
    panels[0].set_ylabel("Round")
    figure.colorbar(mesh, ax=panels, label="Weight", format="%g", extend="min")
    return figure


def convergence(results: pd.DataFrame) -> Figure:
    """Test error against the number of frequencies."""
    figure, panels = _panels(results["function"].nunique())
    counts = sorted(results["n_frequencies"].unique())
    for axes, (function, rows) in zip(panels, results.groupby("function", sort=False), strict=True):
        for method, fits in rows.groupby("method", sort=False):
            _curve(axes, fits, "n_frequencies", method)
        axes.set(title=title(function), xlabel="Frequencies, K", xscale="log", yscale="log")
        axes.set_xticks(counts, [f"{count:g}" for count in counts])
        axes.set_xticks([], minor=True)
        style.plain_log_ticks(axes.yaxis)
    return _finish(figure, panels, "Relative RMSE")


def total_indices(indices: pd.DataFrame) -> Figure:
    """Each replication's total indices beside the exact ones."""
    figure, panels = _panels(indices["function"].nunique())
    for axes, (function, rows) in zip(panels, indices.groupby("function", sort=False), strict=True):
        exact = rows.groupby("input")["exact"].first()
        inputs = np.array(exact.index)
        axes.hlines(exact, inputs - 0.4, inputs + 0.4, color=style.INK, lw=1, label="Exact")
        for method, found in rows.groupby("method", sort=False):
            places = found["input"] + (0.17 if method == SALIB else -0.17)
            axes.plot(places, found["total"], "o", color=COLOURS[method], alpha=0.6, label=method)
        axes.set(title=title(function), xlabel="Input", xticks=inputs)
    return _finish(figure, panels, "Total index")
