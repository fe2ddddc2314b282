"""Joining the members, by how well each predicts sites that its search never saw."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.ensemble import MEMBERS, SMOOTH, HeldOut, Moments
from srfstudy.adaptive.settings import SETTINGS


def minimum(loss: Callable[[Vector], float], start: Vector, **options: Any) -> Vector:
    """Where a smooth `loss` of a few parameters is least."""
    return minimize(loss, start, jac="3-point", **options).x


def james_stein(square: Any, variance: Any) -> Any:
    """The share to keep of an estimate with this `square`: 0 for chance, 1 for a clear signal."""
    # The log likelihood that it gains is half its squared t statistic.
    return np.maximum(1 - 2 * SETTINGS.evidence * variance / square, 0)


@dataclass(frozen=True)
class Stack:
    """A weighted mean of the members' predictions, shrunk towards a constant `level`.

    No member counts as further than `reach` from the median of the `anchors`: held-out errors say
    nothing of larger disagreements, which arise beyond the data.
    """

    weights: Vector = field(default_factory=lambda: np.eye(len(MEMBERS))[0])
    anchors: Any = (0,)
    reach: float = np.inf
    level: float = 0.0
    slope: float = 1.0  # The share of the distance from `level` that a new site keeps.
    tested: Any = 0.0  # Each member's largest held-out distance from the median.

    @classmethod
    def of(cls, held: HeldOut, y: Vector, variances: Vector, unit: Any) -> Self:
        """The stack for the sites' mean targets `y`, whose own errors have these `variances`.

        A unit of the group effect moves a target by `unit`.
        """
        effect = np.exp(held.fits[SMOOTH].process.parameters.get("group", -np.inf)) * unit
        level = float(np.average(y, weights=1 / (variances + effect**2)))
        whiten = _whitener(variances, effect, held.training.blocks, held.is_tested)
        # Or one stray input, which sends a prediction far off, would decide alone.
        members = held.members.clip(y.min() - np.ptp(y), y.max() + np.ptp(y))
        errors = np.column_stack([whiten(each - y) for each in members.T])
        size = np.abs(errors).mean() or 1.0

        def fit(used: Vector) -> tuple[float, Vector]:
            def weights(logits: Vector) -> Vector:
                return softmax(np.where(used, logits, -np.inf))

            def loss(logits: Vector) -> float:
                misfit = _misfit(errors @ weights(logits) / size)
                return misfit / SETTINGS.stack_temper + logits @ logits / 2

            best = minimum(loss, np.zeros(len(used)))
            return loss(best) * SETTINGS.stack_temper, weights(best)

        # The isotropic member uses every column, so it joins only if it clearly helps.
        fitted = np.isin(MEMBERS, list(held.fits))
        (loss, weights), (wider_loss, wider) = fit(fitted & [True, True, False]), fit(fitted)
        weights = wider if wider_loss + SETTINGS.evidence < loss else weights
        # A clear winner anchors alone. Short of that steps only vote, since they follow no trend.
        winners = np.flatnonzero(weights > SETTINGS.leading_weight).tolist()
        anchors = winners or ([0, 1, 2] if weights[2] else [0])
        error = np.sqrt(np.mean((np.median(members[:, anchors], axis=1) - y) ** 2))
        stack = cls(weights, anchors, float(SETTINGS.disagreement * error), level)
        slope = _shrinkage(whiten(stack(members) - level), whiten(y - level))
        weights = weights * bool(slope or len(held.training.encoding.sites))
        return replace(stack, weights=weights, slope=slope)

    def __call__(self, members: Matrix, is_known: Vector | bool = False) -> Vector:
        """The joint prediction. A known site has its own observations, and is not shrunk."""
        median = self.median(members)
        mixed = members.clip(median - self.reach, median + self.reach) @ self.weights
        return np.where(is_known, mixed, self.level + self.slope * (mixed - self.level))

    def excess(self, members: Matrix) -> Matrix:
        """By how much each member in use strays further than it did at any held-out site."""
        return (np.abs(members - self.median(members)) - self.tested).clip(0) * (self.weights > 0)

    def median(self, members: Matrix) -> Matrix:
        """That of the anchors, as a column."""
        return np.median(members[:, self.anchors], axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class Numeric(ABC):
    """A numeric target, whose mean is a stack of the members' means within `limits`."""

    limits: Vector
    noise: float  # The variance in z of a row of mean weight.
    stack: Stack = field(default_factory=Stack)
    gap_variances: Vector = field(default_factory=lambda: np.zeros(0))

    @property
    def weights(self) -> Vector:
        """Each member's part in the predictions."""
        return self.stack.weights

    @abstractmethod
    def members(self, moments: Moments, is_known: Vector | bool = False) -> Matrix:
        """Each member's mean target, shape (n_rows, n_members)."""

    def means(self, moments: Moments, is_known: Vector | bool = False) -> Vector:
        """The expected targets."""
        return self.stack(self.members(moments, is_known), is_known).clip(*self.limits)


def _misfit(errors: Vector) -> float:
    """Minus the log likelihood: half Gauss and half Laplace, or a few large errors would decide."""
    squares = errors**2 + 1e-6
    return len(errors) * (np.log(squares.mean()) / 4 + np.log(np.sqrt(squares).mean()) / 2)


def _shrinkage(predicted: Vector, y: Vector) -> float:
    """The slope for `predicted`, from its correlation with `y`."""
    if (fit := predicted @ y) <= 0:
        return 0.0
    squared = min(fit / np.sqrt((predicted @ predicted) * (y @ y)), 1) ** 2
    return float(james_stein(len(y) * squared, 1 - squared))


def _whitener(
    variances: Vector, effect: Any, blocks: Vector, is_tested: Vector
) -> Callable[[Vector], Vector]:
    """The map of generalised least squares, which makes the tested sites' errors independent."""
    loadings = is_tested * effect / np.sqrt(variances)
    roots = np.sqrt(1 + np.bincount(blocks, loadings**2))

    def whiten(errors: Vector) -> Vector:
        scaled = errors / np.sqrt(variances)
        shared = np.bincount(blocks, loadings * scaled) / (roots * (1 + roots))
        return (scaled - loadings * shared[blocks])[is_tested]

    return whiten
