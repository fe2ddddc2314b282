"""Tables and sentences of one of the paper's experiments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from srfstudy.datasets.real import Dataset
from srfstudy.datasets.simulations import correlation_matrix
from srfstudy.study.paper.published import METRICS, published_errors, title_of
from srfstudy.study.paper.tables import error_table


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
