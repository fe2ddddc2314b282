"""Joining the processes, by how well each predicts the sites that it was held out from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.settings import SETTINGS


def minimum(loss: Callable[[Vector], float], start: Vector) -> Vector:
    """Where a smooth `loss` of a few parameters is least."""
    return minimize(loss, start, jac="3-point").x


def trust_in(gain: float, n_moved: float) -> float:
    """How far to follow a fit whose held-out log likelihood beats a constant's by `gain`.

    The constant is fitted to the same sites, which flatters it by 1.
    """
    luck = SETTINGS.luck * n_moved / max(gain + 1, 1e-9)
    return float(1 - min(luck, 1) ** SETTINGS.trust_power)


@dataclass(frozen=True)
class Stack:
    """A weighted mean of the processes' predictions, shrunk towards a constant.

    Attributes
    ----------
    weights : ndarray of shape (n_processes,)
    reach : float
        The most that a prediction may differ from the first process's. Held-out errors cannot
        vouch for a larger disagreement.
    level, trust : float
        The constant, and the share of the distance from it that a new site keeps.
    optimism : float
        The factor by which held-out errors understate new ones: 1 + q / n, for q hyperparameters
        that saw the n held-out rows, as in Akaike's final prediction error.
    """

    weights: Vector
    reach: float
    level: float
    trust: float
    optimism: float

    @classmethod
    def of(
        cls,
        predictions: Matrix,
        y: Vector,
        precisions: Vector,
        fits: Sequence[Fit],
        groups: Vector | None,
    ) -> Self:
        """The stack for the `fits`' held-out `predictions` of the sites' mean targets `y`."""
        n, n_moved = len(y), np.array([fit.n_moved for fit in fits])
        reach = SETTINGS.disagreement * np.sqrt(np.mean((predictions[0] - y) ** 2))
        whole = cls(np.ones(1), float(reach), float(np.average(y, weights=precisions)), 1.0, 1.0)
        errors = (whole._bounded(predictions) - y) * np.sqrt(precisions)
        errors /= np.abs(errors).mean() or 1.0

        def loss(logits: Vector) -> float:
            # Half Gauss and half Laplace, or a few large errors would decide alone.
            shares = softmax(logits)
            squares = (shares @ errors) ** 2 + 1e-6
            misfit = n * (np.log(squares.mean()) / 4 + np.log(np.sqrt(squares).mean()) / 2)
            charge = SETTINGS.stack_charge * shares @ n_moved
            return (misfit + charge) / SETTINGS.stack_temper + logits @ logits / 2

        whole = replace(whole, weights=softmax(minimum(loss, np.zeros(len(fits)))))
        gain = _gain(y - whole.level, y - whole(predictions), precisions, groups)
        charge = float(whole.weights @ n_moved)
        # Replicates tell the noise, which the sites alone could not.
        n_seen = np.sqrt(n * len(fits[0].likelihood.observations.y))
        trust = trust_in(gain, charge)
        return replace(whole, trust=trust, optimism=float(1 + trust * charge / n_seen))

    def __call__(self, predictions: Matrix, is_known: Vector | bool = False) -> Vector:
        """The joint prediction. A known site has its own observations, and is not shrunk."""
        mixed = self.weights @ self._bounded(predictions)
        return np.where(is_known, mixed, self.level + self.trust * (mixed - self.level))

    def _bounded(self, predictions: Matrix) -> Matrix:
        return np.clip(predictions, predictions[0] - self.reach, predictions[0] + self.reach)


def _gain(before: Vector, after: Vector, precisions: Vector, groups: Vector | None) -> float:
    """The rise in Gaussian log likelihood as residuals shrink, between and within the groups."""
    blocks = np.arange(len(before)) if groups is None else groups
    sums, gain = np.bincount(blocks, precisions), 0.0
    means = [np.bincount(blocks, precisions * each) / sums for each in (before, after)]
    between = [sums @ each**2 for each in means]
    within = [
        precisions @ (r - m[blocks]) ** 2 for r, m in zip((before, after), means, strict=True)
    ]
    for count, (old, new) in ((len(sums), between), (len(blocks) - len(sums), within)):
        gain += max(0.0, count / 2 * (np.log(old + 1e-300) - np.log(new + 1e-300)))
    return gain
