"""All the outputs' model: an ensemble for each output, or for each principal component of many."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS, assign_folds
from srfstudy._numerics.rows import units_of
from srfstudy._numerics.targets import level_and_unit
from srfstudy._uncertainty.designs import families, gridded
from srfstudy._uncertainty.law import JointLaw
from srfstudy.surrogate.ensemble import Ensemble, fit_ensemble
from srfstudy.surrogate.warps import InputScores

MOST_ROWS, N_ANCHORS = 3000, 128
ENOUGH_HELD_OUT = 300  # Once so many families of runs have been held out, no more folds are.
# The cost of as many fits is the most that several outputs get. Of more outputs, the leading
# components get half of it, and the others a single fold each.
MOST_FITS = 8
NEGLIGIBLE_SHARE = 0.02  # Of the fitted components' squared error: less is not worth another.


class Emulator:
    """Outputs are ``level + components @ loadings``, and a `leftover` deviation that is not fitted.

    `errors` and `deviations` hold each output's RMSE at the `new` rows, and its standard deviation.
    """

    def __init__(
        self, X: Matrix, Y: Matrix, law: JointLaw, to_scores: InputScores, new: Matrix, seed: int
    ) -> None:
        rng, self.scores = np.random.default_rng(seed), to_scores
        finite, any_infinite = np.isfinite(Y).all(axis=1), np.isinf(Y).any()
        X, Y = X[finite], Y[finite]
        # A copy of a run, output and all, is no evidence that the output is free of noise.
        rows = np.unique(units_of(np.hstack([X, Y])), return_index=True)[1]
        rows = rng.permutation(rows)[:MOST_ROWS]
        X, Y = X[rows], Y[rows]
        scores, new_scores, levels = self.scores(X), self.scores(new), gridded(X, law.marginals)
        on_grid = np.repeat(levels > 1, np.maximum(to_scores.n_labels, 1))
        spacing = on_grid * np.diff(np.sort(scores)).max(axis=1)

        self.level, units = np.array([level_and_unit(y) for y in Y.T]).T
        left = (Y - self.level) / units
        directions = np.eye(Y.shape[1])[left.any(axis=0)]
        if many := len(directions) > MOST_FITS:
            directions = np.linalg.svd(left, full_matrices=False)[2]
        self.ensembles: list[Ensemble] = []
        loadings, errors, spent = [], list[float](), 0.0
        for direction in directions:
            enough = np.mean(left**2, axis=0).sum() < NEGLIGIBLE_SHARE * np.sum(np.square(errors))
            if many and (spent >= MOST_FITS or enough or np.abs(left).max() < 1e-6):
                break
            y = left @ direction
            left = left - np.outer(y, direction)
            folds = _folds(X, y, levels, rng)
            kept = folds[:1] if many and spent >= MOST_FITS / 2 else folds
            spent += len(kept) / len(folds)
            fitted = fit_ensemble(scores, y / y.std(), kept, to_scores.straight, spacing)
            # Beyond the finite outputs lie the infinite ones, if there are any.
            fitted = replace(fitted, room=float(not any_infinite))
            self.ensembles.append(fitted)
            loadings.append(y.std() * direction * units)
            errors.append(y.std() * _error(fitted, new_scores, any(on_grid)))
        self.loadings = np.reshape(loadings, (-1, Y.shape[1]))
        self.leftover = left.std(axis=0) * units
        parts = np.array(errors)[:, None] * directions[: len(errors)] * units
        self.errors = np.hypot(np.linalg.norm(parts, axis=0), self.leftover)
        # A prediction that ran away must not flatter its own relative error.
        room = np.ptp(Y, axis=0)
        spread = self.predict(new).clip(Y.min(axis=0) - room, Y.max(axis=0) + room).std(axis=0)
        self.deviations = np.hypot(spread, self.errors)

    def components(self, X: Matrix) -> Matrix:
        """Each ensemble's prediction, shape (n_rows, n_components)."""
        scores = self.scores(X)
        return np.reshape([each.predict(scores) for each in self.ensembles], (-1, len(X))).T

    def predict(self, X: Matrix) -> Matrix:
        """The outputs, shape (n_rows, n_outputs)."""
        return self.level + self.components(X) @ self.loadings

    def band(self, X: Matrix, outputs: list[int], coverage: float) -> Matrix:
        """The lower bound, prediction and upper bound of `outputs`: (3, n_rows, n_outputs)."""
        scores, centre = self.scores(X), np.tile(self.level[outputs], (len(X), 1))
        leftover = ndtri((1 + coverage) / 2) * self.leftover[outputs]
        squares = np.tile(leftover**2, (2, len(X), 1))
        for ensemble, loading in self.involved(outputs):
            own = ensemble.predict(scores)
            sides = (ensemble.band(scores, ensemble.reach(coverage)).T - own) * [[-1], [1]]
            sides = sides.clip(0)[..., None]
            centre += np.outer(own, loading)
            squares += (np.where(loading > 0, sides, sides[::-1]) * loading) ** 2
        return np.array([centre - np.sqrt(squares[0]), centre, centre + np.sqrt(squares[1])])

    def relative_error(self, outputs: list[int]) -> float:
        """The RMSE of `outputs` together, over their standard deviation."""
        whole = np.linalg.norm(self.deviations[outputs])
        return float(np.linalg.norm(self.errors[outputs]) / (whole or 1))

    def correlation(self, X: Matrix, outputs: list[int]) -> Matrix:
        """How errors at these rows go together, in the components that lead in `outputs`."""
        pairs = sorted(self.involved(outputs), key=lambda pair: -np.abs(pair[1]).sum())
        parts = [ensemble.correlation(self.scores(X)) for ensemble, _ in pairs[:MOST_FITS]]
        return np.mean(parts, axis=0) if parts else np.eye(len(X))

    def involved(self, outputs: list[int] | int) -> list[tuple[Ensemble, Vector]]:
        """The ensembles that have a part in `outputs`, with their loadings."""
        pairs = zip(self.ensembles, self.loadings[:, outputs], strict=True)
        return [(ensemble, loading) for ensemble, loading in pairs if np.any(loading)]

    def new_runs(self, X: Matrix, output: int, n_draws: int, seed: int) -> Matrix:
        """An output of runs at `X`, by each of `n_draws` simulators that the fit allows."""
        rng, scores = np.random.default_rng(seed), self.scores(X)
        anchors = scores[:, rng.permutation(len(X))[:N_ANCHORS]]
        values = self.level[output] + self.leftover[output] * rng.standard_normal((len(X), 1))
        for ensemble, loading in self.involved(output):
            values = values + loading * ensemble.draws(anchors, n_draws, rng, noisy=True)(scores)
        return np.broadcast_to(values, (len(X), n_draws))

    def pooled_runs(self, X: Matrix, outputs: list[int], seed: int) -> Matrix:
        """A run at each row, each by a draw of its own: (n_rows, n_outputs)."""
        rng, scores = np.random.default_rng(seed), self.scores(X)
        values = self.level[outputs] + self.leftover[outputs] * rng.standard_normal((len(X), 1))
        for ensemble, loading in self.involved(outputs):
            values += np.outer(ensemble.pooled_runs(scores, rng), loading)
        return values

    def component_draws(self, law: JointLaw, n_draws: int, seed: int) -> Callable[[Matrix], Matrix]:
        """The prediction and then `n_draws` draws, free of noise: (n_rows, 1 + n_draws, n_comp)."""
        rng, anchors = np.random.default_rng(seed), self.scores(law.sample(N_ANCHORS, seed + 1))
        paths = [each.draws(anchors, n_draws, rng, noisy=False) for each in self.ensembles]

        def evaluate(X: Matrix) -> Matrix:
            scores, values = self.scores(X), np.empty((len(X), 1 + n_draws, len(paths)))
            for k, (ensemble, path) in enumerate(zip(self.ensembles, paths, strict=True)):
                values[:, 0, k] = own = ensemble.predict(scores)
                values[:, 1:, k] = ensemble.tamed(path(scores), own)
            return values

        return evaluate


def _folds(X: Matrix, y: Vector, levels: Vector, rng: np.random.Generator) -> list[Vector]:
    """Masks of the rows to hold out. `levels` counts those of each gridded input."""
    units = families(X)
    folds = assign_folds(X, y, rng, groups=units)
    n_folds = int(np.ceil((folds.max() + 1) * min(1, ENOUGH_HELD_OUT / (units.max() + 1))))
    masks = [folds == fold for fold in range(n_folds)]
    # A grid's held-out points have runs in line on every side. Only a whole level has none.
    for i in np.flatnonzero(levels >= 4)[:N_FOLDS]:
        level = X[:, i] == np.unique(X[:, i])[levels[i] // 3]
        masks += [level] if level.mean() < 0.5 else []
    return masks


def _error(ensemble: Ensemble, scores: Matrix, on_grid: bool) -> float:
    """The RMSE at new points. On a grid, small residuals say nothing of what lies between."""
    band = ensemble.band(scores, max(ensemble.scale, float(on_grid)))
    return float(np.sqrt(np.mean(np.diff(ensemble.tamed(band, ensemble.predict(scores))) ** 2)) / 2)
