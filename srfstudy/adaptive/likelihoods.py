"""Likelihoods: how the observations at a site depend on its latent value z.

    z = f(x) + group effect + site effect + noise

The solver sees only Gaussian observations of z. Where a likelihood is not Gaussian, expectation
propagation supplies them: the site parameters, a mean and a variance for each site and output.
"""
# ruff: noqa: D102  (an override inherits its docstring)

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri, softmax

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.settings import SETTINGS, Parameters, Prior
from srfstudy.adaptive.sites import Observations
from srfstudy.adaptive.warps import Link

NODES = np.linspace(-1, 1, 24)
STRAIGHT = np.array([0.0, 10.0])  # The shape of a link that does not bend.


@dataclass(frozen=True)
class Likelihood(ABC):
    """A subclass needs `start`, and `log_density` unless it `is_exact`.

    Site parameters, and cavities, are arrays of shape (2, n_sites, n_outputs): means, variances.
    """

    observations: Observations
    shares_variances: ClassVar[bool] = False
    is_exact: ClassVar[Any] = False  # Whether the site parameters need no refining.

    def priors(self) -> dict[str, Prior]:
        """Its hyperparameters. ``"noise"`` is the log deviation of an observation's noise."""
        return {}

    def take(self, sites: Vector) -> Self:
        """The likelihood at some of the sites."""
        return replace(self, observations=self.observations.take(sites))

    @abstractmethod
    def start(self) -> Matrix:
        """The first site parameters."""

    def offsets(self, own: Parameters) -> Matrix | float:
        """What the means of the site parameters are measured from."""
        return 0.0

    def noise_shares(self) -> Vector | float:
        """The variance of the noise in z, over that in one observation."""
        return 0.0

    def gradient(self, own: Parameters, noise: float, duals: Matrix) -> Parameters:
        """The slopes that do not pass through the covariance. `noise` is a variance."""
        return {}

    def log_density(self, z: Matrix) -> Matrix:
        """The log likelihood of latent values of shape (n_sites, n_outputs, n_nodes)."""
        raise NotImplementedError

    def tilt(self, cavities: Matrix) -> Matrix:
        """The mean and variance of each cavity times its likelihood, on ever narrower grids."""
        means, variances = cavities[..., None]
        centres, reach = means, 6 * np.sqrt(variances)
        for _ in range(3):  # Each narrows the grid up to tenfold, for large counts.
            z = centres + reach * NODES
            masses = softmax(self.log_density(z) - (z - means) ** 2 / (2 * variances), axis=-1)
            centres = (masses * z).sum(axis=-1, keepdims=True)
            spreads = (masses * (z - centres) ** 2).sum(axis=-1, keepdims=True)
            reach = np.maximum(6 * np.sqrt(spreads), reach / 10)
        return np.array([centres, np.maximum(spreads, (reach / 12) ** 2)])[..., 0]

    def refine(self, sites: Matrix, cavities: Matrix, step: float) -> Matrix:
        """The site parameters after a `step` towards matching the tilted moments."""
        (means, variances), (tilted_means, tilted) = cavities, self.tilt(cavities)
        narrowing = np.clip(1 - tilted / variances, 1e-6, 1 - 1e-9)
        precisions = step * narrowing / (variances * (1 - narrowing))
        kept = (1 - step) / np.maximum(sites[1], 1e-300)
        total = precisions + kept
        aims = means + (tilted_means - means) / narrowing
        return np.array([(precisions * aims + kept * sites[0]) / total, 1 / total])


def _truncated(cavities: Matrix, sides: Matrix, blur: float = 0.0) -> Matrix:
    """The moments of a cavity, given on which side of 0 it falls once blurred by a variance."""
    means, variances = cavities
    deviations = np.sqrt(variances + blur)
    margins = np.clip(sides * means / deviations, -30, 30)
    hazards = np.sqrt(2 / np.pi) / erfcx(-margins / np.sqrt(2))
    moves = variances / deviations
    narrowed = variances - moves**2 * hazards * (margins + hazards)
    return np.array([means + sides * moves * hazards, narrowed])


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """A standardised target is z through a link, with noise whose variance is 1 / weight.

    A site whose targets all lie on one of the `plateaus` only says that z is beyond it.
    """

    reference: Vector  # The targets that standardise the link.
    plateaus: Vector  # The lower and the upper one; infinite where there is none.
    bends: bool = True

    @cached_property
    def sides(self) -> Matrix:
        """-1 for a site on the lower plateau, 1 on the upper one, else 0; shape (n_sites, 1)."""
        seen = self.observations
        signs = 1.0 * (seen.y >= self.plateaus[1]) - (seen.y <= self.plateaus[0])
        return np.trunc(np.bincount(seen.sites, signs) / seen.counts)[:, None]

    @property
    def is_exact(self) -> bool:
        return not np.isfinite(self.plateaus).any()

    def link(self, own: Parameters) -> Link:
        """The link under these hyperparameters."""
        return Link.of(self.reference, own.get("link", STRAIGHT))

    def priors(self) -> dict[str, Prior]:
        link = {"link": Prior(np.array([0, 1.5]), np.array([1, 1.5]), 0.5)} if self.bends else {}
        return {"noise": Prior(-1.0, 5.0), **link}

    def start(self) -> Matrix:
        """Half a unit past a plateau, with unit variance; other sites are observed exactly."""
        return np.array([self.sides / 2, np.abs(self.sides)])

    def offsets(self, own: Parameters) -> Matrix:
        """The sites' mean targets on the latent scale."""
        return self.observations.means(self.link(own).to_latent(self.observations.y))[:, None]

    def noise_shares(self) -> Vector:
        return 1 / self.observations.sums()

    def tilt(self, cavities: Matrix) -> Matrix:
        return _truncated(cavities, self.sides)

    def refine(self, sites: Matrix, cavities: Matrix, step: float) -> Matrix:
        return np.where(self.sides == 0, 0, Likelihood.refine(self, sites, cavities, step))

    def gradient(self, own: Parameters, noise: float, duals: Matrix) -> Parameters:
        """From the scatter within sites, and from the link with its Jacobian."""
        seen, is_exact, link = self.observations, self.sides[:, 0] == 0, self.link(own)
        latent = link.to_latent(seen.y)
        scatter = latent - seen.means(latent)[seen.sites]
        slopes = seen.sums(scatter**2) / noise - (seen.counts - 1)  # Of a chi-squared law.
        gradient = {"noise": slopes @ is_exact}
        if self.bends:
            by_latent = -seen.weights * ((duals[:, 0] / seen.sums())[seen.sites] + scatter / noise)
            latents, log_slopes = link.derivatives(seen.y, self.reference)
            gradient["link"] = latents @ by_latent + log_slopes @ is_exact[seen.sites]
        return gradient


@dataclass(frozen=True)
class Classes(Likelihood):
    """An output for each class against the rest, or one for two classes.

    `shares` are the classes' shares of all the observations.
    """

    shares: Vector

    @property
    def outputs(self) -> Vector:
        """The class of each output."""
        return np.arange(len(self.shares)) if len(self.shares) > 2 else np.array([1])

    @property
    def counts(self) -> Matrix:
        """Each site's weight, shape (n_sites, 1). The mean weight of an observation is 1."""
        return self.observations.sums()[:, None]

    @property
    def proportions(self) -> Matrix:
        """The share of each output's class at each site."""
        seen = self.observations
        return np.column_stack([seen.means(seen.y == code) for code in self.outputs])


@dataclass(frozen=True)
class Probit(Classes):
    """Each output is positive with probability Phi(z / width + level)."""

    @property
    def levels(self) -> Vector:
        """The prior means, at which the outputs have about their shares."""
        return ndtri(self.shares[self.outputs]) * np.sqrt(2)

    def start(self) -> Matrix:
        """Half a unit past the boundary, with unit variance."""
        means = self.proportions - 0.5 - SETTINGS.probit_width * self.levels
        return np.array([means, np.ones_like(means)])

    def log_density(self, z: Matrix) -> Matrix:
        margins = z / SETTINGS.probit_width + self.levels[:, None]
        hits, counts = self.proportions[..., None], self.counts[..., None]
        return counts * (hits * log_ndtr(margins) + (1 - hits) * log_ndtr(-margins))

    def tilt(self, cavities: Matrix) -> Matrix:
        """In closed form at the sites with one observation of unit weight."""
        shift = np.array([SETTINGS.probit_width * self.levels, 0 * self.levels])[:, None]
        sides = 2 * self.proportions - 1
        moments = _truncated(cavities + shift, sides, SETTINGS.probit_width**2) - shift
        is_single = (self.counts[:, 0] == 1) & (self.observations.counts == 1)
        if len(repeated := np.flatnonzero(~is_single)):
            moments[:, repeated] = Likelihood.tilt(self.take(repeated), cavities[:, repeated])
        return moments


@dataclass(frozen=True)
class Indicators(Classes):
    """Gaussian regression on the classes' indicators, so one factorisation serves them all."""

    shares_variances = is_exact = True

    @property
    def unit(self) -> float:
        """The root mean variance of the indicators."""
        return float(np.sqrt(np.mean(self.shares * (1 - self.shares))))

    def priors(self) -> dict[str, Prior]:
        return {"noise": Prior(-0.7, 1.0)}

    def start(self) -> Matrix:
        """The centred proportions, with the least noise that a label may have."""
        means = (self.proportions - self.shares[self.outputs]) / self.unit
        least = SETTINGS.least_label_noise / self.counts
        return np.array(np.broadcast_arrays(means, least))

    def noise_shares(self) -> Vector:
        return 1 / self.counts[:, 0]

    def gradient(self, own: Parameters, noise: float, duals: Matrix) -> Parameters:
        """From the scatter within sites."""
        counts, hits = self.observations.counts[:, None], self.proportions
        squares = self.counts * hits * (1 - hits) / self.unit**2
        whole = noise + SETTINGS.least_label_noise
        return {"noise": (squares / whole - (counts - 1)).sum() * noise / whole}


@dataclass(frozen=True)
class Poisson(Likelihood):
    """A rate times its weight, the exposure, is a Poisson count of rate ``level * exp(z)``.

    The noise in z is the overdispersion.
    """

    level: float

    def priors(self) -> dict[str, Prior]:
        return {"noise": Prior(-1.5, 1.5)}

    def start(self) -> Matrix:
        """The empirical log rates, with half a count added."""
        counts, expected = self._counts()
        return np.array([np.log((counts + 0.5) / (expected + 0.5)), 1 / (counts + 0.5)])[..., None]

    def noise_shares(self) -> Vector:
        seen = self.observations
        return seen.sums(seen.weights) / seen.sums() ** 2

    def log_density(self, z: Matrix) -> Matrix:
        counts, expected = self._counts()[..., None, None]
        return counts * z - expected * np.exp(np.minimum(z, 100))

    def gradient(self, own: Parameters, noise: float, duals: Matrix) -> Parameters:
        """From Pearson's scatter within sites, whose excess over 1 grows with the mean count."""
        seen = self.observations
        rates = seen.means(seen.y)
        squares = seen.sums((seen.y - rates[seen.sites]) ** 2) / np.where(rates > 0, rates, 1)
        excess = noise * seen.sums(seen.y) / seen.counts
        slopes = squares / (1 + excess) - (seen.counts - 1)
        return {"noise": slopes @ (excess / (1 + excess))}

    def _counts(self) -> Matrix:
        seen = self.observations
        return np.array([seen.sums(seen.y), seen.sums(self.level)])


@dataclass(frozen=True)
class Scale(Likelihood):
    """An absolute residual is exponential with mean exp(z / 2), which forgives an outlier."""

    def start(self) -> Matrix:
        """The first Newton step from z = 0, with its long tail cut."""
        seen = self.observations
        return np.array([2 * np.minimum(seen.means(seen.y) - 1, 3), 4 / seen.sums()])[..., None]

    def log_density(self, z: Matrix) -> Matrix:
        seen = self.observations
        counts, sizes = np.array([seen.sums(), seen.sums(seen.y)])[..., None, None]
        return -counts * z / 2 - sizes * np.exp(np.minimum(-z / 2, 100))
