"""The benchmark's trials summarised: scores, tables, and the sentences that read them."""

import numpy as np
import pandas as pd

from srfstudy._compat.study.benchmark_suites import CONFIRMATION, DEVELOPMENT
from srfstudy.study.benchmark.entrants import OURS
from srfstudy.study.benchmark.problems import FRIEDMAN
from srfstudy.study.paper.tables import listing
from srfstudy.study.run import Markup, number

TIE = 0.02
TRUE_INPUTS = {"a": "x1 x2 x3", "c": "x1 x2 x3", FRIEDMAN: "x1 x2 x3 x4 x5"}
TITLES = {name: f"({name})" for name in "abcd"} | {FRIEDMAN: "Friedman 1"}


def pivot(trials: pd.DataFrame, column: str = "loss", how: str = "mean") -> pd.DataFrame:
    """`column` over the replications: a row a problem, a column a method."""
    return trials.pivot_table(column, "problem", "method", how, sort=False)


def rmse(trials: pd.DataFrame) -> pd.DataFrame:
    """The root of the mean MSE: a row a problem, a column a method."""
    return np.sqrt(pivot(trials))


def geometric_mean(values: pd.Series) -> float:
    """The geometric mean of positive values."""
    return float(np.exp(np.log(values).mean()))


def against_best_peer(scores: pd.DataFrame) -> pd.Series:
    """Our score over the best other method's, for each problem."""
    return scores[OURS] / scores.drop(columns=OURS).min(axis=1)


def parts(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables that the defaults were chosen on, those kept for confirmation, and any others."""
    names = scores.index
    masks = {"Development": names.isin(DEVELOPMENT), "Confirmation": names.isin(CONFIRMATION)}
    masks["Other"] = ~(masks["Development"] | masks["Confirmation"])
    return {f"{name} tables": scores[mask] for name, mask in masks.items() if mask.any()}


def score_table(scores: pd.DataFrame) -> pd.DataFrame:
    """`scores` with each row's least in bold, and ours over the best peer's."""
    table = scores.astype(object)
    for problem, best in scores.idxmin(axis=1).items():
        table.loc[problem, best] = Markup(f"<b>{number(scores.loc[problem, best])}</b>")
    table["Ours / best peer"] = against_best_peer(scores).map("{:.2f}".format)
    return table.rename(index=TITLES).rename_axis(index=None, columns=None)


def standings(trials: pd.DataFrame, reference: str) -> pd.DataFrame:
    """For each part of the tables: each method's RMSE against `reference`, rank and time."""
    scores, seconds = rmse(trials), pivot(trials, "seconds")
    groups = parts(scores)
    if len(groups) != 1:
        groups["All tables"] = scores
    summaries = {
        f"{name} ({len(part)})": pd.DataFrame(
            {
                f"RMSE / {reference}'s": part.div(part[reference], axis=0).apply(geometric_mean),
                "Mean rank": part.rank(axis=1).mean(),
                "Seconds a fit": seconds.loc[part.index].mean(),
            }
        ).T
        for name, part in groups.items()
    }
    return pd.concat(summaries).rename_axis(columns=None)


def class_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Mean log loss for each table, above its geometric mean, mean rank and time."""
    scores = pivot(trials)
    scores.loc["Geometric mean"] = scores.apply(geometric_mean)
    table = score_table(scores)
    table.loc["Mean rank"] = [*pivot(trials).rank(axis=1).mean(), ""]
    table.loc["Seconds a fit"] = [*pivot(trials, "seconds").mean(), ""]
    return table


def wins_and_losses(scores: pd.DataFrame) -> str:
    """A sentence on where adaptive SRF beats the best peer, ties with it, and loses."""
    scores = scores.rename(index=TITLES)
    ratios, rivals = against_best_peer(scores), scores.drop(columns=OURS).idxmin(axis=1)
    losses = ratios[ratios > 1 + TIE].sort_values(ascending=False)
    n_wins = int((ratios < 1 - TIE).sum())
    named = (f"`{name}` ({ratio:.2f} times {rivals[name]}'s)" for name, ratio in losses.items())
    return (
        f"Against the best peer on each of the {len(ratios)}, {OURS} wins {n_wins}, is within "
        f"{TIE:.0%} on {len(ratios) - n_wins - len(losses)}, and **loses {len(losses)}**"
        + (f": {listing(named)}." if len(losses) else ".")
    )


def inner_table(trials: pd.DataFrame) -> pd.DataFrame:
    """For each problem: its size, what adaptive SRF chose, and its intervals' coverage."""
    ours = trials[trials["method"] == OURS]
    ours = ours.assign(n_kept=ours["kept"].str.split().str.len())
    columns = {
        "n_train": "Training rows",
        "n_inputs": "Inputs",
        "n_kept": "Inputs kept",
        "n_rounds": "Rounds",
        "n_directions": "Directions",
    }
    grouped = ours.groupby("problem", sort=False)
    table = grouped[list(columns)].median().rename(columns=columns).map("{:,g}".format)
    table["Coverage"] = grouped["coverage"].mean().map("{:.1%}".format)
    return table.rename(index=TITLES).rename_axis(index=None)


def exact_selections(trials: pd.DataFrame) -> pd.Series:
    """For each simulation, the number of trials that kept exactly the true inputs."""
    exact = trials["kept"] == trials["problem"].map(TRUE_INPUTS)
    return exact.groupby(trials["problem"], sort=False).sum()


def selection_sentence(trials: pd.DataFrame) -> str:
    """How often `support_` was exactly right."""
    total = trials["replication"].nunique()
    counts = (f"{n} of {total} on {TITLES[name]}" for name, n in exact_selections(trials).items())
    return f"Fits whose `support_` is exactly the true inputs: {listing(counts)}."


def ablation_table(tables: pd.DataFrame, simulated: pd.DataFrame) -> pd.DataFrame:
    """RMSE without each ingredient, over that of the whole method."""
    on_tables, on_simulations = (
        scores.drop(columns="nothing").div(scores["nothing"], axis=0).T
        for scores in (rmse(tables), rmse(simulated))
    )
    table = on_simulations.rename(columns=TITLES).map("{:.2f}".format)
    table["Tables"] = on_tables.apply(geometric_mean, axis=1).map("{:.3f}".format)
    for title, pick in (("Most harmed", pd.Series.idxmax), ("Most helped", pd.Series.idxmin)):
        table[title] = [f"{pick(row)} {row[pick(row)]:.2f}" for _, row in on_tables.iterrows()]
    return table.rename_axis(index="Without", columns=None)
