"""Monotone maps of the inputs and of the target, whose shapes the evidence chooses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from srfstudy._numerics.arrays import Matrix, Vector

N_KNOTS = 12
INPUT_REACH = 4  # Inputs are clipped this many central ranges beyond the central 96%.
TARGET_REACH = 3  # Predictions are clipped this many ranges beyond the targets seen.
PLATEAU_SHARE, PLATEAU_ROWS = 0.05, 5


def spread(values: Matrix) -> Vector:
    """Each column's standard deviation, or 1 where the column is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)


@dataclass(frozen=True)
class InputViews:
    """Two standardised views of each input: as it is, and as smooth normal scores."""

    low: Vector
    high: Vector
    knots: Matrix
    widths: Matrix
    centres: Matrix
    scales: Matrix

    @classmethod
    def of(cls, X: Matrix) -> Self:
        """Learn the views from training rows."""
        first, last = np.quantile(X, [0.02, 0.98], axis=0)
        reach = INPUT_REACH * np.where(last > first, last - first, np.ptp(X, axis=0))
        low, high = first - reach, last + reach
        X = np.clip(X, low, high)
        quantiles = np.column_stack([_untied_quantiles(column) for column in X.T])
        knots, widths = quantiles[1::2], np.diff(quantiles[::2], axis=0)
        widths[widths <= 0] = 1.0
        views = _views(X, knots, widths)
        centres = np.where(np.ptp(views, axis=1) > 0, views.mean(axis=1), views[:, 0])
        return cls(low, high, knots, widths, centres, np.array([spread(view) for view in views]))

    def __call__(self, X: Matrix) -> Matrix:
        """The views, shape (2, n_rows, n_inputs)."""
        views = _views(np.clip(X, self.low, self.high), self.knots, self.widths)
        return (views - self.centres[:, None]) / self.scales[:, None]


def _untied_quantiles(column: Vector) -> Vector:
    """Quantiles interpolated between the mid-ranks of distinct values, so none repeats."""
    values, counts = np.unique(column, return_counts=True)
    ranks = np.cumsum(counts) - counts / 2
    return np.interp(np.linspace(ranks[0], ranks[-1], 2 * N_KNOTS + 1), ranks, values)


def _views(X: Matrix, knots: Matrix, widths: Matrix) -> Matrix:
    # A soft step at each knot: exact ranks would put kinks into a smooth response.
    steps = np.zeros_like(X)
    for knot, width in zip(knots, widths, strict=True):
        offset = (X - knot) / width
        steps += offset / np.sqrt(1 + offset**2)
    return np.array([X, ndtri(0.5 + 0.49 * steps / N_KNOTS)])


def blend(views: Matrix, shares: Vector, agreement: Vector) -> tuple[Matrix, Matrix]:
    """Inputs moved by `shares` towards their normal scores, and the derivative in `shares`.

    `agreement`, the correlation of each input's two views, keeps the variances at 1.
    """
    raw, scores = views
    gap = 1 - agreement
    variance = 1 - 2 * gap * shares * (1 - shares)
    change = (scores - raw) / np.sqrt(variance)
    blended = raw / np.sqrt(variance) + shares * change
    return blended, change - blended * (gap * (2 * shares - 1) / variance)


@dataclass(frozen=True)
class Link:
    """The map from a standardised target to the latent scale: a standardised asinh.

    Its two shape parameters, a centre and a log width, reach from a straight line to a
    logarithm in either direction.
    """

    centre: float
    width: float
    mean: float
    scale: float

    @classmethod
    def of(cls, y: Vector, shape: Vector) -> Self:
        """The link of this `shape` for targets `y`."""
        # The least width stops the likelihood from growing without bound on tied targets.
        centre, width = 2 * shape[0], np.exp(max(shape[1], -2.5))
        bent = np.arcsinh((y - centre) / width)
        return cls(centre, width, bent.mean(), float(spread(bent)))

    def to_latent(self, y: Vector) -> Vector:
        """Targets on the latent scale."""
        return (np.arcsinh((y - self.centre) / self.width) - self.mean) / self.scale

    def log_slope(self, y: Vector) -> Vector:
        """The log derivative of `to_latent`."""
        return -np.log(np.hypot(self.width, y - self.centre) * self.scale)

    def to_target(self, latent: Matrix) -> Matrix:
        """The inverse of `to_latent`."""
        bent = np.clip(latent * self.scale + self.mean, -50, 50)
        return self.centre + self.width * np.sinh(bent)


def plateau_sides(y: Vector) -> Vector:
    """-1 for rows piled up at the least target, +1 for those at the greatest, else 0."""
    sides = np.zeros(len(y))
    for side, piled in ((-1, y == y.min()), (1, y == y.max())):
        if max(PLATEAU_ROWS, PLATEAU_SHARE * len(y)) <= piled.sum() < len(y):
            sides[piled] = side
    return sides


def target_limits(y: Vector, sides: Vector) -> tuple[float, float]:
    """The least and greatest prediction: near the range of `y`, and exactly at a plateau."""
    reach = TARGET_REACH * np.ptp(y)
    return y.min() - reach * (sides.min() >= 0), y.max() + reach * (sides.max() <= 0)
