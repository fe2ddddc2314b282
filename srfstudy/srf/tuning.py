"""Choices and predictions on held-out rows, for features that have seen y.

Such features make the ridge's own leave-one-out error far too low, so every fold here learns its
own ridge functions from its own training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.srf.blocks import Advance, fit_block
from srfstudy.srf.smoothers import Smoother

BANDWIDTHS = (4.0, 1.0, 0.4, 0.15)
# In units of p times a feature's variance. The first gives the mean, the last interpolates.
RELATIVE_RIDGES = np.logspace(3, -12, 31)
# The penalty grows with N, so the best ridge hardly depends on it: this many stand in for all.
TUNING_DIRECTIONS = 1200
ENOUGH_HELD_OUT_ROWS = 600
TUNING_ROWS = 20_000
ROWS_TO_DROP = 50  # Held-out rows on which the worst of the bandwidths can be told.


@dataclass(frozen=True)
class Search:
    """Held-out mean squared errors, a row a bandwidth and a column a ridge.

    On the folds that a bandwidth missed by dropping out, it is given the winner's least error.
    """

    bandwidths: Vector
    ridges: Matrix
    errors: Matrix

    @property
    def best(self) -> tuple[float, float]:
        """The bandwidth and ridge with the least error. Ties go to the smoother fit."""
        flat = np.argmin(np.nan_to_num(self.errors, nan=np.inf))
        row, column = np.unravel_index(flat, self.errors.shape)
        return float(self.bandwidths[row]), float(self.ridges[row, column])


def tuning_plan(
    blocks: Sequence[Matrix], held_out: Matrix, rng: np.random.Generator
) -> tuple[list[Matrix], Vector, Matrix]:
    """The leading blocks, the rows, and those rows' folds, that are enough to tune on."""
    rows = np.sort(rng.permutation(held_out.shape[1])[:TUNING_ROWS])
    held_out = held_out[:, rows]
    n_blocks = max(1, TUNING_DIRECTIONS // len(blocks[0]))
    n_folds = np.searchsorted(held_out.sum(axis=1).cumsum(), ENOUGH_HELD_OUT_ROWS) + 1
    return [block[:TUNING_DIRECTIONS] for block in blocks[:n_blocks]], rows, held_out[:n_folds]


def cross_fit(
    blocks: Sequence[Matrix],
    X: Matrix,
    y: Vector,
    held_out: Matrix,
    *,
    smoother: Smoother,
    bandwidth: float,
    ridges: Vector,
    advance: Advance,
    fit_intercept: bool = True,
) -> Matrix:
    """Each block's predictions of rows that it has not seen, shape (n, n_blocks, n_ridges).

    Rows that no fold holds out are NaN.
    """
    predictions = np.full((len(y), len(blocks), len(ridges)), np.nan)
    for out in held_out[held_out.any(axis=1)]:
        X_seen, X_unseen, level = X[~out], X[out], y[~out].mean() if fit_intercept else 0.0
        for k, directions in enumerate(blocks):
            block = fit_block(
                directions,
                X_seen,
                y[~out] - level,
                smoother=smoother,
                bandwidth=bandwidth,
                ridges=ridges,
                advance=advance,
                fit_intercept=fit_intercept,
            )
            predictions[out, k] = level + block.predict(X_unseen)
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
    advance: Advance,
    fit_intercept: bool = True,
    unseen: Matrix | None = None,
) -> Search:
    """Score the blocks' average prediction for each bandwidth and, if `ridge` is None, ridge.

    The bandwidths race: after each fold, the worst so far drops out. `unseen`, of shape
    (n, n_blocks), receives the held-out rows' predictions at the best setting.
    """
    probe = blocks[0][:32] @ X.T
    variances = [smoother(probe, y, h)(probe).var(axis=1).mean() or 1.0 for h in bandwidths]
    ridges = np.outer(X.shape[1] * np.array(variances), RELATIVE_RIDGES)
    if ridge is not None:
        ridges = np.full((len(bandwidths), 1), ridge)

    racing: dict[int, list[Matrix]] = {i: [] for i in range(len(bandwidths))}
    totals = np.zeros(ridges.shape)  # Sums of squared errors.
    drops: dict[int, Vector] = {}  # Every bandwidth's least sum, when this one dropped out.
    for fold, out in enumerate(held_out):
        if len(racing) > 1 and held_out[:fold].sum() >= ROWS_TO_DROP * (len(drops) + 1):
            worst = max(reversed(racing), key=_least(totals).item)
            drops[worst] = _least(totals)
            del racing[worst]
            advance(sum(map(len, blocks)) * (len(held_out) - fold))
        for i, predictions in racing.items():
            predicted = cross_fit(
                blocks, X, y, out[None],
                smoother=smoother, bandwidth=bandwidths[i], ridges=ridges[i], advance=advance,
                fit_intercept=fit_intercept,
            )[out]  # fmt: skip
            predictions.append(predicted)
            totals[i] += np.sum((predicted.mean(axis=1) - y[out, None]) ** 2, axis=0)

    winner = min(racing, key=_least(totals).item)
    for i, then in drops.items():
        totals[i] += _least(totals)[winner] - then[winner]
    if unseen is not None:
        best = np.argmin(np.nan_to_num(totals[winner], nan=np.inf))
        for out, predicted in zip(held_out, racing[winner], strict=True):
            unseen[out] = predicted[:, :, best]
    return Search(np.array(bandwidths), ridges, totals / held_out.sum())


def _least(errors: Matrix) -> Vector:
    return np.nan_to_num(errors, nan=np.inf).min(axis=1)
