"""From the latent processes to a rate: its mean, and the quantiles of its count."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln, ndtr, ndtri
from scipy.stats import nbinom, poisson

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.ensemble import MEMBERS, SMOOTH, HeldOut, Moments, Rows
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.stacking import Numeric, Stack, minimum

CHECKED_LEVELS = np.array([0.05, 0.25, 0.75, 0.95])
LARGEST_LOG = 3.0  # How far a log rate may rise above the largest held-out one.
LARGEST_VARIANCE = 2.0  # A gamma law with more has its upper quantiles at zero.


@dataclass(frozen=True)
class Rate(Numeric):
    """An overdispersed count over its exposure. Pairs are for new sites, and for known ones."""

    levels: Matrix  # Each member's factor on exp(z), at which the counts add up to those observed.
    ceiling: float
    exposure: float  # That of a row whose exposure is not given: the median.
    dispersions: Vector  # The factors on the squared coefficient of variation that the fit implies.
    is_lognormal: bool = False  # Whether that law of rates suits held-out counts better than gamma.

    @classmethod
    def of(cls, limits: Vector, fits: dict[str, Fit]) -> Self:
        """Before calibration."""
        seen, noise = fits[SMOOTH].likelihood.observations, fits[SMOOTH].process.noise
        logs = np.array([_logs(moments) for moments in _new_and_known(fits)])
        levels = seen.sums(seen.y).sum() / (seen.sums() @ np.exp(logs))
        ceiling, exposure = float(logs.max() + LARGEST_LOG), float(np.median(seen.weights))
        return cls(levels, ceiling, exposure, np.ones(2), limits=limits, noise=noise)

    def calibrated(self, held: HeldOut, without: frozenset[str]) -> Self:
        """With the stack and the counts' law, from held-out predictions."""
        seen, (new, known) = held.fits[SMOOTH].likelihood.observations, _new_and_known(held.fits)
        usual = held.members.mean(axis=1) + 1e-300
        variances = usual / seen.sums() + usual**2 * self.noise
        stack = Stack.of(held, seen.means(seen.y), variances, usual)
        stack = replace(stack, level=float(np.average(seen.y, weights=seen.weights)))
        rate = replace(self, stack=stack, gap_variances=held.gap_variances)

        is_tested = held.is_tested[seen.sites]
        sites, exposures = seen.sites[is_tested], seen.weights[is_tested]
        counts = seen.y[is_tested] * exposures
        gaps = np.isnan(held.training.rows) @ held.gap_variances
        rates = np.array([stack(held.members), rate.means(known, True)])
        means = rates[:, sites] * exposures + 1e-300
        variances = np.array([new[SMOOTH][1, :, 0] + gaps, known[SMOOTH][1, :, 0]])
        implied = self._variation(variances[:, sites], False)
        dispersions = np.array([_dispersion(counts, means[k], implied[k]) for k in range(2)])
        given = CHECKED_LEVELS, means[0, :, None], dispersions[0] * implied[0, :, None]
        is_lognormal = _pinball(_lognormal(*given), counts) < _pinball(_gamma(*given), counts)
        return replace(rate, dispersions=dispersions, is_lognormal=is_lognormal)

    def members(self, moments: Moments, is_known: Vector | bool = False) -> Matrix:
        """Each member's expected rate."""
        levels = self.levels[np.asarray(is_known, int)]
        return levels * np.exp(np.minimum(_logs(moments), self.ceiling))

    def quantiles(self, rows: Rows, levels: Vector, weights: Vector | None) -> Matrix:
        """The quantiles of the count over the exposure, shape (n_rows, n_levels)."""
        exposures = np.reshape(self.exposure if weights is None else weights, (-1, 1))
        means = self.means(rows.moments, rows.sites >= 0)[:, None] * exposures
        variances = rows.moments[SMOOTH][1, :, 0] + self._hidden(rows)
        variations = self._variation(variances, rows.sites >= 0)[:, None]
        counts = (_lognormal if self.is_lognormal else _gamma)(levels, means, variations)
        return (counts / exposures).clip(*self.limits)

    def _hidden(self, rows: Rows) -> Vector:
        """The variance of z that gaps hide, and lying beyond the data."""
        errors = rows.trend_errors(lambda moments: np.log(self.means(moments) + 1e-300))
        return rows.gaps(self.gap_variances) + errors**2

    def _variation(self, variances: Vector, is_known: Vector | bool) -> Vector:
        unsure = np.minimum(variances, LARGEST_VARIANCE)
        return (self.dispersions[np.asarray(is_known, int)] * (unsure + self.noise)).clip(1e-9)


def _new_and_known(fits: dict[str, Fit]) -> tuple[Moments, Moments]:
    new = {name: fit.moments for name, fit in fits.items()}
    known = {name: fit.process.known for name, fit in fits.items()}
    return new, known if known[SMOOTH].size else new


def _logs(moments: Moments) -> Matrix:
    return np.hstack([moments.get(name, moments[SMOOTH])[0] for name in MEMBERS])


def _dispersion(counts: Vector, means: Vector, implied: Vector) -> float:
    """The likeliest factor on the `implied` variations, for negative binomial counts."""

    def loss(log: Vector) -> float:
        shapes = np.exp(-log[0]) / implied
        terms = gammaln(counts + shapes) - gammaln(shapes)
        terms -= shapes * np.log1p(means / shapes) + counts * np.log(shapes + means)
        return log[0] ** 2 / 2 - terms.sum()

    return float(np.exp(minimum(loss, np.zeros(1))[0]))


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
