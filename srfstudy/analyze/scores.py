"""Scores, importances and coverage from held-out rows, with 95% intervals.

The intervals treat groups, not rows, as independent. They hold the fitted models fixed, so they
leave out the variation that another training sample would bring.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.analyze.methods import ADAPTIVE, MEAN, Target
from srfstudy.analyze.validation import COVERAGES, HeldOut
from srfstudy.study import intervals

SMALLEST_IMPORTANCE = 0.005
# A forest's probability or rate of exactly 0 would make a logarithmic score infinite.
SMALLEST_PROBABILITY = 1e-6
_CONFIDENCE_BINS = (0.6, 0.8, 0.95)
_PROBABILITY_BINS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)


def mean_and_margin(
    values: Matrix, groups: Vector, weights: Vector | None = None, alpha: float = 0.05
) -> tuple[Vector, Vector]:
    """Column means, and the half-widths of their cluster-robust t intervals."""
    weights = np.ones(len(values)) if weights is None else weights / weights.mean()
    mean = np.average(values, axis=0, weights=weights)
    sums = pd.DataFrame(weights[:, None] * (values - mean)).groupby(groups).sum().to_numpy()
    deviations = sums.T * len(sums) / len(values)  # A replication of the mean for each group.
    return mean, np.array([intervals.mean(each, alpha=alpha).high for each in deviations])


def share(
    hits: Vector, groups: Vector, weights: Vector | None = None
) -> tuple[float, float, float]:
    """A proportion and its Wilson interval, on the number of rows that the groups are worth."""
    (rate,), (margin,) = mean_and_margin(hits[:, None].astype(float), groups, weights)
    z = stats.norm.ppf(0.975)
    is_estimated = 0 < margin < np.inf and 0 < hits.sum() < len(hits)
    size = min(len(hits), rate * (1 - rate) * (z / margin) ** 2) if is_estimated else len({*groups})
    centre = (rate + z**2 / (2 * size)) / (1 + z**2 / size)
    half = z * np.sqrt(rate * (1 - rate) / size + (z / (2 * size)) ** 2) / (1 + z**2 / size)
    return rate, max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))


def score_table(
    predictions: Mapping[str, Matrix], target: Target, groups: Vector, folds: Vector | None = None
) -> pd.DataFrame:
    """A row for each method, the best first."""
    weights = target.score_weights
    losses = np.column_stack([target.losses(predicted) for predicted in predictions.values()])
    mean, margin = mean_and_margin(losses, groups, weights)
    # Losses are positive and skewed, so their interval is formed on the log scale.
    factor = np.exp(np.divide(margin, mean, out=np.zeros_like(mean), where=mean > 0))
    bounds = np.column_stack([mean, mean / factor, mean * factor])
    table = pd.DataFrame({"method": list(predictions)})
    if target.classes:
        table[["brier", "brier_low", "brier_high"]] = bounds.clip(max=2)
        table[["accuracy", "accuracy_low", "accuracy_high"]] = [
            share(predicted.argmax(axis=1) == target.values, groups, weights)
            for predicted in predictions.values()
        ]
    else:
        table[["rmse", "rmse_low", "rmse_high"]] = np.sqrt(bounds)
        table["r2"] = 1 - mean / (np.cov(target.values, aweights=weights, ddof=0) or np.nan)
    table["behind_best"] = _behind_best(losses, target, groups, len(set(predictions) - {MEAN}))
    if target.classes:
        table["roc_auc"] = [roc_auc(each, target, folds) for each in predictions.values()]
        table["log_loss"] = [_log_loss(each, target) for each in predictions.values()]
    elif target.is_counts:
        table["deviance"] = [_deviance(each[:, 0], target.values) for each in predictions.values()]
    return table.iloc[np.argsort(mean, kind="stable")].reset_index(drop=True)


def _behind_best(losses: Matrix, target: Target, groups: Vector, n_rivals: int) -> Vector:
    """Whether the interval of each method's log ratio of mean loss to the best's is above 0.

    On that scale, a tiny error differs clearly from a large one even if few rows cause it.
    """
    weights = target.score_weights
    # What no data resolve: half of one wrong class, or rounding.
    floor = 1 / len(losses) if target.classes else 1e-24 * np.mean(target.values**2) + 1e-300
    means = np.average(losses + floor, axis=0, weights=weights)
    relative, best = (losses + floor) / means, means.argmin()
    alpha = _pairwise_level(max(2, n_rivals))
    margin = mean_and_margin(relative - relative[:, [best]], groups, weights, alpha)[1]
    return np.log(means / means[best]) > margin + 1e-12


@cache
def _pairwise_level(n_methods: int) -> float:
    """Tukey's level for one pair, at which any of all pairs errs in 5% of tables."""
    return 2 * stats.norm.sf(stats.studentized_range.ppf(0.95, n_methods, np.inf) / np.sqrt(2))


def roc_auc(probabilities: Matrix, target: Target, folds: Vector | None = None) -> float:
    """The mean over classes of the area under the ROC curve of each against the rest.

    Rows are ranked within their fold: across folds, even the classes' shares would differ.
    """
    folds = np.zeros(len(target)) if folds is None else folds
    weights, areas = target.score_weights, []
    for truth, stated in zip(target.truth.T, probabilities.T, strict=True):
        masks = [m for m in (folds == fold for fold in np.unique(folds)) if np.ptp(truth[m])]
        if masks:
            parts = [roc_auc_score(truth[m], stated[m], sample_weight=weights[m]) for m in masks]
            areas.append(np.average(parts, weights=[truth[m].var() * m.sum() for m in masks]))
    return float(np.mean(areas)) if areas else np.nan


def ranks_clearly(held_out: HeldOut, target: Target) -> bool:
    """Whether adaptive SRF's ROC AUC is clearly above 0.5, by Mann and Whitney's test.

    It shows skill on a rare class, where the Brier score hardly can.
    """
    if not target.classes:
        return False
    sizes = pd.Series(held_out.units).groupby(target.values).nunique()
    error = np.sqrt((1 / sizes.min() + 1 / sizes.max()) / 12)
    area = roc_auc(held_out.predictions[ADAPTIVE], target, held_out.folds)
    return bool(area > 0.5 + stats.norm.ppf(0.995) * error)


def _log_loss(probabilities: Matrix, target: Target) -> float:
    stated = probabilities[np.arange(len(target)), target.values].clip(min=SMALLEST_PROBABILITY)
    return float(np.average(-np.log(stated), weights=target.score_weights))


def _deviance(expected: Vector, counts: Vector) -> float:
    return float(2 * special.kl_div(counts, expected.clip(min=SMALLEST_PROBABILITY)).mean())


def importance_table(
    held_out: HeldOut,
    target: Target,
    groups: Vector,
    inputs: Sequence[str],
    *,
    strict: bool = False,
) -> pd.DataFrame:
    """A row for each input, the most important first, in units of the mean's loss.

    A model can lean on an input and learn nothing from it, so none matters unless the model beats
    the mean. If `strict`, as a few settings call for, it must do so clearly, and the intervals
    hold for all inputs at once.
    """
    weights = target.score_weights
    losses = np.column_stack([target.losses(held_out.predictions[m]) for m in (MEAN, ADAPTIVE)])
    unit, own = np.average(losses, axis=0, weights=weights)
    has_skill = _behind_best(losses, target, groups, 2)[0] if strict else own < unit
    alpha = 0.05 / len(inputs) if strict else 0.05
    mean, margin = mean_and_margin(held_out.loss_increases / (unit or 1), groups, weights, alpha)
    table = pd.DataFrame(
        {"column": inputs, "importance": mean, "low": mean - margin, "high": mean + margin}
    )
    has_skill = has_skill or ranks_clearly(held_out, target)
    table["matters"] = (table["low"] > 0) & (mean >= SMALLEST_IMPORTANCE) & has_skill
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def coverage_table(held_out: HeldOut, target: Target, groups: Vector) -> pd.DataFrame:
    """How often adaptive SRF was right, against how often it said that it would be.

    A row is an interval's level or, for classes, a band of the chosen class's probability.
    """
    if target.classes:
        probabilities = held_out.predictions[ADAPTIVE]
        stated, hits = probabilities.max(axis=1), probabilities.argmax(axis=1) == target.values
        return _in_bands(stated, hits, _CONFIDENCE_BINS, groups, target.score_weights)
    levels = zip(COVERAGES, held_out.covered.T, strict=True)
    rows = [(level, *share(hits, groups), len(hits)) for level, hits in levels]
    return pd.DataFrame(rows, columns=["stated", "observed", "low", "high", "rows"])


def calibration_table(held_out: HeldOut, target: Target, code: int) -> pd.DataFrame:
    """How often a class occurred, in bands of the probability that adaptive SRF gave it."""
    stated, hits = held_out.predictions[ADAPTIVE][:, code], target.values == code
    return _in_bands(stated, hits, _PROBABILITY_BINS, held_out.units, target.score_weights)


def _in_bands(
    stated: Vector, hits: Vector, edges: Sequence[float], groups: Vector, weights: Vector
) -> pd.DataFrame:
    bands = np.digitize(stated, edges)
    rows = [
        (np.average(stated[m], weights=weights[m]), *share(hits[m], groups[m], weights[m]), m.sum())
        for m in (bands == value for value in np.unique(bands))
    ]
    return pd.DataFrame(rows, columns=["stated", "observed", "low", "high", "rows"])


def confusion_table(probabilities: Matrix, target: Target) -> pd.DataFrame:
    """Counts of rows, by observed class down and by likeliest class across."""
    chosen = np.eye(len(target.classes), dtype=int)[probabilities.argmax(axis=1)]
    return pd.DataFrame(target.truth.astype(int).T @ chosen, target.classes, target.classes)


def widening(held_out: HeldOut, target: Target, coverage: float) -> float:
    """The least factor, 1 or more, by which the intervals had to grow to reach `coverage`."""
    centre = held_out.predictions[ADAPTIVE][:, 0]
    lower, upper = held_out.bounds[:, COVERAGES.index(coverage)].T
    reach = np.where(target.values > centre, upper - centre, centre - lower)
    needed = abs(target.values - centre)[reach > 0] / reach[reach > 0]
    return max(1.0, float(np.quantile(needed, coverage, method="higher"))) if len(needed) else 1.0
