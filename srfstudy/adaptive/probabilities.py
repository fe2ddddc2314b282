"""From the latent processes to class probabilities, by a logistic regression on held-out sites."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import gammaln, log_expit, log_softmax, softmax

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.ensemble import MEMBERS, SMOOTH, HeldOut, Moments, Rows
from srfstudy.adaptive.likelihoods import Indicators, Probit
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.stacking import minimum

LOGITS_PER_PROBIT = 1.7  # The logistic curve's heavier tails forgive a confident mistake.
SOFTNESS, FLOOR = 0.05, 0.003  # Of the positive part of a predicted indicator.
# The regression's features: the smooth member's log probability, then the others' predicted
# indicators, then their logarithms. Each has its member, and its slope if that member stood alone.
OWNERS, USUAL_SLOPES = np.array([0, 1, 2, 1, 2]), np.array([1, 2, 2, 0.8, 0.8])
IS_LOG = np.array([1, 0, 0, 1, 1])
MIXTURES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class Probabilities:
    """A `mixture` of softmaxes of features of the members' predictions."""

    shares: Vector
    levels: Vector  # For each output, the probit process's prior mean,
    blurs: Vector  # and the variance that blurs a margin near zero.
    unit: float  # Of the indicators that the other processes predict.
    smoothing: float  # The part of `shares` in every prediction: 1 / (n + 1), by Laplace's rule.
    known: Matrix  # The probabilities at the sites that a new row may share.
    intercepts: Matrix = field(default_factory=lambda: np.zeros((1, 1)))
    slopes: Matrix = field(default_factory=lambda: np.zeros((1, len(OWNERS))))
    mixture: Vector = field(default_factory=lambda: np.ones(1))

    @classmethod
    def of(cls, probit: Probit, indicators: Indicators, fits: dict[str, Fit]) -> Self:
        """Before calibration."""
        shares, width = probit.shares, SETTINGS.probit_width
        means, variances = fits[SMOOTH].held_out + np.reshape([0, width**2], (2, 1, 1))
        nearness = np.exp(-((means + width * probit.levels) ** 2) / (2 * variances)) + 1e-300
        blurs = 1 / np.average(1 / variances, axis=0, weights=nearness)
        smoothing, known = 1 / (len(means) + 1), np.zeros((0, len(shares)))
        return cls(shares, width * probit.levels, blurs, indicators.unit, smoothing, known)

    @property
    def weights(self) -> Vector:
        """Each member's part in the logits."""
        return np.bincount(OWNERS, self.mixture @ self.slopes / USUAL_SLOPES)

    def calibrated(self, held: HeldOut, without: frozenset[str]) -> Self:
        """With the regression's coefficients, from held-out predictions."""
        seen, k = held.fits[SMOOTH].likelihood.observations, len(self.shares)
        counts = np.column_stack([seen.sums(seen.y == code) for code in range(k)])
        # A site counts once, however often it was observed: its held-out error is one error.
        hits = (counts / seen.counts[:, None])[held.is_tested]
        members, fitted = held.members[held.is_tested], np.isin(MEMBERS, list(held.fits))[OWNERS]
        found = self._regressed(members, hits, fitted & (OWNERS < 2))
        if fitted[2]:
            found = found._mixed(self._regressed(members, hits, OWNERS == 2), members, hits)
        if not len(held.training.encoding.sites):
            return found
        return replace(found, known=_updated(found._joined(held.members), counts))

    def members(self, moments: Moments) -> Matrix:
        """Each member's probabilities or predicted indicators, shape (n_rows, n_members, k)."""
        means, variances = moments[SMOOTH]
        margins = _by_class((means + self.levels) / np.sqrt(self.blurs + variances))
        first = softmax(log_expit(LOGITS_PER_PROBIT * margins), axis=1)
        others = (
            self.shares + self.unit * _by_class(moments[name][0]) if name in moments else first
            for name in MEMBERS[1:]
        )
        return np.stack([first, *others], axis=1)

    def __call__(self, rows: Rows) -> Matrix:
        """The probabilities, shape (n_rows, n_classes)."""
        chances = self._joined(self.members(rows.moments))
        chances[rows.sites >= 0] = self.known[rows.sites[rows.sites >= 0]]
        return chances

    def _regressed(self, members: Matrix, hits: Matrix, used: Vector) -> Self:
        """One softmax of the `used` features. With no slopes it gives the classes' shares."""
        usual, k = USUAL_SLOPES * used / len(set(OWNERS[used])), len(self.shares)
        features = _features(members) * usual
        # The prior on the slopes' factors: a deviation of 1 each, and of 0.5 in common.
        precision = np.linalg.inv(0.5**2 + np.eye(len(usual)))

        def intercepts(guess: Vector) -> Vector:
            """The classes' shares take what weight the logarithms leave."""
            linear, logarithmic = np.bincount(IS_LOG, usual * guess[:-k])
            return guess[-k:] + max(1 - logarithmic, 0) * np.log(self.shares) - linear * self.shares

        def loss(guess: Vector) -> float:
            factors, shifts = guess[:-k], guess[-k:]
            logs = log_softmax(intercepts(guess) + features @ factors, axis=1)
            prior = (factors - 1) @ precision @ (factors - 1) + shifts @ shifts
            return prior / 2 - np.vdot(hits, logs)

        bounds = [(0, None)] * len(usual) + [(None, None)] * k
        best = minimum(loss, np.append(np.ones(len(usual)), np.zeros(k)), bounds=bounds)
        return replace(self, intercepts=intercepts(best)[None], slopes=(usual * best[:-k])[None])

    def _mixed(self, other: Self, members: Matrix, hits: Matrix) -> Self:
        """With the isotropic member at its posterior mean share, if that is worth every column.

        Where selection dropped a cause its members are sure and wrong, which a product would keep.
        """
        own, others = self._joined(members), other._joined(members)
        scores = np.array([np.vdot(hits, np.log(own + w * (others - own))) for w in MIXTURES])
        prior = np.log(MIXTURES * (1 - MIXTURES))
        if (share := softmax(scores / SETTINGS.stack_temper + prior) @ MIXTURES) < 0.25:
            return self
        return replace(
            self,
            intercepts=np.vstack([self.intercepts, other.intercepts]),
            slopes=np.vstack([self.slopes, other.slopes]),
            mixture=np.array([1 - share, share]),
        )

    def _joined(self, members: Matrix) -> Matrix:
        logits = self.intercepts.T + _features(members) @ self.slopes.T
        chances = softmax(logits, axis=1) @ self.mixture
        return chances + self.smoothing * (self.shares - chances)


def _features(members: Matrix) -> Matrix:
    """Shape (n_rows, n_classes, n_features)."""
    first, others = members[:, :1], members[:, 1:]
    positive = SOFTNESS * np.logaddexp(0, others / SOFTNESS) + FLOOR
    return np.hstack([np.log(first + 1e-300), others, np.log(positive)]).swapaxes(1, 2)


def _updated(priors: Matrix, counts: Matrix) -> Matrix:
    """Held-out probabilities as the means of Dirichlet priors, updated by each site's counts."""
    totals = counts.sum(axis=1, keepdims=True)

    def loss(log: Vector) -> float:
        size = np.exp(log[0])
        alphas = size * priors + 1e-12
        fit = (gammaln(alphas + counts) - gammaln(alphas)).sum()
        return ((log[0] - 2) / 2) ** 2 / 2 - fit - (gammaln(size) - gammaln(size + totals)).sum()

    size = np.exp(minimum(loss, np.array([2.0]))[0])
    return (size * priors + counts) / (size + totals)


def _by_class(outputs: Matrix) -> Matrix:
    """A single output stands for two classes."""
    return np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs
