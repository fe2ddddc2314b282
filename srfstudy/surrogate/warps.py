"""Increasing maps of the inputs and the output, under which a simulator is often far simpler."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from srfstudy._numerics.arrays import Matrix, Vector

LEAST_LOG_SKEW = -1.2  # Below it, as for a uniform input that starts at 0, a logarithm does harm.


@dataclass(frozen=True)
class InputScores:
    """Standard scores of the inputs, or of their logarithms where `floor` is positive.

    The logarithm goes on as its tangent below `floor`. `straight` is the `bend` that undoes it.
    Labels have no order, so an input with `n_labels` has a column for each.
    """

    n_labels: list[int]
    floor: Vector
    centre: Vector
    unit: Vector

    @classmethod
    def fit(cls, X: Matrix, draws: Matrix, n_labels: list[int]) -> Self:
        """From the runs and from draws of the inputs' distributions."""
        X, draws = _indicators(X, n_labels), _indicators(draws, n_labels)
        both = np.vstack([X, draws])
        lowest = np.minimum(X.min(axis=0), np.quantile(draws, 0.001, axis=0))
        logs = np.log(np.maximum(both, lowest), where=lowest > 0, out=np.zeros_like(both))
        logs -= logs.mean(axis=0)
        logged = (logs**3).mean(axis=0) > LEAST_LOG_SKEW * logs.std(axis=0) ** 3
        floor = np.where(logged, lowest / 2, 0)
        values = cls([], floor, np.zeros_like(floor), np.ones_like(floor))(X).T
        span = np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), np.inf)
        centre = values.mean(axis=0)
        spread = ((values - centre) / span).std(axis=0)
        return cls(n_labels, floor, centre, span * np.where(spread > 0, spread, 1))

    @property
    def straight(self) -> Vector:
        """The bend that gives each input in its own units."""
        return np.where((self.floor > 0) & np.isfinite(self.unit), self.unit, 0)

    def __call__(self, X: Matrix) -> Matrix:
        """The scores, shape (n_inputs, n_rows). An input that was constant has zeros."""
        values = _indicators(X, self.n_labels).T.copy()
        for i in np.flatnonzero(self.floor):
            above = np.maximum(values[i], self.floor[i])
            values[i] = np.log(above) + (values[i] - above) / self.floor[i]
        return (values - self.centre[:, None]) / self.unit[:, None]


def _indicators(X: Matrix, n_labels: list[int]) -> Matrix:
    if not any(n_labels):
        return X
    pairs = zip(X.T, n_labels, strict=True)
    return np.column_stack([x[:, None] == np.arange(n) if n else x for x, n in pairs]).astype(float)


def bent(scores: Matrix, bends: Vector) -> Matrix:
    """(exp(b t) - 1) / b, which on logarithms is Box and Cox's power."""
    return np.expm1(np.minimum(_off_zero(bends) * scores, 30)) / _off_zero(bends)


def bend_slopes(scores: Matrix, bends: Vector, warped: Matrix) -> Matrix:
    """The slopes in b of the scores that were `bent` into `warped`."""
    return scores * warped + (scores - warped) / _off_zero(bends)


def _off_zero(bends: Vector) -> Matrix:
    return np.where(np.abs(bends) < 1e-7, 1e-7, bends)[:, None]


@dataclass(frozen=True)
class OutputWarp:
    """log(y - low) - log(high - y), scaled to have slope 1 at y = 0.

    With both ends far away it is y itself. With one near, it turns a product into a sum.
    """

    low: float
    high: float

    @property
    def scale(self) -> float:
        """The unscaled map's slope at 0."""
        return 1 / self.high - 1 / self.low

    def __call__(self, y: Vector) -> Vector:
        """The latent values."""
        return (np.log1p(-y / self.low) - np.log1p(-y / self.high)) / self.scale

    def inverse(self, latent: Matrix) -> Matrix:
        """The outputs."""
        share = expit(latent * self.scale + np.log(-self.low / self.high))
        return self.low + (self.high - self.low) * share

    def stretch(self, y: Vector) -> Vector:
        """The slope of the map at `y`."""
        return (1 / (y - self.low) + 1 / (self.high - y)) / self.scale
