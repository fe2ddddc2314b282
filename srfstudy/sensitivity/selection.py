"""Run the weighting rounds on some rows, judge them on the rest, and refit the best on all."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS
from srfstudy._numerics.ridge import BATCH_ROWS, RIDGES, RidgeFit
from srfstudy._uncertainty.designs import families
from srfstudy.sensitivity.expansion import Expansion, ridge_path
from srfstudy.sensitivity.weighting_rounds import Recipe, Round, weighting_rounds

HELD_OUT_SHARE = 0.15
MAX_LEARNING_ROWS = 12_000  # Beyond it only the last solve grows with the rows.


@dataclass(frozen=True)
class Selection:
    """The rounds, their mean squared errors on unseen rows, and the best one refitted."""

    rounds: list[Round]
    errors: Vector
    best: int
    expansion: Expansion


def held_out_rows(X: Matrix, rng: np.random.Generator) -> Vector:
    """A mask of the rows that judge the rounds. A family of related rows stays together."""
    group = families(X)
    if group.max() < min(N_FOLDS, len(X) // N_FOLDS):  # A few levels, which new rows will repeat.
        group = np.arange(len(X))
    n_groups = group.max() + 1
    n_held = min(max(1, round(HELD_OUT_SHARE * n_groups)), n_groups - 2)
    return rng.permutation(n_groups)[group] < n_held


def fit_surrogate(
    X: Matrix,
    y: Vector,
    recipe: Recipe,
    *,
    n_rounds: int,
    rng: np.random.Generator,
    advance: Callable[[], object] = lambda: None,
) -> Selection:
    """Fit round 0 and `n_rounds` more; `advance` is called after each, and after the refit.

    A later round's frequencies have seen y, which makes its leave-one-out error too low. So
    rounds are compared on rows that none of them saw. Round 0 alone needs no such rows, unless
    rows are related, and so vouch for each other when one is left out.
    """
    splitter, drawer = rng.spawn(2)  # Round 0 draws the same frequencies whatever follows it.
    judged = n_rounds or families(X).max() + 1 < len(X)
    held_out = held_out_rows(X, splitter) if judged else np.zeros(len(X), dtype=bool)
    learning = np.sort(splitter.permutation(np.flatnonzero(~held_out))[:MAX_LEARNING_ROWS])
    X_held, y_held = X[held_out], y[held_out]
    rounds, errors = [], []
    for stage in weighting_rounds(X[learning], y[learning], recipe, n_rounds, drawer):
        rounds.append(stage)
        fit = stage.expansion.fit
        residuals = y_held - stage.expansion.predict(X_held) if len(y_held) else fit.residuals
        errors.append(np.mean(residuals**2))
        advance()

    best = int(np.argmin(errors))
    expansion = rounds[best].expansion
    if len(X) > len(learning):
        expansion = replace(expansion, fit=ridge_path(X, expansion.frequencies).best_fit(y))
    advance()
    return Selection(rounds, np.array(errors), best, expansion)


def constant_surrogate(X: Matrix, y: Vector, recipe: Recipe, n_rounds: int) -> Selection:
    """The mean of y in the form of a surrogate, for when y or all of X is constant."""
    fit = RidgeFit(np.zeros(2 * recipe.n_frequencies), y.mean(), 1.0, y - y.mean())
    expansion = Expansion(np.zeros((recipe.n_frequencies, X.shape[1])), 0, fit)
    rounds = [Round(expansion, np.ones(X.shape[1]), {})] * (n_rounds + 1)
    return Selection(rounds, np.full(n_rounds + 1, fit.error), 0, expansion)


def surrogate_bytes(n_rows: int, n_inputs: int, n_frequencies: int, n_rounds: int) -> float:
    """About the most memory that `fit_surrogate` holds at once."""
    n_features = 2.0 * n_frequencies
    side = min(n_rows, n_features)
    batch = max(side, min(n_rows, BATCH_ROWS))
    frequencies = (n_rounds + 6.0) * n_frequencies * n_inputs
    rows = n_rows * 3.0 * (n_inputs + len(RIDGES))
    return 8 * (4 * side**2 + 4 * batch * n_features + frequencies + rows)
