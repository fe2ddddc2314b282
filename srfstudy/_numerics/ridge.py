"""Ridge regression from features that arrive in slabs.

The solvers minimise ``|y - intercept - F.T @ coef|^2 + penalty * |coef|^2`` for features F of
shape (n_features, n_samples), for several penalties at once. They return the coefficients,
shape (n_features, n_penalties), and the intercepts, which are 0 without `fit_intercept`.
`RidgePath` pays for a whole eigendecomposition, and so also has leave-one-out residuals. Gram
matrices are float64: in float32 their rounding exceeds a small penalty.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, eigh, lapack

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.threads import threads_for

# In units of the mean diagonal of the centred F'F. The largest all but gives the mean of y.
RIDGES = np.logspace(-10, 5, 31)
BATCH_ROWS = 4096


def dual_ridge(
    slabs: Callable[[], Iterable[Matrix]],
    y: Vector,
    penalties: Vector,
    *,
    fit_intercept: bool = True,
) -> tuple[Matrix, Vector]:
    """Solve through the n-by-n Gram matrix. `slabs`, called twice, gives all rows of F in parts."""
    gram = np.zeros((len(y), len(y)), order="F")
    for slab in slabs():
        gram = _add_products(gram, slab, of_rows=False)
    scale, ones = np.trace(gram), np.ones(len(y))
    if not fit_intercept:
        dual = solve_shifted(gram, y, penalties, scale=scale)
        return np.vstack([slab @ dual for slab in slabs()]), np.zeros(len(penalties))
    # Centring the features takes G to G - r 1' - 1 r' + mean(r) 1 1', with r the row means of G.
    row_means = blas.dsymv(1 / len(y), gram, ones, lower=True)
    shift = row_means - row_means.mean() / 2
    gram = blas.dsyr2(-1.0, shift, ones, a=gram, lower=True, overwrite_a=True)
    dual = solve_shifted(gram, y - y.mean(), penalties, scale=scale)
    dual -= dual.mean(axis=0)  # Zero but for rounding, which a small penalty magnifies.
    with_means = np.column_stack([dual, ones / len(y)])
    products = np.vstack([slab @ with_means for slab in slabs()])
    coef, means = products[:, :-1], products[:, -1]
    return coef, y.mean() - means @ coef


def primal_ridge(
    slabs: Iterable[tuple[slice, Matrix]],
    n_features: int,
    y: Vector,
    penalties: Vector,
    *,
    fit_intercept: bool = True,
) -> tuple[Matrix, Vector]:
    """Solve through the features' Gram matrix. `slabs` gives each ``(rows, F[:, rows])``."""
    gram = np.zeros((n_features, n_features), order="F")
    # All zeros without an intercept, so that the means are zero and nothing below is centred.
    averaging = np.full(len(y), fit_intercept / len(y))
    level = y.mean() if fit_intercept else 0.0
    targets = np.column_stack([y - level, averaging])
    products = np.zeros((n_features, 2))
    for rows, slab in slabs:
        gram = _add_products(gram, slab, of_rows=True)
        products += slab @ targets[rows]
    moments, means = products.T
    scale = np.trace(gram)
    gram = blas.dsyr(-len(y), means, a=gram, lower=True, overwrite_a=True)
    coef = solve_shifted(gram, moments, penalties, scale=scale)
    return coef, level - means @ coef


def _add_products(gram: Matrix, slab: Matrix, *, of_rows: bool) -> Matrix:
    with threads_for(len(gram)):
        return blas.dsyrk(1.0, slab.T, 1.0, gram, trans=of_rows, lower=True, overwrite_c=True)


def solve_shifted(gram: Matrix, rhs: Vector, penalties: Vector, *, scale: float) -> Matrix:
    """Columns ``(gram + penalty * I)^-1 rhs``. Reads and destroys the lower triangle of `gram`.

    Penalties are raised to the rounding error of a Gram matrix whose trace is `scale`. Several
    share one reduction ``gram = Q T Q'`` to a tridiagonal T, after which each costs O(n^2); that
    is a third of the work of an eigendecomposition.
    """
    size = len(rhs)
    if scale == 0:
        return np.zeros((size, len(penalties)))
    penalties = np.maximum(penalties, 64 * np.finfo(float).eps * scale)
    if size == 1:
        return rhs[:, None] / (gram + penalties)
    if len(penalties) == 1:
        gram[np.diag_indices(size)] += penalties[0]
        with threads_for(size):
            factor = cho_factor(gram, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, rhs[:, None], check_finite=False)

    # The workspaces, here and in `rotate`, set the width of LAPACK's blocks. One column needs none.
    packed, diagonal, beside, tau, _ = lapack.dsytrd(
        gram, lower=True, lwork=16 * size, overwrite_a=True
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(columns: Matrix, transpose: str) -> Matrix:
        work = 64 * columns.shape[1] + 65 * 64 if columns.shape[1] > 1 else 1
        rest = lapack.dormqr("L", transpose, reflectors, tau, columns[1:], work)[0]
        return np.vstack([columns[:1], rest])

    rotated = rotate(rhs[:, None], "T")
    solutions = [lapack.dptsv(diagonal + penalty, beside, rotated)[2] for penalty in penalties]
    return rotate(np.hstack(solutions), "N")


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
    """The spectrum of the centred features ``features(X)``, in O(n p min(n, p)) time.

    With more rows than features, those are only ever held in batches. The leave-one-out errors
    are honest only if the features were made without y.
    """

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
