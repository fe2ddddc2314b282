"""Random ridge features drawn from a learned law."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from srfstudy.core.adaptive.law import LADDER, LINEAR, ROUGH, SMOOTH, Law
from srfstudy.core.adaptive.warping import blend
from srfstudy.core.arrays import Matrix, Vector, chunks

FAST_WAVE_BIAS = 3  # The rough family's strata are raised to this power.
SMOOTH_SHARE = 0.5


@dataclass(frozen=True)
class Features:
    """A cosine and a sine along each drawn direction, after the law's plain features."""

    law: Law
    warp_shares: Vector
    agreement: Vector
    directions: Matrix
    amplitudes: Vector

    @classmethod
    def draw(
        cls, law: Law, warp_shares: Vector, agreement: Vector, count: int, rng: np.random.Generator
    ) -> Self:
        """Draw `count` directions, half for the smooth family and half for the rough."""
        p, n_stretches = law.stretches.shape
        n_smooth = int(count * SMOOTH_SHARE)
        n_rough = count - n_smooth
        smooth = law.scales[SMOOTH, :, None] * rng.standard_normal((p, n_smooth))
        smooth += law.stretches @ rng.standard_normal((n_stretches, n_smooth))
        # A heavy-tailed direction is a Gaussian one over a chi variable. The rare fast waves
        # carry the detail, so they are drawn more often than the law says and weighted down.
        strata = (np.arange(n_rough) + 0.5) / n_rough
        speeds = 1 / np.sqrt(chdtri(1, 1 - strata**FAST_WAVE_BIAS))
        rough = (
            law.scales[ROUGH, :, None] * rng.standard_normal((p, n_rough)) * np.minimum(speeds, 1e4)
        )
        weights = np.append(
            np.full(n_smooth, 1 / n_smooth),
            FAST_WAVE_BIAS * strata ** (FAST_WAVE_BIAS - 1) / n_rough,
        )
        amplitudes = np.repeat(law.amplitudes, [n_smooth, n_rough]) * np.sqrt(weights)
        return cls(law, warp_shares, agreement, np.hstack([smooth, rough]), amplitudes)

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.directions) + 2 * self.law.ladder.size + 1 + 2 * len(self.amplitudes)

    def warp(self, views: Matrix) -> Matrix:
        """The warped inputs that the directions act on."""
        return blend(views, self.warp_shares, self.agreement)[0]

    def __call__(self, views: Matrix) -> Matrix:
        """The features, shape (n_rows, width)."""
        inputs, count = self.warp(views), len(self.amplitudes)
        features = np.empty((len(inputs), self.width))
        features[:, : -2 * count] = self.law.plain(inputs)
        # Projecting in float64 makes a row's value independent of its batch; float32
        # trigonometry is several times faster.
        phases = (inputs @ self.directions).astype(np.float32)
        np.multiply(np.cos(phases), self.amplitudes, out=features[:, -2 * count : -count])
        np.multiply(np.sin(phases), self.amplitudes, out=features[:, -count:])
        return features

    def slopes(self, views: Matrix, coefficients: Vector) -> Matrix:
        """The fit's gradient in the warped inputs at each row, with fast waves damped.

        Redrawing a unit Gaussian input changes a wave of frequency w by an amount that stops
        growing with w. Using sqrt(1 - exp(-w^2)) for w makes mean squared slopes approximate
        total effects, where true derivatives would be ruled by the roughest features.
        """
        features, (p, count) = self(views), self.directions.shape
        slopes = np.tile(coefficients[:p] * self.law.scales[LINEAR], (len(features), 1))
        rungs = self.law.ladder.size
        on_axes = _turn(features[:, p : p + 2 * rungs], coefficients[p : p + 2 * rungs])
        slopes[:, self.law.axes] += on_axes.reshape(-1, *self.law.ladder.shape) @ _damp(LADDER)
        drawn = _turn(features[:, -2 * count :], coefficients[-2 * count :])
        for inputs in chunks(p, 256):
            slopes[:, inputs] += drawn @ _damp(self.directions[inputs]).T
        return slopes


def _turn(waves: Matrix, coefficients: Vector) -> Matrix:
    """The derivative of a cos + b sin in the phase; cosines come first in both arguments."""
    (cosines, sines), (a, b) = np.hsplit(waves, 2), np.split(coefficients, 2)
    return b * cosines - a * sines


def _damp(frequencies: Matrix) -> Matrix:
    return np.sign(frequencies) * np.sqrt(-np.expm1(-(frequencies**2)))
