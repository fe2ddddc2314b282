"""What a design of runs shows, and hides: its families of rows, few levels and dependence."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtri
from scipy.stats import rankdata

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy._numerics.folds import N_FOLDS
from srfstudy._numerics.rows import merge_groups, units_of
from srfstudy._uncertainty.law import Marginal
from srfstudy._uncertainty.report import DesignWarning

MOST_LEVELS = 12  # An input with more distinct values than this counts as continuous.
MOST_PAIRED, MOST_CHECKED_ROWS = 500, 5000
CLEAR_CORRELATION = 0.3
SMALLEST_SPREAD = 0.05  # The variance of a unit combination of z-scores; 1 if independent.


def families(X: Matrix) -> Vector:
    """Labels from 0 for the rows that must be held out together.

    These are equal rows and, as in Morris's and Saltelli's designs, chains of rows that differ in
    one input only. On a grid the chains join every row, and then only equal rows count.
    """
    sites = labels = units_of(X)
    codes = np.array([np.unique(column, return_inverse=True)[1] for column in X.T], dtype=np.uint64)
    if len(codes) < 2:
        return sites
    # A row's hash, less one input's term, is shared by the rows that differ only in that input.
    terms = codes * np.random.default_rng(0).integers(2**63, size=(len(codes), 1), dtype=np.uint64)
    for rest in terms.sum(axis=0) - terms:
        distinct, lines = np.unique(rest, return_inverse=True)
        if len(distinct) <= sites.max():
            labels = merge_groups(labels, lines)
    return labels if np.bincount(labels).max() <= len(X) / N_FOLDS else sites


def unrelated(X: Matrix) -> Matrix:
    """One row of each family, since the others are no further evidence of the inputs' law."""
    return X[np.unique(families(X), return_index=True)[1]]


def on_levels(X: Matrix) -> Vector:
    """Each input's number of levels if it has few and they recur among distinct rows, else 0."""
    counts = np.array([len(np.unique(column)) for column in X.T], dtype=int)
    n_sites = units_of(X).max() + 1
    return np.where((counts <= MOST_LEVELS) & (2 * counts <= max(n_sites, len(X) / 2)), counts, 0)


def gridded(X: Matrix, marginals: list[Marginal]) -> Vector:
    """`on_levels`, but 0 for a discrete input with little of its mass between the runs' levels."""
    levels = on_levels(X)
    for i, marginal in enumerate(marginals):
        if levels[i] and marginal.discrete:
            (nodes, weights), seen = marginal.quadrature(), np.unique(X[:, i])
            unseen = ~np.isclose(nodes[:, None], seen, rtol=1e-6, atol=0).any(axis=1)
            levels[i] *= weights[unseen & (seen[0] < nodes) & (nodes < seen[-1])].sum() > 0.25
    return levels


def blind_spot(X: Matrix, names: Vector, marginals: list[Marginal]) -> list[Warning]:
    """The warning, if it is due, that held-out runs cannot show the error at new points."""
    moved = np.median(X, axis=0) != X
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0)[:MOST_PAIRED]
    together = moved[:, varying].T.astype(float) @ moved[:, varying]
    # In a random design this many runs would move both inputs of a pair.
    expected = np.outer(np.diag(together), np.diag(together)) / len(X)
    apart = np.argwhere((together == 0) & (expected >= 5))
    if len(varying) > 1 and (moved.sum(axis=1).max() == 1 or len(apart)):
        first, second = names[varying[apart[0]] if len(apart) else varying[:2]]
        text = (
            f"No run moves both {first!r} and {second!r} from their usual values. Such a "
            "one-at-a-time design hides interactions, so the error at new points cannot be "
            "estimated and may be far above relative_error_. Add runs that vary all inputs at once."
        )
        return [DesignWarning(text)]
    levels = gridded(X, marginals)
    listed = ", ".join(f"{names[i]!r} ({levels[i]})" for i in np.flatnonzero(levels > 1)[:6])
    text = (
        f"The runs hold only a few levels of {listed}. No run shows the output between the "
        "levels, so the error there cannot be estimated, and may be above relative_error_. "
        "Add runs between the levels, or give a discrete distribution."
    )
    return [DesignWarning(text)] if listed else []


def rank_polynomials(X: Matrix, degree: int) -> Matrix:
    """Orthonormal polynomials of each column's ranks, shape (degree, n_rows, n_inputs)."""
    uniform = (2 * rankdata(X, axis=0) - 1) / len(X) - 1
    values = np.moveaxis(legvander(uniform, degree), -1, 0)[1:]
    values = values - values.mean(axis=1, keepdims=True)
    return values / np.maximum(values.std(axis=1, keepdims=True), 1e-6)


def dependent_inputs(X: Matrix, correlation: Matrix | None = None) -> tuple[int, int] | None:
    """Two columns of `unrelated` rows that are clearly dependent, with no `correlation`; or None.

    It looks for a correlation between ranks or their squares that is both large and beyond
    chance, then for a combination of the columns that hardly varies, as shares of a whole do.
    """
    X = X[:: -(-len(X) // MOST_CHECKED_ROWS)]
    n_rows, n_inputs = X.shape
    if n_inputs < 2:
        return None
    terms = np.hstack(list(rank_polynomials(X, 2)))
    owners = np.tile(np.arange(n_inputs), 2)
    chance = np.sqrt(2 * np.log(1000 * len(owners) ** 2) / n_rows)
    strongest, pair = max(CLEAR_CORRELATION, chance), None
    known = np.eye(n_inputs, dtype=bool) if correlation is None else correlation != 0
    for block in chunks(len(owners), 128):
        sizes = np.abs(terms[:, block].T @ terms) / n_rows
        sizes[known[np.ix_(owners[block], owners)]] = 0
        i, j = np.unravel_index(sizes.argmax(), sizes.shape)
        if sizes[i, j] > strongest:
            strongest, pair = sizes[i, j], (owners[block][i], owners[j])
    if pair is None and n_rows >= 10 * n_inputs and X.std(axis=0).all():
        spreads, combinations = np.linalg.eigh(np.corrcoef(X.T))
        if spreads[0] < SMALLEST_SPREAD:
            pair = tuple(np.argsort(-np.abs(combinations[:, 0]))[:2])
    return None if pair is None or known[pair] else (int(min(pair)), int(max(pair)))


def far_from_uniform(U: Matrix) -> Vector:
    """The columns of `U` that are clearly not uniform on [0, 1].

    This is Neyman's smooth test of order 4, with a floor on the size of the departure. Slight
    departures that many columns share count too.
    """
    # The ends of a range that was taken from the data are no evidence.
    inner = np.sort(2 * U.clip(0, 1) - 1, axis=0)[1:-1]
    if not inner.size:
        return np.zeros(0, dtype=int)
    moments = np.array([legvander(column, 4)[:, 1:].mean(axis=0) for column in inner.T])
    departures = moments**2 @ [3, 5, 7, 9]
    (n, d), least = inner.shape, 0.02
    clear = departures > max(chdtri(4, 1e-3 / d) / n, least)
    if not clear.any() and departures.mean() > max(chdtri(4 * d, 1e-3) / n / d, least):
        clear = departures >= departures.mean()
    return np.flatnonzero(clear)
