"""The law of a new target about its prediction, learnt from held-out residuals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.likelihoods import Scale
from srfstudy.adaptive.process import Process, Training, fit_process
from srfstudy.adaptive.recipes import NOISE_RECIPE
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.sites import Observations, sample_sites

MOST_SCORES = 2000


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
