"""Products and distances between two sets of rows: the arithmetic under every kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from srfstudy._numerics.arrays import Matrix
from srfstudy._numerics.jit import compiled

Precision = type[np.floating[Any]]
# A matrix M over the pairs, and the gradient of sum(W * M) in the left rows, given W.
Measure = tuple[Matrix, Callable[[Matrix], Matrix]]
FAR = 30.0  # Distances are cut here, since exp(-r) heads for denormal numbers, which are slow.


@dataclass(frozen=True)
class Pairs:
    """Each row of `left` with each row of `right`. Matrices over them have this `precision`."""

    left: Matrix
    right: Matrix
    precision: Precision = np.float64

    def mapped(self, function: Callable[[Matrix], Matrix]) -> "Pairs":
        """The pairs of the rows' images."""
        left = function(self.left)
        right = left if self.right is self.left else function(self.right)
        return Pairs(left, right, self.precision)

    def products(self) -> Measure:
        """The inner products."""
        left, right = self.left.astype(self.precision), self.right.astype(self.precision)
        return left @ right.T, lambda weights: weights @ right

    def squared_distances(self) -> Measure:
        """|u - v|^2, by one matrix product unless its rounding would show."""
        left, right = self.left, np.column_stack([self.right, np.ones(len(self.right))])
        norms = [(points**2).sum(axis=1) for points in (left, self.right)]
        if self.precision is np.float64 and max(each.max() for each in norms) > 1e3:
            squared = cdist(left, self.right, "sqeuclidean")
        else:
            padded = np.column_stack([-2 * left, norms[0], np.ones(len(left))])
            squared = (padded @ np.vstack([right.T, norms[1]])).astype(self.precision, copy=False)

        def gradient(weights: Matrix) -> Matrix:
            sums = weights @ right.astype(self.precision)
            return 2 * (sums[:, -1:] * left - sums[:, :-1])

        return np.clip(squared, 0, FAR**2, out=squared), gradient

    def manhattan_distances(self) -> Measure:
        """The sum of |u_i - v_i|."""
        used = self.left.any(axis=0) | self.right.any(axis=0)
        left = np.ascontiguousarray(self.left[:, used], self.precision)
        right = np.ascontiguousarray(self.right[:, used].T, self.precision)

        def gradient(weights: Matrix) -> Matrix:
            sums = np.zeros(self.left.shape)
            sums[:, used] = _signed_sums(left, right, np.ascontiguousarray(weights, self.precision))
            return sums

        distances = _manhattan(left, right)
        return np.minimum(distances, FAR, out=distances), gradient


@compiled
def _manhattan(points: Matrix, others: Matrix) -> Matrix:
    distances = np.zeros((len(points), others.shape[1]), points.dtype)
    for i in range(len(points)):
        row = distances[i]
        for d in range(len(others)):
            value, column = points[i, d], others[d]
            for j in range(len(row)):
                row[j] += abs(value - column[j])
    return distances


@compiled
def _signed_sums(points: Matrix, others: Matrix, weights: Matrix) -> Matrix:
    """For each row i and input d, the sum over j of weights[i, j] sign(u_id - v_jd)."""
    sums = np.zeros_like(points)
    for i in range(len(points)):
        row = weights[i]
        for d in range(len(others)):
            value, column, total, zero = points[i, d], others[d], sums[i, d], sums[i, d]
            for j in range(len(row)):
                weight = row[j]
                total += (weight if value > column[j] else zero) - (
                    weight if value < column[j] else zero
                )
            sums[i, d] = total
    return sums
