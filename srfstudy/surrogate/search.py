"""The search for kriging's hyperparameters: their posterior mode, by L-BFGS from several starts.

Two models compete. One has a kernel on the inputs alone. The other adds projections, which start
from the first one's active subspace (Constantine, 2015, *Active Subspaces*). The noise of
the winner then varies with any input that a score test picks (Breusch and Pagan, 1979).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtri

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.surrogate.hyperparameters import (
    Hyperparameters,
    Prior,
    noise_features,
    priors,
    projected_start,
    smooth_start,
    wavy_start,
)
from srfstudy.surrogate.kriging import Kriging
from srfstudy.surrogate.likelihood import TrainingSet, loss_and_gradient

MOST_SEARCHED_RUNS = 400  # A step costs their cube.
FIRST_STEPS = 25  # Of L-BFGS, from every start.
FURTHER_STEPS = 55  # From the best of those.
OCCAM_COST = 0.5  # In log density, for each entry of a direction and each slope of the noise.
FALSE_ALARMS = 0.05  # How often even noise may be given a slope.
GRADIENT_RUNS = 64  # The active subspace is that of the gradients at so many runs.
GRADIENT_STEP = 0.05  # Of their finite differences, in standard deviations of an input.
FAILED_LOSS = 1e10  # Where the covariance has no factor. The line search then steps back.


class Candidate(NamedTuple):
    """Hyperparameters, for the Matern kernel if `rough` and else for the Gaussian."""

    h: Hyperparameters
    rough: bool

    @property
    def occam_cost(self) -> float:
        """What the loss must fall by, to pay for the parameters that a plain model lacks."""
        return OCCAM_COST * (self.h.directions.size + np.count_nonzero(self.h.noise_slopes))


def search(runs: TrainingSet, held_out: Vector) -> Candidate:
    """The best model of the runs, with hyperparameters that are set without those `held_out`.

    Many hyperparameters can explain a few runs by chance, so the held-out runs take part in the
    choices between whole models: with projections or without, and with even noise or not.
    """
    searched_rows = np.flatnonzero(~held_out)[:MOST_SEARCHED_RUNS]
    held_out_rows = np.flatnonzero(held_out)[:MOST_SEARCHED_RUNS]
    searched = runs.subset(searched_rows)
    judged = runs.subset(np.append(searched_rows, held_out_rows))

    def judged_loss(candidate: Candidate) -> float:
        return loss_and_gradient(judged, *candidate)[0] + candidate.occam_cost

    # Three levels of a grid, a standard deviation or more apart, cannot tell a kink from a curve.
    may_be_rough = bool(runs.grid_steps.max() < 1)
    best = _plain_model(searched, may_be_rough)
    if len(runs.scores) > 1:
        best = min(best, _projected_model(best, searched, may_be_rough), key=judged_loss)

    sloped = Candidate(best.h._replace(noise_slopes=np.zeros((2, len(runs.scores)))), best.rough)
    moves_noise = _inputs_that_move_noise(sloped, judged)
    if moves_noise.any():
        uneven, _ = _descend(sloped, searched, FURTHER_STEPS, moves_noise)
        best = min(best, uneven, key=judged_loss)
    return best


def _plain_model(runs: TrainingSet, may_be_rough: bool) -> Candidate:
    """The best model with a kernel on the inputs alone."""
    starts = [
        Candidate(smooth_start(runs.unit_bends), rough=False),
        Candidate(wavy_start(runs.unit_bends), rough=False),
    ]
    if may_be_rough:
        starts.append(Candidate(wavy_start(runs.unit_bends), rough=True))
    return _best_from(starts, runs)


def _projected_model(plain: Candidate, runs: TrainingSet, may_be_rough: bool) -> Candidate:
    """The best model with one or two projections besides."""
    axes = _active_directions(Kriging(runs, *plain), runs.scores)
    starts = [
        Candidate(projected_start(runs.unit_bends, axes[:1]), rough=may_be_rough),
        Candidate(projected_start(runs.unit_bends, axes[:2]), rough=False),
    ]
    return _best_from(starts, runs)


def _inputs_that_move_noise(even: Candidate, runs: TrainingSet) -> Vector:
    """A mask of the inputs in whose noise slopes, now zero, the loss is steeper than by chance."""
    features = noise_features(runs.scores)
    gradient = loss_and_gradient(runs, *even)[1]
    slopes = gradient.noise_slopes - gradient.log_noise * features.mean(axis=2)
    # The information if all error were noise. The true one is less otherwise, so the statistic
    # errs low, and runs with no noise seldom get a slope.
    information = len(runs.y) * features.var(axis=2) / 2
    statistics = (slopes**2 / np.maximum(information, 1)).sum(axis=0)
    return statistics > chdtri(len(features), FALSE_ALARMS / len(statistics))


def _best_from(starts: list[Candidate], runs: TrainingSet) -> Candidate:
    """Descend a little from each start, and go on from the best."""
    reached = [_descend(start, runs, FIRST_STEPS) for start in starts]
    losses = [loss + candidate.occam_cost for candidate, loss in reached]
    leader, _ = reached[np.argmin(losses)]
    return _descend(leader, runs, FURTHER_STEPS)[0]


def _active_directions(fit: Kriging, scores: Matrix) -> Matrix:
    """The directions in which the fit varies most, as rows, the strongest first."""
    n_inputs = len(scores)
    steps = GRADIENT_STEP * np.eye(n_inputs + 1, n_inputs, k=-1)  # None, then one along each input.
    values = np.array([fit.latent_mean((run + steps).T) for run in scores.T[:GRADIENT_RUNS]])
    gradients = values[:, 1:] - values[:, :1]
    return np.linalg.svd(gradients, full_matrices=False).Vh


def _descend(
    start: Candidate, runs: TrainingSet, n_steps: int, moves_noise: Vector | bool = False
) -> tuple[Candidate, float]:
    """Where at most `n_steps` of L-BFGS lead, and minus the log posterior density there."""
    by_field = priors(runs.unit_bends, runs.grid_steps, runs.least_margins, moves_noise)
    space = _SearchSpace(start.h, by_field)

    def objective(position: Vector) -> tuple[float, Vector]:
        values = position * space.steps
        try:
            loss, gradient = loss_and_gradient(runs, space.unflatten(values), start.rough)
        except np.linalg.LinAlgError:
            return FAILED_LOSS, np.zeros_like(position)
        penalty, penalty_gradient = space.penalty(values)
        return loss + penalty, (flatten(gradient) + penalty_gradient) * space.steps

    lowest = space.lowest / space.steps
    highest = space.highest / space.steps
    found = minimize(
        objective,
        np.clip(flatten(start.h) / space.steps, lowest, highest),
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([lowest, highest]),
        options={"maxiter": n_steps, "maxfun": 2 * n_steps, "maxcor": 30, "ftol": 1e-6},
    )
    return Candidate(space.unflatten(found.x * space.steps), start.rough), found.fun


def flatten(h: Hyperparameters) -> Vector:
    """All the values in one vector, field after field."""
    return np.concatenate(h, axis=None)


class _SearchSpace:
    """The `priors`, spread over the flattened values of hyperparameters shaped `like` these."""

    def __init__(self, like: Hyperparameters, priors: dict[str, Prior]) -> None:
        of_fields = [priors[name] for name in like._fields]
        sizes = [np.size(field) for field in like]
        ends = np.cumsum(sizes)
        self._shapes = [np.shape(field) for field in like]
        self._places = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        self._field = np.repeat(np.arange(len(sizes)), sizes)

        def for_each_value(name: str) -> Vector:
            pairs = zip(of_fields, self._shapes, strict=True)
            filled = [np.full(shape, getattr(prior, name), float) for prior, shape in pairs]
            return np.concatenate(filled, axis=None)

        self.lowest = for_each_value("lowest")
        self.highest = for_each_value("highest")
        self.steps = for_each_value("step")
        self._means = for_each_value("mean")
        deviations = for_each_value("deviation")
        self._variances = deviations**2
        # A field's covariance is diag(variances) + common, inverted by Sherman and Morrison.
        common = np.array([prior.common_deviation for prior in of_fields]) ** 2
        self._pooling = common / (1 + common * np.bincount(self._field, deviations**-2))

    def unflatten(self, values: Vector) -> Hyperparameters:
        """The inverse of `flatten`."""
        pairs = zip(self._places, self._shapes, strict=True)
        return Hyperparameters._make(values[place].reshape(shape) for place, shape in pairs)

    def penalty(self, values: Vector) -> tuple[float, Vector]:
        """Minus the log prior density, up to a constant, and its gradient."""
        gaps = values - self._means
        common_shifts = self._pooling * np.bincount(self._field, gaps / self._variances)
        gradient = (gaps - common_shifts[self._field]) / self._variances
        return gaps @ gradient / 2, gradient
