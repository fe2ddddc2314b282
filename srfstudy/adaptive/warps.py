"""Monotone maps of the inputs and of a numeric target, whose shapes are hyperparameters."""
# ruff: noqa: D102  (an override inherits its docstring)

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.settings import SETTINGS, Parameters, Prior

LEAST_WIDTH = 0.082  # Of a link, or the likelihood would grow without bound on tied targets.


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
        centres, units = normal.mean(axis=0), normal.std(axis=0)
        agreement = np.ones(scores.shape[1])
        agreement[continuous] = (raw / raw.std(axis=0) * (normal - centres) / units).mean(axis=0)
        return cls(continuous, quantiles, centres, units, agreement)

    def priors(self, n_inputs: int) -> dict[str, Prior]:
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
        centre = np.zeros((n_inputs, len(self.knots) - 1))
        # A wider prior overfits labels; a narrower one misses thresholds.
        return {"stretches": Prior(centre, 0.75, by_input=True)}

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


@dataclass(frozen=True)
class Link:
    """A standardised asinh of the standardised target, and its tangent far from the targets seen.

    Its two shape parameters, a centre and a log width, reach from a straight line to a
    logarithm in either direction.
    """

    centre: float
    width: float
    mean: float
    scale: float
    ends: Vector

    @classmethod
    def of(cls, y: Vector, shape: Vector) -> Self:
        """The link of this `shape` for targets `y`."""
        centre, width = float(2 * shape[0]), max(float(np.exp(shape[1])), LEAST_WIDTH)
        bent = np.arcsinh((y - centre) / width)
        ends = np.array([y.min(), y.max()]) + np.ptp(y) * np.array([-1, 1])
        return cls(centre, width, float(bent.mean()), float(bent.std()) or 1.0, ends)

    def to_latent(self, y: Matrix) -> Matrix:
        """Targets on the latent scale."""
        inside = np.clip(y, *self.ends)
        bent = np.arcsinh((inside - self.centre) / self.width)
        return (bent - self.mean) / self.scale + (y - inside) * self.slope(inside)

    def slope(self, y: Matrix) -> Matrix:
        """The derivative of `to_latent`."""
        return 1 / (np.hypot(self.width, np.clip(y, *self.ends) - self.centre) * self.scale)

    def derivatives(self, y: Vector, reference: Vector) -> tuple[Matrix, Matrix]:
        """Those of `to_latent` and of the log `slope` in the shape, for a link of `reference`."""
        moves = self.width * (self.width > LEAST_WIDTH)

        def of_asinh(y: Vector) -> Matrix:
            by_width = (y - self.centre) * moves / self.width
            return -np.array([np.full(len(y), 2), by_width]) / np.hypot(self.width, y - self.centre)

        usual = of_asinh(reference) / self.scale
        by_log_scale = (usual * self.to_latent(reference)).mean(axis=1, keepdims=True)
        latents = of_asinh(y) / self.scale - usual.mean(axis=1, keepdims=True)
        by_square = np.array([2 * (y - self.centre), np.full(len(y), -moves * self.width)])
        log_slopes = by_square / (self.width**2 + (y - self.centre) ** 2) - by_log_scale
        return latents - by_log_scale * self.to_latent(y), log_slopes

    def to_target(self, latent: Matrix) -> Matrix:
        """The inverse of `to_latent`."""
        inside = np.clip(latent, *self.to_latent(self.ends))
        y = self.centre + self.width * np.sinh(inside * self.scale + self.mean)
        return y + (latent - inside) / self.slope(y)
