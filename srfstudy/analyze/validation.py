"""Cross-validation of a user's table. Nothing is cached, so their data stays out of the cache."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator
from tqdm import tqdm

from srfstudy._numerics import folds as shared
from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.rows import merge_groups
from srfstudy.analyze.methods import ADAPTIVE
from srfstudy.analyze.predictor import Predictor, expected, fit, interval, is_adaptive
from srfstudy.analyze.series import Forecast
from srfstudy.analyze.target import Target
from srfstudy.study.backends import backend

COVERAGES = (0.5, 0.8, 0.9, 0.95)
MAX_SHUFFLED = 50
_SHUFFLED_ROWS = 400

Split = tuple[Vector, Vector]


@dataclass(frozen=True)
class HeldOut:
    """What the models that did not see a row say about it.

    Attributes
    ----------
    rows, target, folds, units
        The scored rows' positions, targets and folds, and labels that join related errors.
    predictions : dict of ndarray
        Each method's, shaped like ``Target.truth``.
    bounds : ndarray of shape (n_rows, len(COVERAGES), 2)
        Adaptive SRF's intervals; none for classes.
    loss_increases : ndarray of shape (n_rows, n_columns)
        What adaptive SRF loses when a column's value is swapped for a random training row's.
    learnt : dict of ndarray
        By column, how much that swap takes from the prediction.
    members : ndarray or None
        Its processes' predictions of every row, or NaN, to calibrate a fit on all rows.
    """

    rows: Vector
    target: Target
    folds: Vector
    units: Vector
    predictions: dict[str, Matrix]
    bounds: Matrix
    loss_increases: Matrix
    learnt: dict[str, Matrix]
    members: Matrix | None
    forecast: Forecast | None = None  # Of a series.


def random_splits(target: Target, groups: Vector, seed: int) -> list[Split]:
    """Masks of the training and held-out rows. Groups stay whole, and the target is spread."""
    # A group is dealt by its highest key, so one that holds a rare class counts as rare.
    key = -np.bincount(target.values)[target.values] if target.classes else target.values
    by_group = pd.Series(key).groupby(groups).transform("max" if target.classes else "mean")
    order = by_group.to_numpy() + (target.values / len(target.classes) if target.classes else 0)
    folds = shared.assign_folds(groups[:, None].astype(float), order, np.random.default_rng(seed))
    return [(folds != fold, folds == fold) for fold in np.unique(folds)]


def setting_units(X: pd.DataFrame, sites: Vector, groups: Vector) -> Vector | None:
    """Units that hold out whole settings, if `groups` divide them and they can be predicted.

    They cannot if there are only a few, or if each has a label of its own.
    """
    units = merge_groups(sites, groups)
    most_labels = max(X.select_dtypes(object).nunique(dropna=False), default=0)
    is_useful = max(shared.N_FOLDS - 1, most_labels) < units.max() + 1 < len(np.unique(groups))
    return units if is_useful else None


def cross_validate(
    X: pd.DataFrame,
    target: Target,
    units: Vector,
    splits: Sequence[Split],
    methods: Mapping[str, BaseEstimator],
    seed: int = 0,
    jobs: int = 1,
) -> HeldOut:
    """Fit every method on the training rows of each split, on `jobs` local processes."""
    with backend(jobs):
        calls = (delayed(_one_fold)(X, target, split, methods, seed) for split in splits)
        running = Parallel(return_as="generator")(calls)
        parts = list(tqdm(running, total=len(splits), desc="folds", file=sys.stderr))
    members = _calibrate([model for model, _, _ in parts], X, splits)
    predictions: dict[str, Matrix] = defaultdict(lambda: np.zeros(target.truth.shape))
    learnt: dict[str, Matrix] = defaultdict(lambda: np.zeros(target.truth.shape))
    bounds = np.zeros((len(X), 0 if target.classes else len(COVERAGES), 2))
    increases, folds = np.zeros(X.shape), np.full(len(X), -1)
    for fold, ((_, test), (model, others, swaps)) in enumerate(zip(splits, parts, strict=True)):
        folds[test], held = fold, target[test]
        for name, values in ({ADAPTIVE: _predicted(model, X[test], held)} | others).items():
            predictions[name][test] = values
        for column, (increase, change) in swaps.items():
            increases[test, column], learnt[X.columns[column]][test] = increase, change
        for place in range(bounds.shape[1]):
            bounds[test, place] = interval(model, X[test], COVERAGES[place], held.weights)
    rows = np.flatnonzero(folds >= 0)
    return HeldOut(
        rows=rows,
        target=target[rows],
        folds=folds[rows],
        units=units[rows],
        predictions={name: values[rows] for name, values in predictions.items()},
        bounds=bounds[rows],
        loss_increases=increases[rows],
        learnt={name: values[rows] for name, values in learnt.items()},
        members=members,
    )


def _one_fold(
    X: pd.DataFrame, target: Target, split: Split, methods: Mapping[str, BaseEstimator], seed: int
) -> tuple[Predictor, dict[str, Matrix], dict[int, tuple[Vector, Matrix]]]:
    """Adaptive SRF, the other methods' predictions, and what swapping each column does."""
    train, test = split
    seen, unseen, held = X[train], X[test], target[test]
    models = {name: fit(estimator, seen, target[train]) for name, estimator in methods.items()}
    predictions = {name: _predicted(model, unseen, held) for name, model in models.items()}

    model, own, rng = models[ADAPTIVE], predictions.pop(ADAPTIVE), np.random.default_rng(seed)
    again, swaps = np.tile(np.arange(len(held)), max(2, _SHUFFLED_ROWS // len(held))), {}
    weights = model.estimator.feature_importances_ if is_adaptive(model.estimator) else None
    heaviest = range(X.shape[1]) if weights is None else np.argsort(-weights, kind="stable")
    for column in heaviest[:MAX_SHUFFLED]:
        swapped = unseen.iloc[again].reset_index(drop=True)
        donors = seen.iloc[rng.integers(len(seen), size=len(again)), column]
        swapped.isetitem(column, donors.reset_index(drop=True))
        changed = _predicted(model, swapped, held[again]).reshape(-1, *own.shape)
        increase = held.losses(changed).mean(axis=0) - held.losses(own)
        swaps[column] = increase, (own - changed).mean(axis=0) / held.exposures[:, None]
    return model, predictions, swaps


def _predicted(model: Predictor, X: pd.DataFrame, target: Target) -> Matrix:
    return target.unthinned(expected(model, X, target.weights))


def _calibrate(models: list[Predictor], X: pd.DataFrame, splits: Sequence[Split]) -> Matrix | None:
    """Calibrate each fold's model on the other folds' predictions of its training rows."""
    whole = [
        (model.estimator, *split)
        for model, split in zip(models, splits, strict=True)
        if is_adaptive(model.estimator)
        and len(getattr(model.estimator, "classes_", ())) == len(model.classes)
    ]
    members = None
    for estimator, _, test in whole:
        own = estimator.predict_members(X[test])
        members = np.full((len(X), *own.shape[1:]), np.nan) if members is None else members
        members[test] = own
    for estimator, train, _ in whole:
        estimator.calibrate(np.asarray(members)[train])
    return members
