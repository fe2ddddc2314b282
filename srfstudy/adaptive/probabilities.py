"""From the latent processes to class probabilities, calibrated on held-out sites."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln, log_expit, log_softmax, softmax

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.likelihoods import Indicators, Probit
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.stacking import minimum, trust_in

LOGITS_PER_PROBIT = 1.7  # The logistic curve's heavier tails forgive a confident mistake.
SOFTNESS, FLOOR = 0.05, 0.003  # Of the positive part of a predicted indicator.
SLOPE_CENTRES, SLOPE_DEVIATIONS = np.array([2, 0.5]), np.array([3, 0.5])


@dataclass(frozen=True)
class Probabilities:
    """A weighted geometric mean of each process's probabilities.

    Attributes
    ----------
    shares : ndarray of shape (n_classes,)
    levels, blurs : ndarray of shape (n_outputs,)
        The probit process's prior mean, and the variance that blurs a margin near zero.
    unit : float
        Of the indicators that the second process predicts.
    curve : ndarray of shape (2 + n_classes,)
        Their logits' slopes in a predicted indicator and in its logarithm, and the intercepts.
    weights : ndarray of shape (n_processes,)
        Their sum is the sharpness.
    trust : float
        The share of the logits' distance from those of `shares` that is kept.
    known : ndarray of shape (n_sites, n_classes)
        The probabilities at the sites that a new row may share.
    doubt : float
        The part of `shares` in every prediction, 1 / (n + 1) as in Laplace's rule: n held-out
        sites cannot vouch for a smaller chance of a surprise.
    """

    shares: Vector
    levels: Vector
    blurs: Vector
    unit: float
    curve: Vector
    weights: Vector
    trust: float
    known: Matrix
    doubt: float

    @classmethod
    def of(cls, probit: Probit, indicators: Indicators, fits: list[Fit]) -> Self:
        """Calibrate the `fits` of these two likelihoods, of which the second may be absent."""
        seen, k, width = probit.observations, len(probit.shares), SETTINGS.probit_width
        # A site counts once, however often it was observed: its held-out error is one error.
        counts = np.column_stack([seen.sums(seen.y == code) for code in range(k)])
        hits = counts / seen.counts[:, None]
        moments = [np.array(np.broadcast_arrays(f.held_out[0], f.process.effects)) for f in fits]
        means, variances = fits[0].held_out + np.reshape([0, width**2], (2, 1, 1))
        nearness = np.exp(-((means + width * probit.levels) ** 2) / (2 * variances)) + 1e-300
        blurs = 1 / np.average(1 / variances, axis=0, weights=nearness)
        start = np.append(SLOPE_CENTRES, np.zeros(k))
        levels, unit = width * probit.levels, indicators.unit
        doubt = 1 / (len(hits) + 1)
        found = cls(probit.shares, levels, blurs, unit, start, start, 1.0, hits[:0], doubt)

        def curve_loss(curve: Vector) -> float:
            pulls = (curve - start) / np.append(SLOPE_DEVIATIONS, np.ones(k))
            return pulls @ pulls / 2 - np.vdot(hits, found._from_indicators(moments[1], curve))

        if len(fits) > 1:
            found = replace(found, curve=minimum(curve_loss, start))
        logs = found._logs(moments)

        def score(guess: Vector) -> float:
            weights = np.exp(guess[0]) * softmax(guess[1:])
            return np.vdot(hits, log_softmax(np.tensordot(weights, logs, 1), axis=1))

        def loss(guess: Vector) -> float:
            misfit = (guess[0] / SETTINGS.sharpness_deviation) ** 2 / 2 - score(guess)
            return misfit / SETTINGS.stack_temper + guess[1:] @ guess[1:] / 2

        best = minimum(loss, np.zeros(1 + len(fits)))
        gain = score(best) - hits.sum(axis=0) @ np.log(probit.shares)
        trust = trust_in(gain, softmax(best[1:]) @ [fit.n_moved for fit in fits])
        found = replace(found, weights=np.exp(best[0]) * softmax(best[1:]), trust=trust)
        if not fits[0].process.known.size:
            return found
        return replace(found, known=_updated(found(moments, np.full(len(hits), -1)), counts))

    def __call__(self, moments: list[Matrix], sites: Vector) -> Matrix:
        """The probabilities, from each process's moments of z and each row's known site, or -1."""
        logits = np.tensordot(self.weights, self._logs(moments), 1)
        chances = softmax(self.trust * logits + (1 - self.trust) * np.log(self.shares), axis=1)
        chances += self.doubt * (self.shares - chances)
        chances[sites >= 0] = self.known[sites[sites >= 0]]
        return chances

    def _logs(self, moments: list[Matrix]) -> Matrix:
        (means, variances), *others = moments
        margins = _by_class((means + self.levels) / np.sqrt(self.blurs + variances))
        first = log_softmax(log_expit(LOGITS_PER_PROBIT * margins), axis=1)
        return np.array([first, *(self._from_indicators(other, self.curve) for other in others)])

    def _from_indicators(self, moments: Matrix, curve: Vector) -> Matrix:
        predicted = self.shares + self.unit * _by_class(moments[0])
        positive = SOFTNESS * np.logaddexp(0, predicted / SOFTNESS) + FLOOR
        return log_softmax(curve[0] * predicted + curve[1] * np.log(positive) + curve[2:], axis=1)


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
