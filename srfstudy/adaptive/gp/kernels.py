"""Kernels (GPML, section 4.2), and their gradients.

Each is the expected product of random ridge features of two rows (Rahimi and Recht, 2007), so a
Gaussian process with it is a ridge regression on infinitely many such features. Below, u and v are
two rows whose inputs are multiplied by their inverse length scales, and r = |u - v|.
"""
# ruff: noqa: D102  (an override inherits its docstring)

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.decay import decay_in_place
from srfstudy.adaptive.gp.hyperparameters import Parameters, Prior
from srfstudy.adaptive.gp.pairs import FAR, Pairs

CUSP = 1e-3  # exp(-r) is rounded off within this r, or rounding errors would set its slope at 0.


class KernelGradient(NamedTuple):
    """That of sum(W * K), through the left rows alone. For a symmetric W it is half the whole."""

    by_own: Parameters  # In the kernel's own hyperparameters.
    by_log_scales: Vector
    by_rows: Matrix


Pullback = Callable[[Matrix], KernelGradient]  # Takes W.


@dataclass(frozen=True)
class Kernel(ABC):
    """A covariance function. A subclass needs a `name`, `priors` and `evaluate`.

    Its methods take its `own` hyperparameters, and the inputs' inverse length `scales`.
    """

    name: ClassVar[str]

    @abstractmethod
    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Its hyperparameters, with ``"scale"``, the log inverse length of a typical input."""

    @abstractmethod
    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        """The covariances K of the pairs, and their pullback."""

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """Each row's prior variance; by default that of a stationary kernel."""
        return np.full(len(inputs), np.exp(2 * own["amplitude"]))

    def squared_slopes(self, own: Parameters, scales: Vector) -> Vector:
        """Roughly, the prior mean square of f's slope in each input."""
        return np.exp(2 * own.get("amplitude", 0.0)) * scales**2


@dataclass(frozen=True)
class Linear(Kernel):
    """u . v: the inputs themselves, for trends and tails."""

    name = "linear"

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """The trend starts with a standard deviation of 0.3, whatever the number of terms."""
        return {"scale": Prior(np.log(0.3 * n_terms**-0.5), deviation=2.0)}

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        scaled = pairs.scaled(scales)
        products, through_products = scaled.products()
        return products, lambda weights: _unscale({}, through_products(weights), scaled, scales)

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        return inputs**2 @ scales**2


@dataclass(frozen=True)
class Radial(Kernel):
    """A squared amplitude times a `profile` of the `distances` D of scaled rows; by default r^2."""

    distances = staticmethod(Pairs.squared_distances)

    @abstractmethod
    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        """The correlation k and the slope -2 dk / dD. It may overwrite the `distances`."""

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        variance = float(np.exp(2 * own["amplitude"]))
        scaled = pairs.scaled(scales)
        distances, through_distances = self.distances(scaled)
        correlation, slope = self.profile(distances)

        def pullback(weights: Matrix) -> KernelGradient:
            by_own = {"amplitude": variance * np.vdot(weights, correlation)}
            by_scaled = -variance / 2 * through_distances(weights * slope)
            return _unscale(by_own, by_scaled, scaled, scales)

        return variance * correlation, pullback


@dataclass(frozen=True)
class Exponential(Radial):
    """exp(-r): cosines along Cauchy directions, for kinks. The Matern kernel of order 1/2."""

    name = "rough"

    def priors(self, n_terms: int) -> dict[str, Prior]:
        return _radial_priors(scale=n_terms**-0.5, log_amplitude=-1.0)

    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        distances += CUSP**2
        r = np.sqrt(distances, out=distances)
        correlation = decay_in_place(r - CUSP)
        return correlation, np.divide(correlation, r, out=r)


@dataclass(frozen=True)
class Mondrian(Radial):
    """exp(-sum |u_i - v_i|): the chance that random axis-parallel cuts leave two rows together.

    It behaves like a forest, and suits steps (Balog and others, "The Mondrian kernel", 2016).
    """

    name = "mondrian"
    distances = staticmethod(Pairs.manhattan_distances)

    def priors(self, n_terms: int) -> dict[str, Prior]:
        return _radial_priors(scale=0.5 / n_terms, log_amplitude=-0.3)

    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        correlation = decay_in_place(distances)
        return correlation, 2 * correlation


@dataclass(frozen=True)
class SquaredExponential(Radial):
    """exp(-r^2 / 2): cosines along Gaussian directions, for smooth responses.

    Beside the scaled inputs, r has coordinates along two sorts of projection, which makes it the
    "factor analysis distance" of GPML, section 5.1. A few ``"directions"`` are learnt, as in
    projection pursuit. The inputs' `principal_axes` are fixed, and serve collinear inputs: only
    their log inverse lengths are learnt, as ``"principal_level"`` plus ``"principal"``.
    """

    name = "smooth"
    principal_axes: Matrix

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """It starts with no directions. The search adds them once it knows the leading inputs."""
        n_inputs, n_axes = self.principal_axes.shape
        return _radial_priors(scale=n_terms**-0.5, log_amplitude=0.0) | {
            "directions": Prior(np.zeros((n_inputs, 0)), deviation=1.0, pace=0.7, by_input=True),
            "principal": Prior(np.zeros(n_axes), deviation=1.5),
            "principal_level": Prior(-3.0, deviation=3.0),  # The axes start almost unused.
        }

    def profile(self, distances: Matrix) -> tuple[Matrix, Matrix]:
        exponents = np.minimum(distances, 2 * FAR, out=distances)
        exponents *= 0.5
        correlation = decay_in_place(exponents)
        return correlation, correlation

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Pullback]:
        projections = self._projections(own, scales)
        extended = pairs.mapped(lambda rows: np.hstack([rows, rows @ projections]))
        extended_scales = np.append(scales, np.ones(projections.shape[1]))
        covariances, through_extended = Radial.evaluate(self, own, extended_scales, extended)

        def pullback(weights: Matrix) -> KernelGradient:
            return self._unproject(through_extended(weights), own, scales, pairs.left)

        return covariances, pullback

    def squared_slopes(self, own: Parameters, scales: Vector) -> Vector:
        through_projections = (self._projections(own, scales) ** 2).sum(axis=1)
        return Radial.squared_slopes(self, own, np.sqrt(scales**2 + through_projections))

    def _projections(self, own: Parameters, scales: Vector) -> Matrix:
        """A column for each learnt direction, then one for each principal axis."""
        learnt = scales[:, None] * own["directions"]
        principal = self.principal_axes * np.exp(own["principal_level"] + own["principal"])
        return np.hstack([learnt, principal])

    def _unproject(
        self, extended: KernelGradient, own: Parameters, scales: Vector, rows: Matrix
    ) -> KernelGradient:
        """The chain rule, from the `extended` coordinates back to the `rows`' own inputs."""
        n_inputs, n_learnt = own["directions"].shape
        projections = self._projections(own, scales)
        by_inputs, by_projected = np.hsplit(extended.by_rows, [n_inputs])
        by_projections = rows.T @ by_projected
        by_principal = extended.by_log_scales[n_inputs + n_learnt :]
        by_own = extended.by_own | {
            "directions": scales[:, None] * by_projections[:, :n_learnt],
            "principal": by_principal,
            "principal_level": by_principal.sum(),
        }
        through_learnt = (by_projections * projections)[:, :n_learnt].sum(axis=1)
        by_log_scales = extended.by_log_scales[:n_inputs] + through_learnt
        return KernelGradient(by_own, by_log_scales, by_inputs + by_projected @ projections.T)


def _radial_priors(scale: float, log_amplitude: float) -> dict[str, Prior]:
    """Within two deviations, lengths span a factor of 50 either way, and a kernel all but vanishes.

    Each kernel's `scale` puts two typical rows at a distance near 1.
    """
    return {
        "scale": Prior(np.log(scale), deviation=2.0),
        "amplitude": Prior(log_amplitude, deviation=3.0),
    }


def _unscale(
    by_own: Parameters, by_scaled: Matrix, scaled: Pairs, scales: Vector
) -> KernelGradient:
    """The chain rule, from the scaled rows back to the rows and the log scales."""
    by_log_scales = (by_scaled * scaled.left).sum(axis=0)
    return KernelGradient(by_own, by_log_scales, by_scaled * scales)
