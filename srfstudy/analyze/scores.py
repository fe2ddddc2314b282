"""Scores, importances and coverage from held-out rows, with 95% intervals.

The intervals treat groups, not rows, as independent. They hold the fitted models fixed, so they
leave out the variation that another training sample would bring.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.analyze.methods import ADAPTIVE, MEAN, Target
from srfstudy.analyze.validation import COVERAGES, HeldOut

SMALLEST_IMPORTANCE = 0.005
_CONFIDENCE_BINS = (0.6, 0.8, 0.95)


def mean_and_margin(values: Matrix, groups: Vector) -> tuple[Vector, Vector]:
    """Column means, and the half-widths of their cluster-robust t intervals."""
    mean = values.mean(axis=0)
    sums = pd.DataFrame(values - mean).groupby(groups).sum().to_numpy()
    n_groups = len(sums)
    if n_groups < 2:
        return mean, np.full_like(mean, np.nan)
    error = np.sqrt((sums**2).sum(axis=0) * n_groups / (n_groups - 1)) / len(values)
    return mean, stats.t.ppf(0.975, n_groups - 1) * error


def share(hits: Vector, groups: Vector) -> tuple[float, float, float]:
    """A proportion and its Wilson interval, on the number of rows that the groups are worth."""
    (rate,), (margin,) = mean_and_margin(hits[:, None].astype(float), groups)
    z = stats.norm.ppf(0.975)
    size = min(len(hits), rate * (1 - rate) * (z / margin) ** 2) if margin > 0 else len(set(groups))
    centre = (rate + z**2 / (2 * size)) / (1 + z**2 / size)
    half = z * np.sqrt(rate * (1 - rate) / size + (z / (2 * size)) ** 2) / (1 + z**2 / size)
    return rate, max(0.0, centre - half), min(1.0, centre + half)


def score_table(predictions: Mapping[str, Matrix], target: Target, groups: Vector) -> pd.DataFrame:
    """A row for each method, the best first.

    ``behind_best`` is true where the interval of the paired difference in loss is above zero.
    """
    losses = np.column_stack([target.losses(predicted) for predicted in predictions.values()])
    mean, margin = mean_and_margin(losses, groups)
    # Losses are positive and skewed, so their interval is formed on the log scale.
    factor = np.exp(np.divide(margin, mean, out=np.zeros_like(mean), where=mean > 0))
    bounds = np.column_stack([mean, mean / factor, mean * factor])
    table = pd.DataFrame({"method": list(predictions)})
    if target.classes:
        table[["brier", "brier_low", "brier_high"]] = bounds.clip(max=2)
        table[["accuracy", "accuracy_low", "accuracy_high"]] = [
            share(predicted.argmax(axis=1) == target.values, groups)
            for predicted in predictions.values()
        ]
    else:
        table[["rmse", "rmse_low", "rmse_high"]] = np.sqrt(bounds)
        table["r2"] = 1 - mean / target.values.var()
    gap, gap_margin = mean_and_margin(losses - losses[:, [mean.argmin()]], groups)
    table["behind_best"] = gap > gap_margin
    return table.iloc[np.argsort(mean, kind="stable")].reset_index(drop=True)


def importance_table(
    held_out: HeldOut, target: Target, groups: Vector, inputs: Sequence[str]
) -> pd.DataFrame:
    """A row for each input, the most important first, in units of the mean's loss."""
    unit = target.losses(held_out.predictions[MEAN]).mean()
    mean, margin = mean_and_margin(held_out.loss_increases / unit, groups)
    table = pd.DataFrame(
        {"column": inputs, "importance": mean, "low": mean - margin, "high": mean + margin}
    )
    table["matters"] = (table["low"] > 0) & (mean >= SMALLEST_IMPORTANCE)
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def coverage_table(held_out: HeldOut, target: Target, groups: Vector) -> pd.DataFrame:
    """How often adaptive SRF was right, against how often it said that it would be.

    A row is an interval's level or, for classes, a band of the chosen class's probability.
    """
    if target.classes:
        probabilities = held_out.predictions[ADAPTIVE]
        stated, hits = probabilities.max(axis=1), probabilities.argmax(axis=1) == target.values
        bands = np.digitize(stated, _CONFIDENCE_BINS)
        rows = [
            (stated[band].mean(), *share(hits[band], groups[band]), band.sum())
            for band in (bands == value for value in np.unique(bands))
        ]
    else:
        levels = zip(COVERAGES, held_out.covered.T, strict=True)
        rows = [(level, *share(hits, groups), len(hits)) for level, hits in levels]
    return pd.DataFrame(rows, columns=["stated", "observed", "low", "high", "rows"])
