"""Where to evaluate: a first design, points near a threshold, and the most telling runs."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, ndtri
from scipy.stats import rankdata

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.rows import units_of
from srfstudy._uncertainty.law import JointLaw, normal_points

Sampler = Callable[[int], tuple[Matrix, Vector]]

STAGE_POINTS, ELITE_SHARE = 2048, 0.1
MOST_STAGES = 6  # Each reaches about a tenth of the probability before it, or less.
N_CENTRES = 6  # With two at the origin, eight: each takes an equal run of the Sobol' points.


def first_design(law: JointLaw, n_runs: int, seed: int) -> Matrix:
    """A Latin hypercube with the ranks of Sobol' points. Further points stand in for repeats."""
    n_points = 2 ** int(np.ceil(np.log2(max(2 * n_runs, 4096))))
    scores = law.correlate(normal_points(n_points, len(law.marginals), seed))
    ranks = rankdata(scores[:n_runs], axis=0)
    scores[:n_runs] = ndtri((ranks - np.random.default_rng(seed).random(ranks.shape)) / n_runs)
    X = law.values(scores)
    return X[np.unique(units_of(X), return_index=True)[1][:n_runs]]


def tail_sampler(margin: Callable[[Matrix], Vector], law: JointLaw, seed: int) -> Sampler:
    """A source of weighted normal scores, with many where the inputs' `margin` is positive.

    This is importance sampling by the cross-entropy method. Points come from unit normals about
    several centres, since there may be several ways to fail, and the centres move by stages to the
    highest margins. One stays at the origin, which bounds the weights, and a wider one with it.
    """
    size, rng = len(law.marginals), np.random.default_rng(seed)
    centres, widths = np.zeros((N_CENTRES + 2, size)), np.ones(N_CENTRES + 2)
    widths[0] = 1 + 2 / np.sqrt(max(size, 4))

    def draw(count: int) -> tuple[Matrix, Vector]:
        own = np.arange(count) * len(centres) // count
        white = centres[own] + widths[own, None] * normal_points(count, size, rng.integers(2**30))
        squares = (white**2).sum(axis=1, keepdims=True)
        gaps = (squares - 2 * white @ centres.T + (centres**2).sum(axis=1)) / widths**2
        ratios = logsumexp((squares - gaps) / 2 - size * np.log(widths), axis=1)
        return white, np.exp(-ratios) * len(centres) / count

    for _ in range(MOST_STAGES):
        white, weights = draw(STAGE_POINTS)
        margins = margin(law.values(law.correlate(white)))
        n_beyond = np.sum(margins > 0)
        elite = np.argsort(-margins)[: max(int(ELITE_SHARE * STAGE_POINTS), n_beyond)]
        centres[2:] = _cluster(white[elite], weights[elite], rng)
        if n_beyond == len(elite):
            break

    def sample(count: int) -> tuple[Matrix, Vector]:
        white, weights = draw(count)
        return law.correlate(white), weights

    return sample


def _cluster(points: Matrix, weights: Vector, rng: np.random.Generator) -> Matrix:
    """Weighted k-means. The root tempers weights that would leave a centre to a few points."""
    centres = points[rng.choice(len(points), N_CENTRES, replace=False)]
    for _ in range(10):
        nearest = np.argmax(points @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
        members = np.eye(N_CENTRES)[nearest].T * np.sqrt(weights / weights.max())
        centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    return centres


def most_informative(
    pool: Matrix, doubts: Vector, correlation: Callable[[Matrix], Matrix], tried: Matrix,
    n_runs: int, rng: np.random.Generator,
) -> Matrix:  # fmt: skip
    """The rows of `pool` that, one after another, remove most of its `doubts`.

    A run removes from each point's doubt the square of their errors' `correlation`, given the runs
    chosen before it. So do the `tried` runs, which gave no number and would give none again.
    """
    # Priority sampling (Duffield et al., 2007) keeps the doubts' sums on far fewer points.
    priorities = (doubts + 1e-300) / rng.random(len(pool))
    kept = np.argsort(-priorities)[: max(768, 2 * n_runs)]
    points = np.vstack([tried, pool[kept]])
    weights = np.append(np.zeros(len(tried)), np.maximum(doubts[kept], priorities[kept[-1]]))
    C, free, chosen = correlation(points), weights > 0, []
    noise = np.maximum(1 - C.diagonal(), 0) + 1e-3
    for step in range(len(tried) + n_runs):
        variances = np.abs(C.diagonal()) + noise
        best = step
        if step >= len(tried):
            best = int(np.argmax(np.where(free, weights @ C**2 / variances, -1)))
            chosen.append(best)
        free[best] = False
        C -= np.outer(C[best], C[best] / variances[best])
    return points[chosen]
