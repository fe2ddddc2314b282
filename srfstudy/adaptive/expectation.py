"""The expected target, from a latent response and its link.

The link suits the bulk of the targets, but a mean also depends on their tails. A logarithm suits
small shares, for one, and then expects shares far above 1. So the targets' range is cut into
bands, and left-out predictions may reweight what each band adds to the mean.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from srfstudy._numerics.arrays import Matrix, Vector

NORMAL_NODES = ndtri((np.arange(64) + 0.5) / 64)
CUTS = (0.02, 0.25, 0.75, 0.98)
WEIGHT_DEVIATION = 0.3  # Of the prior that holds each band's weight near 1.


@dataclass(frozen=True)
class Bands:
    """A rising, piecewise-linear map of the target, with slopes `weights` between `edges`."""

    edges: Vector
    weights: Vector
    offset: float

    @classmethod
    def fit(cls, quantiles: Matrix, y: Vector) -> Self:
        """The map whose mean over each row's left-out `quantiles` best predicts `y`.

        It is shrunk towards the identity as by James and Stein, and is the identity unless it
        gains more than Akaike's criterion charges for it.
        """
        edges = np.concatenate([[-np.inf], np.quantile(y, CUTS), [np.inf]])
        parts, errors = _parts(quantiles, edges), y - quantiles.mean(axis=1)
        n, k = parts.shape
        centres = parts.mean(axis=0)
        parts -= centres
        centred, prior = errors - errors.mean(), errors.std() / WEIGHT_DEVIATION * np.eye(k)
        design = np.vstack([parts, prior])
        changes = nnls(design, design.sum(axis=1) + np.append(centred, np.zeros(k)))[0] - 1
        gain = errors @ errors - np.sum((centred - parts @ changes) ** 2)
        charge = 2 * (k + 1) * (errors @ errors) / n
        trust = 1 - charge / gain if gain > charge else 0.0
        shift = trust * (errors.mean() - centres @ changes)
        return cls(edges, 1 + trust * changes, float(shift - edges[1:-1].sum()))

    def mean(self, quantiles: Matrix) -> Vector:
        """The mean of the map over each row of `quantiles`."""
        return _parts(quantiles, self.edges) @ self.weights + self.offset


def _parts(quantiles: Matrix, edges: Vector) -> Matrix:
    """The rows' means within each band; they sum to the whole mean plus the inner edges."""
    return np.column_stack([quantiles.clip(*band).mean(axis=1) for band in pairwise(edges)])
