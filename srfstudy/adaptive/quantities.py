"""From the latent processes to a real-valued target: its mean and its quantiles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtri, ndtri_exp

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.targets import level_and_unit
from srfstudy.adaptive.errors import NoiseScale, Rows, Scores, fit_noise_scale
from srfstudy.adaptive.expectation import NORMAL_NODES, Bands
from srfstudy.adaptive.likelihoods import Gaussian
from srfstudy.adaptive.link import Link
from srfstudy.adaptive.priors import part
from srfstudy.adaptive.process import Fit, Training
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.sites import Observations
from srfstudy.adaptive.stacking import Stack

PLATEAU_SHARE, PLATEAU_ROWS = 0.05, 5
CENTRAL = 0.9  # Quantiles from this level on never fall short of the mean.


@dataclass(frozen=True)
class Units:
    """The target's standardisation, and the least and greatest prediction in its own units."""

    level: float
    unit: float
    weight: float
    limits: Vector

    @classmethod
    def of(cls, seen: Observations, without: frozenset[str]) -> tuple[Self, list[Gaussian]]:
        """The units, and the likelihoods: with a link and plateaus, then with neither."""
        y, ends = seen.y, np.array([seen.y.min(), seen.y.max()])
        level, unit = level_and_unit(y)
        piles = np.array([np.sum(y == end) for end in ends])
        is_plateau = (piles >= max(PLATEAU_ROWS, PLATEAU_SHARE * len(y))) & (piles < len(y))
        # Where every row lies on a plateau, nothing would fix the latent scale.
        is_plateau &= "plateaus" not in without and "limits" not in without
        is_plateau &= piles[is_plateau].sum() < len(y)
        unbounded = np.array([-np.inf, np.inf])
        plateaus = np.where(is_plateau, ends, unbounded)
        limits = plateaus.copy() if np.ptp(y) > 0 else ends
        if ends[0] >= 0 and "limits" not in without:
            limits[0] = max(limits[0], ends[0] / 100)
        weight = float(seen.weights.mean())
        standard = replace(seen, y=(y - level) / unit, weights=seen.weights / weight)
        bends = "link" not in without and bool(np.ptp(y) > 0 and seen.sites.any())
        return cls(level, unit, weight, limits), [
            Gaussian(standard, standard.y, (plateaus - level) / unit, bends),
            Gaussian(standard, standard.y, unbounded, bends=False),
        ]

    def restore(self, standard: Matrix) -> Matrix:
        """Standardised targets in their own units, within the limits."""
        return np.clip(self.level + self.unit * standard, *self.limits)

    def clip(self, standard: Matrix) -> Matrix:
        """Standardised targets within the limits."""
        return np.clip(standard, *(self.limits - self.level) / self.unit)


@dataclass(frozen=True)
class Mean:
    """Each process's mean of the standardised target. Only the first has a link."""

    units: Units
    link: Link
    noise: float
    bands: Bands | None

    def nodes(self, moments: Matrix) -> Matrix:
        """Evenly spaced quantiles of the first process's target, shape (n_rows, n_nodes)."""
        means, variances = moments[..., None]
        latent = means + np.sqrt(variances + self.noise) * NORMAL_NODES
        return self.units.clip(self.link.to_target(latent))

    def parts(self, moments: list[Matrix], is_known: Vector | bool = False) -> Matrix:
        """Each process's mean, from the moments of z without the noise, each (2, n_rows)."""
        nodes = self.nodes(moments[0])
        first = nodes.mean(axis=1)
        if self.bands:
            first = np.where(is_known, first, self.bands.mean(nodes))
        return self.units.clip(np.array([first, *(other[0] for other in moments[1:])]))

    def centres(self, moments: Matrix, means: Vector) -> Vector:
        """The first process's latent means, moved so that its targets have about these `means`."""
        # Along the chord over the predicted spread, as the link's tangent may be far steeper.
        deviations = np.sqrt(moments[1] + self.noise)
        low, high = self.link.to_target(moments[0] + np.outer([-1, 1], deviations))
        moves = means - self.nodes(moments).mean(axis=1)
        return moments[0] + moves * 2 * deviations / np.maximum(high - low, 1e-300)


@dataclass(frozen=True)
class Quantity:
    """A real-valued target's predictive distribution.

    Attributes
    ----------
    scores : list of Scores
        For new sites, and for known ones.
    usual_noise : float
        The noise variance of a new row whose weight is not given.
    tested_variance : float
        The largest variance of z, noise aside, that held-out sites put to the test.
    """

    mean: Mean
    stack: Stack
    scale: NoiseScale | None
    scores: list[Scores]
    usual_noise: float
    tested_variance: float

    @classmethod
    def of(cls, units: Units, fits: list[Fit], training: Training, *, uneven: bool) -> Self:
        """Stack the `fits`, and calibrate on their held-out sites."""
        first, likelihood = fits[0], fits[0].likelihood
        assert isinstance(likelihood, Gaussian)
        seen, noise = likelihood.observations, first.process.noise + SETTINGS.least_noise
        link = likelihood.link(part("likelihood", first.process.parameters))
        moments = [fit.moments for fit in fits]
        mean, targets = Mean(units, link, noise, None), seen.means(seen.y)
        if likelihood.bends and first.process.covariance.support.any():
            mean = replace(mean, bands=Bands.fit(mean.nodes(moments[0]), targets))
        precisions = 1 / (first.process.effects + noise / seen.sums())
        parts = mean.parts(moments)
        stack = Stack.of(parts, targets, precisions, fits, training.groups)
        centres, variances = mean.centres(moments[0], stack(parts)), moments[0][1]

        latent, sites = link.to_latent(seen.y), seen.sites
        deviations = np.sqrt(variances[sites] + noise / seen.weights)
        scores = _beyond_plateaus((latent - centres[sites]) / deviations, likelihood, training.rng)
        # At a known site what counts is the scatter about its mean.
        freedom = (1 / seen.weights - 1 / seen.sums()[sites]).clip(1e-12)
        within = (latent - seen.means(latent)[sites]) / np.sqrt(noise * freedom)
        is_repeated = (seen.counts[sites] > 1) & (training.groups is None)
        scale, factors = None, np.ones(len(centres))
        if uneven:
            sizes = np.abs(np.where(is_repeated & (np.abs(within) > 1e-6), within, scores))
            ones = np.ones(len(sizes))
            scale, factors = fit_noise_scale(Observations(sizes, ones, sites), training)
        scores, within = scores / factors[sites], within / factors[sites]

        n_blocks = len(centres) if training.groups is None else len(set(training.groups))
        known = new = Scores.of(stack.optimism * scores, n_blocks)
        if is_repeated.sum() >= 10:
            known = Scores.of(within[is_repeated], len(sites) - len(centres))
        usual = _usual_noise(scores * deviations, variances[sites], noise / seen.weights)
        return cls(mean, stack, scale, [new, known], usual, float(np.quantile(variances, 0.95)))

    def means(self, moments: list[Matrix], is_known: Vector | bool = False) -> Vector:
        """The expected targets."""
        return self.mean.units.restore(self.stack(self.mean.parts(moments, is_known), is_known))

    def quantiles(self, rows: Rows, levels: Vector) -> Matrix:
        """The targets' quantiles, shape (n_rows, n_levels)."""
        units = self.mean.units
        mean = self.stack(self.mean.parts(rows.moments, rows.is_known), rows.is_known)
        centres = self.mean.centres(rows.moments[0], mean)
        noise: Vector | float = self.usual_noise
        if rows.weights is not None:
            noise = self.mean.noise * units.weight / rows.weights
        variances, places = rows.moments[0][1], rows.is_known.astype(int)
        factors = self.scale(rows.scores) if self.scale else 1.0
        scores = np.array([each.quantiles(levels) for each in self.scores])[places]
        deviations = (factors * np.sqrt(variances + noise))[:, None]
        # Small held-out errors cannot vouch for rows that are less certain than those were.
        untested = np.maximum(variances - self.tested_variance, 0) + rows.beyond
        least = np.sqrt(untested)[:, None] * ndtri(levels)
        median = np.array([each.quantiles(np.array([0.5])) for each in self.scores])[places]
        reach = np.maximum(np.abs(deviations * (scores - median)), np.abs(least))
        offsets = deviations * median + np.sign(levels - 0.5) * reach
        standard = self.mean.link.to_target(centres[:, None] + offsets)
        for tail, bound in ((levels >= CENTRAL, np.maximum), (1 - levels >= CENTRAL, np.minimum)):
            standard[:, tail] = bound(standard[:, tail], mean[:, None])
        return units.restore(standard)


def _beyond_plateaus(scores: Vector, likelihood: Gaussian, rng: np.random.Generator) -> Vector:
    """On a plateau a score is only a bound, so draw it from the normal tail beyond that bound."""
    y, (lower, upper) = likelihood.observations.y, likelihood.plateaus
    sides = 1.0 * (y >= upper) - (y <= lower)
    tails = ndtri_exp(log_ndtr(-sides * scores) + np.log1p(-rng.random(len(y))))
    return np.where(sides == 0, scores, -sides * tails)


def _usual_noise(residuals: Vector, variances: Vector, noises: Vector) -> float:
    """The one noise variance under which 90% of the scores stay as small as with their own."""

    def excess(log_noise: float) -> float:
        each = [np.abs(residuals) / np.sqrt(variances + n) for n in (np.exp(log_noise), noises)]
        return float(np.subtract(*np.quantile(each, 0.9, axis=1)))

    low, high = np.log([noises.min(), noises.max()])
    return float(np.exp(brentq(excess, low, high) if excess(low) * excess(high) < 0 else low))
