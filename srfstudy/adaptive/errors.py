"""The distribution of a new target about its prediction, learnt from held-out residuals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.likelihoods import Scale
from srfstudy.adaptive.process import Process, Training, fit_process
from srfstudy.adaptive.recipes import noise_recipe
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.sites import Observations, sample_sites

MOST_SCORES = 2000


@dataclass(frozen=True)
class Rows:
    """What quantiles need of new rows.

    Attributes
    ----------
    moments : list of ndarray of shape (2, n_rows)
        For each process, the mean of z and its variance without the noise.
    beyond : ndarray of shape (n_rows,)
        The squared change in z that lying outside the training range may hide.
    """

    moments: list[Matrix]
    scores: Matrix
    weights: Vector | None
    is_known: Vector
    beyond: Vector


@dataclass(frozen=True)
class Scores:
    """Sorted residuals over their predicted deviations, and how many independent ones they are."""

    values: Vector
    n_independent: float

    @classmethod
    def of(cls, scores: Vector, n_independent: float) -> Self:
        """Keep evenly spaced quantiles of many `scores`."""
        count = min(len(scores), MOST_SCORES)
        levels = np.arange(1, count + 1) / (count + 1)
        return cls(np.quantile(scores, levels, method="weibull"), max(n_independent, 2))

    def quantiles(self, levels: Vector) -> Vector:
        """The scores' own quantiles where they are many, and Student's where they are few.

        The i-th of n scores exceeds a new one with probability i / (n + 1).
        """
        places = np.arange(1, len(self.values) + 1) / (len(self.values) + 1)
        size, freedoms = np.sqrt(np.mean(self.values**2)), self.n_independent - 1
        student, inside = (
            size * stdtrit(freedoms, each) for each in (levels, levels.clip(places[0], places[-1]))
        )
        own = np.interp(levels, places, self.values) + student - inside
        trust = self.n_independent / (self.n_independent + SETTINGS.empirical_rows)
        return trust * own + (1 - trust) * student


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
    n_sites, rng = len(sizes.counts), training.rng
    rows = sample_sites(n_sites, SETTINGS.noise_sites, rng, training.groups)
    sample = sizes.take(rows)
    if not (mean := sample.y.mean()) > 0:
        return None, np.ones(n_sites)
    sample = replace(sample, y=sample.y / mean)
    # The prediction is no input here: a held-out one would give its own residual away.
    fewer = replace(
        training,
        scores_of=training.scores_of(rows).__getitem__,
        groups=None if training.groups is None else training.groups[rows],
        most_basis=len(rows),
    )
    fit = fit_process(noise_recipe(), Scale(sample), fewer, with_variances=False)
    logs = fit.held_out[0, sample.sites, 0] / 2
    # In Gaussian log likelihood, at the best overall size. Outliers are clipped.
    squares = np.minimum(sample.y, 5) ** 2
    gain = len(logs) * (
        np.log(squares.mean() / np.mean(squares / np.exp(2 * logs))) / 2 - logs.mean()
    )
    gain *= min(1, (len(rows) / len(logs)) ** 0.5)
    charge = SETTINGS.noise_charge
    if gain <= charge:
        return None, np.ones(n_sites)
    scale = NoiseScale(replace(fit.process, known=fit.process.known[:, :0]), 1 - charge / gain)
    parts = np.array_split(np.arange(n_sites), 1 + n_sites // 1000)
    factors = np.concatenate([scale(training.scores_of(part)) for part in parts])
    factors[rows] = np.exp(scale.power * fit.held_out[0, :, 0] / 2)
    return scale, factors
