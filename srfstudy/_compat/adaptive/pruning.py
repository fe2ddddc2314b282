"""Variable selection: the evidence of a law when only its leading inputs are kept."""

import numpy as np
from scipy.special import betaln

from srfstudy._compat.adaptive.evidence import misfit_and_volume
from srfstudy._compat.adaptive.law import Law, relevance_prices
from srfstudy._numerics.arrays import Matrix, Vector

SINGLED_OUT = 1.0  # A relevance above this has already paid for its choice, in the prior.
RENT = 0.2  # About what tuning the relevance of an idle input adds to the log evidence.
HOPELESS = 25.0  # So far below the best score, no smaller set will recover.


def fit_score(law: Law, inputs: Matrix, targets: Vector, extra: Vector) -> float:
    """The log evidence up to a constant; `extra` is each row's variance beyond the noise."""
    misfit, volume = misfit_and_volume(
        law.coordinates(inputs), law.amplitudes, law.plain(inputs), law.noise + extra, targets
    )
    if not extra.any():  # Rescale the whole covariance to suit, as refitting would.
        misfit = len(targets) * np.log(misfit + 1e-300)
    return -(misfit + volume) / 2


def choose_inputs(
    law: Law, relevance: Vector, inputs: Matrix, targets: Vector, extra: Vector
) -> Vector:
    """A mask of the inputs to keep; `extra` is each row's variance beyond the law's noise.

    Candidates are the k inputs of most reach. Picking the luckiest of many idle inputs always
    raises the evidence, so each candidate pays the log of the number of such picks. Inputs that
    are singled out, or that the fit is hopeless without, are no lucky picks.
    """
    varying = np.ptp(inputs, axis=0) > 0
    ranks = np.argsort(np.argsort(-law.reach * varying, kind="stable"))
    prices = RENT + relevance_prices(np.maximum(relevance, 0))
    n_varying, n_singled = int(varying.sum()), int((varying & (relevance > SINGLED_OUT)).sum())
    # Stand-ins only hold near the present fit, so with them the search stays near it too.
    fewest = (n_singled or n_varying) if extra.any() else 0
    counts = {n_varying, n_varying - 1, *range(max(fewest, n_singled - 2), n_singled + 5), fewest}
    counts |= {2 * n_singled + 4}

    scores: dict[int, float] = {}
    n_sure = n_singled
    for count in sorted((k for k in counts if fewest <= k <= n_varying), reverse=True):
        kept = varying & (ranks < count)
        scores[count] = fit_score(law, inputs * kept, targets, extra) - prices[kept].sum()
        if scores[count] < max(scores.values()) - HOPELESS:
            n_sure = max(n_sure, count + 1)
            break
    picks = {k: _log_choose(n_varying - n_sure, max(k - n_sure, 0)) for k in scores}
    return varying & (ranks < max(scores, key=lambda k: scores[k] - picks[k]))


def _log_choose(n: int, k: int) -> float:
    return float(-np.log(n + 1) - betaln(n - k + 1, k + 1))
