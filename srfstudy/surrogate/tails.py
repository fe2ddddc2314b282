"""Small probabilities, by importance sampling in the space of independent normal scores."""

import numpy as np
from scipy.special import logsumexp

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.surrogate.indices import Function
from srfstudy.surrogate.inputs import JointDistribution, normal_points

STAGE_POINTS, LAST_POINTS = 8192, 32_768
ELITE_SHARE = 0.1
MOST_STAGES = 6  # Each reaches about a tenth of the probability before it, or less.
N_CENTRES = 7  # With the origin, eight: each takes an equal run of the Sobol' points.


def tail_sample(
    f: Function, joint: JointDistribution, threshold: float, seed: int
) -> tuple[Vector, Vector]:
    """Values of `f` and their weights, with many of the values on each side of `threshold`.

    This is the cross-entropy method. Points come from unit normals about several centres, since
    there may be several ways to fail, and the centres move by stages to the highest values. One
    stays at the origin, which bounds the weights.
    """
    size = len(joint.marginals)
    centres, rng = np.zeros((N_CENTRES + 1, size)), np.random.default_rng(seed)

    def draw(n_points: int, stage: int) -> tuple[Matrix, Vector, Vector]:
        shifts = np.repeat(centres, n_points // len(centres), axis=0)
        white = normal_points(n_points, size, seed + stage) + shifts
        ratios = logsumexp(white @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
        weights = np.exp(-ratios) * len(centres) / n_points
        return white, f(joint.values(joint.correlate(white))), weights

    for stage in range(MOST_STAGES):
        white, values, weights = draw(STAGE_POINTS, stage)
        if np.mean(values > threshold) >= ELITE_SHARE:
            break
        elite = np.argsort(-values)[: int(ELITE_SHARE * STAGE_POINTS)]
        centres[1:] = _cluster(white[elite], weights[elite], rng)
    return draw(LAST_POINTS, MOST_STAGES)[1:]


def _cluster(points: Matrix, weights: Vector, rng: np.random.Generator) -> Matrix:
    """Weighted k-means. The root tempers weights that would leave a centre to a few points."""
    centres = points[rng.choice(len(points), N_CENTRES, replace=False)]
    for _ in range(10):
        nearest = np.argmax(points @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
        members = np.eye(N_CENTRES)[nearest].T * np.sqrt(weights / weights.max())
        centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    return centres
