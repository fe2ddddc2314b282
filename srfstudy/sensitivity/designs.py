"""What a design of runs cannot show: its families of rows, its few levels, its unseen ranges."""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS, units_of
from srfstudy._numerics.groups import merge_groups
from srfstudy.sensitivity.distributions import Marginal

MOST_LEVELS = 12  # An input with more distinct values than this counts as continuous.
MOST_PAIRED = 500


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


def on_levels(X: Matrix) -> Vector:
    """Each input's number of levels if it has few and they recur among distinct rows, else 0."""
    counts = np.array([len(np.unique(column)) for column in X.T], dtype=int)
    n_sites = units_of(X).max() + 1
    return np.where((counts <= MOST_LEVELS) & (2 * counts <= max(n_sites, len(X) / 2)), counts, 0)


def gridded(X: Matrix, marginals: list[Marginal] | None) -> Vector:
    """`on_levels`, but 0 for a discrete input with little of its mass between the runs' levels."""
    levels = on_levels(X)
    for i, marginal in enumerate(marginals or []):
        if levels[i] and marginal.discrete:
            (nodes, weights), seen = marginal.quadrature(), np.unique(X[:, i])
            unseen = ~np.isclose(nodes[:, None], seen, rtol=1e-6, atol=0).any(axis=1)
            levels[i] *= weights[unseen & (seen[0] < nodes) & (nodes < seen[-1])].sum() > 0.25
    return levels


def blind_spot(X: Matrix, names: Vector, marginals: list[Marginal] | None) -> str | None:
    """Why held-out runs cannot show the error at new points, or None if they can.

    Without `marginals`, the inputs are continuous.
    """
    moved = np.median(X, axis=0) != X
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0)[:MOST_PAIRED]
    together = moved[:, varying].T.astype(float) @ moved[:, varying]
    # In a random design this many runs would move both inputs of a pair.
    expected = np.outer(np.diag(together), np.diag(together)) / len(X)
    apart = np.argwhere((together == 0) & (expected >= 5))
    if len(varying) > 1 and (moved.sum(axis=1).max() == 1 or len(apart)):
        first, second = names[varying[apart[0]] if len(apart) else varying[:2]]
        return (
            f"No run moves both {first!r} and {second!r} from their usual values. Such a "
            "one-at-a-time design hides interactions, so the error at new points cannot be "
            "estimated and may be far above relative_error_. Add runs that vary all inputs at once."
        )
    levels = gridded(X, marginals)
    if (levels > 1).any():
        listed = ", ".join(f"{names[i]!r} ({levels[i]})" for i in np.flatnonzero(levels > 1)[:6])
        return (
            f"The runs hold only a few levels of {listed}. No run shows the output between the "
            "levels, so the error there cannot be estimated, and may be above relative_error_. "
            "Add runs between the levels, or give a discrete distribution."
        )
    return None
