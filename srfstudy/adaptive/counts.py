"""From the latent processes to a rate: its mean, and the quantiles of its count."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln
from scipy.stats import nbinom

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.errors import Rows
from srfstudy.adaptive.likelihoods import Poisson
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.stacking import minimum, stacking_weights

LARGEST_LOG = 3.0  # How far a log rate may rise above the largest held-out one.
LARGEST_VARIANCE = 2.0  # A gamma law with more has its upper quantiles at zero.


@dataclass(frozen=True)
class Rate:
    """A negative binomial count over its exposure.

    Attributes
    ----------
    levels : ndarray of shape (n_processes,)
        The factors on exp(z) that make the held-out counts add up to those observed.
    dispersion : float
        The factor on the squared coefficient of variation that the processes imply for a rate.
    exposure : float
        That of a new row whose exposure is not given: the median.
    """

    levels: Vector
    weights: Vector
    ceiling: float
    noise: float
    dispersion: float
    exposure: float

    @classmethod
    def of(cls, fits: list[Fit]) -> Self:
        """Stack the `fits`, and calibrate on their held-out sites."""
        likelihood, moments = fits[0].likelihood, [fit.moments for fit in fits]
        assert isinstance(likelihood, Poisson)
        seen = likelihood.observations
        counts, exposures = seen.y * seen.weights, seen.sums()
        logs = np.array([each[0] for each in moments])
        levels = counts.sum() / (np.exp(logs) @ exposures)
        rates = levels[:, None] * np.exp(logs)
        usual = rates.mean(axis=0) + 1e-300
        variances = usual / exposures + usual**2 * (fits[0].process.noise + moments[0][1])
        weights = stacking_weights(rates, seen.means(seen.y), 1 / variances)
        ceiling, exposure = float(logs.max() + LARGEST_LOG), float(np.median(seen.weights))
        rate = cls(levels, weights, ceiling, fits[0].process.noise, 1.0, exposure)
        means = rate.means(moments)[seen.sites] * seen.weights + 1e-300
        implied = rate._variation(moments[0][1])[seen.sites]

        def loss(log: Vector) -> float:
            shapes = np.exp(-log[0]) / implied
            terms = gammaln(counts + shapes) - gammaln(shapes) - shapes * np.log1p(means / shapes)
            return log[0] ** 2 / 2 - np.sum(terms - counts * np.log(shapes + means))

        optimism = 1 + SETTINGS.opt * weights @ [fit.n_moved for fit in fits] / len(exposures)
        return replace(rate, dispersion=float(optimism**2 * np.exp(minimum(loss, np.zeros(1))[0])))

    def means(self, moments: list[Matrix]) -> Vector:
        """The expected rates."""
        logs = np.minimum([each[0] for each in moments], self.ceiling)
        return (self.weights * self.levels) @ np.exp(logs)

    def quantiles(self, rows: Rows, levels: Vector) -> Matrix:
        """The quantiles of the count over the exposure, shape (n_rows, n_levels)."""
        exposures = np.reshape(self.exposure if rows.weights is None else rows.weights, (-1, 1))
        means = self.means(rows.moments)[:, None] * exposures
        shapes = 1 / self._variation(rows.moments[0][1] + rows.beyond)[:, None]
        return nbinom.ppf(levels, shapes, shapes / (shapes + means)) / exposures

    def _variation(self, variances: Vector) -> Vector:
        unsure = np.minimum(variances, LARGEST_VARIANCE)
        return (self.dispersion * (unsure + self.noise)).clip(1e-9)
