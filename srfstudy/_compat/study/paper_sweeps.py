"""Error against one of SRF's settings: the paper's Figure 4, and what it leaves unstated."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from srfstudy.study import intervals, style
from srfstudy.study.paper.plots import colour_of, draw_boxes
from srfstudy.study.paper.published import METRICS, published_errors
from srfstudy.study.paper.tables import error_cell
from srfstudy.study.run import number

PROBLEM = ["model", "covariance", "n_inputs"]
AXIS_LABELS = {
    "n_directions": "Directions, N",
    "ridge": "Ridge",
    "n_blocks": "Blocks, K",
    "bandwidth": "Bandwidth",
}


def _name(model: str, covariance: str, n_inputs: int) -> str:
    return f"({model}), p = {n_inputs}" + (
        "" if covariance == "I" else f", covariance {covariance}"
    )


def _swept(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["method"] != "Mean"]


def plot_direction_boxes(results: pd.DataFrame) -> Figure:
    """Figure 4: a box of Scaled-MSE for each number of directions, and a panel a covariance."""
    panels = results.groupby(PROBLEM, sort=False)
    figure, grid = style.figure(1, len(panels), height=2.0, squeeze=False)
    for axes, (problem, rows) in zip(grid[0], panels, strict=True):
        samples = {f"N = {n:,}": part["scaled_mse"] for n, part in rows.groupby("n_directions")}
        draw_boxes(axes, samples, [style.BLUE] * len(samples))
        axes.set(title=_name(*problem), xlabel=METRICS["scaled_mse"])
        style.plain_log_ticks(axes.xaxis)
    return figure


def plot_sweep(results: pd.DataFrame, setting: str, *, mark_published: bool = False) -> Figure:
    """Trimmed mean MSE against `setting` with its 95% band, and the mean's MSE as a line."""
    panels, published = results.groupby(PROBLEM, sort=False), published_errors("mse")
    figure, grid = style.figure(1, len(panels), height=3.0, squeeze=False)
    for axes, (problem, rows) in zip(grid[0], panels, strict=True):
        for method, part in _swept(rows).groupby("method", sort=False):
            steps = part.groupby(setting)["mse"]
            value, low, high = np.array([intervals.trimmed_mean(errors) for _, errors in steps]).T
            at = list(steps.groups)
            axes.loglog(at, value, "o-", color=colour_of(method), label=method, ms=3)
            axes.fill_between(at, low, high, color=colour_of(method), alpha=0.18, linewidth=0)
            if mark_published:
                level = published.loc[method, problem[0]]
                axes.axhline(level, color=style.ORANGE, label=f"Published {method}")
        level = intervals.trimmed_mean(rows["mse"][rows["method"] == "Mean"]).value
        axes.axhline(level, color=style.INK, linestyle=":", linewidth=1.2, label="The mean")
        axes.set(title=_name(*problem), xlabel=AXIS_LABELS[setting])
        style.plain_log_ticks(axes.yaxis)
        if setting == "ridge":
            axes.locator_params(axis="x", numticks=4)
        else:
            style.plain_log_ticks(axes.xaxis, dense=False)
    grid[0, 0].set(ylabel="Test MSE")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plateau_sentences(results: pd.DataFrame) -> str:
    """What the last step up in N changes, under each covariance."""
    lines = []
    for problem, rows in results.groupby(PROBLEM, sort=False):
        errors = rows.pivot(index="replication", columns="n_directions", values="scaled_mse")
        smaller, larger = errors.columns[-2:][[0, -1]]
        ratio, low, high = intervals.paired_ratio(errors[larger], errors[smaller])
        lines.append(
            f"- {_name(*problem)}: from N = {smaller:,} to {larger:,}, Scaled-MSE is multiplied by "
            f"{ratio:.3f} (95% interval {low:.3f} to {high:.3f})."
        )
    return "\n".join(lines)


def ridge_sentences(results: pd.DataFrame) -> str:
    """For each model: the best error on the ridge path, and where the published one falls."""
    lines = []
    for model, rows in _swept(results).groupby("model"):
        path = rows.groupby("ridge")["mse"].agg(lambda errors: intervals.trimmed_mean(errors).value)
        published = published_errors("mse").loc["SRF-I", model]
        nearest = (path - published).abs().idxmin()
        lines.append(
            f"- ({model}): the least MSE is {number(path.min())}, at ridge {path.idxmin():g}. The "
            f"path is nearest the published {published:.2f} at ridge {nearest:g}, with "
            f"{number(path[nearest])}."
        )
    return "\n".join(lines)


def smoother_table(results: pd.DataFrame) -> pd.DataFrame:
    """MSE on each problem and processor seconds, a row for each N and smoother."""
    rows = {
        (f"N = {n:,}", smoother): {
            **{
                _name(*problem): error_cell(errors, "mse", spread=False)
                for problem, errors in part.groupby(PROBLEM, sort=False)["mse"]
            },
            "Seconds a fit": part["seconds"].median(),
        }
        for (n, smoother), part in results.groupby(["n_directions", "smoother"], sort=False)
    }
    return pd.DataFrame.from_dict(rows, orient="index")
