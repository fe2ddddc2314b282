"""The inputs' law: a table of quantiles for each input, joined by a Gaussian copula."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr, ndtri
from scipy.stats import qmc, rankdata

from srfstudy._numerics.arrays import Matrix, Vector

SCORES = np.linspace(-6, 6, 4097)  # Normal scores: 1e-9 of the mass lies beyond each end.
FALSE_ALARMS = 0.005  # How often an independent sample may be given a copula.


def normal_points(n_points: int, n_columns: int, seed: int | np.integer) -> Matrix:
    """Scrambled Sobol' points as standard normal scores. `n_points` is a power of two."""
    return ndtri(qmc.Sobol(n_columns, seed=seed).random(n_points) + 2.0**-31)


@dataclass(frozen=True)
class Marginal:
    """One input's distribution, as an increasing function of a standard normal score.

    A continuous input has `values` at `scores`. A discrete one takes each of `values` up to that
    one's score; they are positions in its `labels`, if it has any. An `estimated` distribution is
    the sample's.
    """

    values: Vector
    scores: Vector
    discrete: bool
    estimated: bool = False
    labels: tuple = ()

    @classmethod
    def of_sample(cls, column: Vector) -> Self:
        """The column's own distribution: discrete if its values are whole, or mostly recur."""
        values, counts = np.unique(column, return_counts=True)
        discrete = 2 * len(values) <= len(column) or not (values % 1).any()
        shares = (np.cumsum(counts) - (0 if discrete else counts / 2)) / len(column)
        return cls(values, ndtri(shares), discrete, estimated=True)

    def __call__(self, scores: Vector) -> Vector:
        """The input's values at these normal scores."""
        if self.discrete:
            return self.values[np.searchsorted(self.scores[:-1], scores)]
        return np.interp(scores, self.scores, self.values)

    def quadrature(self) -> tuple[Vector, Vector]:
        """Nodes and weights that integrate under the distribution."""
        if self.discrete and len(self.values) <= 512:
            return self.values, np.diff(ndtr(self.scores[:-1]), prepend=0, append=1)
        scores = SCORES[::16]  # The trapezoidal rule converges geometrically on the whole line.
        weights = np.exp(-(scores**2) / 2)
        return self(scores), weights / weights.sum()


@dataclass(frozen=True)
class JointLaw:
    """Inputs are their marginals of normal scores, which have this correlation matrix.

    `ranks` gives each input's coordinate of the Sobol' points, whose first ones are the most even.
    """

    marginals: list[Marginal]
    correlation: Matrix
    ranks: Vector

    @property
    def linked(self) -> Vector:
        """A mask of the inputs that depend on another."""
        return np.count_nonzero(self.correlation, axis=0) > 1

    @property
    def estimated(self) -> Vector:
        """A mask of the inputs whose distribution is the sample's."""
        return np.array([marginal.estimated for marginal in self.marginals])

    def correlate(self, white: Matrix) -> Matrix:
        """Normal scores, from independent ones."""
        return white[:, self.ranks] @ np.linalg.cholesky(self.correlation).T

    def values(self, scores: Matrix) -> Matrix:
        """The inputs at these normal scores."""
        return np.column_stack([f(z) for f, z in zip(self.marginals, scores.T, strict=True)])

    def sample(self, n_points: int, seed: int) -> Matrix:
        """Quasi-random rows of inputs."""
        return self.values(self.correlate(normal_points(n_points, len(self.marginals), seed)))

    def redrawn(self, scores: Matrix, fresh: Matrix, masks: Matrix) -> Matrix:
        """The inputs with each mask's columns drawn anew, given the others: (rows, masks, inputs).

        The new columns keep the residuals that those of `fresh` have about their regression.
        """
        mixed = np.where(masks, self.values(fresh)[:, None], self.values(scores)[:, None])
        R, linked = self.correlation, self.linked
        for place in np.flatnonzero((masks & linked).any(axis=1) & (~masks & linked).any(axis=1)):
            kept = np.flatnonzero(linked & ~masks[place])
            new = np.flatnonzero(linked & masks[place])
            slopes = np.linalg.solve(R[np.ix_(kept, kept)], R[np.ix_(kept, new)])
            moved = fresh[:, new] + (scores - fresh)[:, kept] @ slopes
            for i, column in zip(new, moved.T, strict=True):
                mixed[:, place, i] = self.marginals[i](column)
        return mixed

    def bootstrap(self, scores: Matrix, n_runs: int, n_draws: int, seed: int) -> Matrix:
        """How other samples of `n_runs` would change each point's weight: (n_points, n_draws).

        This is a bootstrap of the estimated marginals, to first order and by bins of equal mass.
        """
        n_bins, rng = max(len(scores) // 128, 4), np.random.default_rng(seed)
        changes = np.zeros((len(scores), n_draws))
        for i in np.flatnonzero(self.estimated):
            masses = rng.normal(scale=np.sqrt(n_bins / n_runs), size=(n_bins, n_draws))
            bins = np.minimum(ndtr(scores[:, i]) * n_bins, n_bins - 1).astype(int)
            changes += (masses - masses.mean(axis=0))[bins]
        return changes


def sample_copula(X: Matrix, among: Vector) -> Matrix:
    """The correlation of the normal scores, within each clearly dependent set of inputs `among`."""
    (n, d), ordered = X.shape, ndtri(np.arange(1, len(X) + 1) / (len(X) + 1))
    scores = ndtri(rankdata(X, axis=0) / (n + 1))
    scores = (scores - scores.mean(axis=0)) * (among & (np.ptp(X, axis=0) > 0))
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
    R = scores.T @ scores
    chance = np.tanh(-ndtri(FALSE_ALARMS / d**2) / np.sqrt(max(n - 3, 1e-9)))
    sets = connected_components(np.abs(R) > chance + 1e-9)[1]
    # Ties weaken a correlation by each column's own correlation with the score behind it.
    clarity = np.maximum(ordered @ np.sort(scores, axis=0) / np.linalg.norm(ordered), 1e-12)
    R = np.where(np.eye(d), 1, R / np.outer(clarity, clarity) * (sets[:, None] == sets))
    shortfall = max(1e-6 - np.linalg.eigvalsh(R)[0], 0)
    return (R + shortfall * np.eye(d)) / (1 + shortfall)
