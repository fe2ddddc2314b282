"""The paper's Figure 3: inputs ranked by their size in the heaviest directions."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from srfstudy.datasets.real import Dataset
from srfstudy.study import style
from srfstudy.study.paper.published import named_variables, title_of
from srfstudy.study.paper.tables import listing


def variable_scores(results: pd.DataFrame, datasets: dict[str, Dataset]) -> pd.DataFrame:
    """A row for each run and input: its direction weight, its rank, and permutation importance."""
    runs = [
        pd.DataFrame(
            {
                "dataset": row.dataset,
                "method": row.method,
                "replication": row.replication,
                "n_train": row.n_train,
                "n_test": row.n_test,
                "variable": datasets[row.dataset].X.columns,
                "direction_weight": row.details["direction_weight"],
                "permutation": row.details.get("permutation", np.nan),
            }
        )
        for row in results.itertuples()
    ]
    scores = pd.concat(runs, ignore_index=True)
    weights = scores.groupby(["dataset", "replication"])["direction_weight"]
    return scores.assign(rank=weights.rank(ascending=False, method="first").astype(int))


def _rank_shares(scores: pd.DataFrame) -> pd.DataFrame:
    """For one data set: the share of runs in which each input took each of the top third ranks."""
    shares = pd.crosstab(scores["variable"], scores["rank"], normalize="columns")
    top = shares.iloc[:, : ceil(len(shares) / 3)]
    return top.loc[top.sum(axis=1).sort_values(ascending=False, kind="stable").index]


def plot_rankings(scores: pd.DataFrame) -> Figure:
    """A row of panels a data set: top ranks on the left, permutation importance on the right."""
    sets = scores.groupby("dataset", sort=False)
    sizes = [part["variable"].nunique() + 1 for _, part in sets]
    figure, grid = style.figure(
        len(sets), 2, height=0.19 * sum(sizes) + 0.65 * len(sizes), sharey="row",
        height_ratios=sizes, squeeze=False,
    )  # fmt: skip
    for (left, right), (name, part) in zip(grid, sets, strict=True):
        shares = _rank_shares(part)
        at, starts = np.arange(len(shares)), shares.cumsum(axis=1) - shares
        shades = colormaps["Blues"](np.linspace(0.95, 0.3, shares.shape[1]))
        for rank, shade in zip(shares, shades, strict=True):
            left.barh(at, shares[rank], left=starts[rank], color=shade)
        left.axvline(shares.shape[1] / len(shares), color=style.RED, linestyle="--", linewidth=1)
        marks = dict.fromkeys(named_variables(name), " ●")
        marks |= dict.fromkeys(named_variables(name, "moderate"), " ○")
        left.set_yticks(at, [variable + marks.get(variable, "") for variable in shares.index])
        left.set(xlim=(0, 1), ylim=(len(at) - 0.4, -0.6))
        left.set(title=f"{title_of(name)}: share of runs in the top {shares.shape[1]}")

        rises = part.pivot(index="variable", columns="replication", values="permutation")
        rises = rises.loc[shares.index]
        right.barh(at, rises.mean(axis=1), color=style.GREY)
        right.hlines(at, *rises.quantile([0.25, 0.75], axis=1).to_numpy(), color=style.INK, lw=1)
        right.set(title="Rise in test MSE when shuffled")
        for axes in (left, right):
            axes.grid(False, axis="y")
            axes.tick_params(axis="y", length=0)
    return figure


def _leaders(scores: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for name, part in scores.groupby("dataset", sort=False):
        shares = _rank_shares(part)
        means = part.groupby("variable")[["direction_weight", "permutation"]].mean()
        rows[title_of(name)] = {
            "The paper names": named_variables(name),
            "Top third by direction weight": list(shares.index[: shares.shape[1]]),
            "Top third by permutation": list(means["permutation"].nlargest(shares.shape[1]).index),
            "Rank correlation of the two": means.corr("spearman").iloc[0, 1],
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def leaders_table(scores: pd.DataFrame) -> pd.DataFrame:
    """The inputs that the paper names, beside the leaders by each measure."""
    return _leaders(scores).map(lambda v: ", ".join(v) or "none" if isinstance(v, list) else v)


def leaders_sentence(scores: pd.DataFrame) -> str:
    """How many of the paper's leading variables each measure puts in the top third."""
    named, by_weight, by_permutation = (
        column for _, column in _leaders(scores).iloc[:, :3].items()
    )
    missed = [
        f"`{variable}` in {name}"
        for name, variables in named.items()
        for variable in variables
        if variable not in by_weight[name]
    ]
    total = sum(map(len, named))
    confirmed = sum(len(set(named[name]) & set(by_permutation[name])) for name in named.index)
    return (
        f"Of the {total} variables that the paper calls leading, {total - len(missed)} are in the "
        f"top third by direction weight, and {confirmed} by permutation importance. "
        f"Direction weight leaves out {listing(missed)}."
    )
