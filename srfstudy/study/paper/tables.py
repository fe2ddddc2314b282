"""Tables of errors, ours beside the paper's, and the sentences that read them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from srfstudy.datasets.real import Dataset
from srfstudy.datasets.simulations import correlation_matrix
from srfstudy.study import intervals
from srfstudy.study.paper.methods import METHODS, PAPER_METHODS
from srfstudy.study.paper.published import METRICS, published_errors, title_of
from srfstudy.study.run import Markup, listing, number, span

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


def agreement_sentence(results: pd.DataFrame) -> str:
    """How many published MSEs lie within the range of our splits."""
    ranges = results.groupby(["dataset", "method"])["mse"].agg(["min", "max"])
    cells = ranges.join(
        published_errors("mse").unstack().rename_axis(ranges.index.names).rename("p")
    )
    cells = cells.dropna()
    above, below = (cells["p"] > cells["max"]).sum(), (cells["p"] < cells["min"]).sum()
    return (
        f"Of {len(cells)} published MSEs, {len(cells) - above - below} lie within the range of "
        f"our splits, {above} above it and {below} below it."
    )


def duplicates_table(results: pd.DataFrame) -> pd.DataFrame:
    """MSE under random and grouped splits, for the data sets that have both."""
    both = results[results["dataset"].isin(results["dataset"][results["split"] == "grouped"])]
    named = both.assign(setting=both["dataset"].map(title_of) + ", " + both["split"])
    return error_table(named, "mse", "setting", sorted(named["setting"].unique(), reverse=True))


def duplicates_sentences(results: pd.DataFrame) -> str:
    """What grouping the duplicates does to the forest."""
    errors = results.pivot_table("mse", ["dataset", "split"], "method")
    share = errors["Random Forest"] / errors["Mean"]
    return " ".join(
        f"On {title_of(name)} the forest has {share[name, 'random']:.0%} of the mean's MSE under "
        f"random splits, and {share[name, 'grouped']:.0%} under grouped ones."
        for name, split in share.index
        if split == "grouped"
    )


def dataset_table(datasets: dict[str, Dataset]) -> pd.DataFrame:
    """The size, duplicates and source of each real data set."""
    rows = {
        title_of(name): {
            "Rows": len(data.y),
            "Inputs": data.X.shape[1],
            "Rows that repeat another": len(data.y) - len(set(data.groups)),
            "Read from": data.source,
        }
        for name, data in datasets.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def noise_table(results: pd.DataFrame, other_reading: pd.DataFrame) -> pd.DataFrame:
    """MSE on model (b) at each level of noise, beside the published figure."""
    both = pd.concat([results[results["model"] == "b"], other_reading])
    names = [f"Noise sd {sd:.2g}, variance {sd**2:.2g}" for sd in both["noise_sd"]]
    table = error_table(both.assign(noise=names), "mse", "noise")
    return table.assign(Paper=error_table(other_reading, "mse", "model")[title_of("b"), "paper"])


def both_metrics_table(results: pd.DataFrame, by: str, methods: Sequence[str]) -> pd.DataFrame:
    """`error_table` for MSE and Scaled-MSE, side by side."""
    parts = {name: error_table(results, key, by, methods=methods) for key, name in METRICS.items()}
    return pd.concat(parts, axis=1)


def repair_sentence(seed: int) -> str:
    """What making covariance III positive definite does to its correlations."""
    repaired = correlation_matrix("III", 100, np.random.default_rng(seed))
    return (
        f"The repair shrinks the correlations' standard deviation from {3**-0.5:.2f} to "
        f"{repaired[np.triu_indices(100, 1)].std():.2f}."
    )
