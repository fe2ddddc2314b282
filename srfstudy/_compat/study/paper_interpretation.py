"""The paper's Figure 2: whether the heaviest directions point at the active inputs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from srfstudy.study import intervals, style
from srfstudy.study.paper.plots import colour_of
from srfstudy.study.paper.tables import listing, span
from srfstudy.study.run import Markup, number

INDICES = ("Maxmin", "Ranmin", "Fixpos", "Ranpos", "Ranran")


def index_shares(results: pd.DataFrame) -> pd.DataFrame:
    """Results with a column for each index: the share of ranks that its left side won."""
    if results["n_inputs"].min() < 6:
        raise ValueError("The indices need at least 6 inputs: three active and three idle.")
    shares = pd.DataFrame([details.get("indices", {}) for details in results["details"]])
    return pd.concat([results.drop(columns="details"), shares], axis=1)


def _counts(shares: pd.DataFrame) -> pd.DataFrame:
    """Each index as a count of replications, with its interval."""
    fits = shares.dropna(subset=list(INDICES)).groupby(["n_inputs", "method"], sort=False)
    rows = [
        (p, method, index, *intervals.mean(part[index] * len(part)))
        for (p, method), part in fits
        for index in INDICES
    ]
    counts = pd.DataFrame(rows, columns=["n_inputs", "method", "index", "count", "low", "high"])
    counts[["low", "high"]] = counts[["low", "high"]].clip(0, shares["replication"].nunique())
    return counts


def plot_indices(shares: pd.DataFrame) -> Figure:
    """A panel for each number of inputs, with 95% intervals and the line of chance."""
    total, panels = shares["replication"].nunique(), _counts(shares).groupby("n_inputs", sort=False)
    figure, grid = style.figure(1, len(panels), height=3.5, sharey=True, squeeze=False)
    for axes, (p, counts) in zip(grid[0], panels, strict=True):
        for place, (method, part) in enumerate(counts.groupby("method", sort=False)):
            at = np.arange(len(INDICES)) + 0.2 * (place - 1)
            colour = style.INK if method == "SRF-I" else colour_of(method)
            axes.vlines(at, part["low"], part["high"], color=colour)
            axes.plot(at, part["count"], "o", color=colour, label=method)
        axes.axhline(total / 2, color=style.RED, linestyle="--", linewidth=1, label="Chance")
        axes.set_xticks(range(len(INDICES)), INDICES)
        axes.set(title=f"p = {p}")
    grid[0, 0].set(ylabel=f"Replications won, of {total}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def index_table(shares: pd.DataFrame) -> pd.DataFrame:
    """The counts with their intervals, beside each method's MSE as a share of the mean's."""
    counts = _counts(shares)
    counts["cell"] = [
        Markup(f"{number(c.count)}<br><small>{span(c.low, c.high)}</small>")
        for c in counts.itertuples()
    ]
    table = counts.pivot_table("cell", ["n_inputs", "method"], "index", "first", sort=False)
    errors = shares.groupby(["n_inputs", "method"])["mse"].mean()
    table["MSE / mean's"] = [errors[p, method] / errors[p, "Mean"] for p, method in table.index]
    return table.rename(index=lambda p: f"p = {p}", level=0).rename_axis([None, None])


def index_sentences(shares: pd.DataFrame) -> str:
    """Which of SRF-II's indices are clear of chance, for each number of inputs."""
    counts, chance = (
        _counts(shares).query("method == 'SRF-II'"),
        shares["replication"].nunique() / 2,
    )
    lines = []
    for p, part in counts.groupby("n_inputs", sort=False):
        count = part.set_index("index")["count"]
        lines.append(
            f"- With {p} inputs, SRF-II's interval lies above chance for "
            f"{listing(part['index'][part['low'] > chance], 'no index')}. Maxmin is "
            f"{count['Maxmin'] / count['Ranmin']:.2f} times Ranmin, and the larger of Fixpos and "
            f"Ranpos {count[['Fixpos', 'Ranpos']].max() / count['Ranran']:.2f} times Ranran."
        )
    return "\n".join(lines)
