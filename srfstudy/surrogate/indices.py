"""Sobol' indices and Shapley effects of any function, by quasi-Monte Carlo, with their draws.

Take two independent rows a and b, and let f(S) be f at a with the groups S taken from b. For
independent inputs, with the step D_i(S) = f(S) - f(S + i),

    E[D_i({}) D_i(S)] / 2 = the variance of the ANOVA terms that hold i and none of S.

That is the total variance of i if S is empty, its first-order variance if S is all the rest, and
its Shapley effect if S is what precedes i in a random order. As products of steps, the estimates
err in proportion to their own size, and are zero for an idle input.

Under a copula, S is redrawn given the rest. Then c(S) = E[(f({}) - f(S))^2] / 2 is the mean
conditional variance, and the three are c(i), c(all) - c(all - i) and the mean of c(S + i) - c(S).

With several components each variance is a matrix, from which any output's follows by its loadings.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._uncertainty.law import JointLaw, normal_points
from srfstudy.surrogate.emulator import Emulator

# The function at the rows with each mask redrawn: (n_points, n_masks, n_draws, n_components).
Redrawn = Callable[[Matrix], Matrix]
# Sums the products of two such arrays over the points, with the masks as the first axis.
Product = Callable[[Matrix, Matrix], Matrix]
# From those and a turn, the variances that are wanted and, last, the whole variance.
Terms = Callable[[Redrawn, Product, int], Matrix]

N_DRAWS = 100
TURN_POINTS = 32  # Consecutive points that share one order of the groups.
FIRST_POINTS, MOST_POINTS, DRAW_POINTS = 1024, 32_768, 512
MOST_ROWS, MOST_DRAW_ROWS = 250_000, 16_000  # Evaluations of the prediction, and of the draws.
N_BLOCKS = 8  # Their spread bounds the error of integration.


def group_terms(masks: Matrix, dependent: bool) -> Terms:
    """The first-order, total and Shapley variances of the groups whose inputs are `masks`' rows."""
    size = len(masks)

    def terms(f: Redrawn, product: Product, turn: int) -> Matrix:
        # Each order is followed by its reverse, which makes the shares of a pair's effect equal.
        places = np.random.default_rng(turn // 2).permutation(size)
        places = size - 1 - places if turn % 2 else places
        steps = np.logical_or.accumulate(np.vstack([masks[:1] & False, masks[places.argsort()]]))
        alone, chain, rest = np.split(f(np.vstack([masks, steps, ~masks])), [size, -size], axis=1)
        start, end = chain[:, :1], chain[:, -1:]
        before, after = chain[:, places], chain[:, places + 1]
        near, far = start - alone, rest - end
        if dependent:
            first, total = product(far, 2 * start - end - rest), product(near, near)
            shapley = product(before - after, 2 * start - before - after)
        else:  # With a and b exchanged the same evaluations give a second estimate.
            first, total = product(near, far), (product(near, near) + product(far, far)) / 2
            shapley = product(near + far, before - after) / 2
        # Shapley effects add up to the variance, and their errors cancel in the ratios.
        return np.concatenate([first, total, shapley, shapley.sum(axis=0, keepdims=True)])

    return terms


def pair_terms(masks: Matrix) -> Terms:
    """The second-order variances of the pairs of `masks`' rows, for independent inputs.

    A pair's mixed differences at a and at b share only the pair's own ANOVA term.
    """
    i, j = np.triu_indices(len(masks), 1)
    moves = np.vstack([masks, masks[i] | masks[j], masks[:1] & False])

    def terms(f: Redrawn, product: Product, turn: int) -> Matrix:
        ends = f(moves), f(~moves)
        mixed = [v[:, -1:] - v[:, i] - v[:, j] + v[:, len(masks) : -1] for v in ends]
        whole = ends[0][:, -1:] - ends[1][:, -1:]
        return np.concatenate([product(*mixed) / 2, product(whole, whole)])

    return terms


@dataclass(frozen=True)
class Variances:
    """Arrays of shape (n_terms + 1, n_versions, n_components, n_components).

    The versions in `estimates` are of all points, of each block, and of each bootstrap of the law.
    Those in `draws` are of the prediction and of each posterior draw, on fewer points.
    """

    estimates: Matrix
    draws: Matrix

    def shares(self, loadings: Matrix) -> Matrix:
        """The indices of the outputs with these loadings together, and then their draws."""
        estimates, draws = _ratios(self.estimates, loadings), _ratios(self.draws, loadings)
        quantiles = student.ppf((np.arange(N_DRAWS) + 0.5) / N_DRAWS, N_BLOCKS - 1)
        moves = np.outer(np.random.default_rng(0).permutation(quantiles), _error(estimates))
        moves += draws[1:] - draws[0]
        if len(estimates) > 1 + N_BLOCKS:
            moves += estimates[1 + N_BLOCKS :] - estimates[0]
        return np.vstack([estimates[0], estimates[0] + moves])


def variances(
    terms: Terms, n_terms: int, emulator: Emulator, law: JointLaw, n_runs: int, seed: int
) -> Variances:
    """Integrate, on enough points that the error is small beside the surrogate's own."""

    def points(n_points: int, most_rows: float) -> tuple[Matrix, Matrix]:
        affordable = 2 ** int(np.log2(max(most_rows / n_terms, 2 * TURN_POINTS)))
        white = normal_points(min(n_points, affordable), 2 * len(law.marginals), seed)
        return law.correlate(white[:, 0::2]), law.correlate(white[:, 1::2])

    def estimate(a: Matrix, b: Matrix) -> Matrix:
        blocks = np.repeat(np.eye(N_BLOCKS), len(a) // N_BLOCKS, axis=0)
        weights = np.column_stack([np.ones(len(a)), blocks])
        if law.estimated.any():
            changes = sum(law.bootstrap(each, n_runs, N_DRAWS, seed) for each in (a, b))
            weights = np.hstack([weights, 1 + changes])
        return integrate(terms, lambda X: emulator.components(X)[:, None], law, a, b, weights)

    a, b = points(FIRST_POINTS, MOST_ROWS)
    estimates = estimate(a, b)
    error = emulator.relative_error(list(range(len(emulator.errors))))
    tolerance = max(5e-4, 0.4 * error / n_runs**0.5)
    excess = _error(_ratios(estimates, emulator.loadings)).max(initial=0) / tolerance
    wanted = min(len(a) * 2 ** int(np.ceil(1.3 * np.log2(max(excess, 1)))), MOST_POINTS)
    more = points(wanted, MOST_ROWS / max(len(emulator.ensembles), 1))
    if len(more[0]) > len(a):
        estimates = estimate(*more)
    a, b = points(DRAW_POINTS, MOST_DRAW_ROWS)
    draws = emulator.component_draws(law, N_DRAWS, seed)
    return Variances(estimates, integrate(terms, draws, law, a, b, np.ones((len(a), 1))))


def integrate(
    terms: Terms,
    f: Callable[[Matrix], Matrix],
    law: JointLaw,
    a: Matrix,
    b: Matrix,
    weights: Matrix,
) -> Matrix:
    """The `terms` summed over the points, for each column of `weights` or each draw of `f`."""

    def on(rows: slice, turn: int) -> Matrix:
        def redrawn(masks: Matrix) -> Matrix:
            X = law.redrawn(a[rows], b[rows], masks)
            values = f(X.reshape(-1, X.shape[2]))
            return values.reshape(*X.shape[:2], *values.shape[1:])

        def product(left: Matrix, right: Matrix) -> Matrix:
            weighted = left * weights[rows, None, :, None]
            return weighted.transpose(1, 2, 3, 0) @ right.transpose(1, 2, 0, 3)

        return terms(redrawn, product, turn)

    return np.asarray(sum(on(rows, turn) for turn, rows in enumerate(chunks(len(a), TURN_POINTS))))


def _ratios(matrices: Matrix, loadings: Matrix) -> Matrix:
    """Each version's terms over its whole variance; zeros for a constant function."""
    loadings = loadings / (np.abs(loadings).max(initial=0) or 1)
    values = np.tensordot(matrices, loadings @ loadings.T)
    return (values[:-1] / np.where(values[-1] > 0, values[-1], np.inf)).T


def _error(estimates: Matrix) -> Vector:
    """The standard error, as if blocks of the sequence were independent; they do better."""
    return estimates[1 : 1 + N_BLOCKS].std(axis=0, ddof=1) / np.sqrt(N_BLOCKS)
