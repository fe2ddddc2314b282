"""The rounds that redraw frequencies by the inputs' sensitivities, and the rows that judge them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS
from srfstudy._uncertainty.designs import families
from srfstudy.sensitivity.expansion import Expansion, fit_expansion, fourier_features
from srfstudy.sensitivity.frequencies import draw_frequencies, input_weights
from srfstudy.sensitivity.input_laws import LAWS, InputLaw
from srfstudy.sensitivity.sobol import Indices, sobol_indices
from srfstudy.sensitivity.targeting import Groups, draw_targeted, find_groups

if TYPE_CHECKING:
    from srfstudy.sensitivity.regressor import SensitivityRFERegressor

MEASURES = ("total", "derivative", "shapley")
HELD_OUT_SHARE = 0.15
FIRST_OCTAVES = (-3, 0, 3)
TINY_SHARE = 1e-4
MAX_EXACT_INPUTS = 128  # Per frequency, on average: beyond it the closed forms outweigh the fit.


def held_out_rows(X: Matrix, rng: np.random.Generator) -> Vector:
    """A mask of the rows that judge the rounds. A family of related rows stays together."""
    group = families(X)
    if group.max() < min(N_FOLDS, len(X) // N_FOLDS):  # A few levels, which new rows will repeat.
        group = np.arange(len(X))
    n_groups = group.max() + 1
    n_held = min(max(1, round(HELD_OUT_SHARE * n_groups)), n_groups - 2)
    return rng.permutation(n_groups)[group] < n_held


def weighting_rounds(
    X: Matrix, y: Vector, settings: "SensitivityRFERegressor", rng: np.random.Generator
) -> Iterator[tuple[Expansion, Vector]]:
    """Each round's expansion, with the input weights that it was drawn by. Round 0 is dense."""
    n_frequencies, n_rounds = settings.n_frequencies, settings.n_rounds
    law, weights, settled = LAWS[settings.input_law], np.ones(X.shape[1]), False
    if not X.size:  # Every input was constant, so there is nothing to draw.
        mean = fit_expansion(X, y, np.zeros((n_frequencies, 0)), starts=(0,), walk=False)
        yield from [(mean, weights)] * (n_rounds + 1)
        return

    groups: Groups = {}
    starts: tuple[int, ...] = FIRST_OCTAVES
    most_targeted = int(settings.targeted_share * n_frequencies)
    for number in range(n_rounds + 1):
        targeted = draw_targeted(rng, groups, most_targeted, X.shape[1])
        weighted = draw_frequencies(rng, n_frequencies - len(targeted), weights, settings.weighting)
        drawn = np.vstack([weighted, targeted])
        expansion = fit_expansion(X, y, drawn, starts=starts, walk=not settled)
        yield expansion, weights
        if number == n_rounds:
            return

        # Once two weighted rounds agree on the scale, further searches hardly ever move it.
        settled = number >= 2 and (expansion.octave,) == starts
        # Dense frequencies often settle for a trend, at a scale too low for sparse ones.
        starts = (expansion.octave if number else max(expansion.octave, 0),)
        indices = _steering_indices(X, expansion, law, settings.measure)
        # A surrogate spreads its own error over idle inputs. Effects that are tiny, and also
        # below that error, would draw frequencies to themselves and so never fade.
        phantom = min(expansion.fit.error, TINY_SHARE * float(indices.variance))
        measure = getattr(indices, settings.measure) * (indices.variance * indices.total > phantom)
        floored = number + 1 < n_rounds
        weights = input_weights(measure, indices.total.sum(), rule=settings.rule, floored=floored)
        if most_targeted:
            groups = find_groups(X, expansion, indices, law, phantom)


def _steering_indices(X: Matrix, expansion: Expansion, law: InputLaw, measure: str) -> Indices:
    frequencies, coefficients = expansion.frequencies, expansion.fit.coefficients
    if np.count_nonzero(frequencies) <= MAX_EXACT_INPUTS * len(frequencies):
        return sobol_indices(frequencies, coefficients, law, shapley=measure == "shapley")
    # A frequency spread this thinly is nearly linear in each input alone, so the input's
    # variance times the mean squared slope stands in for every measure.
    features = fourier_features(X[:: -(-len(X) // 256)], frequencies)
    (cosines, sines), (a, b) = np.split(features, 2, axis=1), np.split(coefficients, 2)
    slopes = (cosines * b - sines * a) @ frequencies
    variance = np.var(features @ coefficients)
    total = X.var(axis=0) * np.mean(slopes**2, axis=0) / (variance or np.inf)
    return Indices(variance, np.zeros_like(total), total, total, total)
