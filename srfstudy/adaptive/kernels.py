"""Kernels, and their sum. Each is the expected product of random ridge features of the inputs.

A kernel gets its own hyperparameters, and an inverse length scale for each input. Its log is
``scale[kernel] + relevance[the input's term] + exception[kernel, input]``.
"""
# ruff: noqa: D102  (an override inherits its docstring)

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.adaptive.pairs import FAR, Pairs, Precision
from srfstudy.adaptive.settings import Parameters, Prior, part, prefixed
from srfstudy.adaptive.warps import Warp

BATCH_CELLS = 2**18  # A batch of covariances this size stays in the processor's cache.
# Takes W, and differentiates sum(W * K) through the left rows alone: in the kernel's own
# hyperparameters, in its log scales, and in those rows. For a symmetric W, that is half of it.
Pullback = Callable[[Matrix], tuple[Parameters, Vector, Matrix]]


@dataclass(frozen=True)
class Kernel(ABC):
    """A covariance function. A subclass needs a `name`, `priors` and `evaluate`."""

    name: ClassVar[str]

    @abstractmethod
    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Its hyperparameters, with ``"scale"``, the log inverse length of a typical input."""

    @abstractmethod
    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        """The covariances of the pairs, and their gradient."""

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """Each row's prior variance; by default that of a stationary kernel."""
        return np.full(len(inputs), np.exp(2 * own["amplitude"]))

    def reach(self, own: Parameters, scales: Vector) -> Vector:
        """Roughly, the prior variance that each input brings."""
        return np.exp(2 * own.get("amplitude", 0.0)) * scales**2


def _priors(scale: float, log_amplitude: float) -> dict[str, Prior]:
    """Lengths may span a factor of 50 either way, and a kernel may all but vanish."""
    return {"scale": Prior(np.log(scale), 2.0), "amplitude": Prior(log_amplitude, 3.0)}


@dataclass(frozen=True)
class Radial(Kernel):
    """A squared amplitude times a `profile` of the distance between scaled rows."""

    distances = staticmethod(Pairs.squared_distances)

    @abstractmethod
    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        """The correlation k and the slope -2 dk / dD; may overwrite the `distances` D."""

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        scaled, variance = pairs.mapped(scales.__mul__), float(np.exp(2 * own["amplitude"]))
        distances, gradient = self.distances(scaled)
        correlation, slope = self.profile(distances)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_scaled = -variance / 2 * gradient(weights * slope)
            by_own = {"amplitude": variance * np.vdot(weights, correlation)}
            return by_own, (by_scaled * scaled.left).sum(axis=0), by_scaled * scales

        return variance * correlation, pullback


@dataclass(frozen=True)
class Exponential(Radial):
    """exp(-r): cosines along Cauchy directions, for kinks. The Matern kernel of order 1/2."""

    name = "rough"

    def priors(self, n_terms: int) -> dict[str, Prior]:
        return _priors(n_terms**-0.5, -1.0)

    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        """With the cusp at r = 0 smoothed, or rounding would set the slope there."""
        r = np.sqrt(np.add(distances, 1e-6, out=distances), out=distances)
        correlation = np.exp(1e-3 - r)
        return correlation, np.divide(correlation, r, out=r)


@dataclass(frozen=True)
class Mondrian(Radial):
    """exp(-sum |u - v|): the chance that random axis-parallel cuts leave two rows together.

    It behaves like a forest, and suits steps.
    """

    name = "mondrian"
    distances = staticmethod(Pairs.manhattan_distances)

    def priors(self, n_terms: int) -> dict[str, Prior]:
        return _priors(0.5 / n_terms, -0.3)

    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        correlation = np.exp(np.negative(distances, out=distances), out=distances)
        return correlation, 2 * correlation


@dataclass(frozen=True)
class Tilted(Mondrian):
    """Its log amplitude tilts along the inputs, by 3 at most: rough in places, calm in others."""

    name = "tilted"
    n_inputs: int

    def priors(self, n_terms: int) -> dict[str, Prior]:
        tilt = Prior(np.zeros(self.n_inputs), 0.5, 0.5, by_input=True)
        return Mondrian.priors(self, n_terms) | {"tilt": tilt}

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        heights = pairs.mapped(lambda rows: np.tanh(rows @ own["tilt"] / 3))
        factors = heights.mapped(lambda each: np.exp(3 * each)[:, None]).products()[0]
        level, untilted = Mondrian.evaluate(self, own, scales, pairs)
        covariance = np.multiply(level, factors, out=level)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_own, by_scales, by_left = untilted(weights * factors)
            by_sums = np.einsum("ij,ij->i", weights, covariance) * (1 - heights.left**2)
            by_own["tilt"] = by_sums @ pairs.left
            return by_own, by_scales, by_left + np.outer(by_sums, own["tilt"])

        return covariance, pullback

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        return np.exp(2 * own["amplitude"] + 6 * np.tanh(inputs @ own["tilt"] / 3))


@dataclass(frozen=True)
class SquaredExponential(Radial):
    """exp(-r^2 / 2): cosines along Gaussian directions, for smooth responses.

    Beside the scaled inputs, r has coordinates along a few learnt directions, as in projection
    pursuit, and along the inputs' `principal_axes`, which serve collinear inputs.
    """

    name = "smooth"
    principal_axes: Matrix

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """The search adds the directions, once it knows the leading inputs."""
        n_inputs, n_axes = self.principal_axes.shape
        return _priors(n_terms**-0.5, 0.0) | {
            "directions": Prior(np.zeros((n_inputs, 0)), 1.0, 0.7, by_input=True),
            "principal": Prior(np.zeros(n_axes), 1.5),
            "principal_level": Prior(-3.0, 3.0),
        }

    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        np.minimum(distances, 2 * FAR, out=distances)
        distances *= -0.5
        return np.exp(distances, out=distances), distances

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        stretches, p, k = self._stretches(own, scales), len(scales), own["directions"].shape[1]
        extended = pairs.mapped(lambda rows: np.hstack([rows, rows @ stretches]))
        padded = np.append(scales, np.ones(stretches.shape[1]))
        covariance, radial = Radial.evaluate(self, own, padded, extended)

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_own, by_scales, by_points = radial(weights)
            by_stretches = pairs.left.T @ by_points[:, p:]
            by_own["directions"] = scales[:, None] * by_stretches[:, :k]
            by_own["principal"] = by_scales[p + k :]
            by_own["principal_level"] = by_scales[p + k :].sum()
            by_scales = by_scales[:p] + (by_stretches * stretches)[:, :k].sum(axis=1)
            return by_own, by_scales, by_points[:, :p] + by_points[:, p:] @ stretches.T

        return covariance, pullback

    def reach(self, own: Parameters, scales: Vector) -> Vector:
        stretched = np.sqrt(scales**2 + (self._stretches(own, scales) ** 2).sum(axis=1))
        return Radial.reach(self, own, stretched)

    def _stretches(self, own: Parameters, scales: Vector) -> Matrix:
        principal = self.principal_axes * np.exp(own["principal_level"] + own["principal"])
        return np.hstack([scales[:, None] * own["directions"], principal])


@dataclass(frozen=True)
class Linear(Kernel):
    """u . v: the inputs themselves, for trends and tails."""

    name = "linear"

    def priors(self, n_terms: int) -> dict[str, Prior]:
        return {"scale": Prior(np.log(0.3 * n_terms**-0.5), 2.0)}

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        scaled = pairs.mapped(scales.__mul__)
        products, gradient = scaled.products()

        def pullback(weights: Matrix) -> tuple[Parameters, Vector, Matrix]:
            by_scaled = gradient(weights)
            return {}, (by_scaled * scaled.left).sum(axis=0), by_scaled * scales

        return products, pullback

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        return inputs**2 @ scales**2


@dataclass(frozen=True)
class Covariance:
    """A constant of unit variance plus the `kernels`, on the inputs in `support`."""

    warp: Warp
    kernels: tuple[Kernel, ...]
    terms: Vector
    support: Vector

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Those of the warp and the kernels. The relevances' prior is the search's."""
        priors = prefixed("warp", self.warp.priors(len(self.terms)))
        exception = Prior(np.zeros(len(self.terms)), 1.0, by_input=True)
        for kernel in self.kernels:
            priors |= prefixed(kernel.name, kernel.priors(n_terms) | {"exception": exception})
        return priors

    def inputs(self, parameters: Parameters, prepared: Matrix) -> Matrix:
        """The warped inputs; zero outside `support`."""
        return self.warp.apply(part("warp", parameters), prepared)[0] * self.support

    def __call__(
        self, parameters: Parameters, left: Matrix, right: Matrix, precision: Precision = np.float64
    ) -> Matrix:
        """The covariances of two sets of warped rows."""
        result, kernels = np.ones((len(left), len(right)), precision), self._kernels(parameters)
        for columns in chunks(len(right), 2048):
            for rows in chunks(len(left), BATCH_CELLS // (columns.stop - columns.start)):
                pairs = Pairs(left[rows], right[columns], precision)
                for kernel, own, scales in kernels:
                    result[rows, columns] += kernel.evaluate(own, scales, pairs)[0]
        return result

    def variances(self, parameters: Parameters, inputs: Matrix) -> Vector:
        """The prior variance of each warped row."""
        parts = (k.variances(own, scales, inputs) for k, own, scales in self._kernels(parameters))
        return sum(parts, np.ones(len(inputs)))

    def reach(self, parameters: Parameters) -> Vector:
        """Roughly, the prior variance that each input brings."""
        return np.sum([k.reach(own, scales) for k, own, scales in self._kernels(parameters)], 0)

    def differentiate(
        self, parameters: Parameters, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Callable[[Matrix], tuple[Parameters, Matrix]]]:
        """The covariances K, and the gradient of sum(W * K) through `left`, given W."""
        total, pullbacks = np.ones((len(left), len(right)), precision), {}
        pairs = Pairs(left, right, precision)
        for kernel, own, scales in self._kernels(parameters):
            covariance, pullbacks[kernel.name] = kernel.evaluate(own, scales, pairs)
            total += covariance

        def pullback(weights: Matrix) -> tuple[Parameters, Matrix]:
            gradient: Parameters = {}
            by_relevance, by_inputs = np.zeros(left.shape[1]), np.zeros(left.shape)
            for name, function in pullbacks.items():
                by_own, by_scales, by_left = function(weights)
                by_own |= {"scale": by_scales.sum(), "exception": by_scales}
                gradient |= prefixed(name, by_own)
                by_relevance += by_scales
                by_inputs += by_left
            gradient["relevance"] = np.bincount(self.terms, by_relevance)
            return gradient, by_inputs * self.support

        return total, pullback

    def _kernels(self, parameters: Parameters) -> list[tuple[Kernel, Parameters, Vector]]:
        relevance = parameters["relevance"][self.terms]
        owns = [part(kernel.name, parameters) for kernel in self.kernels]
        return [
            (kernel, own, np.exp(own["scale"] + relevance + own["exception"]) * self.support)
            for kernel, own in zip(self.kernels, owns, strict=True)
        ]
