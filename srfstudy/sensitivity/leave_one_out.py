"""Ridge regression with a free intercept, its penalty chosen by exact leave-one-out.

The objective is |y - b - F c|^2 + penalty * |c|^2. One eigendecomposition, on the smaller
side of F, serves every penalty. With more rows than features F is only ever held in batches.
The errors are honest only if the features were made without y.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from srfstudy._numerics.arrays import Matrix, Vector, chunks

# In units of the mean diagonal of the centred F'F. The largest all but gives the mean of y.
RIDGES = np.logspace(-10, 5, 31)
BATCH_ROWS = 4096


@dataclass(frozen=True)
class RidgeFit:
    """A fit at the best penalty, with its leave-one-out residuals."""

    coefficients: Vector
    intercept: float
    penalty: float
    residuals: Vector

    @property
    def error(self) -> float:
        """The mean squared leave-one-out residual."""
        return float(np.mean(self.residuals**2))


class RidgePath:
    """The spectrum of the centred features ``features(X)``, in O(n p min(n, p)) time."""

    def __init__(
        self, features: Callable[[Matrix], Matrix], X: Matrix, *, batch_rows: int = BATCH_ROWS
    ) -> None:
        n_features = features(X[:1]).shape[1]
        self._features, self._X = features, X
        self._wide = len(X) <= n_features + 1
        self._batches = list(chunks(len(X), len(X) if self._wide else batch_rows))
        self._first = features(X[self._batches[0]])
        self.means = self._first.mean(axis=0)
        self._first -= self.means
        gram = self._first @ self._first.T if self._wide else self._scatter()
        self.unit = max(np.trace(gram) / n_features, np.finfo(float).eps)
        if self._wide:
            # Centring leaves the constant vector among the null vectors. Lift it to the top of
            # the spectrum, where it can be told from them and dropped.
            gram += 2 * self.unit * n_features / len(X)
        values, vectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
        kept = slice(-1 if self._wide else None)
        self._values, self._vectors = np.maximum(values[kept], 0), vectors[:, kept]

    def _centred(self, rows: slice) -> Matrix:
        return self._first if rows.start == 0 else self._features(self._X[rows]) - self.means

    def _scatter(self) -> Matrix:
        # Summing about the first batch's mean avoids the cancellation in F'F - n m m'.
        gram, total = np.zeros((len(self.means),) * 2), np.zeros(len(self.means))
        for rows in self._batches:
            block = self._centred(rows)
            gram += block.T @ block
            total += block.sum(axis=0)
        shift = total / len(self._X)
        self.means += shift
        self._first -= shift
        return gram - np.outer(total, shift)

    def _rotate(self, centred: Matrix) -> Matrix:
        if self._wide:
            return self._vectors.T @ centred
        return self._vectors.T @ sum(self._centred(r).T @ centred[r] for r in self._batches)

    def _unrotate(self, rotated: Matrix) -> Matrix:
        solution = self._vectors @ rotated
        return self._first.T @ solution if self._wide else solution

    def coefficients(self, targets: Matrix, penalty: float) -> Matrix:
        """The coefficients for each column of `targets`, shape (n_features, n_targets)."""
        rotated = self._rotate(targets - targets.mean(axis=0))
        return self._unrotate(rotated / (self._values + penalty)[:, None])

    def best_fit(self, y: Vector, ridges: Vector = RIDGES) -> RidgeFit:
        """The fit with the least leave-one-out error among `ridges`.

        Residual i is (y - H y)_i / (1 - H_ii) for the hat matrix H. With few rows both are
        tiny, so it is taken as (A y)_i / A_ii with A = (F F' + penalty)^-1, which cancels nothing.
        """
        centred, penalties = y - y.mean(), self.unit * ridges
        inverse = 1 / (self._values[:, None] + penalties)
        rotated = self._rotate(centred)[:, None] * inverse
        if self._wide:
            residuals = (self._vectors @ rotated) / (self._vectors**2 @ inverse)
        else:
            residuals = np.empty((len(y), len(ridges)))
            for rows in self._batches:
                scores = self._centred(rows) @ self._vectors
                slack = np.maximum(1 - 1 / len(y) - scores**2 @ inverse, np.finfo(float).eps)
                residuals[rows] = (centred[rows, None] - scores @ rotated) / slack
        errors = np.nan_to_num(np.mean(residuals**2, axis=0), nan=np.inf)
        # Among errors that only rounding tells apart, take the largest penalty.
        best = np.flatnonzero(errors <= errors.min() * (1 + 1e-9))[-1]
        coefficients = self._unrotate(rotated[:, best])
        intercept = y.mean() - self.means @ coefficients
        return RidgeFit(coefficients, intercept, penalties[best], residuals[:, best].copy())
