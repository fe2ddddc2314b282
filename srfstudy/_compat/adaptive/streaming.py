"""The ridge on many rows, in one pass that holds only a square matrix of the features."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, solve_triangular

from srfstudy._compat.adaptive.censoring import StandIns
from srfstudy._compat.adaptive.features import Features
from srfstudy._compat.adaptive.posterior import N_DRAWS, Ridge, solve_dual
from srfstudy._numerics.arrays import Matrix, Vector, chunks

FIRST_ROWS, BATCH_ROWS = 1000, 1000
GROWTH = 1.4


def solve_streaming(
    features: Features,
    views_of: Callable[[Vector], Matrix],
    latent: Vector,
    sides: Vector,
    rng: np.random.Generator,
    *,
    advance: Callable[[float], object],
) -> tuple[Ridge, Matrix]:
    """Fit in O(n width^2); also return held-out means and variances, shape (2, n).

    Rows arrive in random order, in stages that grow. The ridge on the earlier stages predicts
    each new one, which sets its stand-ins. The last two stages' predictions are returned; the
    other rows have NaN. Without censored rows the result is the exact ridge.
    """
    n, noise = len(latent), features.law.noise
    order, stand_ins = rng.permutation(n), StandIns.start(sides)
    ends = [n]
    while ends[0] > FIRST_ROWS:
        ends.insert(0, int(ends[0] / GROWTH))
    if sides.any():
        rows = order[: ends[0]]
        first = StandIns.start(sides[rows])
        solve_dual(features, views_of(rows), latent[rows], first, rng, sweeps=10)
        stand_ins.precisions[rows], stand_ins.pulls[rows] = first.precisions, first.pulls

    precision, pull = np.eye(features.width, order="F"), np.zeros(features.width)
    held_out, ridge = np.full((2, n), np.nan), None
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        for batch in chunks(end - start, BATCH_ROWS):
            rows = order[start:end][batch]
            design = features(views_of(rows))
            if ridge is not None:
                means, variances = ridge.moments(design)
                stand_ins.update(rows, means - latent[rows], variances, step=1.0)
                if end in ends[-2:]:
                    held_out[:, rows] = means, variances
            offsets, extra = stand_ins.moments(rows)
            deviations = np.sqrt(noise + extra)
            design /= deviations[:, None]
            precision = blas.dsyrk(1.0, design.T, beta=1.0, c=precision, overwrite_c=True)
            pull += ((latent[rows] + offsets) / deviations) @ design
            advance(len(rows) / n)
        if sides.any() or end in ends[-3:]:
            ridge = _solve(features, precision, pull, rng)
    assert ridge is not None
    return ridge, held_out


def _solve(features: Features, precision: Matrix, pull: Vector, rng: np.random.Generator) -> Ridge:
    guarded = precision.copy(order="F")
    # On many noise-free rows, rounding in the sums can outweigh the prior's unit diagonal.
    guarded.flat[:: len(pull) + 1] *= 1 + 1e-12
    factor = cho_factor(guarded, overwrite_a=True, check_finite=False)
    draws = rng.standard_normal((len(pull), N_DRAWS))
    errors = solve_triangular(factor[0], draws, check_finite=False)
    mean = cho_solve(factor, pull, check_finite=False)
    return Ridge(features, np.column_stack([mean, errors]), features.law.noise)
