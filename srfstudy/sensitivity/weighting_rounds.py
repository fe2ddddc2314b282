"""The loop that fits an expansion, measures its sensitivities and redraws its frequencies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.sensitivity import targeting
from srfstudy.sensitivity.expansion import Expansion, fit_expansion, fourier_features
from srfstudy.sensitivity.frequencies import draw_frequencies, input_weights
from srfstudy.sensitivity.input_laws import InputLaw
from srfstudy.sensitivity.sobol import Indices, pair_variances, sobol_indices

MEASURES = ("total", "derivative", "shapley")
FIRST_OCTAVES = (-3, 0, 3)
TINY_SHARE = 1e-4
MAX_EXACT_INPUTS = 128  # Per frequency, on average: beyond it the closed forms outweigh the fit.
MAX_INPUTS_FOR_PAIRS = 12  # Likewise for the variances of pairs, which cost its square.


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How frequencies are drawn; `SensitivityRFERegressor` describes each field."""

    n_frequencies: int
    weighting: str
    measure: str
    rule: str
    targeted_share: float
    law: InputLaw


@dataclass(frozen=True)
class Round:
    """An expansion, with the input weights and the groups that its frequencies were drawn by."""

    expansion: Expansion
    weights: Vector
    groups: targeting.Groups


def weighting_rounds(
    X: Matrix, y: Vector, recipe: Recipe, n_rounds: int, rng: np.random.Generator
) -> Iterator[Round]:
    """Round 0 on dense frequencies, then `n_rounds` that are each weighted by the one before."""
    weights = np.ones(X.shape[1])
    groups: targeting.Groups = {}
    starts: tuple[int, ...] = FIRST_OCTAVES
    settled = False
    at_most = int(recipe.targeted_share * recipe.n_frequencies)
    for remaining in range(n_rounds, -1, -1):
        targeted = targeting.draw_targeted(rng, groups, at_most, X.shape[1])
        weighted = draw_frequencies(
            rng, recipe.n_frequencies - len(targeted), weights, weighting=recipe.weighting
        )
        drawn = np.vstack([weighted, targeted])
        expansion = fit_expansion(X, y, drawn, starts=starts, walk=not settled)
        yield Round(expansion, weights, groups)
        if not remaining:
            return

        # Once two weighted rounds agree on the scale, further searches hardly ever move it.
        settled = n_rounds - remaining >= 2 and (expansion.octave,) == starts
        # Dense frequencies often settle for a trend, at a scale too low for sparse ones.
        starts = (max(expansion.octave, 0) if remaining == n_rounds else expansion.octave,)
        indices = _steering_indices(X, expansion, recipe)
        # A surrogate spreads its own error over idle inputs. Effects that are tiny, and also
        # below that error, would draw frequencies to themselves and so never fade.
        phantom = min(expansion.fit.error, TINY_SHARE * float(indices.variance))
        measure = getattr(indices, recipe.measure) * (indices.variance * indices.total > phantom)
        weights = input_weights(
            measure, indices.total.sum(), rule=recipe.rule, floored=remaining > 1
        )
        if at_most:
            groups = _find_groups(X, expansion, indices, recipe.law, phantom)


def _inputs_per_frequency(expansion: Expansion) -> float:
    return np.count_nonzero(expansion.drawn) / len(expansion.drawn)


def _steering_indices(X: Matrix, expansion: Expansion, recipe: Recipe) -> Indices:
    frequencies, coefficients = expansion.frequencies, expansion.fit.coefficients
    if _inputs_per_frequency(expansion) <= MAX_EXACT_INPUTS:
        shapley = recipe.measure == "shapley"
        return sobol_indices(frequencies, coefficients, recipe.law, shapley=shapley)
    # A frequency spread this thinly is nearly linear in each input alone, so the input's
    # variance times the mean squared slope stands in for every measure.
    features = fourier_features(X[:: -(-len(X) // 256)], frequencies)
    (cosines, sines), (a, b) = np.split(features, 2, axis=1), np.split(coefficients, 2)
    slopes = (cosines * b - sines * a) @ frequencies
    variance = np.var(features @ coefficients)
    total = X.var(axis=0) * np.mean(slopes**2, axis=0) / (variance or np.inf)
    return Indices(variance, np.zeros_like(total), total, total, total)


def _find_groups(
    X: Matrix, expansion: Expansion, indices: Indices, law: InputLaw, phantom: float
) -> targeting.Groups:
    residuals = expansion.fit.residuals
    missed = targeting.missed_by_input(X, residuals)
    ranking = np.argsort(-(indices.variance * indices.total + missed))
    among = np.sort(ranking[: targeting.MAX_PAIRED_INPUTS])
    pairs = targeting.missed_by_pair(X[:, among], residuals)
    if _inputs_per_frequency(expansion) <= MAX_INPUTS_FOR_PAIRS:
        held = pair_variances(expansion.frequencies, expansion.fit.coefficients, law, among=among)
        pairs += held * (held > phantom)
    alone = indices.variance * indices.first_order
    singles = alone * (alone > phantom) + missed
    return targeting.clear_groups(singles, pairs, among, residuals)
