"""Box plots of errors: the paper's Figures 1, 4 and 5."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from srfstudy.study import style
from srfstudy.study.paper.published import METRICS, published_errors, title_of

if TYPE_CHECKING:  # Workers import this package, and draw nothing.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def colour_of(method: str) -> str:
    """SRF is blue, ours red or green, the paper's baselines grey and the added ones purple."""
    if "ours" in method:
        return style.RED if method.startswith("Weighted") else style.GREEN
    if method.startswith("SRF"):
        return style.SKY if "in-sample" in method else style.BLUE
    return style.GREY if method in published_errors("mse").index else style.PURPLE


def draw_boxes(axes: "Axes", samples: dict[str, pd.Series], colours: list[str]) -> None:
    """Horizontal boxes on a log scale, from the top down, with whiskers at 5% and 95%."""
    for position, (sample, colour) in enumerate(zip(samples.values(), colours, strict=True)):
        low, lower, middle, upper, high = sample.quantile([0.05, 0.25, 0.5, 0.75, 0.95])
        axes.hlines(position, low, high, color=colour, linewidth=1)
        axes.barh(position, upper - lower, 0.6, lower, color=colour, alpha=0.75, linewidth=0)
        axes.vlines(middle, position - 0.3, position + 0.3, color=style.INK, linewidth=1.3)
    axes.set_yticks(np.arange(len(samples)), list(samples))
    axes.set(xscale="log", ylim=(len(samples) - 0.4, -0.6))
    axes.use_sticky_edges = False
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)


def error_boxes(results: pd.DataFrame, metric: str, by: str) -> "Figure":
    """A panel for each value of `by` and a box a method, with the published figures marked."""
    published = published_errors(metric)
    panels = results.groupby(by, sort=False)
    height = 1.0 + 0.24 * results["method"].nunique()
    figure, grid = style.figure(1, len(panels), height=height, sharey=True, squeeze=False)
    for axes, (problem, rows) in zip(grid[0], panels, strict=True):
        samples = {str(name): part[metric] for name, part in rows.groupby("method", sort=False)}
        draw_boxes(axes, samples, [colour_of(method) for method in samples])
        if problem in published:
            marks = published[problem].reindex(list(samples))
            axes.plot(marks, np.arange(len(marks)), "D", color=style.ORANGE, mec="white", ms=6)
        axes.set(title=title_of(problem) if problem in published else problem)
        axes.set(xlabel=METRICS[metric])
        axes.autoscale(axis="x")
        style.plain_log_ticks(axes.xaxis, dense=len(panels) < 3)
    return figure
