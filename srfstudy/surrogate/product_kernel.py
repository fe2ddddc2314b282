"""The weighted ANOVA kernel with a length scale for each input, plus a kernel for each input alone.

    K(u, v) = prod_i (1 - rho_i + rho_i k(u_i - v_i)) + sum_i alpha_i k(u_i - v_i)

The product is the limit of weighted features that keep input i with probability rho_i. k is
Gaussian or, if `rough`, Matern 3/2. Points have shape (n_inputs, n_points), in length scales.
"""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.jit import compiled


@compiled
def _decay(s: float) -> float:
    """exp(-s) to 1e-14, as a power of a Taylor polynomial, which unlike exp is vectorised."""
    t = -min(s, 32.0) / 32
    p = 1 / 40320 + t * (1 / 362880 + t * (1 / 3628800 + t * (1 / 39916800 + t / 479001600)))
    p = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * p)))
    p = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * p)))
    for _ in range(5):
        p *= p
    return p


@compiled
def _correlation(gap: float, rough: bool) -> tuple[float, float]:
    """The value of k at this gap, and its slope."""
    size = abs(gap)
    decay = _decay(size if rough else size * size / 2)
    return (1 + size) * decay if rough else decay, -gap * decay


@compiled
def _row(
    point: Vector, others: Matrix, rho: Vector, alpha: Vector, rough: bool,
    product: Vector, total: Vector,
) -> None:  # fmt: skip
    """Fill in the product and the sum, for a point and as many of the others as they hold."""
    product[:], total[:] = 1.0, 0.0
    for i in range(len(point)):
        own, theirs, weight, alone = point[i], others[i], rho[i], alpha[i]
        for b in range(len(product)):
            k = _correlation(own - theirs[b], rough)[0]
            product[b] *= 1 - weight + weight * k
            total[b] += alone * k


@compiled
def cross(left: Matrix, right: Matrix, rho: Vector, alpha: Vector, rough: bool) -> Matrix:
    """K for each point of `left` and each of `right`.

    Where a point differs from the one before in few inputs, as the points of Sobol' indices do,
    only those inputs' factors are exchanged.
    """
    K = np.empty((left.shape[1], right.shape[1]))
    product, total = np.empty(right.shape[1]), np.empty(right.shape[1])
    for a in range(len(K)):
        changed = np.flatnonzero(left[:, a] != left[:, a - 1])
        if a == 0 or 3 * len(changed) > len(left):
            _row(left[:, a].copy(), right, rho, alpha, rough, product, total)
        else:
            for i in changed:
                was, now = left[i, a - 1], left[i, a]
                theirs, weight, alone = right[i], rho[i], alpha[i]
                for b in range(len(total)):
                    old = _correlation(was - theirs[b], rough)[0]
                    new = _correlation(now - theirs[b], rough)[0]
                    product[b] *= (1 - weight + weight * new) / (1 - weight + weight * old)
                    total[b] += alone * (new - old)
        for b in range(len(total)):
            K[a, b] = product[b] + total[b]
    return K


@compiled
def lower_parts(points: Matrix, rho: Vector, alpha: Vector, rough: bool) -> tuple[Matrix, Matrix]:
    """The lower triangles of the product and of the sum, for the points with themselves."""
    n = points.shape[1]
    product, total = np.zeros((n, n)), np.zeros((n, n))
    for a in range(n):
        _row(points[:, a].copy(), points, rho, alpha, rough, product[a][: a + 1], total[a][: a + 1])
    return product, total


@compiled
def slopes(
    W: Matrix, product: Matrix, points: Matrix, rho: Vector, alpha: Vector, rough: bool
) -> tuple[Vector, Vector, Matrix]:
    """The gradient of sum(W * K) below the diagonal, in rho, in alpha and in the points."""
    d, n = points.shape
    by_rho, by_alpha, by_point = np.zeros(d), np.zeros(d), np.zeros((d, n))
    for a in range(n):
        weights, products = W[a], product[a]
        for i in range(d):
            own, theirs, moves = points[i, a], points[i], by_point[i]
            weight, alone = rho[i], alpha[i]
            sum_rho, sum_alpha, sum_moves = 0.0, 0.0, 0.0
            for b in range(a):
                k, slope = _correlation(own - theirs[b], rough)
                others = weights[b] * products[b] / (1 - weight + weight * k)
                move = (weight * others + alone * weights[b]) * slope
                sum_rho += others * (k - 1)
                sum_alpha += weights[b] * k
                sum_moves += move
                moves[b] -= move
            by_rho[i] += sum_rho
            by_alpha[i] += sum_alpha
            moves[a] += sum_moves
    return by_rho, by_alpha, by_point
