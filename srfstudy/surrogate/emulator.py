"""All the outputs' model: an ensemble for each output, or for a few that explain the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import qr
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
MOST_SHARED, MOST_COMPONENTS = 20, 50  # The outputs that explain others, and all with a model.
MOST_FITS = 8  # More components get fewer folds each, so that they cost as much as this many.
POOR_ERROR = 0.5  # In deviations: with more, predictions stay within the runs' range.
EXPLAINED = 0.003  # In deviations: an output that others give so closely needs no model.
UNRELATED = 0.1  # In deviations: an output that others miss by more needs a model of its own.


class Emulator:
    """Outputs are ``level + components @ loadings``, and a `leftover` deviation that is not fitted.

    The components are some of the outputs, standardised. Unlike principal components, each keeps
    the simple form that a warp can find, such as an exponential's.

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
        standard = (Y - self.level) / units
        picked, weights = _interpolative_decomposition(standard)
        self.loadings = weights * units
        self.leftover = (standard - standard[:, picked] @ weights).std(axis=0) * units
        self.ensembles: list[Ensemble] = []
        # On a grid, small residuals say nothing of what lies between the levels.
        errors, least_scale = [], float(on_grid.any())
        for y in standard.T[picked]:
            folds = _folds(X, y, levels, rng)
            folds = folds[: max(len(folds) * MOST_FITS // len(picked), 1)]
            fitted = fit_ensemble(scores, y, folds, to_scores.straight, spacing)
            # A poor fit, as of a jump, overshoots. And beyond finite outputs lie any infinite ones.
            if any_infinite or (error := fitted.error(new_scores, least_scale)) > POOR_ERROR:
                fitted = replace(fitted, room=0)
                # Clipping also hides how far the members disagree, and makes no fit a good one.
                error = max(fitted.error(new_scores, least_scale), POOR_ERROR * (not any_infinite))
            self.ensembles.append(fitted)
            errors.append(error)
        self.errors = np.hypot(np.sqrt(np.square(errors) @ self.loadings**2), self.leftover)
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
            sides = (ensemble.band(scores, coverage) - own) * [[-1], [1]]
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
        values = self.level[output] + self.leftover[output] * rng.standard_normal((len(X), 1))
        for ensemble, loading in self.involved(output):
            values = values + loading * ensemble.new_runs(scores, n_draws, rng)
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
        paths = [each.draws(anchors, n_draws, rng) for each in self.ensembles]

        def evaluate(X: Matrix) -> Matrix:
            scores, values = self.scores(X), np.empty((len(X), 1 + n_draws, len(paths)))
            for k, (ensemble, path) in enumerate(zip(self.ensembles, paths, strict=True)):
                values[:, 0, k] = own = ensemble.predict(scores)
                values[:, 1:, k] = ensemble.tamed(path(scores), own)
            return values

        return evaluate


def _interpolative_decomposition(Y: Matrix) -> tuple[Vector, Matrix]:
    """Some columns, and the weights on them that give all. Of many, pivoted QR picks them."""
    varying = np.flatnonzero(Y.any(axis=0))
    if len(varying) <= MOST_SHARED:
        return varying, np.eye(Y.shape[1])[varying]
    R, order = qr(Y, mode="r", pivoting=True)
    needed = np.sum(np.abs(R.diagonal()) > EXPLAINED * np.sqrt(len(Y)))
    shared = order[: min(needed, MOST_SHARED, len(Y) // 2)]
    weights = np.linalg.lstsq(Y[:, shared], Y, rcond=None)[0]
    missed = (Y - Y[:, shared] @ weights).std(axis=0)
    alone = np.argsort(-missed)[: min(np.sum(missed > UNRELATED), MOST_COMPONENTS - len(shared))]
    weights[:, alone] = 0
    return np.append(shared, alone), np.vstack([weights, np.eye(Y.shape[1])[alone]])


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
