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


@dataclass(frozen=True)
class Search:
    """Held-out mean squared errors, a row a bandwidth and a column a ridge."""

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
    for out in held_out:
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
) -> Search:
    """Score the blocks' average prediction for each bandwidth and, if `ridge` is None, ridge."""
    scored = held_out.any(axis=0)
    probe = blocks[0][:32] @ X.T
    grids, errors = [], []
    for bandwidth in bandwidths:
        variance = smoother(probe, y, bandwidth)(probe).var(axis=1).mean() or 1.0
        ridges = X.shape[1] * variance * RELATIVE_RIDGES if ridge is None else np.array([ridge])
        predictions = cross_fit(
            blocks, X, y, held_out,
            smoother=smoother, bandwidth=bandwidth, ridges=ridges, advance=advance,
            fit_intercept=fit_intercept,
        )  # fmt: skip
        grids.append(ridges)
        errors.append(np.mean((predictions[scored].mean(axis=1) - y[scored, None]) ** 2, axis=0))
    return Search(np.array(bandwidths), np.array(grids), np.array(errors))
