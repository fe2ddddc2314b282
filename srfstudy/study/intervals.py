"""Summaries of replications, with their intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

TRIMMED_SHARE = 0.05


class Estimate(NamedTuple):
    """A value and the ends of its interval."""

    value: float
    low: float
    high: float


def trimmed_mean(errors: ArrayLike, share: float = TRIMMED_SHARE) -> Estimate:
    """The mean without the worst `share`, 5% in the paper, with a 95% t interval.

    Its standard error comes from the winsorised values. The interval of positive errors is
    formed on the log scale, since they are skewed. One value gives no interval.
    """
    values = np.sort(np.asarray(errors, dtype=float))
    kept = values[: len(values) - int(share * len(values))]
    value = float(kept.mean())
    if len(kept) < 2:
        return Estimate(value, -np.inf, np.inf)
    error = stats.sem(np.minimum(values, kept[-1])) * len(values) / len(kept)
    margins = stats.t.ppf([0.025, 0.975], len(kept) - 1) * error
    return Estimate(value, *(value * np.exp(margins / value) if kept[0] > 0 else value + margins))


def median(errors: ArrayLike) -> Estimate:
    """The median, with an exact 95% interval of order statistics, which takes six values."""
    values = np.asarray(errors, dtype=float)
    low, high = stats.quantile_test(values).confidence_interval(0.95)
    return Estimate(float(np.median(values)), *((low, high) if low <= high else (-np.inf, np.inf)))


def mean(values: ArrayLike, *, alpha: float = 0.05, overlap: float = 0.0) -> Estimate:
    """The mean, with a t interval of level ``1 - alpha``.

    For splits of one table, `overlap` is the ratio of test to training rows. The variance of the
    mean is then ``(1 / J + overlap) s^2`` (Nadeau and Bengio), which more splits cannot remove.
    """
    sample = np.asarray(values, dtype=float)
    value = float(sample.mean())
    if len(sample) < 2:
        return Estimate(value, -np.inf, np.inf)
    error = sample.std(ddof=1) / len(sample) ** 0.5 * np.sqrt(1 + overlap * len(sample))
    margin = stats.t.isf(alpha / 2, len(sample) - 1) * error
    return Estimate(value, value - margin, value + margin)


def paired_ratio(
    top: ArrayLike, bottom: ArrayLike, *, alpha: float = 0.05, overlap: float = 0.0
) -> Estimate:
    """The geometric mean of ``top / bottom``, from the `mean` of the untrimmed log-ratios."""
    logs = mean(np.log(np.asarray(top) / np.asarray(bottom)), alpha=alpha, overlap=overlap)
    with np.errstate(over="ignore"):
        return Estimate(*map(float, np.exp(logs)))
