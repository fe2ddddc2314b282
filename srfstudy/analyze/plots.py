"""The figures of the report on a user's table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from srfstudy._numerics.arrays import Matrix
from srfstudy.analyze.effects import Effect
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
    """A scatter plot for each method."""
    figure, panels = style.figure(1, len(predictions), height=3.8, sharex=True, sharey=True)
    for axes, (method, predicted) in zip(panels, predictions.items(), strict=True):
        opacity = float(np.clip(150 / len(predicted), 0.25, 0.7))
        axes.scatter(target.values, predicted, s=12, alpha=opacity, linewidths=0)
        ends = [target.values.min(), target.values.max()]
        axes.plot(ends, ends, color=style.INK, linewidth=0.8)
        axes.set(title=method, xlabel=f"Observed {label(name)}")
    panels[0].set_ylabel(f"Predicted {label(name)}")
    return figure


def roc_curves(predictions: Mapping[str, Matrix], target: Target, codes: Sequence[int]) -> Figure:
    """A panel for each method, with a curve for each of these classes against the rest."""
    figure, panels = style.figure(1, len(predictions), height=3.8, sharex=True, sharey=True)
    codes = [code for code in codes if np.ptp(target.truth[:, code])]
    for axes, (method, predicted) in zip(panels, predictions.items(), strict=True):
        for code in codes:
            hits = target.values == code
            axes.plot(*roc_curve(hits, predicted[:, code], sample_weight=target.weights)[:2])
        axes.plot([0, 1], [0, 1], color=style.INK, linewidth=0.8)
        axes.set(title=method, xlabel="Share of other rows flagged")
    panels[0].set_ylabel("Share of the class found")
    _legend(figure, panels[0].lines[:-1], [target.classes[code] for code in codes])
    return figure


def calibration(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """For each class, how often it occurred against its stated probability."""
    figure, axes = style.figure(width=5.6, height=4)
    axes.plot([0, 1], [0, 1], color=style.INK, linewidth=0.8)
    lines = []
    for table in tables.values():
        lines += axes.plot(table["stated"], table["observed"], "o-", linewidth=1)
        colour = lines[-1].get_color()
        axes.vlines(table["stated"], table["low"], table["high"], color=colour, alpha=0.35)
    axes.set(xlabel="Stated probability", ylabel="Observed share")
    _legend(figure, lines, list(tables))
    return figure


def forecasts(time: pd.Series, y: pd.Series, scored: pd.DataFrame) -> Figure:
    """The target in time, and each block's ``forecast`` between its ``lower`` and ``upper``."""
    figure, axes = style.figure(height=3.4)
    observed = y.groupby(time).mean()
    axes.plot(observed.index, observed, color=style.INK, linewidth=0.8, label="Observed")
    for block, rows in scored.groupby("block"):
        mean = rows.groupby("time").mean()
        axes.fill_between(
            mean.index, mean["lower"], mean["upper"], color=style.BLUE, alpha=0.2, lw=0
        )
        name = None if block else "Forecast"
        axes.plot(mean.index, mean["forecast"], ".-", markersize=3, color=style.BLUE, label=name)
        axes.axvline(mean.index[0], color=style.GREY, linewidth=0.6)
    _name_axis(axes, time.name, time.dtype)
    axes.set_ylabel(label(y.name))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def effects(
    curves: Mapping[str, Effect], X: pd.DataFrame, shown: Sequence[Any], axis_label: str
) -> Figure:
    """A panel for each input, on one vertical scale, with the columns `shown` of its effect."""
    n_columns = 2 if len(curves) == 4 else min(3, len(curves))
    n_rows = -(-len(curves) // n_columns)
    width = min(style.WIDTH, 1.5 + 3.2 * n_columns)
    figure, panels = style.figure(
        n_rows, n_columns, width=width, height=0.5 + 2.5 * n_rows, sharey=True, squeeze=False
    )
    for axes, (column, effect) in zip(panels.flat, curves.items(), strict=False):
        index, lines = effect.curve.index, []
        for place, name in enumerate(shown):
            curve, low, high = effect.curve[name], effect.low[name], effect.high[name]
            if effect.has_labels:
                places = np.arange(len(index)) + 0.6 * ((place + 0.5) / len(shown) - 0.5)
                lines += axes.plot(places, curve, "o")
                axes.vlines(places, low, high, color=lines[-1].get_color())
            else:
                lines += axes.plot(index, curve, marker="o" if len(index) < 10 else "")
                axes.fill_between(index, low, high, color=lines[-1].get_color(), alpha=0.2, lw=0)
        if effect.has_labels:
            names = [label(level, 14) for level in index]
            is_crowded = len(names) * max(map(len, names)) > 30
            axes.set_xticks(range(len(names)), names, rotation=90 * is_crowded)
            axes.set_xlim(-0.5, len(names) - 0.5)
        else:
            rug = X[column][X[column].between(index[0], index[-1])].drop_duplicates().iloc[:500]
            options = {"color": style.GREY, "alpha": 0.5, "transform": axes.get_xaxis_transform()}
            axes.plot(rug, np.zeros(len(rug)), "|", **options)
        _name_axis(axes, column, index.dtype)
        if effect.tied:
            axes.set_xlabel(f"{label(column, 20)}, with {len(effect.tied):,} more")
    for axes in panels.flat[len(curves) :]:
        axes.remove()
    for axes in panels[:, 0]:
        axes.set_ylabel(axis_label)
    if len(shown) > 1:
        _legend(figure, lines, shown)
    return figure


def _name_axis(axes: Any, name: Any, dtype: Any) -> None:
    if dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set_xlabel(label(name))


def _legend(figure: Figure, lines: Sequence[Any], classes: Sequence[str]) -> None:
    # The space keeps a class whose name starts with an underscore in the legend.
    figure.legend(lines, [f" {label(name, 16)}" for name in classes], loc="outside right upper")


def sobol_indices(indices: pd.DataFrame) -> Figure:
    """Bars of the first-order, Shapley and total index of the leading inputs, with intervals."""
    shown = indices.head(MAX_BARS)
    figure, axes = style.figure(width=7.5, height=1.2 + 0.4 * len(shown))
    places = np.arange(len(shown))
    measures = {"first_order": "First order", "shapley": "Shapley", "total": "Total"}
    for offset, (measure, title) in enumerate(measures.items(), start=-1):
        axes.barh(places + 0.27 * offset, shown[measure], height=0.25, label=title)
        ends = shown[f"{measure}_low"], shown[f"{measure}_high"]
        axes.hlines(places + 0.27 * offset, *ends, color=style.INK, linewidth=0.9)
    axes.set_yticks(places, [label(name) for name in shown["column"]])
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel="Share of the variance")
    figure.legend(loc="outside upper right", ncols=3)
    return figure
