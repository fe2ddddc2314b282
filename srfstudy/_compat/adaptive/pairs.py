"""A screen for inputs that only matter together, which no gradient finds one at a time."""

import numpy as np

from srfstudy._compat.adaptive.law import Law, relevance_prices
from srfstudy._compat.adaptive.objective import Objective
from srfstudy._compat.adaptive.pruning import SINGLED_OUT, fit_score
from srfstudy._numerics.arrays import Matrix, Vector

N_WAVES = 12
MAX_CANDIDATES = 200
WORTH_TRYING = 8.0
LEAPS = (0.0, 1.5, 3.0)


def revived_relevance(objective: Objective, rng: np.random.Generator) -> Vector:
    """The relevances after the strongest overlooked pair has leapt, if that raises the evidence.

    The gradient in a log scale vanishes with the scale, so such a pair cannot climb.
    """
    relevance = objective.parameters["relevance"]
    idle = np.flatnonzero(objective.support & (relevance <= SINGLED_OUT))
    idle = idle[np.argsort(-relevance[idle])][:MAX_CANDIDATES]
    inputs, targets, extra = objective.problem()
    smooth, _ = objective.law.coordinates(inputs)
    pair, strength = strongest_pair(inputs[:, idle], smooth, objective.duals, rng)
    if strength < WORTH_TRYING:
        return relevance

    def score(trial: Vector) -> float:
        parameters = objective.parameters | {"relevance": trial}
        law = Law.of(parameters, objective.principal_axes, objective.axes)
        return fit_score(law, inputs, targets, extra) - relevance_prices(trial).sum()

    chosen = np.isin(np.arange(len(relevance)), idle[pair])
    return max((relevance + leap * chosen for leap in LEAPS), key=score)


def strongest_pair(
    candidates: Matrix, coordinates: Matrix, duals: Vector, rng: np.random.Generator
) -> tuple[list[int], float]:
    """The one or two columns whose product best explains `duals`, and a score near 1 for noise.

    The product is also tried times smooth waves of `coordinates`, so that it may interact with
    the inputs that the fit already uses. Costs O(n p^2) for p candidates.
    """
    padded = np.column_stack([np.clip(candidates, -3, 3), np.ones(len(duals))])
    phases = coordinates @ rng.standard_normal((coordinates.shape[1], N_WAVES))
    single = padded.astype(np.float32)
    unit = duals / (np.abs(duals).max() or 1.0)
    found = np.zeros((padded.shape[1],) * 2)
    for wave in np.vstack([np.cos(phases.T), np.sin(phases.T)]):
        found += (single.T @ (single * (wave * unit).astype(np.float32)[:, None])) ** 2
    by_chance = N_WAVES * (padded**2).T @ (padded * unit[:, None]) ** 2
    scores = found / (by_chance + 1e-30)
    scores[-1, -1] = 0
    pair = np.unravel_index(scores.argmax(), scores.shape)
    return sorted({int(i) for i in pair} - {candidates.shape[1]}), float(scores[pair])
