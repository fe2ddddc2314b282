"""Draw directions from a law, spending them where the ridge needs them."""

import numpy as np
from scipy.special import chdtri

from srfstudy._compat.adaptive.evidence import probes
from srfstudy._compat.adaptive.features import Features
from srfstudy._compat.adaptive.law import ROUGH, SMOOTH, Law
from srfstudy._compat.adaptive.objective import Objective
from srfstudy._numerics.arrays import Matrix, Vector, chunks

FAST_WAVE_BIAS = 3
FASTEST = 1e4
N_PROBES = 8
POOL = 4  # Candidates for each direction that is kept.
KEPT_AT_ONCE = 256


def draw_from_law(law: Law, count: int, rng: np.random.Generator) -> tuple[Matrix, Vector]:
    """Directions, shape (n_inputs, count), and amplitudes; half are smooth and half rough."""
    p, n_stretches = law.stretches.shape
    n_smooth, n_rough = count // 2, count - count // 2
    directions = rng.standard_normal((p, count))
    smooth, rough = directions[:, :n_smooth], directions[:, n_smooth:]
    smooth *= law.scales[SMOOTH, :, None]
    smooth += law.stretches @ rng.standard_normal((n_stretches, n_smooth))
    # A Cauchy direction is a Gaussian one over a chi variable. The rare fast waves carry the
    # detail, so they are drawn more often than the law says and weighted down.
    strata = (np.arange(n_rough) + rng.random(n_rough)) / n_rough
    rough *= law.scales[ROUGH, :, None]
    rough /= np.maximum(np.sqrt(chdtri(1, 1 - strata**FAST_WAVE_BIAS)), 1 / FASTEST)
    weights = np.append(np.ones(n_smooth), FAST_WAVE_BIAS * strata ** (FAST_WAVE_BIAS - 1))
    per_direction = law.amplitudes / np.sqrt([n_smooth, n_rough])
    return directions, np.repeat(per_direction, [n_smooth, n_rough]) * np.sqrt(weights)


class Sampler:
    """Draws features under the law of `objective`.

    Most waves that the law offers are slow and repeat each other. With `by_leverage`, a pool of
    them is thinned in favour of a high ridge leverage z' K^-1 z, by priority sampling, and
    reweighted so that the expected Gram matrix stays the same. Leverage does not involve y.
    """

    def __init__(
        self, objective: Objective, rng: np.random.Generator, *, by_leverage: bool
    ) -> None:
        self._objective, self._rng, self._by_leverage = objective, rng, by_leverage
        law = self._law = objective.law
        inputs, _, extra = objective.problem()
        draws = rng.standard_normal((len(inputs), N_PROBES))
        found = probes(
            law.coordinates(inputs), law.amplitudes, law.plain(inputs), law.noise + extra, draws
        )
        self._probes, self._inputs = found.T.astype(np.float32), inputs.astype(np.float32)

    def __call__(self, count: int) -> Features:
        """Features along `count` directions."""
        if self._by_leverage:
            directions, amplitudes = np.empty((self._inputs.shape[1], count)), np.empty(count)
            for part in chunks(count, min(KEPT_AT_ONCE, 2**18 // len(directions))):
                size = part.stop - part.start
                directions[:, part], amplitudes[part] = self._thinned(size)
                amplitudes[part] *= np.sqrt(size / count)
        else:
            directions, amplitudes = draw_from_law(self._law, count, self._rng)
        shares, agreement = self._objective.warp_shares, self._objective.agreement
        return Features(self._law, shares, agreement, directions, amplitudes)

    def _thinned(self, count: int) -> tuple[Matrix, Vector]:
        directions, amplitudes = draw_from_law(self._law, POOL * count, self._rng)
        phases = self._inputs @ directions.astype(np.float32)
        squares = sum(((self._probes @ wave(phases)) ** 2).sum(axis=0) for wave in (np.cos, np.sin))
        leverages = amplitudes**2 * squares + 1e-200
        priorities = leverages / (1 - self._rng.random(len(leverages)))
        order = np.argsort(-priorities)
        kept, threshold = order[:count], priorities[order[count]]
        chances = np.minimum(1, leverages[kept] / threshold)
        return directions[:, kept], amplitudes[kept] / np.sqrt(chances)
