"""Which terms to use: a screen for pairs, and pruning by the marginal likelihood."""

from dataclasses import replace
from math import comb, log

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.model import Model
from srfstudy.adaptive.settings import SETTINGS, Parameters

MOST_CANDIDATES, N_WAVES = 200, 12  # The screen for pairs costs the waves times their square.


def relevance_penalties(relevance: Vector) -> Vector:
    """What singling out each term costs in log prior: more, the more terms there are."""
    return np.log(len(relevance) + 1) / 2 * np.log1p(relevance**2)


def revive_pair(
    model: Model, parameters: Parameters, sites: Matrix, duals: Matrix, rng: np.random.Generator
) -> Vector:
    """The relevances after the strongest overlooked pair has leapt, if that raises the score.

    The gradient in a log scale vanishes with the scale, so two inputs that only matter together
    cannot climb.
    """
    covariance, relevance = model.covariance, parameters["relevance"]
    by_input = relevance[covariance.terms]
    idle = np.flatnonzero(covariance.support & (by_input <= SETTINGS.singled_out))
    idle = idle[np.argsort(-by_input[idle], kind="stable")][:MOST_CANDIDATES]
    inputs = covariance.inputs(parameters, model.prepared)
    first = covariance.kernels[0].name
    scales = np.exp(parameters[f"{first}.scale"] + by_input + parameters[f"{first}.exception"])
    output = np.argmax((duals**2).sum(axis=0))
    pair, strength = strongest_pair(inputs[:, idle], inputs * scales, duals[:, output], rng)
    if strength < SETTINGS.pair_strength:
        return relevance

    def score(trial: Vector) -> float:
        penalty = relevance_penalties(trial).sum()
        return model.score(parameters | {"relevance": trial}, sites) - penalty

    chosen = np.isin(np.arange(len(relevance)), covariance.terms[idle[pair]])
    return max((relevance + leap * chosen for leap in (0, 1.5, 3)), key=score)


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


def choose_support(model: Model, parameters: Parameters, sites: Matrix) -> Vector:
    """A mask of the inputs to keep.

    Candidates are the k terms of most reach. The best of many idle terms always raises the score,
    so a candidate pays the log of the number of such sets, as in the extended BIC. Terms that are
    singled out, or decisive for the fit, are exempt.
    """
    covariance, relevance = model.covariance, parameters["relevance"]
    terms = covariance.terms
    used = np.bincount(terms, covariance.support) > 0
    reach = np.bincount(terms, covariance.reach(parameters)) / np.bincount(terms)
    ranks = np.argsort(np.argsort(-reach * used, kind="stable"))
    n_used, n_singled = int(used.sum()), int((used & (relevance > SETTINGS.singled_out)).sum())
    n_tuned = 1 + parameters["smooth.directions"].shape[1]
    penalties = SETTINGS.term_penalty * n_tuned + relevance_penalties(np.maximum(relevance, 0))
    # Site parameters only hold near the present fit, so with them the search stays near it too.
    fewest = 0 if model.likelihood.is_exact else n_singled or n_used
    counts = {n_used, n_used - 1, *range(max(fewest, n_singled - 2), n_singled + 5), fewest}
    drops = np.diff(np.log(np.sort(reach[used]) + 1e-300))[::-1]
    counts |= {2 * n_singled + 4, *(1 + np.argsort(-drops)[:2]).tolist()}

    def support(count: int) -> Vector:
        return covariance.support & (ranks < count)[terms]

    scores: dict[int, float] = {}
    n_sure = n_singled
    for count in sorted((k for k in counts if fewest <= k <= n_used), reverse=True):
        trial = replace(model, covariance=replace(covariance, support=support(count)))
        scores[count] = trial.score(parameters, sites) - penalties[used & (ranks < count)].sum()
        if scores[count] < max(scores.values()) - SETTINGS.decisive:
            n_sure = max(n_sure, count + 1)
            break
    n_free = n_used - n_sure
    return support(max(scores, key=lambda k: scores[k] - log(comb(n_free, max(k - n_sure, 0)))))
