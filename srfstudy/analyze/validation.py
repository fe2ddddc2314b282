"""Cross-validation of a user's table. Nothing is cached, so their data stays out of the cache."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from tqdm import tqdm

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.analyze.encoding import Encoder
from srfstudy.analyze.methods import ADAPTIVE, Target
from srfstudy.study.backends import backend

N_FOLDS = 5
COVERAGES = (0.5, 0.8, 0.9, 0.95)
MAX_SHUFFLED = 50
_SHUFFLES = 2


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
    """

    folds: Vector
    predictions: dict[str, Matrix]
    loss_increases: Matrix
    covered: Matrix


def assign_folds(target: Target, groups: Vector, seed: int) -> Vector:
    """Each row's fold. Groups stay whole, and classes are spread as evenly as that allows."""
    splitter = StratifiedGroupKFold if target.classes else GroupKFold
    n_folds = min(N_FOLDS, len(np.unique(groups)))
    splits = splitter(n_folds, shuffle=True, random_state=seed).split(groups, target.values, groups)
    folds = np.empty(len(groups), dtype=int)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
    return folds


def cross_validate(
    X: pd.DataFrame,
    target: Target,
    groups: Vector,
    methods: Mapping[str, BaseEstimator],
    *,
    seed: int,
    jobs: int = 1,
) -> HeldOut:
    """Fit every method on each fold's complement, on `jobs` local processes."""
    folds = assign_folds(target, groups, seed)
    masks = [folds == fold for fold in np.unique(folds)]
    with backend(jobs, scheduler=""):
        calls = (delayed(_one_fold)(X, target, test, methods, seed) for test in masks)
        running = Parallel(return_as="generator")(calls)
        parts = list(tqdm(running, total=len(masks), desc="folds", file=sys.stderr))
    order = np.argsort(np.concatenate([np.flatnonzero(test) for test in masks]))
    predictions, increases, covered = zip(*parts, strict=True)
    return HeldOut(
        folds,
        {name: np.vstack([part[name] for part in predictions])[order] for name in methods},
        np.vstack(increases)[order],
        np.vstack(covered)[order],
    )


def _one_fold(
    X: pd.DataFrame, target: Target, test: Vector, methods: Mapping[str, BaseEstimator], seed: int
) -> tuple[dict[str, Matrix], Matrix, Matrix]:
    encoder = Encoder(X[~test])
    seen, unseen, held = encoder(X[~test]), encoder(X[test]), target[test]
    models = {name: target[~test].fit(estimator, seen) for name, estimator in methods.items()}
    predictions = {name: held.predict(model, unseen) for name, model in models.items()}

    model, rng = models[ADAPTIVE], np.random.default_rng(seed)
    losses = held.losses(predictions[ADAPTIVE])
    # The model's own weights only choose which columns of a wide table are worth the test.
    weights = getattr(model, "feature_importances_", np.zeros(seen.shape[1]))
    heaviest = np.argsort(-np.bincount(encoder.owners, weights, X.shape[1]), kind="stable")
    increases = np.zeros((len(unseen), X.shape[1]))
    for column in heaviest[:MAX_SHUFFLED]:
        owned = encoder.owners == column
        swapped = np.tile(unseen, (_SHUFFLES, 1))
        swapped[:, owned] = seen[:, owned][rng.integers(len(seen), size=len(swapped))]
        changed = held.predict(model, swapped).reshape(_SHUFFLES, len(unseen), -1)
        increases[:, column] = held.losses(changed).mean(axis=0) - losses

    covered = np.zeros((len(unseen), 0 if target.classes else len(COVERAGES)))
    for place in range(covered.shape[1]):
        lower, upper = model.predict_interval(unseen, coverage=COVERAGES[place]).T
        covered[:, place] = (lower <= held.values) & (held.values <= upper)
    return predictions, increases, covered
