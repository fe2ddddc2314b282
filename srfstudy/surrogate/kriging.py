"""Kriging: the limit of weighted features, with every weight set by the marginal likelihood."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.surrogate import product_kernel
from srfstudy.surrogate.likelihood import JITTER, Hyperparameters, Likelihood
from srfstudy.surrogate.warps import InputScores, OutputWarp, bent

MOST_LEARNING_ROWS, MOST_ROWS = 500, 3000
SEARCH_STEPS, REFIT_STEPS = 80, 30
# On a grid a simple function is fitted exactly at any length scale, and the likelihood then picks
# the scale by its rounding error. This much added noise makes it judge the shape instead.
GRID_NOISE = 1e-3
BATCH_ROWS = 256  # Their covariances with the runs stay in the cache.


class Kriging:
    """A Gaussian process fitted to runs in random order, whose `y` is about standardised.

    The first 500 runs set the hyperparameters, and the first 3,000 are conditioned on. `like`, a
    fit to nearly the same runs, gives the search its start. `cost` is minus the log posterior
    density, for each run.
    """

    def __init__(
        self, X: Matrix, y: Vector, scores: InputScores, *, rough: bool, on_grid: bool,
        like: "Kriging | None" = None,
    ) -> None:  # fmt: skip
        X, y, self._scores, self.rough = X[:MOST_ROWS], y[:MOST_ROWS], scores, rough
        y = y + on_grid * GRID_NOISE * np.random.default_rng(0).uniform(-1, 1, len(y))
        ends = min(y.min(), -1e-6), max(y.max(), 1e-6)
        whole = Likelihood(scores(X), y, ends, scores.straight, rough, 2 * on_grid * GRID_NOISE)
        first = slice(MOST_LEARNING_ROWS)
        part = replace(whole, scores=whole.scores[:, first].copy(), y=y[first])
        if like is None:
            found = [part.search(start, SEARCH_STEPS) for start in part.starts()[rough:]]
            cost, h = min(found, key=lambda pair: pair[0])
        else:
            margins = np.log(
                np.maximum([ends[0] - like._warp.low, like._warp.high - ends[1]], 1e-9)
            )
            start = like._h._replace(shared=np.append(like._h.shared[:2], margins))
            cost, h = part.search(start, REFIT_STEPS)
        self._h: Hyperparameters = h
        self.cost = cost / len(part.y)
        self._warp: OutputWarp = whole.warp(self._h)
        self._warped = bent(whole.scores, self._h.bend)[0]
        self._factor = whole.factorise(self._h, self._warped)[0]
        latent = self._warp(y)
        self._dual = cho_solve((self._factor, False), latent)
        self._variance = latent @ self._dual / len(y)

    def predict(self, X: Matrix) -> Vector:
        """The output, averaged over its noise."""
        latent = np.concatenate([self._cross(X[rows])[1] @ self._dual for rows in _batches(X)])
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)
        noise = np.sqrt(self._variance * np.exp(self._h.shared[1]))
        return self._warp.inverse(latent[:, None] + noise * nodes) @ weights / weights.sum()

    def spread(self, X: Matrix) -> Vector:
        """Half the width of the central 68% of a new run's predictive distribution."""
        h, spreads = self._h, []
        for rows in _batches(X):
            warped, K = self._cross(X[rows])
            prior = 2 + h.weights[1].sum() + np.exp(h.shared[0]) * (warped**2).sum(axis=0)
            known = solve_triangular(self._factor, K.T, trans="T", check_finite=False)
            left = np.maximum(prior - (known**2).sum(axis=0), JITTER * prior) + np.exp(h.shared[1])
            ends = K @ self._dual + np.outer([-1, 1], np.sqrt(self._variance * left))
            spreads.append(np.ptp(self._warp.inverse(ends), axis=0) / 2)
        return np.maximum(np.concatenate(spreads), 1e-12)

    def _cross(self, X: Matrix) -> tuple[Matrix, Matrix]:
        h = self._h
        warped, scale = bent(self._scores(X), h.bend)[0], np.exp(h.log_scale)[:, None]
        K = product_kernel.cross(warped * scale, self._warped * scale, *h.weights, self.rough)
        K += 1 + np.exp(h.shared[0]) * warped.T @ self._warped
        return warped, K


def _batches(X: Matrix) -> list[slice]:
    return list(chunks(len(X), BATCH_ROWS))
