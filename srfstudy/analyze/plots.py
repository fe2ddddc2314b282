"""The figures of the report on a user's table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from srfstudy._numerics.arrays import Matrix
from srfstudy.analyze.methods import Target
from srfstudy.study import style

MAX_BARS = 15


def label(text: Any, width: int = 32) -> str:
    """A user's text for a plot: shortened, and with no dollar that would start a formula."""
    text = "(missing)" if pd.isna(text) else str(text)
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def intervals(names: pd.Series, bounds: Matrix, strong: Sequence[bool], axis_label: str) -> Figure:
    """A point and a bar for each row (value, low, high) of `bounds`; grey unless `strong`."""
    figure, axes = style.figure(width=7.5, height=0.9 + 0.27 * len(names))
    colours = [style.BLUE if flag else style.GREY for flag in strong]
    places = np.arange(len(names))
    axes.axvline(0, color=style.INK, linewidth=0.8)
    axes.hlines(places, bounds[:, 1], bounds[:, 2], colors=colours)
    axes.scatter(bounds[:, 0], places, c=colours, zorder=3)
    axes.set_yticks(places, [label(name) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=axis_label)
    return figure


def predicted_against_observed(
    predictions: Mapping[str, Matrix], target: Target, name: str
) -> Figure:
    """A panel for each method: a scatter plot, or for classes a table of counts."""
    height = 3.8 + 0.1 * len(target.classes)
    figure, panels = style.figure(1, len(predictions), height=height, sharex=True, sharey=True)
    for axes, (method, predicted) in zip(panels, predictions.items(), strict=True):
        if target.classes:
            _confusion(axes, predicted.argmax(axis=1), target)
        else:
            opacity = float(np.clip(150 / len(predicted), 0.25, 0.7))
            axes.scatter(target.values, predicted, s=12, alpha=opacity, linewidths=0)
            ends = [target.values.min(), target.values.max()]
            axes.plot(ends, ends, color=style.INK, linewidth=0.8)
        axes.set(title=method, xlabel=f"Observed {label(name)}")
    panels[0].set_ylabel(f"Predicted {label(name)}")
    return figure


def _confusion(axes: Any, chosen: Matrix, target: Target) -> None:
    counts = np.eye(len(target.classes), dtype=int)[chosen].T @ target.truth.astype(int)
    shares = counts / counts.sum(axis=0)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for place in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[place] > 0.55 else style.INK
        axes.text(*place[::-1], counts[place], ha="center", va="center", color=colour, size=8)
    names = [label(name, 16) for name in target.classes]
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.grid(False)


def responses(curves: Mapping[str, pd.DataFrame], name: str) -> Figure:
    """A panel for each input, on one vertical scale."""
    n_columns = 2 if len(curves) == 4 else min(3, len(curves))
    n_rows = -(-len(curves) // n_columns)
    width = min(style.WIDTH, 1.5 + 3.2 * n_columns)
    figure, panels = style.figure(
        n_rows, n_columns, width=width, height=0.4 + 2.4 * n_rows, sharey=True, squeeze=False
    )
    for axes, (column, curve) in zip(panels.flat, curves.items(), strict=False):
        if curve.index.dtype.kind in "fM":
            lines = axes.plot(curve.index, curve.to_numpy(), marker="o", markersize=2.5)
        else:
            lines = axes.plot(curve.to_numpy(), "o")
            names = [label(level, 14) for level in curve.index]
            axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
            axes.set_xlim(-0.5, len(names) - 0.5)
        if curve.index.dtype.kind == "M":
            axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.set_xlabel(label(column))
    for axes in panels.flat[len(curves) :]:
        axes.remove()
    is_classes = len(lines) > 1
    for axes in panels[:, 0]:
        axes.set_ylabel("Probability" if is_classes else f"Predicted {label(name, 20)}")
    if is_classes:
        # The space keeps a class whose name starts with an underscore in the legend.
        names = [f" {label(level, 16)}" for level in curve.columns]
        figure.legend(lines, names, loc="outside right upper")
    return figure


def sobol_indices(indices: pd.DataFrame) -> Figure:
    """Bars of the first-order, Shapley and total index of the leading inputs."""
    shown = indices.head(MAX_BARS)
    figure, axes = style.figure(width=7.5, height=1.2 + 0.4 * len(shown))
    places = np.arange(len(shown))
    measures = {"first_order": "First order", "shapley": "Shapley", "total": "Total"}
    for offset, (measure, title) in enumerate(measures.items(), start=-1):
        axes.barh(places + 0.27 * offset, shown[measure], height=0.25, label=title)
    axes.set_yticks(places, [label(name) for name in shown["column"]])
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel="Share of the variance")
    figure.legend(loc="outside upper right", ncols=3)
    return figure
