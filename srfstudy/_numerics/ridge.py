"""Ridge regression from features that arrive in slabs.

Both solvers minimise ``|y - intercept - F.T @ coef|^2 + penalty * |coef|^2`` for features F of
shape (n_features, n_samples), for several penalties at once. They return the coefficients,
shape (n_features, n_penalties), and the intercepts, which are 0 without `fit_intercept`. Gram
matrices are float64: in float32 their rounding exceeds a small penalty.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.threads import threads_for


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

    packed, diagonal, beside, tau, _ = lapack.dsytrd(
        gram, lower=True, lwork=64 * size, overwrite_a=True
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(columns: Matrix, transpose: str) -> Matrix:
        work = 64 * columns.shape[1] + 65 * 64
        rest = lapack.dormqr("L", transpose, reflectors, tau, columns[1:], work)[0]
        return np.vstack([columns[:1], rest])

    rotated = rotate(rhs[:, None], "T")
    solutions = [lapack.dptsv(diagonal + penalty, beside, rotated)[2] for penalty in penalties]
    return rotate(np.hstack(solutions), "N")
