"""From the latent processes to a real-valued target: its mean, and the law of its errors."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr, ndtri, stdtrit

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.targets import level_and_unit
from srfstudy.adaptive.ensemble import MEMBERS, SMOOTH, HeldOut, Moments, Rows
from srfstudy.adaptive.likelihoods import Gaussian, Scale
from srfstudy.adaptive.model import variance
from srfstudy.adaptive.process import Fit, Process, Training, fit_process
from srfstudy.adaptive.recipes import NOISE_RECIPE
from srfstudy.adaptive.settings import SETTINGS, part
from srfstudy.adaptive.sites import Observations, sample_sites
from srfstudy.adaptive.stacking import Numeric, Stack, james_stein, minimum
from srfstudy.adaptive.warps import Link

MOST_SCORES = 2000
NORMAL_NODES = ndtri((np.arange(64) + 0.5) / 64)
UNBOUNDED = np.array([-np.inf, np.inf])
CENTRAL = 0.9  # Quantiles from this level on never fall short of the mean.


@dataclass(frozen=True)
class Scores:
    """Sorted residuals over their predicted deviations, and how many independent ones they are."""

    values: Vector
    n_independent: float
    sizes: Vector  # The root mean square of the negative ones, and of the positive ones.

    @classmethod
    def of(cls, scores: Vector, n_independent: float) -> Self:
        """Keep evenly spaced quantiles of many `scores`."""
        count = min(len(scores), MOST_SCORES)
        values = np.quantile(scores, np.arange(1, count + 1) / (count + 1), method="weibull")
        # Each side borrows ten scores of the common size, so that a few cannot skew it.
        sides = np.array([values < 0, values > 0]) + 10 / n_independent
        sizes = np.sqrt(sides @ values**2 / sides.sum(axis=1))
        return cls(values, max(n_independent * 2 / 3, 2), sizes)  # A side rests on fewer than all.

    def quantiles(self, levels: Vector) -> Vector:
        """The scores' own quantiles where they are many, and Student's where they are few.

        The i-th of n scores exceeds a new one with probability i / (n + 1).
        """
        places = np.arange(1, len(self.values) + 1) / (len(self.values) + 1)
        both = np.array([levels, levels.clip(places[0], places[-1])])
        student, inside = self.sizes[1 * (both > 0.5)] * stdtrit(self.n_independent - 1, both)
        own = np.interp(levels, places, self.values) + student - inside
        share = self.n_independent / (self.n_independent + SETTINGS.empirical_rows)
        return share * own + (1 - share) * student


@dataclass(frozen=True)
class NoiseScale:
    """A factor on the errors' size that varies with the inputs."""

    process: Process
    power: float

    def __call__(self, scores: Matrix) -> Vector:
        """The factor for rows with these standard scores."""
        return np.exp(self.power * self.process.moments(scores)[0, :, 0] / 2)


def fit_noise_scale(sizes: Observations, training: Training) -> tuple[NoiseScale | None, Vector]:
    """A process for the absolute scores `sizes`, if it clearly helps; and its held-out factors."""
    n_sites, rng = len(sizes.counts), np.random.default_rng(training.seed)
    rows = sample_sites(n_sites, SETTINGS.exact_sites, rng, training.groups)
    sample = sizes.take(rows)
    if not (mean := sample.y.mean()) > 0:
        return None, np.ones(n_sites)
    sample = replace(sample, y=sample.y / mean)
    # The prediction is no input here: a held-out one would give its own residual away.
    fewer = replace(training.take(rows), most_basis=len(rows))
    fit = fit_process(NOISE_RECIPE, Scale(sample), fewer)
    logs = fit.held_out[0, sample.sites, 0] / 2
    # In Gaussian log likelihood, at the best overall size. Outliers are clipped.
    squares = np.minimum(sample.y, 5) ** 2
    gain = np.log(squares.mean() / np.mean(squares / np.exp(2 * logs))) / 2 - logs.mean()
    gain *= np.sqrt(len(rows) * len(logs))  # Replicates share much of their error.
    if gain <= SETTINGS.evidence:
        return None, np.ones(n_sites)
    process = replace(fit.process, known=fit.process.known[:, :0])
    scale = NoiseScale(process, 1 - SETTINGS.evidence / gain)
    parts = np.array_split(training.rows, 1 + n_sites // 1000)
    factors = np.concatenate([scale(training.encoding(part)) for part in parts])
    factors[rows] = np.exp(scale.power * fit.held_out[0, :, 0] / 2)
    return scale, factors


def find_plateaus(seen: Observations) -> Vector:
    """The least and greatest target where sites pile up on it, and otherwise infinities.

    Replicates count once, and rounding would tie as many sites at the next value.
    """
    pairs = np.unique(np.column_stack([seen.y, seen.sites]), axis=0)
    values, n_sites = np.unique(pairs[:, 0], return_counts=True)
    if len(values) < 3:
        return UNBOUNDED
    least = np.maximum(max(5, 0.05 * len(seen.counts)), 3 * n_sites[[1, -2]])
    return np.where(n_sites[[0, -1]] >= least, values[[0, -1]], UNBOUNDED)


def gaussians(seen: Observations, plateaus: Vector, *, bends: bool) -> tuple[Gaussian, Gaussian]:
    """The standardised target's likelihoods: with a link and plateaus, and with neither."""
    level, unit = level_and_unit(seen.y)
    standard = replace(seen, y=(seen.y - level) / unit, weights=seen.weights / seen.weights.mean())
    bends = bends and bool(np.ptp(seen.y) > 0 and seen.sites.any())
    return (
        Gaussian(standard, standard.y, (plateaus - level) / unit, bends),
        Gaussian(standard, standard.y, UNBOUNDED, bends=False),
    )


@dataclass(frozen=True)
class Quantity(Numeric):
    """A real-valued target's predictive distribution.

    An error is a score, times the deviation of z, times the link's stretch to a `power`, times the
    noise's `scale`.
    """

    level: float  # With the next, it standardises the target.
    unit: float
    link: Link
    mean_weight: float
    usual_noise: float  # For a row whose weight is not given.
    power: float = 0.0
    scale: NoiseScale | None = None
    scores: list[Scores] = field(default_factory=list)  # For new sites, and for known ones.
    tested_variance: float = np.inf  # The largest in z, noise aside, among the held-out sites.
    tested_range: tuple[float, float] = (-np.inf, np.inf)  # That of the targets.

    @classmethod
    def of(cls, seen: Observations, limits: Vector, fits: dict[str, Fit]) -> Self:
        """Before calibration."""
        process, likelihood = fits[SMOOTH].process, fits[SMOOTH].likelihood
        assert isinstance(likelihood, Gaussian)
        link = likelihood.link(part("likelihood", process.parameters))
        noise, weight = process.noise + SETTINGS.least_noise, float(seen.weights.mean())
        limits = limits if np.ptp(seen.y) > 0 else seen.y[[0, 0]]
        usual = float(np.mean(noise * weight / seen.weights))
        return cls(*level_and_unit(seen.y), link, weight, usual, limits=limits, noise=noise)

    def calibrated(self, held: HeldOut, without: frozenset[str]) -> Self:
        """With the stack, any floor at zero, and the errors' law, from held-out predictions."""
        fit = held.fits[SMOOTH]
        seen = fit.likelihood.observations
        y = self._restore(seen.means(seen.y))
        variances = variance(fit.process.parameters, "site") + self.noise / seen.sums()
        stack = Stack.of(held, y, variances, 1.0)
        own = self.members({name: each.moments for name, each in held.fits.items()})
        stack = replace(stack, tested=abs(own - stack.median(own)).max(axis=0))
        least, most = np.quantile(self._restore(seen.y), [0, 1]).tolist()
        found, means = replace(self, stack=stack, tested_range=(least, most)), stack(held.members)
        may_infer = "limits" not in without and np.isinf(self.limits[0])
        if may_infer and least > -1e-9 * self.unit and _stays_positive(y, means):
            found = replace(found, limits=np.maximum(self.limits, max(least, 0) / 100))
        return found._with_errors(held, means, uneven="uneven_noise" not in without)

    def members(self, moments: Moments, is_known: Vector | bool = False) -> Matrix:
        """Each member's mean target. Only the smooth one has a link."""
        first = self._nodes(moments[SMOOTH]).mean(axis=1)
        others = (moments[name][0, :, 0] if name in moments else first for name in MEMBERS[1:])
        return self._restore(np.column_stack([first, *others]))

    def means(self, moments: Moments, is_known: Vector | bool = False) -> Vector:
        """The expected targets, which leave the range seen only as far as the trend is clear."""
        means, smooth = Numeric.means(self, moments, is_known), moments[SMOOTH]
        inside = means.clip(*self.tested_range)
        if (out := means != inside).any():
            units = self.unit * self._stretches(smooth[:, out])
            excess, variances = (means - inside)[out], units**2 * self._untested(smooth[:, out])
            inside[out] += excess * james_stein(excess**2, variances)
        return inside

    def quantiles(self, rows: Rows, levels: Vector, weights: Vector | None) -> Matrix:
        """The targets' quantiles, shape (n_rows, n_levels)."""
        means = self.means(rows.moments, rows.sites >= 0)
        noise = self.usual_noise if weights is None else self.noise * self.mean_weight / weights
        trends = Numeric.means(self, rows.moments, rows.sites >= 0)
        found = self._scattered(rows, trends, noise, levels)
        for tail, bound in ((levels >= CENTRAL, np.maximum), (1 - levels >= CENTRAL, np.minimum)):
            found[:, tail] = bound(found[:, tail], means[:, None])
        return found.clip(*self.limits)

    def _scattered(self, rows: Rows, means: Vector, noise: Any, levels: Vector) -> Matrix:
        moments, places = rows.moments[SMOOTH], (rows.sites >= 0).astype(int)
        # The scores cannot vouch for rows less certain than theirs were, so the excess is unscaled.
        untested = self._untested(moments)
        variances = moments[1, :, 0] - untested + noise + rows.gaps(self.gap_variances)
        units = self.unit * self._stretches(moments) ** self.power
        factors = self.scale(rows.encoding(rows.X)) if self.scale else 1.0
        scores = np.array([each.quantiles(np.append(0.5, levels)) for each in self.scores])[places]
        medians, offsets = np.hsplit((units * factors * np.sqrt(variances))[:, None] * scores, [1])
        trend, excess = rows.trend_errors(self.means), self.stack.excess(self.members(rows.moments))
        excess[trend > 0, 1] = 0  # Beyond the data steps are bound to fall behind.
        beyond = np.hypot(units * np.sqrt(untested), np.maximum(trend, excess.max(axis=1)))
        reaches = np.hypot(offsets - medians, np.outer(beyond, ndtri(levels)))
        return means[:, None] + medians + np.sign(levels - 0.5) * reaches

    def _with_errors(self, held: HeldOut, means: Vector, *, uneven: bool) -> Self:
        fit, tested = held.fits[SMOOTH], np.flatnonzero(held.is_tested)
        seen, training = fit.likelihood.observations.take(tested), held.training.take(tested)
        moments, sites = fit.moments[:, tested], seen.sites
        residuals = seen.y - (means[tested][sites] - self.level) / self.unit
        variances = moments[1, sites, 0] + self.noise / seen.weights
        gaps = (np.isnan(training.rows) @ held.gap_variances)[sites]
        stretches = self._stretches(moments)[sites]
        power, gap_factor = _variance_law(residuals, variances, stretches, gaps)
        scores = residuals / stretches**power / np.sqrt(variances + gap_factor * gaps)

        # At a known site what counts is the scatter about its mean.
        is_repeated, within = (seen.counts[sites] > 1) & (training.groups is None), scores
        if is_repeated.any():
            stretches = self._stretches(fit.process.known[:, tested])[sites]
            freedom = (1 / seen.weights - 1 / seen.sums()[sites]).clip(1e-12)
            scatter = (seen.y - seen.means(seen.y)[sites]) / np.sqrt(self.noise * freedom)
            within = scatter / stretches**power
        scale, factors = None, np.ones(len(tested))
        if uneven:
            sizes = np.abs(np.where(is_repeated & (np.abs(within) > 1e-6), within, scores))
            scale, factors = fit_noise_scale(Observations(sizes, 0 * sizes + 1, sites), training)
        known = new = Scores.of(scores / factors[sites], len(set(training.blocks)))
        if is_repeated.sum() >= 10:
            known = Scores.of((within / factors[sites])[is_repeated], len(sites) - len(tested))
        gaps, usual = gap_factor * held.gap_variances, float(np.quantile(moments[1], 0.95))
        found = replace(self, power=power, scale=scale, scores=[new, known])
        return replace(found, gap_variances=gaps, tested_variance=usual)

    def _untested(self, moments: Matrix) -> Vector:
        return np.maximum(moments[1, :, 0] - self.tested_variance, 0)

    def _restore(self, standard: Matrix) -> Matrix:
        return np.clip(self.level + self.unit * standard, *self.limits)

    def _nodes(self, moments: Matrix) -> Matrix:
        """Evenly spaced quantiles of the smooth member's standardised target."""
        nodes = self.link.to_target(moments[0] + np.sqrt(moments[1] + self.noise) * NORMAL_NODES)
        return nodes.clip(*(self.limits - self.level) / self.unit)

    def _stretches(self, moments: Matrix) -> Vector:
        """The target's deviation over that of z: the link stretches it, and a limit squeezes it."""
        return self._nodes(moments).std(axis=1) / np.sqrt(moments[1, :, 0] + self.noise) + 0.03


def _stays_positive(y: Vector, means: Vector) -> bool:
    """Whether errors that cannot cross zero, truncated or lognormal, are clearly the likelier."""
    deviation = np.sqrt(np.mean((y - means) ** 2)) + 1e-300
    gain = -log_ndtr(means.clip(0) / deviation).sum()
    if y.min() > 0 and np.ptp(y) > 0:
        relative = np.sqrt(np.mean(np.log(y / means.clip(y.min())) ** 2)) + 1e-300
        gain = max(gain, np.log(deviation / relative / y).sum())
    return bool(gain > SETTINGS.evidence)


def _variance_law(residuals: Vector, variances: Vector, stretches: Vector, gaps: Vector) -> Vector:
    """The likeliest power of the `stretches` and weight of the `gaps`, for Laplace's errors.

    The link may overstate how the errors grow, and other columns may make up for a gap.
    """

    def loss(guess: Vector) -> float:
        deviations = stretches ** guess[0] * np.sqrt(variances + np.exp(guess[1]) * gaps)
        size = np.log(np.mean(np.abs(residuals) / deviations) + 1e-100)
        prior = ((guess[0] - 0.5) / 0.3) ** 2 + gaps.any() * ((guess[1] + 2 * size) / 0.5) ** 2
        return np.log(deviations).sum() + len(residuals) * size + prior / 2

    power, log = minimum(loss, np.array([0.5, 0]), bounds=[(0, 1.2), (-20, 20)])
    return np.array([power, np.exp(log)])
