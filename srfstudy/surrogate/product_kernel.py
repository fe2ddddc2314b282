"""The weighted ANOVA kernel with a length scale for each input, plus a kernel for each input alone.

    K(u, v) = prod_i (1 - rho_i + rho_i k(u_i - v_i)) + sum_i alpha_i k(u_i - v_i)

The product is the limit of random features that each keep input i with probability rho_i. k is
Gaussian or, if `rough`, Matern 3/2 (Rasmussen and Williams, 2006, section 4.2). Points have shape
(n_inputs, n_points), in length scales. Inner loops run over points, so that they are vectorised.
"""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.decay import decay
from srfstudy._numerics.jit import compiled


@compiled
def _correlation(gap: float, rough: bool) -> tuple[float, float]:
    """The value and slope of k: (1 + |gap|) exp(-|gap|) if `rough`, else exp(-gap^2 / 2)."""
    size = abs(gap)
    envelope = decay(size if rough else size * size / 2)
    k = (1 + size) * envelope if rough else envelope
    return k, -gap * envelope


@compiled
def cross(left: Matrix, right: Matrix, rho: Vector, alpha: Vector, rough: bool) -> Matrix:
    """K for each point of `left` and each of `right`.

    The points of Sobol' indices switch a few inputs at a time, each between two values. So k is
    kept for each input's last two values. And where a point differs from the one before in at most
    a third of the inputs, only those inputs' factors are exchanged.
    """
    n_inputs, n_right = right.shape
    K = np.empty((left.shape[1], n_right))
    product = np.empty(n_right)
    total = np.empty(n_right)
    kept_values = np.full((n_inputs, 2), np.nan)
    kept_k = np.empty((n_inputs, 2, n_right))
    current = np.zeros(n_inputs, np.intp)  # Which of the two each input has now.
    changed = np.empty(n_inputs, np.intp)
    for a in range(len(K)):
        n_changed = 0
        for i in range(n_inputs):
            own = left[i, a]
            if own == kept_values[i, current[i]]:
                continue
            changed[n_changed] = i
            n_changed += 1
            current[i] = slot = 1 - current[i]
            if own != kept_values[i, slot]:
                kept_values[i, slot] = own
                for b in range(n_right):
                    kept_k[i, slot, b], _ = _correlation(own - right[i, b], rough)

        if 3 * n_changed > n_inputs:
            product[:] = 1.0
            total[:] = 0.0
            for i in range(n_inputs):
                slot, rho_i, alpha_i = current[i], rho[i], alpha[i]
                for b in range(n_right):
                    product[b] *= 1 - rho_i + rho_i * kept_k[i, slot, b]
                    total[b] += alpha_i * kept_k[i, slot, b]
        else:
            for i in changed[:n_changed]:
                slot, rho_i, alpha_i = current[i], rho[i], alpha[i]
                for b in range(n_right):
                    new = kept_k[i, slot, b]
                    old = kept_k[i, 1 - slot, b]
                    product[b] *= (1 - rho_i + rho_i * new) / (1 - rho_i + rho_i * old)
                    total[b] += alpha_i * (new - old)
        for b in range(n_right):
            K[a, b] = product[b] + total[b]
    return K


@compiled
def lower_parts(points: Matrix, rho: Vector, alpha: Vector, rough: bool) -> tuple[Matrix, Matrix]:
    """The lower triangles of the product and of the sum, for the points with themselves."""
    n_inputs, n_points = points.shape
    product = np.tri(n_points)
    total = np.zeros((n_points, n_points))
    for a in range(n_points):
        for i in range(n_inputs):
            own, rho_i, alpha_i = points[i, a], rho[i], alpha[i]
            for b in range(a + 1):
                k, _ = _correlation(own - points[i, b], rough)
                product[a, b] *= 1 - rho_i + rho_i * k
                total[a, b] += alpha_i * k
    return product, total


@compiled
def gradient(
    W: Matrix, product: Matrix, points: Matrix, rho: Vector, alpha: Vector, rough: bool
) -> tuple[Vector, Vector, Matrix]:
    """The derivatives of sum(W * K) below the diagonal: in rho, in alpha and in the points."""
    n_inputs, n_points = points.shape
    by_rho = np.zeros(n_inputs)
    by_alpha = np.zeros(n_inputs)
    by_points = np.zeros((n_inputs, n_points))
    for a in range(n_points):
        weights = W[a]
        products = product[a]
        for i in range(n_inputs):
            own = points[i, a]
            theirs = points[i]
            by_theirs = by_points[i]
            rho_i = rho[i]
            alpha_i = alpha[i]
            sum_rho = sum_alpha = by_own = 0.0
            for b in range(a):
                k, slope = _correlation(own - theirs[b], rough)
                other_factors = weights[b] * products[b] / (1 - rho_i + rho_i * k)
                by_gap = (rho_i * other_factors + alpha_i * weights[b]) * slope
                sum_rho += other_factors * (k - 1)
                sum_alpha += weights[b] * k
                by_own += by_gap
                by_theirs[b] -= by_gap
            by_rho[i] += sum_rho
            by_alpha[i] += sum_alpha
            by_theirs[a] += by_own
    return by_rho, by_alpha, by_points
