"""Errors beside the paper's: as tables, as box plots, and in sentences."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from srfstudy.study import intervals, style
from srfstudy.study.paper.methods import METHODS, PAPER_METHODS
from srfstudy.study.paper.published import published_errors, title_of
from srfstudy.study.replication import METRICS
from srfstudy.study.run import Markup, listing, number, span

if TYPE_CHECKING:  # Workers import this package, and draw nothing.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NOT_RUN = Markup("<small>not run</small>")


def error_cell(errors: pd.Series, metric: str, *, spread: bool, bold: bool = False) -> Markup:
    """The trimmed mean over its interval, or with `spread` over the range of the splits."""
    if errors.empty:
        return NOT_RUN
    value, low, high = intervals.trimmed_mean(errors)
    below = span(errors.min(), errors.max()) if spread else span(low, high)
    if metric == "scaled_mse" and not spread:
        middle, low, high = intervals.median(errors)
        below = f"{number(middle)}\N{NO-BREAK SPACE}{span(low, high)}"
    above = f"<b>{number(value)}</b>" if bold else number(value)
    return Markup(f"{above}<br><small>{below}</small>")


def trimmed_errors(results: pd.DataFrame, metric: str, by: str) -> pd.DataFrame:
    """Trimmed mean errors, a row a method and a column for each value of `by`."""
    grouped = results.groupby(["method", by], sort=False)[metric]
    return grouped.agg(lambda errors: intervals.trimmed_mean(errors).value).unstack(sort=False)


def error_table(
    results: pd.DataFrame,
    metric: str,
    by: str,
    columns: Sequence[str] | None = None,
    *,
    methods: Iterable[str] = METHODS,
) -> pd.DataFrame:
    """A row a method and a column for each value of `by`, beside the published figure if any.

    The least error in a column is bold. Splits of a real table are summarised by their range.
    """
    published, ours = published_errors(metric), trimmed_errors(results, metric, by)
    methods = list(methods)
    table = {}
    for column in columns or results[by].unique():
        rows = results[results[by] == column]
        best = ours[column].idxmin() if column in ours else None
        heading = title_of(column) if by in {"model", "dataset"} else column
        table[heading, "ours"] = [
            error_cell(
                rows[metric][rows["method"] == m], metric, spread="split" in rows, bold=m == best
            )
            for m in methods
        ]
        if column in published:
            table[heading, "paper"] = [
                Markup(f'<span class="published">{value:.2f}</span>' if pd.notna(value) else "")
                for value in published[column].reindex(methods)
            ]
    frame = pd.DataFrame(table, index=methods, dtype=object)
    return frame if "paper" in frame.columns.get_level_values(1) else frame.droplevel(1, axis=1)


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


def winners(results: pd.DataFrame, by: str) -> str:
    """For each problem: the best of the paper's methods, and SRF against the mean."""
    errors, published = trimmed_errors(results, "mse", by), published_errors("mse")
    lines = []
    for problem, error in errors.items():
        papers = error[error.index.isin(PAPER_METHODS)]
        name = title_of(str(problem)) if problem in published else problem
        line = (
            f"- **{name}**: of the paper's methods, {papers.idxmin()} has the least MSE "
            f"({number(papers.min())}). SRF-I has {error['SRF-I'] / error['Mean']:.1%} of the "
            f"MSE of predicting the mean, and SRF-II {error['SRF-II'] / error['Mean']:.1%}."
        )
        if problem in published:
            share = published.loc["SRF-II", problem] / error["Mean"]
            line += f" The published SRF-II figure is {share:.0%} of it."
        lines.append(line)
    return "\n".join(lines)


def zero_sentence(results: pd.DataFrame, by: str) -> str:
    """Where Scaled-MSE puts predicting zero ahead of every method of the paper."""
    errors = trimmed_errors(results, "scaled_mse", by)
    ahead = errors.loc["Zero"] < errors[errors.index.isin(PAPER_METHODS)].min()
    left_out = results["n_zero_targets"][results["method"] == "Zero"].sum()
    return (
        "By Scaled-MSE, predicting zero beats all of the paper's methods on "
        f"{listing(map(title_of, ahead.index[ahead]), 'none of these problems')}. "
        f"It is undefined where y = 0, which left out {left_out} test rows."
    )
