"""The ridge on drawn features, solved in the space of the rows, with its uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs, lapack

from srfstudy._compat.adaptive.censoring import StandIns
from srfstudy._compat.adaptive.evidence import working_type
from srfstudy._compat.adaptive.features import Features
from srfstudy._numerics.arrays import Matrix, Vector

N_DRAWS = 64


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge.

    Column 0 of `coefficients` is the posterior mean. The others are draws of its error, which
    give a prediction's variance without keeping a training row or a square matrix.
    """

    features: Features
    coefficients: Matrix
    noise: float

    def moments(self, design: Matrix) -> Matrix:
        """The latent response's mean and variance, noise included; shape (2, n_rows)."""
        values = design @ self.coefficients
        return np.array([values[:, 0], self.noise + (values[:, 1:] ** 2).mean(axis=1)])


def solve_dual(
    features: Features,
    views: Matrix,
    latent: Vector,
    stand_ins: StandIns,
    rng: np.random.Generator,
    *,
    sweeps: int,
) -> tuple[Ridge, Matrix]:
    """Fit few rows; also return each row's leave-one-out mean and variance, shape (2, n)."""
    rows, noise = np.arange(len(latent)), features.law.noise
    signal = (features(views[:, :16]) ** 2).sum(axis=1).mean()
    kind = working_type(signal, np.full(len(rows), noise))
    design = features(views, kind)
    gram = get_blas_funcs("syrk", [design])(1.0, design.T, trans=1).astype(np.float64, copy=False)
    for _ in range(sweeps if stand_ins.sides.any() else 1):
        offsets, extra = stand_ins.moments(rows)
        covariance = gram.copy(order="F")
        covariance[rows, rows] += noise + extra
        factor = cho_factor(covariance, overwrite_a=True, check_finite=False)
        dual = cho_solve(factor, latent + offsets, check_finite=False)
        precisions = (np.triu(lapack.dtrtri(factor[0])[0]) ** 2).sum(axis=1)
        margins, variances = offsets - dual / precisions, np.maximum(1 / precisions - extra, noise)
        stand_ins.update(rows, margins, variances)

    # What the ridge fails to recover of coefficients drawn from the prior is a posterior error.
    truths: Matrix = rng.standard_normal((features.width, N_DRAWS), dtype=np.float32).astype(kind)
    errors = np.sqrt(noise + extra)[:, None] * rng.standard_normal((len(rows), N_DRAWS))
    recovered = cho_solve(factor, design @ truths + errors, check_finite=False)
    coefficients = (design.T @ np.column_stack([dual, recovered]).astype(kind)).astype(np.float64)
    coefficients[:, 1:] -= truths
    return Ridge(features, coefficients, noise), np.array([latent + margins, variances])
