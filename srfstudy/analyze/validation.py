"""Cross-validation of a user's table. Nothing is cached, so their data stays out of the cache."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator
from tqdm import tqdm

from srfstudy._numerics import folds as shared
from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.groups import merge_groups
from srfstudy.analyze.methods import ADAPTIVE, Fitted, Target
from srfstudy.study.backends import backend

COVERAGES = (0.5, 0.8, 0.9, 0.95)
MAX_SHUFFLED = 50
_SHUFFLES = 2

Split = tuple[Vector, Vector]


@dataclass(frozen=True)
class HeldOut:
    """What the models that did not see a row say about it.

    Attributes
    ----------
    folds : ndarray of shape (n_rows,)
    predictions : dict of ndarray
        Each method's, shaped like ``Target.truth``.
    loss_increases : ndarray of shape (n_rows, n_columns)
        What adaptive SRF loses when a column's value is swapped for a random training row's.
    covered : ndarray of shape (n_rows, len(COVERAGES))
        Whether adaptive SRF's interval held the target. It has no columns for classes.
    bounds : ndarray of shape (n_rows, len(COVERAGES), 2)
        Those intervals.
    rows : ndarray of shape (n_rows,)
        The rows' positions in the table. Forward validation does not score the earliest.
    units : ndarray of shape (n_rows,)
        Equal for rows whose errors are not independent.
    models : list of Fitted
        Each fold's adaptive SRF.
    """

    folds: Vector
    predictions: dict[str, Matrix]
    loss_increases: Matrix
    covered: Matrix
    bounds: Matrix
    rows: Vector
    units: Vector
    models: list[Fitted]


def assign_folds(target: Target, groups: Vector, seed: int) -> Vector:
    """Each row's fold. Groups stay whole, and the target is spread as evenly as that allows."""
    # A group is dealt by its highest key, so one that holds a rare class counts as rare.
    key = -np.bincount(target.values)[target.values] if target.classes else target.values
    by_group = pd.Series(key).groupby(groups).transform("max" if target.classes else "mean")
    order = by_group.to_numpy() + (target.values / len(target.classes) if target.classes else 0)
    return shared.assign_folds(groups[:, None].astype(float), order, np.random.default_rng(seed))


def setting_units(X: pd.DataFrame, sites: Vector, groups: Vector) -> Vector | None:
    """Units that hold out whole settings, if `groups` divide them and they can be predicted.

    They cannot if there are only a few, or if each has a label of its own.
    """
    units = merge_groups(sites, groups)
    most_labels = max(
        (X[name].nunique(dropna=False) for name in X.select_dtypes(object)), default=0
    )
    is_useful = max(shared.N_FOLDS - 1, most_labels) < units.max() + 1 < len(np.unique(groups))
    return units if is_useful else None


def cross_validate(
    X: pd.DataFrame,
    target: Target,
    groups: Vector,
    methods: Mapping[str, BaseEstimator],
    *,
    seed: int,
    jobs: int = 1,
    splits: Sequence[Split] | None = None,
) -> HeldOut:
    """Fit every method on each fold's complement, on `jobs` local processes.

    `splits` replaces the folds with masks of the training and the held-out rows.
    """
    if splits is None:
        folds = assign_folds(target, groups, seed)
        splits = [(folds != fold, folds == fold) for fold in np.unique(folds)]
    with backend(jobs, scheduler=""):
        calls = (delayed(_one_fold)(X, target, split, methods, seed) for split in splits)
        running = Parallel(return_as="generator")(calls)
        parts = list(tqdm(running, total=len(splits), desc="folds", file=sys.stderr))
    folds, rows = np.nonzero([test for _, test in splits])
    order = np.argsort(rows)
    predictions, increases, intervals, models = zip(*parts, strict=True)
    bounds, values = np.vstack(intervals)[order], target.values[rows[order], None]
    return HeldOut(
        folds=folds[order],
        predictions={name: np.vstack([p[name] for p in predictions])[order] for name in methods},
        loss_increases=np.vstack(increases)[order],
        covered=(bounds[..., 0] <= values) & (values <= bounds[..., 1]),
        bounds=bounds,
        rows=rows[order],
        units=groups[rows[order]],
        models=list(models),
    )


def _one_fold(
    X: pd.DataFrame, target: Target, split: Split, methods: Mapping[str, BaseEstimator], seed: int
) -> tuple[dict[str, Matrix], Matrix, Matrix, Fitted]:
    train, test = split
    seen, unseen, held = X[train], X[test], target[test]
    models = {name: target[train].fit(estimator, seen) for name, estimator in methods.items()}
    predictions = {name: held.predict(model, unseen) for name, model in models.items()}

    model, rng = models[ADAPTIVE], np.random.default_rng(seed)
    losses = held.losses(predictions[ADAPTIVE])
    again = np.tile(np.arange(len(unseen)), _SHUFFLES)
    increases = np.zeros(unseen.shape)
    for column in _heaviest(model, X.shape[1]):
        swapped = unseen.iloc[again].reset_index(drop=True)
        donors = seen.iloc[rng.integers(len(seen), size=len(again)), column]
        swapped.isetitem(column, donors.reset_index(drop=True))
        changed = held[again].predict(model, swapped).reshape(_SHUFFLES, len(unseen), -1)
        increases[:, column] = held.losses(changed).mean(axis=0) - losses

    bounds = np.zeros((len(unseen), 0 if target.classes else len(COVERAGES), 2))
    for place in range(bounds.shape[1]):
        bounds[:, place] = model.interval(unseen, COVERAGES[place], held.weights)
    return predictions, increases, bounds, model


def _heaviest(model: Fitted, n_columns: int) -> Vector:
    """The columns that are worth the test: in a wide table, those that the model weighs most."""
    weights = getattr(model.estimator, "feature_importances_", None)
    if weights is None:
        weights = np.zeros(n_columns)
    elif model.encoder:
        weights = np.bincount(model.encoder.owners, weights, n_columns)
    return np.argsort(-weights, kind="stable")[:MAX_SHUFFLED]
