"""From sensitivities to input weights, and from weights to random frequencies."""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector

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


def _first_kept(keep: Vector) -> Vector:
    """The chance that each input is the first one kept. The sum is that of keeping any."""
    return keep * np.cumprod(np.append(1, 1 - keep[:-1]))


def draw_supports(rng: np.random.Generator, n_frequencies: int, keep: Vector) -> Matrix:
    """Masks that keep input i with probability ``keep[i]``, given that none is empty.

    Drawing the first kept input, then the later ones freely, has the law of redrawing the
    empty masks, however likely those are.
    """
    chances = _first_kept(keep)
    first = rng.choice(len(keep), size=(n_frequencies, 1), p=chances / chances.sum())
    position = np.arange(len(keep))
    free = rng.random((n_frequencies, len(keep))) < keep
    return (position == first) | (free & (position > first))


def frequency_law(weights: Vector, weighting: str) -> tuple[Vector, Vector]:
    """Each input's chance of being kept and its deviation if kept, such that E|w|^2 = 1."""
    ones = np.ones(len(weights))
    keep = ones if weighting == "variance" else weights
    variances = ones if weighting == "sparsity" else weights
    return keep, np.sqrt(variances * _first_kept(keep).sum() / (keep @ variances))


def draw_frequencies(
    rng: np.random.Generator, n_frequencies: int, weights: Vector, *, weighting: str = "sparsity"
) -> Matrix:
    """Gaussian frequencies, shape (n_frequencies, n_inputs). Weights of 1 make them dense."""
    keep, deviations = frequency_law(weights, weighting)
    supports = draw_supports(rng, n_frequencies, keep)
    return supports * deviations * rng.standard_normal(supports.shape)
