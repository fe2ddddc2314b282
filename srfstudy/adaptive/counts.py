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
from srfstudy.adaptive.stacking import Stack, minimum

LARGEST_LOG = 3.0  # How far a log rate may rise above the largest held-out one.
LARGEST_VARIANCE = 2.0  # A gamma law with more has its upper quantiles at zero.


@dataclass(frozen=True)
class Rate:
    """A negative binomial count over its exposure.

    Attributes
    ----------
    levels : ndarray of shape (2, n_processes)
        The factors on exp(z) that make the predicted counts add up to those observed: at new
        sites, and at known ones.
    dispersions : ndarray of shape (2,)
        Likewise, the factors on the squared coefficient of variation that the fit implies.
    exposure : float
        That of a new row whose exposure is not given: the median.
    """

    levels: Matrix
    stack: Stack
    ceiling: float
    noise: float
    dispersions: Vector
    exposure: float

    @classmethod
    def of(cls, fits: list[Fit], groups: Vector | None) -> Self:
        """Stack the `fits`, and calibrate on their held-out sites."""
        likelihood, noise = fits[0].likelihood, fits[0].process.noise
        assert isinstance(likelihood, Poisson)
        seen = likelihood.observations
        counts, exposures = seen.y * seen.weights, seen.sums()
        new = known = [fit.moments for fit in fits]
        if fits[0].process.known.size:
            known = [fit.process.known[..., 0] for fit in fits]
        logs = np.array([new, known])[:, :, 0]
        levels = counts.sum() / (np.exp(logs) @ exposures)
        rates = levels[0, :, None] * np.exp(logs[0])
        usual = rates.mean(axis=0) + 1e-300
        variances = usual / exposures + usual**2 * (noise + new[0][1])
        stack = Stack.of(rates, seen.means(seen.y), 1 / variances, fits, groups)
        ceiling, exposure = float(logs.max() + LARGEST_LOG), float(np.median(seen.weights))
        stack = replace(stack, level=likelihood.level)
        rate = cls(levels, stack, ceiling, noise, np.ones(2), exposure)

        def dispersion(moments: list[Matrix], is_known: bool) -> float:
            means = rate.means(moments, is_known)[seen.sites] * seen.weights + 1e-300
            implied = rate._variation(moments[0][1], is_known)[seen.sites]

            def loss(log: Vector) -> float:
                shapes = np.exp(-log[0]) / implied
                terms = gammaln(counts + shapes) - gammaln(shapes)
                terms -= shapes * np.log1p(means / shapes) + counts * np.log(shapes + means)
                return log[0] ** 2 / 2 - terms.sum()

            return np.exp(minimum(loss, np.zeros(1))[0])

        found = [stack.optimism**2 * dispersion(new, False), dispersion(known, True)]
        return replace(rate, dispersions=np.array(found))

    def means(self, moments: list[Matrix], is_known: Vector | bool = False) -> Vector:
        """The expected rates."""
        logs = np.minimum([each[0] for each in moments], self.ceiling)
        levels = self.levels[np.atleast_1d(is_known).astype(int)].T
        return self.stack(levels * np.exp(logs), is_known)

    def quantiles(self, rows: Rows, levels: Vector) -> Matrix:
        """The quantiles of the count over the exposure, shape (n_rows, n_levels)."""
        exposures = np.reshape(self.exposure if rows.weights is None else rows.weights, (-1, 1))
        means = self.means(rows.moments, rows.is_known)[:, None] * exposures
        shapes = 1 / self._variation(rows.moments[0][1] + rows.beyond, rows.is_known)[:, None]
        return nbinom.ppf(levels, shapes, shapes / (shapes + means)) / exposures

    def _variation(self, variances: Vector, is_known: Vector | bool) -> Vector:
        unsure = np.minimum(variances, LARGEST_VARIANCE)
        return (self.dispersions[np.asarray(is_known, int)] * (unsure + self.noise)).clip(1e-9)
