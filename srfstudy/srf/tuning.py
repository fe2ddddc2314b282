"""Choices and predictions on held-out rows, for features that have seen y.

Such features make the ridge's own leave-one-out error far too low, so every fold here learns its
own ridge functions from its own training rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.srf.blocks import Block, fit_block
from srfstudy.srf.far_values import truncated
from srfstudy.srf.smoothers import Smoother

BANDWIDTHS = (4.0, 1.0, 0.4, 0.15)  # In sds of a projection, from nearly a line to a rough curve.
# In units of p times a feature's variance. The first gives the mean, the last interpolates.
RELATIVE_RIDGES = np.logspace(3, -12, 31)
# The penalty grows with N, so the best ridge hardly depends on it: this many stand in for all.
TUNING_DIRECTIONS = 1200
PROBE_DIRECTIONS = 32  # Their features' variance sets the unit of the ridges.
ENOUGH_HELD_OUT_ROWS = 600  # The search takes no further fold once it has held out this many.
TOLERANCE = 0.02  # The share of the squared error that ``n_directions="auto"`` gives up.
TUNING_ROWS = 20_000  # A longer table is tuned on a sample of this size.
ROWS_TO_DROP = 50  # Held-out rows on which the worst of the bandwidths can be told.

BlockFitter = Callable[[Matrix, Matrix, Vector], Block]  # Takes directions, X and y.


@dataclass(frozen=True)
class Search:
    """The settings that were tried, and their mean squared errors on held-out rows.

    In those errors, a target far from all the others is pulled in.

    Attributes
    ----------
    bandwidths : ndarray of shape (n_bandwidths,)
    ridges : ndarray of shape (n_bandwidths, n_ridges)
    fold_errors : ndarray of shape (n_folds, n_bandwidths, n_ridges)
        NaN on the folds after a bandwidth dropped out of the race.
    errors : ndarray of shape (n_bandwidths, n_ridges)
        Over all the folds, and so NaN for a bandwidth that dropped out.
    """

    bandwidths: Vector
    ridges: Matrix
    fold_errors: Matrix
    errors: Matrix

    @property
    def best(self) -> tuple[float, float]:
        """The bandwidth and ridge with the least error. Ties go to the smoother fit."""
        row, column = _least(self.errors)
        return float(self.bandwidths[row]), float(self.ridges[row, column])


def tuning_rows(n_samples: int, rng: np.random.Generator) -> Vector:
    """A sample of the rows that is enough to tune on."""
    return np.sort(rng.permutation(n_samples)[:TUNING_ROWS])


def tuning_blocks(blocks: Sequence[Matrix]) -> list[Matrix]:
    """The leading blocks, which are enough to tune on."""
    n_blocks = max(1, TUNING_DIRECTIONS // len(blocks[0]))
    return [block[:TUNING_DIRECTIONS] for block in blocks[:n_blocks]]


def ridge_grid(
    directions: Matrix, X: Matrix, y: Vector, smoother: Smoother, bandwidth: float
) -> Vector:
    """Ridges that span the whole path, from the mean to interpolation."""
    variance = feature_variance(directions, X, y, smoother, bandwidth) or 1.0
    return X.shape[1] * variance * RELATIVE_RIDGES


def feature_variance(
    directions: Matrix, X: Matrix, y: Vector, smoother: Smoother, bandwidth: float
) -> float:
    """The mean variance of a feature, from the first few directions."""
    projections = directions[:PROBE_DIRECTIONS] @ X.T
    features = smoother(projections, y, bandwidth)(projections)
    return float(features.var(axis=1).mean())


def predict_fold(
    fit: BlockFitter, blocks: Sequence[Matrix], X: Matrix, y: Vector, out: Vector
) -> Matrix:
    """Each block's predictions of the rows `out` from the others: (n_out, n_blocks, n_ridges)."""
    seen, unseen = (X[~out], y[~out]), X[out]
    return np.stack([fit(directions, *seen).predict(unseen) for directions in blocks], axis=1)


def cross_fit(
    fit: BlockFitter, blocks: Sequence[Matrix], X: Matrix, y: Vector, held_out: Matrix
) -> Matrix:
    """Each block's held-out predictions at one ridge, (n, n_blocks); NaN where no fold has any."""
    predictions = np.full((len(y), len(blocks)), np.nan)
    for out in held_out[held_out.any(axis=1)]:
        predictions[out] = predict_fold(fit, blocks, X, y, out)[:, :, 0]
    return predictions


def search(
    blocks: Sequence[Matrix],
    X: Matrix,
    y: Vector,
    held_out: Matrix,
    *,
    smoother: Smoother,
    bandwidths: Sequence[float],
    ridge: float | None,
    fit_intercept: bool = True,
) -> tuple[Search, Matrix]:
    """Score the blocks' average prediction for each bandwidth and, if `ridge` is None, ridge.

    The bandwidths race: after each fold, the worst so far drops out. Only as many folds are used
    as hold out enough rows. Also returns what `cross_fit` gives on those, at the best setting.
    """
    held_out = held_out[held_out.any(axis=1)]
    sizes = held_out.sum(axis=1)
    sizes = sizes[: np.searchsorted(sizes.cumsum(), ENOUGH_HELD_OUT_ROWS) + 1]
    ridges = np.array(
        [[ridge] if ridge else ridge_grid(blocks[0], X, y, smoother, h) for h in bandwidths]
    )
    fit = partial(fit_block, smoother=smoother, fit_intercept=fit_intercept)

    # A far target's error would decide each choice. So any value between it and its truncation
    # counts as right. For the other rows, the two are equal.
    lowest, highest = np.sort([y, truncated(y)], axis=0)
    racing: dict[int, list[Matrix]] = {i: [] for i in range(len(bandwidths))}
    fold_errors = np.full((len(sizes), *ridges.shape), np.nan)
    for fold, out in enumerate(held_out[: len(sizes)]):
        n_dropped = len(bandwidths) - len(racing)
        if len(racing) > 1 and sizes[:fold].sum() >= ROWS_TO_DROP * (n_dropped + 1):
            so_far = np.tensordot(sizes[:fold], fold_errors[:fold], 1)
            # Reversed, so that on equal errors the narrower bandwidth drops out.
            del racing[max(reversed(racing), key=lambda i: np.nanmin(so_far[i]))]
        for i, predictions in racing.items():
            fit_i = partial(fit, bandwidth=bandwidths[i], ridges=ridges[i])
            predictions.append(predict_fold(fit_i, blocks, X, y, out))
            average = predictions[-1].mean(axis=1)
            residuals = average - average.clip(lowest[out, None], highest[out, None])
            fold_errors[fold, i] = np.mean(residuals**2, axis=0)

    errors = np.average(fold_errors, axis=0, weights=sizes)
    winner, best = _least(errors)
    unseen = np.full((len(y), len(blocks)), np.nan)
    for out, predicted in zip(held_out, racing[winner], strict=False):
        unseen[out] = predicted[:, :, best]
    return Search(np.array(bandwidths), ridges, fold_errors, errors), unseen


def blocks_needed(
    fit: BlockFitter, blocks: Sequence[Matrix], X: Matrix, y: Vector, out: Vector, first: Vector
) -> int:
    """How many of the blocks bring their average within `TOLERANCE` of its error in the limit.

    Blocks are independent draws, so the average of k has the error ``limit + variance / k``, as a
    forest of k trees has (Breiman, 2001). Two blocks' predictions of the rows `out` give both
    terms. `first` holds those of the first block.
    """
    if len(blocks) == 1:
        return 1
    second = predict_fold(fit, blocks[1:2], X, y, out)[:, 0, 0]
    variance = np.mean((first - second) ** 2) / 2
    # The two blocks' own errors are independent, so their product keeps only the shared part.
    limit = np.mean((y[out] - first) * (y[out] - second))
    counts = np.arange(1, len(blocks))
    too_few = variance / counts > TOLERANCE * limit
    return 1 + int(too_few.sum())


def _least(errors: Matrix) -> tuple[int, int]:
    return divmod(int(np.nanargmin(errors)), errors.shape[1])
