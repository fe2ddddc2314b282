"""From sensitivities to input weights, and from weights to random frequencies."""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.supports import draw_supports, first_kept

WEIGHTINGS = ("sparsity", "variance", "both")
RULES = ("root", "plain", "printed")
FLOOR = 0.1  # Over the number of inputs: lets an input that was dropped by mistake return.
SMALLEST_WEIGHT = 1e-12


def input_weights(
    measure: Vector, mean_dimension: float, *, rule: str = "root", floored: bool = True
) -> Vector:
    """The weight rho of each input, in (0, 1].

    `measure` sets the inputs' shares and `mean_dimension`, the sum of the total indices, sets
    the sum of the weights. ``"root"`` shares by the square root and, if `floored`, has a floor;
    ``"plain"`` is rho = T for the total indices T; ``"printed"`` is 1 - T.
    """
    shares = np.sqrt(measure) if rule == "root" else measure
    if not shares.any():
        shares = np.ones(len(measure))
    weights = max(mean_dimension, 1) * shares / shares.sum()
    floor = FLOOR / len(measure) if floored and rule == "root" else SMALLEST_WEIGHT
    return np.clip(1 - weights if rule == "printed" else weights, floor, 1)


def frequency_law(weights: Vector, weighting: str) -> tuple[Vector, Vector]:
    """Each input's chance of being kept and its deviation if kept, such that E|w|^2 = 1."""
    ones = np.ones(len(weights))
    keep = ones if weighting == "variance" else weights
    variances = ones if weighting == "sparsity" else weights
    return keep, np.sqrt(variances * first_kept(keep).sum() / (keep @ variances))


def draw_frequencies(
    rng: np.random.Generator, n_frequencies: int, weights: Vector, *, weighting: str = "sparsity"
) -> Matrix:
    """Gaussian frequencies, shape (n_frequencies, n_inputs). Weights of 1 make them dense."""
    keep, deviations = frequency_law(weights, weighting)
    supports = draw_supports(rng, n_frequencies, keep)
    return supports * deviations * rng.standard_normal(supports.shape)
