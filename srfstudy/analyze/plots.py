"""The figures of the report on a user's table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter
from sklearn.metrics import roc_curve

from srfstudy._numerics.arrays import Matrix
from srfstudy.analyze.inference.effects import Effect
from srfstudy.analyze.target import Target
from srfstudy.analyze.wording import cell
from srfstudy.study import style

MAX_BARS = 15
_MOST_TICK_LETTERS = 36  # More than this in all would overprint, unless they are slanted.
_MOST_RUG_MARKS = 500


def label(text: Any, width: int = 32) -> str:
    """A user's text for a plot: without its middle if long, and with no dollar for a formula."""
    text = "(missing)" if pd.isna(text) else str(text)
    if len(text) > width:
        text = text[: width // 2] + "…" + text[-(width - 1) // 2 :]
    return text.replace("$", r"\$")


def labels(texts: Sequence[Any], width: int = 32) -> list[str]:
    """Each one's `label`, as much longer as it takes to keep them distinct."""
    while len({label(text, width) for text in texts}) < len({label(t, 10**6) for t in texts}):
        width += 4
    return [label(text, width) for text in texts]


def importances(table: pd.DataFrame) -> Figure:
    """A point and a bar for each input; grey unless it matters."""
    figure, axes = style.figure(width=7.5, height=0.9 + 0.27 * len(table))
    colours = np.where(table["matters"], style.BLUE, style.GREY)
    places = np.arange(len(table))
    axes.axvline(0, color=style.INK, linewidth=0.8)
    axes.hlines(places, table["low"], table["high"], colors=colours)
    axes.scatter(table["importance"], places, c=colours, zorder=3)
    axes.set_yticks(places, labels(list(table["column"])))
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel="Importance")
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
        _write_out(axes.xaxis)
        _write_out(axes.yaxis)
    panels[0].set_ylabel(f"Predicted {label(name)}")
    return figure


def roc_curves(predictions: Mapping[str, Matrix], target: Target, codes: Sequence[int]) -> Figure:
    """A panel for each method, with a curve for each of these classes against the rest."""
    figure, panels = style.figure(1, len(predictions), height=3.8, sharex=True, sharey=True)
    codes = [code for code in codes if np.ptp(target.truth[:, code])]
    for axes, (method, predicted) in zip(panels, predictions.items(), strict=True):
        for code in codes:
            hits = target.values == code
            axes.plot(*roc_curve(hits, predicted[:, code], sample_weight=target.score_weights)[:2])
        axes.plot([0, 1], [0, 1], color=style.INK, linewidth=0.8)
        axes.set(title=method, xlabel="Share of other rows flagged")
        _in_percent(axes.xaxis, axes.yaxis)
    panels[0].set_ylabel("Share of the class found")
    _legend(figure, panels[0].lines[:-1], [target.classes[code] for code in codes])
    return figure


def calibration(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """For each class, how often it occurred against its stated probability."""
    figure, axes = style.figure(width=5.6, height=4)
    axes.plot([0, 1], [0, 1], color=style.INK, linewidth=0.8)
    lines = []
    for table in tables.values():
        # A line through bands of one or two rows would draw their noise as a pattern.
        lines += axes.plot(table["stated"], table["observed"], "o")
        colour = lines[-1].get_color()
        axes.vlines(table["stated"], table["low"], table["high"], color=colour, alpha=0.35)
    axes.set(xlabel="Stated probability", ylabel="Observed share")
    _in_percent(axes.xaxis, axes.yaxis)
    _legend(figure, lines, list(tables))
    return figure


def forecasts(time: pd.Series, y: pd.Series, scored: pd.DataFrame) -> Figure:
    """The target in time, and each block's ``prediction`` between its ``lower`` and ``upper``."""
    figure, axes = style.figure(height=3.4)
    observed = y.groupby(time.to_numpy()).mean()
    axes.plot(observed.index, observed, color=style.INK, linewidth=0.8, label="Observed")
    for block, rows in scored.dropna(subset="time").groupby("block"):
        mean = rows.groupby("time")[["prediction", "lower", "upper"]].mean()
        axes.fill_between(
            mean.index, mean["lower"], mean["upper"], color=style.BLUE, alpha=0.2, lw=0
        )
        name = None if block else "Forecast"
        axes.plot(mean.index, mean["prediction"], ".-", markersize=3, color=style.BLUE, label=name)
        axes.axvline(mean.index[0], color=style.GREY, linewidth=0.6)
    _write_ticks(axes.xaxis, time.dtype)
    axes.set_xlabel(label(time.name))
    axes.set_ylabel(label(y.name))
    _write_out(axes.yaxis)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def effects(found: Sequence[Effect], classes: Sequence[str], axis_label: str) -> Figure:
    """A panel for each effect, on one vertical scale, with the curves of these `classes`."""
    n_columns = min(2, len(found))
    n_rows = (len(found) + 1) // 2
    size = {"width": 2 + 3 * n_columns, "height": 0.5 + 2.5 * n_rows}
    figure, panels = style.figure(n_rows, n_columns, sharey=True, squeeze=False, **size)
    titles = labels([effect.title for effect in found])
    for axes, effect, title in zip(panels.flat, found, titles, strict=False):
        curves = [effect.curves[effect.curves["class"] == name] for name in classes]
        draw = _draw_labels if effect.variable.has_labels else _draw_curves
        lines = draw(axes, effect, curves)
        axes.set_xlabel(title if effect.origin is None else f"{title},\nless its expected value")
        (_in_percent if effect.label else _write_out)(axes.yaxis)
    for axes in panels.flat[len(found) :]:
        axes.remove()
    for axes in panels[:, 0]:
        axes.set_ylabel(label(axis_label, 40))
    if len(classes) > 1:
        _legend(figure, lines, classes)
    return figure


def _draw_labels(axes: Any, effect: Effect, curves: list[pd.DataFrame]) -> list[Any]:
    """A point and a bar at each label, side by side for several classes."""
    names = labels(list(effect.variable.grid), 22)
    lines = []
    for place, rows in enumerate(curves):
        x = np.arange(len(rows)) + 0.6 * ((place + 0.5) / len(curves) - 0.5)
        lines += axes.plot(x, rows["effect"], "o")
        axes.vlines(x, rows["low"], rows["high"], color=lines[-1].get_color())
    is_crowded = len(names) * max(map(len, names)) > _MOST_TICK_LETTERS
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(names)), names, **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)
    return lines


def _draw_curves(axes: Any, effect: Effect, curves: list[pd.DataFrame]) -> list[Any]:
    """A line in its band for each class, above marks for the table's values."""
    x = curves[0]["value"].infer_objects()
    if effect.origin is not None:
        x = x - effect.origin
    lines = []
    for rows in curves:
        lines += axes.plot(x, rows["effect"], marker="o" if len(rows) < 10 else "")
        axes.fill_between(x, rows["low"], rows["high"], alpha=0.2, lw=0)
    values = effect.variable.values
    if effect.origin is None:
        rug = values[values.between(x.min(), x.max())].drop_duplicates().iloc[:_MOST_RUG_MARKS]
        along_foot = axes.get_xaxis_transform()
        axes.plot(rug, np.zeros(len(rug)), "|", color=style.GREY, alpha=0.5, transform=along_foot)
    _write_ticks(axes.xaxis, values.dtype)
    return lines


def _write_ticks(axis: Any, dtype: Any) -> None:
    if dtype.kind == "M":
        axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        _write_out(axis)


def _write_out(axis: Any) -> None:
    """Ticks as the report writes numbers, with no power of ten in the corner."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: cell(round(float(value), 12) + 0.0)))
    if max(abs(axis.get_data_interval())) >= 100_000 and axis.axis_name == "x":
        axis.get_major_locator().set_params(nbins=4)  # Long numbers need the room.


def _in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(xmax=1))


def _legend(figure: Figure, lines: Sequence[Any], classes: Sequence[str]) -> None:
    # The space keeps a class whose name starts with an underscore in the legend.
    figure.legend(lines, [f" {name}" for name in labels(classes, 22)], loc="outside right upper")


def sobol_indices(indices: pd.DataFrame) -> Figure:
    """Bars of the first-order, Shapley and total index of the leading inputs, with intervals."""
    from srfstudy._uncertainty.report import plot_indices

    shown = indices.head(MAX_BARS)
    figure, axes = style.figure(width=7.5, height=1.2 + 0.4 * len(shown))
    plot_indices(shown.set_index("column"), axes)
    return figure
