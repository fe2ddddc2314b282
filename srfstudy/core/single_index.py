"""The second layer: one projection-pursuit term, ``y = g(inputs @ beta)`` with unit-norm beta."""

from dataclasses import dataclass

import numpy as np

from srfstudy.core.arrays import Matrix, Vector
from srfstudy.core.binned import Tables, local_linear

LINK_BANDWIDTHS = (5.0, 1.0, 0.5, 0.25, 0.15)
MAX_STEPS = 30
TOLERANCE = 1e-4


@dataclass(frozen=True)
class SingleIndex:
    """A fitted term. The link keeps its last value beyond the training range of the index."""

    beta: Vector
    curve: Tables
    level: float

    def link(self, index: Vector) -> Vector:
        """The link g at the given values of the index."""
        return self.level + self.curve(index[None])[0]

    def predict(self, inputs: Matrix) -> Vector:
        """``g(inputs @ beta)``."""
        return self.link(inputs @ self.beta)


def fit_single_index(
    inputs: Matrix, y: Vector, held_out: Matrix, *, validate_beta: bool = False
) -> SingleIndex:
    """Minimise ``mean((y - g(inputs @ beta))^2)``, the paper's equation 6, from equal weights.

    The bandwidth of g is chosen on the folds in `held_out`, before beta moves and again after.
    With `validate_beta`, beta stays at equal weights unless moving it helps on those folds: the
    inputs are near copies of each other, so their contrasts can be all noise.
    """
    equal = np.full(inputs.shape[1], inputs.shape[1] ** -0.5)
    bandwidth, equal_error = _choose_bandwidth(inputs, y, equal, held_out)
    if validate_beta:
        moved_error = sum(
            _squared_error(_pursue(inputs[~out], y[~out], equal, bandwidth), inputs[out], y[out])
            for out in held_out
        )
        if not moved_error < equal_error:
            return _with_link(inputs, y, equal, bandwidth)
    moved = _pursue(inputs, y, equal, bandwidth)
    better_bandwidth, _ = _choose_bandwidth(inputs, y, moved.beta, held_out)
    if better_bandwidth == bandwidth:
        return moved
    return _pursue(inputs, y, moved.beta, better_bandwidth)


def _with_link(inputs: Matrix, y: Vector, beta: Vector, bandwidth: float) -> SingleIndex:
    level = y.mean()
    return SingleIndex(beta, local_linear((inputs @ beta)[None], y - level, bandwidth), level)


def _squared_error(term: SingleIndex, inputs: Matrix, y: Vector) -> float:
    residuals = y - term.predict(inputs)
    return float(residuals @ residuals)


def _choose_bandwidth(
    inputs: Matrix, y: Vector, beta: Vector, held_out: Matrix
) -> tuple[float, float]:
    errors = np.zeros(len(LINK_BANDWIDTHS))
    for out in held_out:
        seen, unseen = (inputs[~out], y[~out]), (inputs[out], y[out])
        errors += [_squared_error(_with_link(*seen, beta, h), *unseen) for h in LINK_BANDWIDTHS]
    return LINK_BANDWIDTHS[errors.argmin()], errors.min()


def _pursue(inputs: Matrix, y: Vector, beta: Vector, bandwidth: float) -> SingleIndex:
    """Alternate the smoother for g with Gauss-Newton steps on beta, halved until they help."""
    term = _with_link(inputs, y, beta, bandwidth)
    error = _squared_error(term, inputs, y)
    centred = inputs - inputs.mean(axis=0)
    for _ in range(MAX_STEPS):
        index = inputs @ term.beta
        if np.ptp(index) == 0:
            break
        delta = 0.05 * index.std()
        slopes = (term.link(index + delta) - term.link(index - delta)) / (2 * delta)
        # The link absorbs any part of a step that only rescales the index.
        along = centred @ term.beta
        across = centred - np.outer(along, along @ centred / (along @ along))
        step = np.linalg.lstsq(slopes[:, None] * across, y - term.link(index), rcond=1e-8)[0]
        step -= term.beta * (along @ (centred @ step)) / (along @ along)
        for damping in 0.5 ** np.arange(5):
            trial_beta = term.beta + damping * step
            trial = _with_link(inputs, y, trial_beta / np.linalg.norm(trial_beta), bandwidth)
            trial_error = _squared_error(trial, inputs, y)
            if trial_error < error:
                break
        else:
            break
        term, error, gain = trial, trial_error, 1 - trial_error / error
        if gain < TOLERANCE:
            break
    return term
