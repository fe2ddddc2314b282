"""Combine kriging, adaptive SRF and weighted features by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.stats import t as student

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS, assign_folds, units_of
from srfstudy.adaptive import AdaptiveSRFRegressor
from srfstudy.sensitivity import SensitivityRFERegressor
from srfstudy.surrogate.kriging import Kriging
from srfstudy.surrogate.warps import InputScores

KRIGING = {"smooth kriging": False, "rough kriging": True}
CHALLENGERS: dict[str, Callable[[int, int], Any]] = {  # From the number of inputs and a seed.
    "adaptive SRF": lambda d, seed: AdaptiveSRFRegressor(random_state=seed, without=("limits",)),
    "weighted features": lambda d, seed: SensitivityRFERegressor(
        min(max(10 * d, 100), 400), random_state=seed
    ),
}
ENOUGH_HELD_OUT = 200  # Once so many families of runs have been held out, no more folds are.
# A challenger's fit costs several of kriging's. It is not tried where kriging's error is too small
# to move an index, or where a fold is too small to rank them.
NEGLIGIBLE_ERROR, FEWEST_UNITS = 1e-3, 30
HOPELESS = 0.5  # Kriging that is so far behind in log density a run is not cross-validated.
LEAST_WEIGHT = 0.15  # Below it a member slows every prediction, and gains next to nothing.


@dataclass(frozen=True)
class Ensemble:
    """The fitted members and their weights.

    The `guide` says how the error varies from place to place. `scores` are the sizes of held-out
    residuals in units of its spread, and `error` is the root mean square at new points.
    """

    members: dict[str, Any]
    weights: dict[str, float]
    guide: Kriging
    scores: Vector
    error: float

    def predict(self, X: Matrix) -> Vector:
        """The weighted mean of the members."""
        parts = (self.weights[name] * member.predict(X) for name, member in self.members.items())
        return sum(parts, np.zeros(len(X)))

    def interval(self, X: Matrix, coverage: float) -> Matrix:
        """Lower and upper bounds, shape (n_rows, 2)."""
        n = len(self.scores)
        # The conformal quantile; beyond the largest score, Student's tail continues it.
        level = min(coverage, n / (n + 1))
        reach = self.scores[min(int(np.ceil(level * (n + 1))), n) - 1]
        reach *= student.ppf((1 + coverage) / 2, 4) / student.ppf((1 + level) / 2, 4)
        return self.predict(X)[:, None] + np.outer(self.guide.spread(X), [-reach, reach])


def fit_ensemble(
    X: Matrix, y: Vector, units: Vector, levels: Vector, draws: Matrix, seed: int
) -> Ensemble:
    """Fit to a standardised `y`.

    `units` are held out whole, `levels` counts those of each gridded input, and `draws` come from
    the inputs' distributions.
    """
    rng = np.random.default_rng(seed)
    # A copy of a run, output and all, is no evidence that the output is free of noise.
    rows = rng.permutation(np.unique(units_of(np.column_stack([X, y])), return_index=True)[1])
    X, y, units = X[rows], y[rows], units[rows]
    folds, n_units = assign_folds(X, y, rng, groups=units), units.max() + 1
    n_folds = int(np.ceil((folds.max() + 1) * min(1, ENOUGH_HELD_OUT / n_units)))
    masks = [folds == fold for fold in range(n_folds)]
    # A grid's held-out points have runs in line on every side. Only a whole level has none.
    for i in np.flatnonzero(levels >= 4)[:N_FOLDS]:
        level = X[:, i] == np.unique(X[:, i])[levels[i] // 3]
        masks += [level] if level.mean() < 0.5 else []

    on_grid = bool((levels > 1).any())
    krige = partial(Kriging, scores=InputScores.fit(X, draws), on_grid=on_grid)
    fitted: dict[str, Any] = {name: krige(X, y, rough=r) for name, r in KRIGING.items()}
    least = min(whole.cost for whole in fitted.values())
    fitted = {name: whole for name, whole in fitted.items() if whole.cost <= least + HOPELESS}
    residuals, spreads = {}, {}
    for name, whole in fitted.items():
        refits = [(krige(X[~m], y[~m], rough=whole.rough, like=whole), m) for m in masks]
        residuals[name] = np.concatenate([y[m] - part.predict(X[m]) for part, m in refits])
        spreads[name] = np.concatenate([part.spread(X[m]) for part, m in refits])
    leader = min(residuals, key=lambda name: _rms(residuals[name]))
    if _rms(residuals[leader]) > NEGLIGIBLE_ERROR and n_units >= FEWEST_UNITS:
        for name, make in CHALLENGERS.items():
            best = min(residuals.values(), key=_rms)
            if (own := _race(partial(make, X.shape[1], seed), X, y, masks, best)) is not None:
                residuals[name] = own

    weights = dict.fromkeys([*KRIGING, *CHALLENGERS], 0.0) | _stack(residuals)
    members = {
        name: fitted.get(name) or CHALLENGERS[name](X.shape[1], seed).fit(X, y)
        for name, weight in weights.items()
        if weight
    }
    combined = np.sum([weights[name] * own for name, own in residuals.items()], axis=0)
    sizes = np.sort(np.abs(combined) / spreads[leader])
    # The spread's scale can be read two ways. Take the larger, within reason: one tiny spread can
    # inflate the second. On a grid, small residuals are no reason to narrow the spread at all.
    pooled = _rms(combined) / _rms(spreads[leader])
    scale = max(pooled, min(_rms(sizes), 2 * pooled), float(on_grid))
    # New points have more runs around them than held-out ones had, or on a grid far fewer.
    error = scale * _rms(fitted[leader].spread(draws))
    return Ensemble(members, weights, fitted[leader], sizes, error)


def _race(
    make: Callable[[], Any], X: Matrix, y: Vector, masks: list[Vector], rival: Vector
) -> Vector | None:
    """A challenger's held-out residuals, or None as soon as it is clearly behind `rival`'s."""
    own = np.zeros(0)
    for held in masks:
        own = np.append(own, y[held] - make().fit(X[~held], y[~held]).predict(X[held]))
        if not _rms(own) < (1 + 1.5 / np.sqrt(len(own))) * _rms(rival[: len(own)]):
            return None
    return own


def _stack(residuals: dict[str, Vector]) -> dict[str, float]:
    """The weights, none negative and with sum 1, whose combined residual is least."""
    columns = np.column_stack(list(residuals.values()))
    columns = columns / (np.linalg.norm(columns, axis=0).min() + 1e-12)
    # Minimising |R v|^2 + (sum(v) - 1)^2 gives a multiple of them.
    system = np.vstack([columns, np.ones(len(residuals))])
    weights = nnls(system, np.append(np.zeros(len(columns)), 1))[0]
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return dict(zip(residuals, (weights / weights.sum()).tolist(), strict=True))


def _rms(values: Vector) -> float:
    return float(np.sqrt(np.mean(values**2)))
