"""Rows that only say on which side of a bound the latent response lies.

A class label is such a row, and so is a target on a plateau. Expectation propagation gives
each a Gaussian stand-in, an offset from the bound with an extra variance, so one ridge solves
every case.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import erfcx

from srfstudy._numerics.arrays import Vector

DAMPING = 0.6  # All rows move at once, and full steps would overshoot.


@dataclass
class StandIns:
    """The stand-ins in natural form; a row whose side is 0 is observed exactly."""

    sides: Vector
    precisions: Vector
    pulls: Vector

    @classmethod
    def start(cls, sides: Vector) -> Self:
        """A first guess: half a unit past the bound, with unit variance."""
        return cls(sides, np.ones(len(sides)), 0.5 * sides)

    def moments(self, rows: Vector) -> tuple[Vector, Vector]:
        """The offsets and extra variances of `rows`; both are 0 for an exact row."""
        variances = (self.sides[rows] != 0) / self.precisions[rows]
        return self.pulls[rows] * variances, variances

    def update(
        self, rows: Vector, margins: Vector, variances: Vector, *, step: float = DAMPING
    ) -> None:
        """Match the moments of each row's prediction once it is cut off at the bound.

        `margins` (latent mean minus bound) and `variances` are predicted without that row.
        """
        censored = self.sides[rows] != 0
        rows, margins, variances = rows[censored], margins[censored], variances[censored]
        sides, deviations = self.sides[rows], np.sqrt(variances)
        z = np.clip(sides * margins / deviations, -30, 30)
        hazard = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
        narrowing = np.maximum(hazard * (z + hazard), 1e-6)
        precisions = narrowing / (variances * (1 - narrowing))
        pulls = precisions * (margins + sides * deviations / (z + hazard))
        self.precisions[rows] += step * (precisions - self.precisions[rows])
        self.pulls[rows] += step * (pulls - self.pulls[rows])
