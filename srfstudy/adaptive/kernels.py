"""Kernels. Each is the expected product of random ridge features of the warped inputs.

A kernel gets its own hyperparameters, and an inverse length scale for each input.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.jit import compiled
from srfstudy.adaptive.priors import Parameters, Prior
from srfstudy.adaptive.settings import SETTINGS

# Takes W, and differentiates sum(W * K) through the left rows alone: in the kernel's own
# hyperparameters, in its log scales, and in those rows. For a symmetric W, that is half of it.
Pullback = Callable[[Matrix], tuple[Parameters, Vector, Matrix]]
Precision = type[np.floating[Any]]
LARGEST_EXPONENT = 30.0  # Beyond it exp() heads for denormal numbers, which are slow.
LARGEST_TILT = 3.0  # So that a far row's amplitude stays within twenty times the usual.
LADDER = np.geomspace(0.7, 8, 6)


@dataclass(frozen=True)
class Kernel(ABC):
    """A covariance function. A subclass needs a `name`, `priors` and `evaluate`."""

    name: ClassVar[str]

    @abstractmethod
    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Its hyperparameters, with ``"scale"``, the log inverse length of a typical input."""

    @abstractmethod
    def evaluate(
        self, own: Parameters, scales: Vector, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """The covariances of two sets of rows, as floats of this `precision`, and their slopes."""

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """Each row's prior variance; by default that of a stationary kernel."""
        return np.full(len(inputs), np.exp(2 * own["amplitude"]))

    def reach(self, own: Parameters, scales: Vector) -> Vector:
        """Roughly, the prior variance that each input brings."""
        return np.exp(2 * own.get("amplitude", 0.0)) * scales**2

    def focus(
        self, order: Vector, leading: Vector, n_rows: int, rng: np.random.Generator
    ) -> tuple[Self, Parameters]:
        """The kernel and new starting values, given the inputs' `order` and those `leading`."""
        return self, {}


def _scale_prior(scale: float) -> Prior:
    return Prior(np.log(scale), SETTINGS.scale_deviation)


def _amplitude_prior(log_amplitude: float) -> Prior:
    return Prior(log_amplitude, SETTINGS.amplitude_deviation)


def squared_distances(left: Matrix, right: Matrix, precision: Precision) -> Matrix:
    """By one matrix product, unless its rounding would show."""
    norms = [(points**2).sum(axis=1) for points in (left, right)]
    if precision is np.float64 and max(each.max() for each in norms) > 1e3:
        return cdist(left, right, "sqeuclidean")
    product = np.column_stack([-2 * left, norms[0], np.ones(len(left))]) @ np.vstack(
        [right.T, np.ones(len(right)), norms[1]]
    )
    squared = product.astype(precision, copy=False)
    return np.clip(squared, 0, LARGEST_EXPONENT**2, out=squared)


@dataclass(frozen=True)
class Radial(Kernel):
    """A squared amplitude times a `profile` of the distance between scaled rows."""

    @abstractmethod
    def profile(self, squared: Matrix) -> tuple[Matrix, Matrix]:
        """The correlation k and the slope -2 dk / d(r^2); may overwrite the squared distances."""

    def evaluate(
        self, own: Parameters, scales: Vector, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """See `Kernel.evaluate`."""
        points, others = left * scales, right * scales
        correlation, slope = self.profile(squared_distances(points, others, precision))
        variance = float(np.exp(2 * own["amplitude"]))

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            padded = np.column_stack([others, np.ones(len(others))]).astype(precision)
            sums = (weights * slope) @ padded
            by_points = variance * (sums[:, :-1] - sums[:, -1:] * points)
            by_amplitude = variance * np.vdot(weights, correlation)
            return {"amplitude": by_amplitude}, (by_points * points).sum(0), by_points * scales

        return variance * correlation, pullback


@dataclass(frozen=True)
class SquaredExponential(Radial):
    """Cosines along Gaussian directions, for smooth responses.

    Beside the scaled inputs, its coordinates hold a few learnt directions, as in projection
    pursuit, and the inputs' principal axes, which serve collinear inputs.
    """

    name = "smooth"
    principal_axes: Matrix = field(default_factory=lambda: np.zeros((0, 0)))
    n_directions: int = 0

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """See `Kernel.priors`."""
        n_inputs, n_axes = self.principal_axes.shape
        return {
            "scale": _scale_prior(n_terms**-0.5),
            "amplitude": _amplitude_prior(0.0),
            "directions": Prior(np.zeros((n_inputs, self.n_directions)), 1.0, 0.7, by_input=True),
            "principal": Prior(np.zeros(n_axes), 1.5),
            "principal_level": Prior(-3.0, 3.0),
        }

    def profile(self, squared: Matrix) -> tuple[Matrix, Matrix]:
        """exp(-r^2 / 2)."""
        np.minimum(squared, 2 * LARGEST_EXPONENT, out=squared)
        squared *= -0.5
        return np.exp(squared, out=squared), squared

    def evaluate(
        self, own: Parameters, scales: Vector, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """See `Kernel.evaluate`."""
        stretches, p, k = self._stretches(own, scales), len(scales), self.n_directions
        points, others = (np.hstack([rows, rows @ stretches]) for rows in (left, right))
        padded = np.append(scales, np.ones(stretches.shape[1]))
        covariance, radial = Radial.evaluate(self, own, padded, points, others, precision)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_own, by_scales, by_points = radial(weights)
            by_stretches = left.T @ by_points[:, p:]
            by_own["directions"] = scales[:, None] * by_stretches[:, :k]
            by_own["principal"] = by_scales[p + k :]
            by_own["principal_level"] = by_scales[p + k :].sum()
            by_scales = by_scales[:p] + (by_stretches * stretches)[:, :k].sum(axis=1)
            return by_own, by_scales, by_points[:, :p] + by_points[:, p:] @ stretches.T

        return covariance, pullback

    def reach(self, own: Parameters, scales: Vector) -> Vector:
        """See `Kernel.reach`."""
        stretched = np.sqrt(scales**2 + (self._stretches(own, scales) ** 2).sum(axis=1))
        return Radial.reach(self, own, stretched)

    def focus(
        self, order: Vector, leading: Vector, n_rows: int, rng: np.random.Generator
    ) -> tuple[Self, Parameters]:
        """Start as many directions among the leading inputs as the rows can support."""
        size = max(1, int(leading.sum()))
        count = min(SETTINGS.most_directions, size - 1, n_rows // (SETTINGS.rows_a_weight * size))
        if self.n_directions:
            return self, {}
        start = 0.3 / np.sqrt(size) * rng.standard_normal((len(leading), count)) * leading[:, None]
        return replace(self, n_directions=count), {"directions": start}

    def _stretches(self, own: Parameters, scales: Vector) -> Matrix:
        principal = self.principal_axes * np.exp(own["principal_level"] + own["principal"])
        return np.hstack([scales[:, None] * own["directions"], principal])


@dataclass(frozen=True)
class Exponential(Radial):
    """Cosines along Cauchy directions, for kinks: the Matern kernel of order 1/2."""

    name = "rough"

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """See `Kernel.priors`."""
        return {"scale": _scale_prior(n_terms**-0.5), "amplitude": _amplitude_prior(-1.0)}

    def profile(self, squared: Matrix) -> tuple[Matrix, Matrix]:
        """exp(-r)."""
        # The offset smooths the cusp at r = 0, where rounding would otherwise set the slope.
        squared += 1e-6
        distance = np.sqrt(squared, out=squared)
        correlation = np.exp(1e-3 - distance)
        return correlation, np.divide(correlation, distance, out=distance)


@dataclass(frozen=True)
class Mondrian(Kernel):
    """exp(-sum |u - v|): the chance that random axis-parallel cuts leave two rows together.

    It behaves like a forest, and suits steps. Its log amplitude tilts along the inputs, within
    bounds, so that the response may be rough in one region and calm in another.
    """

    name = "mondrian"
    n_inputs: int

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """See `Kernel.priors`."""
        return {
            "scale": _scale_prior(0.5 / n_terms),
            "amplitude": _amplitude_prior(-0.3),
            "tilt": Prior(np.zeros(self.n_inputs), 0.5, 0.5, by_input=True),
        }

    def evaluate(
        self, own: Parameters, scales: Vector, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """See `Kernel.evaluate`."""
        points = np.ascontiguousarray(left * scales, precision)
        others = np.ascontiguousarray((right * scales).T, precision)
        exponents = _manhattan(points, others)
        np.minimum(exponents, LARGEST_EXPONENT, out=exponents)
        logs, other_logs = (self._log_amplitudes(own, rows) for rows in (left, right))
        np.subtract(logs[:, None].astype(precision), exponents, out=exponents)
        exponents += other_logs.astype(precision)
        covariance = np.exp(exponents, out=exponents)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            products = np.ascontiguousarray(weights * covariance, precision)
            by_points = -_signed_sums(points, others, products).astype(float)
            by_logs = products.sum(axis=1).astype(float)
            by_heights = by_logs * (1 - ((logs - own["amplitude"]) / LARGEST_TILT) ** 2)
            by_own = {"amplitude": by_logs.sum(), "tilt": by_heights @ left}
            by_inputs = by_points * scales + np.outer(by_heights, own["tilt"])
            return by_own, (by_points * points).sum(axis=0), by_inputs

        return covariance, pullback

    def reach(self, own: Parameters, scales: Vector) -> Vector:
        """See `Kernel.reach`."""
        return np.exp(2 * own["amplitude"]) * scales

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """See `Kernel.variances`."""
        return np.exp(2 * self._log_amplitudes(own, inputs))

    def _log_amplitudes(self, own: Parameters, inputs: Matrix) -> Vector:
        return own["amplitude"] + LARGEST_TILT * np.tanh(inputs @ own["tilt"] / LARGEST_TILT)


@compiled
def _manhattan(points: Matrix, others: Matrix) -> Matrix:
    distances = np.zeros((len(points), others.shape[1]), points.dtype)
    for i in range(len(points)):
        row = distances[i]
        for d in range(len(others)):
            value, column = points[i, d], others[d]
            for j in range(len(row)):
                row[j] += abs(value - column[j])
    return distances


@compiled
def _signed_sums(points: Matrix, others: Matrix, weights: Matrix) -> Matrix:
    """For each row i and input d, the sum over j of weights[i, j] sign(u_id - v_jd)."""
    sums = np.zeros_like(points)
    for i in range(len(points)):
        row = weights[i]
        for d in range(len(others)):
            value, column, total, zero = points[i, d], others[d], sums[i, d], sums[i, d]
            for j in range(len(row)):
                weight = row[j]
                total += (weight if value > column[j] else zero) - (
                    weight if value < column[j] else zero
                )
            sums[i, d] = total
    return sums


@dataclass(frozen=True)
class Linear(Kernel):
    """The inputs themselves, for trends and tails."""

    name = "linear"

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """See `Kernel.priors`."""
        return {"scale": _scale_prior(0.3 * n_terms**-0.5)}

    def evaluate(
        self, own: Parameters, scales: Vector, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """See `Kernel.evaluate`."""
        points, others = (left * scales).astype(precision), (right * scales).astype(precision)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_points = weights @ others
            return {}, (by_points * points).sum(axis=0), by_points * scales

        return points @ others.T, pullback

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """See `Kernel.variances`."""
        return inputs**2 @ scales**2


@dataclass(frozen=True)
class Additive(Kernel):
    """A ladder of cosines and sines of each leading input alone. Its scales are amplitudes."""

    name = "axis"
    axes: Vector = field(default_factory=lambda: np.arange(0))

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """See `Kernel.priors`."""
        return {"scale": _scale_prior(0.15 * n_terms**-0.5), "decay": Prior(-1.0, 1.0, 0.5)}

    def evaluate(
        self, own: Parameters, scales: Vector, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """See `Kernel.evaluate`."""
        heights = self._heights(own, scales).astype(precision)

        def waves(rows: Matrix) -> Matrix:
            phases = (rows[:, self.axes, None] * LADDER).astype(precision)
            return np.stack([np.cos(phases), np.sin(phases)], axis=1) * heights

        points = waves(left)
        others = (points if right is left else waves(right)).reshape(len(right), -1)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_points = (weights @ others).reshape(points.shape)
            by_heights = (by_points * points).sum(axis=(0, 1))
            by_scales, by_inputs = np.zeros(len(scales)), np.zeros(left.shape)
            by_scales[self.axes] = by_heights.sum(axis=1)
            turning = by_points[:, 1] * points[:, 0] - by_points[:, 0] * points[:, 1]
            by_inputs[:, self.axes] = turning @ LADDER
            by_decay = by_heights.sum(axis=0) @ np.log(LADDER / LADDER[0])
            return {"decay": by_decay}, by_scales, by_inputs

        return points.reshape(len(left), -1) @ others.T, pullback

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """See `Kernel.variances`."""
        return np.full(len(inputs), self.reach(own, scales).sum())

    def reach(self, own: Parameters, scales: Vector) -> Vector:
        """See `Kernel.reach`."""
        return np.bincount(self.axes, (self._heights(own, scales) ** 2).sum(axis=1), len(scales))

    def focus(
        self, order: Vector, leading: Vector, n_rows: int, rng: np.random.Generator
    ) -> tuple[Self, Parameters]:
        """Take the inputs of most relevance."""
        return replace(self, axes=order[: SETTINGS.most_axes]), {}

    def _heights(self, own: Parameters, scales: Vector) -> Matrix:
        return scales[self.axes, None] * (LADDER / LADDER[0]) ** own["decay"]
