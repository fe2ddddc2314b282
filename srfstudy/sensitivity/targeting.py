"""Frequencies aimed at single inputs and pairs whose effect stands out from the error.

Weights on inputs cannot tell which inputs act together: among 50 equal inputs, a given pair
is drawn about once in 4,000 frequencies. So each pair gets a weight of its own, the variance
that the surrogate gives it plus the variance that it explains in the surrogate's residuals.
"""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._uncertainty.designs import rank_polynomials
from srfstudy.sensitivity.expansion import Expansion
from srfstudy.sensitivity.input_laws import InputLaw
from srfstudy.sensitivity.sobol import Indices, pair_variances

SINGLE_DEGREE, PAIR_DEGREE = 6, 2
FREQUENCIES_PER_GROUP = 12
MAX_PAIRED_INPUTS = 100
MAX_INPUTS_FOR_PAIRS = 12  # Per frequency, on average: the closed form for pairs costs its square.
BAND = (0.3, 2.7)  # The sizes of a single input's frequencies, where weighted ones have length 1.

Groups = dict[tuple[int, ...], float]


def _threshold(n_tests: int) -> float:
    """The squared z-score that about one of `n_tests` idle terms passes by chance, or fewer."""
    return max(1.5 * np.log(max(n_tests, 1)), 6.0)


def _explained(sums: Matrix, sums_of_squares: Matrix, n_rows: int, n_tests: int) -> Matrix:
    # Scoring a sum against its own squares keeps a few large residuals from passing the test.
    return np.where(sums**2 > _threshold(n_tests) * sums_of_squares, (sums / n_rows) ** 2, 0)


def missed_by_input(X: Matrix, residuals: Vector) -> Vector:
    """The variance of the residuals that each input clearly explains alone."""
    missed = np.zeros(X.shape[1])
    for columns in chunks(X.shape[1], 16):
        terms = rank_polynomials(X[:, columns], SINGLE_DEGREE)
        missed[columns] = _explained(
            residuals @ terms, residuals**2 @ terms**2, len(X), SINGLE_DEGREE * X.shape[1]
        ).sum(axis=0)
    return missed


def missed_by_pair(X: Matrix, residuals: Vector) -> Matrix:
    """The variance of the residuals that each product of two inputs clearly explains."""
    terms = rank_polynomials(X, PAIR_DEGREE)
    n_tests = PAIR_DEGREE**2 * X.shape[1] * (X.shape[1] - 1) // 2
    missed = np.zeros((X.shape[1], X.shape[1]))
    for left in terms * residuals[:, None]:
        for right in terms:
            missed += _explained(left.T @ right, left.T**2 @ right**2, len(X), n_tests)
    return missed


def find_groups(
    X: Matrix, expansion: Expansion, indices: Indices, law: InputLaw, phantom: float
) -> Groups:
    """The inputs and pairs with a variance too large for chance.

    A variance that the expansion gives them counts only above `phantom`.
    """
    frequencies, residuals = expansion.frequencies, expansion.fit.residuals
    missed, alone = missed_by_input(X, residuals), indices.variance * indices.first_order
    singles = alone * (alone > phantom) + missed
    among = np.sort(np.argsort(-(indices.variance * indices.total + missed))[:MAX_PAIRED_INPUTS])
    pairs = missed_by_pair(X[:, among], residuals)
    if np.count_nonzero(frequencies) <= MAX_INPUTS_FOR_PAIRS * len(frequencies):
        held = pair_variances(frequencies, expansion.fit.coefficients, law, among=among)
        pairs += held * (held > phantom)
    chance = np.mean(residuals**2) / len(residuals) * _threshold(len(singles) + pairs.size)
    groups: Groups = {(int(i),): singles[i] for i in np.flatnonzero(singles > chance)}
    for i, j in np.argwhere(np.triu(pairs, 1) > chance):
        groups[int(among[i]), int(among[j])] = pairs[i, j]
    return groups


def draw_targeted(rng: np.random.Generator, groups: Groups, at_most: int, n_inputs: int) -> Matrix:
    """Up to `at_most` frequencies that each use one group.

    Groups get frequencies by turns, larger variances more often, so that luck starves none.
    A group's few frequencies are stratified over a band: Gaussian ones would crowd near zero,
    where they all give the same features.
    """
    turns = np.arange(FREQUENCIES_PER_GROUP) + 0.5
    priority = np.array(list(groups.values()))[:, None] ** 0.25 / turns
    chosen = np.argsort(-priority, axis=None, kind="stable")[:at_most] // FREQUENCIES_PER_GROUP
    frequencies = np.zeros((len(chosen), n_inputs))
    for place, inputs in enumerate(groups):
        rows = np.flatnonzero(chosen == place)
        for position, column in enumerate(inputs):
            strata = (rng.permutation(len(rows)) + rng.random(len(rows))) / len(rows)
            signs = (-1) ** (position * np.arange(len(rows)))  # Sums and differences by turns.
            frequencies[rows, column] = signs * np.interp(strata, [0, 1], BAND) / len(inputs)
    return frequencies
