"""Monotone maps of the inputs, whose shapes are hyperparameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.priors import Parameters, Prior
from srfstudy.adaptive.settings import SETTINGS


def spread(values: Matrix) -> Vector:
    """Each column's standard deviation, or 1 where the column is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)


@dataclass(frozen=True)
class Scaler:
    """Standard scores, clipped far outside the data. An indicator keeps a step of fixed height."""

    low: Vector
    high: Vector
    centres: Vector
    units: Vector
    seen: Matrix  # The least and greatest value of each input.

    @classmethod
    def of(cls, design: Matrix, is_level: Vector) -> Self:
        """The scaler for these rows."""
        first, lower, upper, last = np.quantile(design, [0.02, 0.25, 0.75, 0.98], axis=0)
        for mostly_one in np.flatnonzero((lower == upper) & ~is_level):
            distinct = np.unique(design[:, mostly_one])
            first[mostly_one], last[mostly_one] = np.quantile(distinct, [0.02, 0.98])
        reach = SETTINGS.input_reach * (last - first)
        low, high = np.where(is_level, 0, first - reach), np.where(is_level, 1, last + reach)
        inside = np.clip(design, low, high)
        least, spans = inside.min(axis=0), np.ptp(inside, axis=0)
        spans[spans == 0] = 1.0
        shares = (inside - least) / spans  # So that the squares of extreme units stay finite.
        is_flag = ((shares == 0) | (shares == 1)).all(axis=0)
        units = np.where(
            is_level, 1.0, spans * np.where(is_flag, SETTINGS.flag_unit, spread(shares))
        )
        seen = np.array([least, inside.max(axis=0)])
        return cls(low, high, least + spans * shares.mean(axis=0), units, seen)

    def __call__(self, design: Matrix) -> Matrix:
        """The scores."""
        return (np.clip(design, self.low, self.high) - self.centres) / self.units

    def excess(self, design: Matrix) -> Matrix:
        """How far each score may be off: by what is clipped, and a share of the rest outside."""
        inside = np.clip(design, self.low, self.high)
        doubt = SETTINGS.slope_doubt * np.abs(inside - np.clip(inside, *self.seen))
        return (np.abs(design - inside) + doubt) / self.units


@dataclass(frozen=True)
class Warp(ABC):
    """A family of maps of the `continuous` inputs, which have more than two values."""

    continuous: Vector

    @abstractmethod
    def priors(self, n_inputs: int) -> dict[str, Prior]:
        """Its hyperparameters."""

    @abstractmethod
    def prepare(self, scores: Matrix) -> Matrix:
        """What does not depend on the hyperparameters, shape (n_rows, n_inputs, 2)."""

    @abstractmethod
    def apply(
        self, own: Parameters, prepared: Matrix
    ) -> tuple[Matrix, Callable[[Matrix], Parameters]]:
        """The warped inputs, and the chain rule from them to the hyperparameters."""


def _continuous(scores: Matrix) -> Vector:
    inner = (scores > scores.min(axis=0)) & (scores < scores.max(axis=0))
    return np.flatnonzero(inner.any(axis=0))


def _untied_quantiles(scores: Matrix, count: int) -> Matrix:
    """Quantiles interpolated between the mid-ranks of distinct values, so none repeats."""
    quantiles = np.empty((count, scores.shape[1]))
    for place, column in enumerate(scores.T):
        values, counts = np.unique(column, return_counts=True)
        ranks = np.cumsum(counts) - counts / 2
        quantiles[:, place] = np.interp(np.linspace(ranks[0], ranks[-1], count), ranks, values)
    return quantiles


@dataclass(frozen=True)
class SmoothWarp(Warp):
    """Moves each input a share of the way to its normal scores, at unit variance."""

    quantiles: Matrix
    centres: Vector
    units: Vector
    agreement: Vector

    @classmethod
    def of(cls, scores: Matrix) -> Self:
        """The warp for these standard scores."""
        continuous = _continuous(scores)
        raw = scores[:, continuous]
        quantiles = _untied_quantiles(raw, 2 * SETTINGS.smooth_knots + 1)
        normal = _normal_scores(raw, quantiles)
        centres, units, agreement = normal.mean(axis=0), spread(normal), np.ones(scores.shape[1])
        agreement[continuous] = (raw / spread(raw) * (normal - centres) / units).mean(axis=0)
        return cls(continuous, quantiles, centres, units, agreement)

    def priors(self, n_inputs: int) -> dict[str, Prior]:
        """See `Warp.priors`."""
        shares = Prior(np.zeros(n_inputs), 0.4, 0.3, by_input=True)
        return {"shares": shares, "level": Prior(0.3, 0.5, 0.3)}

    def prepare(self, scores: Matrix) -> Matrix:
        """The scores, and the way from them to the normal scores."""
        raw, ways = scores[:, self.continuous], np.zeros_like(scores)
        normal = (_normal_scores(raw, self.quantiles) - self.centres) / self.units
        ways[:, self.continuous] = normal - raw
        return np.stack([scores, ways], axis=-1)

    def apply(
        self, own: Parameters, prepared: Matrix
    ) -> tuple[Matrix, Callable[[Matrix], Parameters]]:
        """See `Warp.apply`."""
        shares, gap = own["level"] + own["shares"], 1 - self.agreement
        variance = 1 - 2 * gap * shares * (1 - shares)
        ways = prepared[..., 1] / np.sqrt(variance)
        warped = prepared[..., 0] / np.sqrt(variance) + shares * ways

        def pullback(by_warped: Matrix) -> Parameters:
            change = ways - warped * (gap * (2 * shares - 1) / variance)
            by_shares = (by_warped * change).sum(axis=0)
            return {"shares": by_shares, "level": by_shares.sum()}

        return warped, pullback


def _normal_scores(scores: Matrix, quantiles: Matrix) -> Matrix:
    # A soft step at each knot: exact ranks would put kinks into a smooth response.
    steps = np.zeros_like(scores)
    for knot, width in zip(quantiles[1::2], np.diff(quantiles[::2], axis=0), strict=True):
        offset = (scores - knot) / np.maximum(width, 1e-12)
        steps += offset / np.sqrt(1 + offset**2)
    return ndtri(0.5 + 0.49 * steps / (len(quantiles) // 2))


@dataclass(frozen=True)
class PiecewiseWarp(Warp):
    """Stretches each input between its quantiles, so that a threshold can get the resolution.

    It starts from the mean of the input's rank and its softly clipped score.
    """

    knots: Matrix

    @classmethod
    def of(cls, scores: Matrix) -> Self:
        """The warp for these standard scores."""
        continuous = _continuous(scores)
        return cls(continuous, _untied_quantiles(scores[:, continuous], SETTINGS.pieces + 1))

    def priors(self, n_inputs: int) -> dict[str, Prior]:
        """See `Warp.priors`."""
        centre = np.zeros((n_inputs, len(self.knots) - 1))
        return {"stretches": Prior(centre, SETTINGS.stretch_deviation, by_input=True)}

    def prepare(self, scores: Matrix) -> Matrix:
        """The scores, or how far they lie beyond the knots; and their places among the knots."""
        beyond, places = scores.copy(), np.zeros_like(scores)
        for column, knots in zip(self.continuous, self.knots.T, strict=True):
            values = scores[:, column]
            places[:, column] = np.interp(values, knots, np.arange(len(knots)))
            beyond[:, column] = (_soft(values) - _soft(values.clip(knots[0], knots[-1]))) / 2
        return np.stack([beyond, places], axis=-1)

    def apply(
        self, own: Parameters, prepared: Matrix
    ) -> tuple[Matrix, Callable[[Matrix], Parameters]]:
        """See `Warp.apply`."""
        count = len(self.knots) - 1
        starting = (np.diff(_soft(self.knots.T)) + np.sqrt(12) / count) / 2
        widths = starting * np.exp(own["stretches"][self.continuous])
        places = prepared[:, self.continuous, 1]
        pieces = np.minimum(places.astype(int), count - 1)
        parts, cells = places - pieces, pieces + count * np.arange(len(widths))
        passed = 1 - (np.arange(count) + 0.5) / count  # By the average row, which stays at 0.
        starts = widths.cumsum(axis=1) - widths - (widths @ passed)[:, None]
        warped = prepared[..., 0].copy()
        warped[:, self.continuous] += starts.ravel()[cells] + parts * widths.ravel()[cells]

        def pullback(by_warped: Matrix) -> Parameters:
            slopes = by_warped[:, self.continuous]
            within, partly = (
                np.bincount(cells.ravel(), each.ravel(), widths.size).reshape(widths.shape)
                for each in (slopes, slopes * parts)
            )
            totals = within.sum(axis=1, keepdims=True)
            by_widths = totals - within.cumsum(axis=1) + partly - totals * passed
            by_stretches = np.zeros_like(own["stretches"])
            by_stretches[self.continuous] = by_widths * widths
            return {"stretches": by_stretches}

        return warped, pullback


def _soft(scores: Matrix) -> Matrix:
    return scores / np.sqrt(1 + (scores / 3) ** 2)
