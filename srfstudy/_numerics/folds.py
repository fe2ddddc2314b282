"""Folds for validation inside a fit."""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector

N_FOLDS = 5


def held_out_masks(X: Matrix, y: Vector, rng: np.random.Generator) -> Matrix:
    """Masks of the rows that each fold holds out, shape (n_folds, n_samples).

    Folds are stratified by y, so that their means agree: otherwise a held-out prediction near
    the training mean is negatively correlated with its target. Copies of a row share a fold,
    since a copy left in training rewards memorising. Where most rows are copies the inputs are
    levels that new rows will repeat too, and rows are dealt singly.
    """
    fingerprints = (X * rng.standard_normal(X.shape[1])).sum(axis=1)
    _, first, group = np.unique(fingerprints, return_index=True, return_inverse=True)
    if 2 * len(first) <= len(y):
        first = group = np.arange(len(y))
    n_folds = min(N_FOLDS, len(first))
    deals = np.tile(np.arange(n_folds), (-(-len(first) // n_folds), 1))
    fold_of_group = np.empty(len(first), dtype=int)
    by_target = np.lexsort((first, y[first]))
    fold_of_group[by_target] = rng.permuted(deals, axis=1).ravel()[: len(first)]
    return fold_of_group[group] == np.arange(n_folds)[:, None]
