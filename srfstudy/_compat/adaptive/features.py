"""Random ridge features drawn from a learned law."""

from dataclasses import dataclass

import numpy as np

from srfstudy._compat.adaptive.law import LADDER, LINEAR, Law
from srfstudy._compat.adaptive.warping import blend
from srfstudy._numerics.arrays import Matrix, Vector, chunks


@dataclass(frozen=True)
class Features:
    """A cosine and a sine along each drawn direction, after the law's plain features."""

    law: Law
    warp_shares: Vector
    agreement: Vector
    directions: Matrix
    amplitudes: Vector

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.directions) + 2 * self.law.ladder.size + 1 + 2 * len(self.amplitudes)

    def warp(self, views: Matrix) -> Matrix:
        """The warped inputs that the directions act on."""
        return blend(views, self.warp_shares, self.agreement)[0]

    def __call__(self, views: Matrix, kind: type = np.float64) -> Matrix:
        """The features, shape (n_rows, width)."""
        inputs, count = self.warp(views), len(self.amplitudes)
        features: Matrix = np.empty((len(inputs), self.width), kind)
        features[:, : -2 * count] = self.law.plain(inputs)
        # Projecting in float64 makes a row's value independent of its batch; float32
        # trigonometry is several times faster.
        phases = (inputs @ self.directions).astype(np.float32)
        amplitudes: Vector = self.amplitudes.astype(kind)
        np.multiply(np.cos(phases), amplitudes, out=features[:, -2 * count : -count])
        np.multiply(np.sin(phases), amplitudes, out=features[:, -count:])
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
