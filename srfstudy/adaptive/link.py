"""The map between a numeric target and the latent scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.warps import spread

STRAIGHT = np.array([0.0, 10.0])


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
        # The least width stops the likelihood from growing without bound on tied targets.
        centre, width = float(2 * shape[0]), float(np.exp(max(shape[1], -2.5)))
        bent = np.arcsinh((y - centre) / width)
        ends = np.array([y.min(), y.max()]) + np.ptp(y) * np.array([-1, 1])
        return cls(centre, width, float(bent.mean()), float(spread(bent)), ends)

    def to_latent(self, y: Matrix) -> Matrix:
        """Targets on the latent scale."""
        inside = np.clip(y, *self.ends)
        bent = np.arcsinh((inside - self.centre) / self.width)
        return (bent - self.mean) / self.scale + (y - inside) * self.slope(inside)

    def slope(self, y: Matrix) -> Matrix:
        """The derivative of `to_latent`."""
        return 1 / (np.hypot(self.width, np.clip(y, *self.ends) - self.centre) * self.scale)

    def to_target(self, latent: Matrix) -> Matrix:
        """The inverse of `to_latent`."""
        inside = np.clip(latent, *self.to_latent(self.ends))
        y = self.centre + self.width * np.sinh(inside * self.scale + self.mean)
        return y + (latent - inside) / self.slope(y)
