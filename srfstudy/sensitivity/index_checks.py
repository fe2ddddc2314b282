"""How far the indices of a surrogate can be trusted: their spread, and the inputs' dependence."""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.sensitivity.designs import families
from srfstudy.sensitivity.expansion import Expansion, ridge_path
from srfstudy.sensitivity.targeting import rank_polynomials

CLEAR_CORRELATION = 0.3
SMALLEST_SPREAD = 0.05  # The variance of a unit combination of z-scores; 1 if independent.
MAX_CHECKED_ROWS = 5000
DRAWS_AT_ONCE = 50


def bootstrap_coefficients(
    X: Matrix, expansion: Expansion, n_resamples: int, rng: np.random.Generator
) -> Matrix:
    """Coefficients refitted to wild resamples, shape (n_resamples, 2 K).

    A resample is the fit plus its leave-one-out residuals with random signs, so the error may
    vary from place to place. Frequencies and ridge are held, so one spectrum serves all.
    """
    path, fit = ridge_path(X, expansion.frequencies), expansion.fit
    fitted = expansion.predict(X)
    refits = []
    for draws in chunks(n_resamples, DRAWS_AT_ONCE):
        signs = rng.choice([-1.0, 1.0], (draws.stop - draws.start, len(X)))
        refits.append(path.coefficients((fitted + signs * fit.residuals).T, fit.penalty).T)
    return np.vstack(refits)


def bootstrap_interval(estimate: Vector, resampled: Matrix, confidence: float) -> Matrix:
    """The lower and upper ends, which cover the percentile and the basic interval.

    Noise inflates a small index and the ridge shrinks a large one. Resamples repeat both biases,
    and reflecting them about the estimate, as the basic interval does, allows for that.
    """
    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    reach = np.abs(np.quantile(resampled, tails, axis=0) - estimate).max(axis=0)
    return np.array([np.maximum(estimate - reach, 0), estimate + reach])


def dependent_inputs(X: Matrix) -> tuple[int, int] | None:
    """Two columns that are clearly dependent, or None.

    It looks for a correlation between ranks or their squares that is both large and beyond
    chance, then for a combination of the columns that hardly varies, as shares of a whole do.
    """
    X = X[np.unique(families(X), return_index=True)[1]]  # Related rows are no further evidence.
    X = X[:: -(-len(X) // MAX_CHECKED_ROWS)]
    n_rows, n_inputs = X.shape
    if n_inputs < 2:
        return None
    terms = np.hstack(list(rank_polynomials(X, 2)))
    owners = np.tile(np.arange(n_inputs), 2)
    chance = np.sqrt(2 * np.log(1000 * len(owners) ** 2) / n_rows)
    strongest, pair = max(CLEAR_CORRELATION, chance), None
    for block in chunks(len(owners), 256):
        sizes = np.abs(terms[:, block].T @ terms) / n_rows * (owners[block, None] != owners)
        i, j = np.unravel_index(sizes.argmax(), sizes.shape)
        if sizes[i, j] > strongest:
            strongest, pair = sizes[i, j], (owners[block][i], owners[j])
    if pair is None and n_rows >= 10 * n_inputs and X.std(axis=0).all():
        spreads, combinations = np.linalg.eigh(np.corrcoef(X.T))
        if spreads[0] < SMALLEST_SPREAD:
            pair = tuple(np.argsort(-np.abs(combinations[:, 0]))[:2])
    return None if pair is None else (int(min(pair)), int(max(pair)))
