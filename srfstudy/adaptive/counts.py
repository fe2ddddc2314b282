"""From the latent processes to a rate: its mean, and the quantiles of its count."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln, ndtr, ndtri
from scipy.stats import nbinom, poisson

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.errors import Rows
from srfstudy.adaptive.likelihoods import Poisson
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.stacking import Stack, minimum

CHECKED_LEVELS = np.array([0.05, 0.25, 0.75, 0.95])
LARGEST_LOG = 3.0  # How far a log rate may rise above the largest held-out one.
LARGEST_VARIANCE = 2.0  # A gamma law with more has its upper quantiles at zero.


@dataclass(frozen=True)
class Rate:
    """An overdispersed count over its exposure.

    Attributes
    ----------
    levels : ndarray of shape (2, n_processes)
        The factors on exp(z) that make the predicted counts add up to those observed: at new
        sites, and at known ones.
    dispersions : ndarray of shape (2,)
        Likewise, the factors on the squared coefficient of variation that the fit implies.
    exposure : float
        That of a new row whose exposure is not given: the median.
    is_lognormal : bool
        Whether a lognormal law of the rates suits the held-out counts better than a gamma law.
    """

    levels: Matrix
    stack: Stack
    ceiling: float
    noise: float
    dispersions: Vector
    exposure: float
    is_lognormal: bool = False

    @classmethod
    def of(cls, fits: list[Fit], groups: Vector | None, exposure: float) -> Self:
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
        ceiling = float(logs.max() + LARGEST_LOG)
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
        rate = replace(rate, dispersions=np.array(found))
        means = (rate.means(new)[seen.sites] * seen.weights)[:, None]
        variations = rate._variation(new[0][1], False)[seen.sites, None]
        lognormal, gamma = (
            _pinball(law(CHECKED_LEVELS, means, variations), counts) for law in (_lognormal, _gamma)
        )
        return replace(rate, is_lognormal=lognormal < gamma)

    def means(self, moments: list[Matrix], is_known: Vector | bool = False) -> Vector:
        """The expected rates."""
        logs = np.minimum([each[0] for each in moments], self.ceiling)
        levels = self.levels[np.atleast_1d(is_known).astype(int)].T
        return self.stack(levels * np.exp(logs), is_known)

    def quantiles(self, rows: Rows, levels: Vector) -> Matrix:
        """The quantiles of the count over the exposure, shape (n_rows, n_levels)."""
        exposures = np.reshape(self.exposure if rows.weights is None else rows.weights, (-1, 1))
        means = self.means(rows.moments, rows.is_known)[:, None] * exposures
        variations = self._variation(rows.moments[0][1] + rows.beyond, rows.is_known)[:, None]
        return (_lognormal if self.is_lognormal else _gamma)(levels, means, variations) / exposures

    def _variation(self, variances: Vector, is_known: Vector | bool) -> Vector:
        unsure = np.minimum(variances, LARGEST_VARIANCE)
        return (self.dispersions[np.asarray(is_known, int)] * (unsure + self.noise)).clip(1e-9)


def _gamma(levels: Vector, means: Matrix, variations: Matrix) -> Matrix:
    """Quantiles of counts whose rates have a gamma law."""
    return nbinom.ppf(levels, 1 / variations, 1 / (1 + variations * means))


def _lognormal(levels: Vector, means: Matrix, variations: Matrix) -> Matrix:
    """About those for lognormal rates: the rate and the count each go their share of the way."""
    medians = means * np.exp(-variations / 2)
    shares, normal = variations * medians / (1 + variations * medians), ndtri(levels)
    rates = medians * np.exp(normal * np.sqrt(shares * variations))
    return poisson.ppf(ndtr(normal * np.sqrt(1 - shares)), rates)


def _pinball(quantiles: Matrix, counts: Vector) -> float:
    """The quantile loss at `CHECKED_LEVELS`, on the log scale."""
    errors = np.log1p(counts[:, None]) - np.log1p(quantiles)
    return float(np.maximum(CHECKED_LEVELS * errors, (CHECKED_LEVELS - 1) * errors).sum())
