"""The evidence of a law of random features, and its gradient, without drawing any feature.

The mean of cos(w.(a - b)) over directions w is known in closed form, and so is the expected
Gram matrix. Gaussian w give exp(-r^2 / 2), r = |a - b|; Cauchy w give exp(-r). A call costs
O(n^3) and is only made on a bounded sample of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs, get_lapack_funcs, solve_triangular
from scipy.spatial.distance import cdist

from srfstudy._numerics.arrays import Matrix, Vector, chunks

STRIP = 96  # Strips of the lower triangle halve the work and stay in the cache.
LARGEST_EXPONENT = 30.0  # Beyond it exp() heads for denormal numbers, which are slow.
SINGLE_CONDITION = 5e5  # Up to this condition number float32 is exact enough, and twice as fast.
SAFETY = 100  # The noise must exceed an entry's rounding by this factor, as errors add up in a row.


@dataclass(frozen=True)
class Evidence:
    """With K the covariance of the targets t, what follows from L = log N(t; 0, K).

    Attributes
    ----------
    dual, precisions : ndarray of shape (n,)
        K^-1 t, and the diagonal of K^-1.
    by_coordinates : list of ndarray
        dL / d(coordinates), for the smooth and the rough family.
    by_amplitudes : ndarray of shape (2,)
        dL / d(log amplitude), likewise.
    by_plain : ndarray
        dL / d(plain features).
    """

    dual: Vector
    precisions: Vector
    by_coordinates: list[Matrix]
    by_amplitudes: Vector
    by_plain: Matrix


def working_type(signal: float, noise: Vector) -> type:
    """The precision for a covariance with this mean prior variance and these noise variances."""
    return np.float32 if signal * np.sum(1 / noise) < SINGLE_CONDITION else np.float64


def _in_working_type(plain: Matrix, amplitudes: Vector, noise: Vector) -> Matrix:
    signal = np.sum(amplitudes**2) + np.vdot(plain, plain) / len(plain)
    return plain.astype(working_type(signal, noise), copy=False)


def _smooth(squared: Matrix) -> tuple[Matrix, Matrix]:
    """The correlation k and its slope -2 dk / d(r^2), overwriting the squared distances."""
    np.minimum(squared, 2 * LARGEST_EXPONENT, out=squared)
    squared *= -0.5
    correlation = np.exp(squared, out=squared)
    return correlation, correlation


def _rough(squared: Matrix) -> tuple[Matrix, Matrix]:
    # The offset smooths the cusp at r = 0, where rounding would otherwise set the slope. Adding
    # it keeps the matrix positive definite, which a floor would not.
    np.clip(squared, 0, LARGEST_EXPONENT**2, out=squared)
    squared += 1e-6 if squared.dtype == np.float32 else 1e-10
    distance = np.sqrt(squared, out=squared)
    correlation = np.exp(-distance)
    return correlation, np.divide(correlation, distance, out=distance)


def _squared_distances(points: Matrix, strips: list[slice], tolerance: float) -> Iterator[Matrix]:
    """Strips of the lower triangle, by a matrix product if its rounding is within `tolerance`."""
    norms, ones = (points**2).sum(axis=1), np.ones(len(points))
    if np.finfo(float).eps * norms.max() > tolerance:
        return (cdist(points[rows], points[: rows.stop], "sqeuclidean") for rows in strips)
    left = np.column_stack([-2 * points, norms, ones])
    right = np.column_stack([points, ones, norms])
    return (left[rows] @ right[: rows.stop].T for rows in strips)


def _factorise(
    coordinates: list[Matrix], amplitudes: Vector, plain: Matrix, noise: Vector
) -> tuple[tuple[Matrix, bool], list[list[tuple[Matrix, Matrix]]]]:
    """The covariance's Cholesky factor, and each family's strips of correlations and slopes."""
    n = len(plain)
    strips = list(chunks(n, STRIP))
    # LAPACK's upper triangle, in Fortran order, is the lower triangle of this transpose.
    covariance = get_blas_funcs("syrk", [plain])(1.0, plain.T, trans=1).T
    kept = []
    for points, amplitude, profile in zip(coordinates, amplitudes, (_smooth, _rough), strict=True):
        steepest = amplitude**2 * profile(np.zeros(1, plain.dtype))[1].item()
        distances = _squared_distances(points, strips, noise.min() / (SAFETY * steepest))
        kept.append([profile(strip.astype(plain.dtype, copy=False)) for strip in distances])
        for rows, (correlation, _) in zip(strips, kept[-1], strict=True):
            covariance[rows, : rows.stop] += float(amplitude) ** 2 * correlation
    covariance.flat[:: n + 1] += noise
    return cho_factor(covariance.T, overwrite_a=True, check_finite=False), kept


def misfit_and_volume(
    coordinates: list[Matrix], amplitudes: Vector, plain: Matrix, noise: Vector, targets: Vector
) -> tuple[float, float]:
    """T' K^-1 t and log det K, whose sum is -2 L up to a constant; K is as in `evidence`."""
    plain = _in_working_type(plain, amplitudes, noise)
    factor, _ = _factorise(coordinates, amplitudes, plain, noise)
    dual = cho_solve(factor, targets.astype(plain.dtype), check_finite=False)
    return float(targets @ dual), float(2 * np.log(factor[0].diagonal(), dtype=np.float64).sum())


def probes(
    coordinates: list[Matrix], amplitudes: Vector, plain: Matrix, noise: Vector, draws: Matrix
) -> Matrix:
    """Standard normal `draws`, a column each, turned into vectors whose covariance is K^-1."""
    plain = _in_working_type(plain, amplitudes, noise)
    (upper, _), _ = _factorise(coordinates, amplitudes, plain, noise)
    return solve_triangular(upper, draws.astype(plain.dtype), check_finite=False)


def evidence(
    coordinates: list[Matrix], amplitudes: Vector, plain: Matrix, noise: Vector, targets: Vector
) -> Evidence:
    """Differentiate the log evidence of `targets`.

    Their covariance is ``plain @ plain.T + diag(noise)`` plus, for the smooth and the rough
    family, the squared amplitude times the correlation of the family's coordinates. With
    W = dual dual' - K^-1, any derivative is sum(W * dK) / 2.
    """
    n = len(targets)
    strips = list(chunks(n, STRIP))
    plain = _in_working_type(plain, amplitudes, noise)
    kind = plain.dtype
    syr, symm = get_blas_funcs(("syr", "symm"), [plain])
    factor, kept = _factorise(coordinates, amplitudes, plain, noise)
    dual = cho_solve(factor, targets.astype(kind), check_finite=False)
    inverse = get_lapack_funcs("potri", [plain])(factor[0], overwrite_c=True)[0]
    precisions = inverse.diagonal().astype(np.float64)
    minus_weights = syr(-1.0, dual, a=inverse, overwrite_a=True)
    by_plain = symm(-1.0, minus_weights, plain)

    lower = minus_weights.T
    diagonal = lower.diagonal().sum()
    for rows in strips:
        lower[rows, rows] = np.tril(lower[rows, rows], -1)
    by_coordinates, by_amplitudes = [], []
    for points, amplitude, parts in zip(coordinates, amplitudes, kept, strict=True):
        padded = np.column_stack([points, np.ones(n)]).astype(kind, copy=False)
        sums, total = np.zeros_like(padded), diagonal
        for rows, (correlation, slope) in zip(strips, parts, strict=True):
            strip = lower[rows, : rows.stop]
            total += 2 * np.einsum("ij,ij->", strip, correlation)
            slope *= strip
            sums[rows] += slope @ padded[: rows.stop]
            sums[: rows.stop] += slope.T @ padded[rows]
        by_coordinates.append(amplitude**2 * (sums[:, -1:] * points - sums[:, :-1]))
        by_amplitudes.append(-(amplitude**2) * total)
    return Evidence(
        dual.astype(np.float64), precisions, by_coordinates, np.array(by_amplitudes), by_plain
    )
