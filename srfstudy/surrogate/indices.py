"""Sobol' indices and Shapley effects of any function, by quasi-Monte Carlo, with intervals.

Take two independent rows a and b, and let f(S) be f at a with the groups S taken from b. For
independent inputs, with the step D_i(S) = f(S) - f(S + i),

    E[D_i({}) D_i(S)] / 2 = the variance of the ANOVA terms that hold i and none of S.

That is the total variance of i if S is empty, its first-order variance if S is all the rest, and
its Shapley effect if S is what precedes i in a random order. As products of steps, the estimates
err in proportion to their own size, and are exactly zero for an idle input.

Under a copula, S is redrawn given the rest. Then c(S) = E[(f({}) - f(S))^2] / 2 is the mean
conditional variance, and the three are c(i), c(all) - c(all - i) and the mean of c(S + i) - c(S).
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtr
from scipy.stats import t as student

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.surrogate.inputs import JointDistribution, normal_points

Function = Callable[[Matrix], Vector]

KINDS = ("first_order", "total", "shapley")
ORDER_POINTS = 32  # Consecutive points that share one order of the groups.
FIRST_POINTS, MOST_POINTS, MOST_EVALUATIONS = 1024, 32_768, 500_000
N_BLOCKS = 8  # Their spread bounds the error of integration.
N_BINS = 16
# The angle's standard error, over arcsin(error) / sqrt(runs). It would be 1 for independent
# errors; a surrogate's are smooth, and gather in the tails.
ALIGNMENT = 2.0


@dataclass(frozen=True)
class Shares:
    """Ratios of means over the points: ``terms`` (n_points, n_indices) over ``variance``."""

    terms: Matrix
    variance: Vector

    @property
    def value(self) -> Vector:
        """The indices; zeros for a constant function."""
        return self.terms.mean(axis=0) / (self.variance.mean() or np.inf)

    @property
    def influence(self) -> Matrix:
        """Each point's first-order effect on the indices."""
        return (self.terms - np.outer(self.variance, self.value)) / (self.variance.mean() or np.inf)

    def integration_error(self) -> Vector:
        """The standard error, as if blocks of the sequence were independent; they do better."""
        blocks = self.influence.reshape(N_BLOCKS, -1, self.terms.shape[1]).mean(axis=1)
        return blocks.std(axis=0, ddof=1) / np.sqrt(N_BLOCKS)

    def sample_error(self, joint: JointDistribution, seed: int, n_runs: int) -> Vector:
        """The standard error that comes from taking marginals from a sample of `n_runs`.

        An input's influence function is the mean influence of the points where it has a value.
        """
        influence, variance = self.influence, np.zeros(self.terms.shape[1])
        pair = paired_scores(joint, len(influence), seed)
        for i in np.flatnonzero([marginal.estimated for marginal in joint.marginals]):
            bins = [np.minimum(ndtr(scores[:, i]) * N_BINS, N_BINS - 1) for scores in pair]
            counts = np.eye(N_BINS)[np.array(bins, dtype=int)].sum(axis=0)
            variance += np.var(counts.T @ influence * N_BINS / len(influence), axis=0)
        return np.sqrt(variance / n_runs)


def paired_scores(joint: JointDistribution, n_points: int, seed: int) -> tuple[Matrix, Matrix]:
    """The normal scores of the rows a and b. More points extend the same sequence."""
    white = normal_points(n_points, 2 * len(joint.marginals), seed)
    return joint.correlate(white[:, 0::2]), joint.correlate(white[:, 1::2])


def group_shares(
    f: Function, joint: JointDistribution, masks: Matrix, seed: int, tolerance: float
) -> Shares:
    """The `KINDS` of index, one after another, of the groups whose inputs are `masks`' rows.

    The points double until the total indices' error of integration is below `tolerance`.
    """
    rng = np.random.default_rng(seed)
    parts, done, n_points = [], 0, FIRST_POINTS
    while True:
        a, b = (scores[done:] for scores in paired_scores(joint, n_points, seed))
        for rows in chunks(len(a), FIRST_POINTS):
            parts.append(_terms(f, joint, masks, a[rows], b[rows], rng))
        terms = np.vstack(parts)
        # Shapley effects add up to the variance, and their errors cancel in the ratios.
        shares = Shares(terms, terms[:, -len(masks) :].sum(axis=1))
        errors = shares.integration_error().reshape(len(KINDS), -1)
        done, n_points = n_points, 2 * n_points
        exhausted = n_points > MOST_POINTS or 3 * len(masks) * n_points > MOST_EVALUATIONS
        if exhausted or (errors[1] if joint.independent else errors).max() <= tolerance:
            return shares


def _terms(
    f: Function, joint: JointDistribution, masks: Matrix, a: Matrix, b: Matrix,
    rng: np.random.Generator,
) -> Matrix:  # fmt: skip
    ends = joint.values(a), joint.values(b)

    def redrawn(which: Matrix) -> Vector:
        """The function with one mask redrawn in all rows, or a mask for each run of rows."""
        size = len(a) // len(which)
        if joint.independent:
            return f(np.where(np.repeat(which, size, axis=0), ends[1], ends[0]))
        runs = zip(chunks(len(a), size), which, strict=True)
        return f(joint.values(np.vstack([joint.redraw(a[r], b[r], mask) for r, mask in runs])))

    start, end = f(ends[0])[:, None], f(ends[1])[:, None]
    alone = np.column_stack([redrawn(mask[None]) for mask in masks])
    rest = np.column_stack([redrawn(~mask[None]) for mask in masks])
    # Each order is followed by its reverse, which makes the shares of a pair's effect equal.
    forward = rng.random((len(a) // ORDER_POINTS // 2, len(masks)))
    places = np.stack([forward, -forward], axis=1).reshape(-1, len(masks)).argsort().argsort()
    middle = [redrawn((places < k) @ masks) for k in range(1, len(masks))]
    chain, places = np.column_stack([start, *middle, end]), np.repeat(places, ORDER_POINTS, axis=0)
    before, after = (np.take_along_axis(chain, places + step, axis=1) for step in (0, 1))
    if not joint.independent:
        first = (start - end) ** 2 - (start - rest) ** 2
        shapley = (start - after) ** 2 - (start - before) ** 2
        return np.hstack([first, (start - alone) ** 2, shapley]) / 2
    # With a and b exchanged the same evaluations give a second estimate.
    near, far = start - alone, rest - end
    return np.hstack([2 * near * far, near**2 + far**2, (near + far) * (before - after)]) / 4


def pair_shares(
    f: Function, joint: JointDistribution, among: Vector, seed: int, variance: float
) -> Shares:
    """The second-order indices of the pairs of the independent inputs `among`.

    A pair's mixed differences at a and at b share only the pair's own ANOVA term.
    """
    pairs = list(combinations(among, 2))
    n_points = FIRST_POINTS * (4 if len(pairs) <= 15 else 1)
    a, b = (joint.values(scores) for scores in paired_scores(joint, n_points, seed))
    columns, terms = np.arange(a.shape[1]), np.full((n_points, len(pairs)), 0.25)
    for base, other in ((a, b), (b, a)):
        start, alone = f(base), {i: f(np.where(columns == i, other, base)) for i in among}
        for place, (i, j) in enumerate(pairs):
            both = f(np.where((columns == i) | (columns == j), other, base))
            terms[:, place] *= (start - alone[i]) - (alone[j] - both)
    return Shares(terms, np.full(n_points, variance))


def interval(
    index: Vector, standard_error: Vector, *, error: float, n_runs: int, confidence: float
) -> tuple[Vector, Vector]:
    """Ends that allow for the surrogate's relative `error`, and for a `standard_error` besides.

    An index is the squared sine of the angle between the function and a subspace. The surrogate's
    error turns the function by at most arcsin(error), but most of it is orthogonal to what the
    runs have fixed. So the angle gets a standard error that falls with the runs, and the variance
    that the surrogate misses may belong wholly to this index or wholly to others.
    """
    reach, error = student.ppf((1 + confidence) / 2, N_BLOCKS - 1), min(error, 1.0)
    turn = np.arcsin(error) * min(1.0, reach * ALIGNMENT / np.sqrt(n_runs))
    kept = index * (1 - error**2)
    low = np.sin(np.maximum(np.arcsin(np.sqrt(kept)) - turn, 0)) ** 2
    high = np.sin(np.minimum(np.arcsin(np.sqrt(kept + error**2)) + turn, np.pi / 2)) ** 2
    below, above = (np.hypot(end - index, reach * standard_error) for end in (low, high))
    return np.maximum(index - below, 0), np.minimum(index + above, 1)
