"""Summaries of replications, with their intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

from srfstudy._numerics.arrays import Vector

TRIMMED_SHARE = 0.05
N_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value and the ends of its interval."""

    value: float
    low: float
    high: float


def _mean_of_best(errors: Vector) -> Vector:
    n = errors.shape[-1]
    return np.sort(errors)[..., : n - int(TRIMMED_SHARE * n)].mean(axis=-1)


def _resample(values: Vector) -> Vector:
    return np.random.default_rng(0).choice(values, (N_RESAMPLES, len(values)))


def trimmed_mean(errors: ArrayLike) -> Estimate:
    """The mean without the worst 5%, as in the paper, with a 95% bootstrap interval."""
    values = np.asarray(errors, dtype=float)
    low, high = np.quantile(_mean_of_best(_resample(values)), [0.025, 0.975])
    return Estimate(float(_mean_of_best(values)), low, high)


def median(errors: ArrayLike) -> Estimate:
    """The median, with a 95% bootstrap interval."""
    values = np.asarray(errors, dtype=float)
    low, high = np.quantile(np.median(_resample(values), axis=1), [0.025, 0.975])
    return Estimate(float(np.median(values)), low, high)


def mean(values: ArrayLike, *, alpha: float = 0.05, overlap: float = 0.0) -> Estimate:
    """The mean, with a t interval of level ``1 - alpha``.

    For splits of one table, `overlap` is the ratio of test to training rows. The variance of the
    mean is then ``(1 / J + overlap) s^2`` (Nadeau and Bengio), which more splits cannot remove.
    """
    sample = DescrStatsW(np.asarray(values, dtype=float))
    if sample.nobs < 2:
        return Estimate(sample.mean, -np.inf, np.inf)
    error = sample.std_mean * np.sqrt(1 + overlap * sample.nobs)
    margin = stats.t.isf(alpha / 2, sample.nobs - 1) * error
    return Estimate(sample.mean, sample.mean - margin, sample.mean + margin)


def paired_ratio(
    top: ArrayLike, bottom: ArrayLike, *, alpha: float = 0.05, overlap: float = 0.0
) -> Estimate:
    """The geometric mean of ``top / bottom``, from the `mean` of the untrimmed log-ratios."""
    logs = mean(np.log(np.asarray(top) / np.asarray(bottom)), alpha=alpha, overlap=overlap)
    with np.errstate(over="ignore"):
        return Estimate(*map(float, np.exp(logs)))
