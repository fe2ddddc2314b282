"""The slides' law for the inputs that a random feature depends on."""

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector


def first_kept(keep: Vector) -> Vector:
    """The chance that each input is the first one kept. The sum is that of keeping any."""
    return keep * np.cumprod(np.append(1, 1 - keep[:-1]))


def draw_supports(rng: np.random.Generator, n_features: int, keep: Vector) -> Matrix:
    """Masks that keep input i with probability ``keep[i]``, given that none is empty.

    Drawing the first kept input, then the later ones freely, has the law of redrawing the
    empty masks, however likely those are.
    """
    chances = first_kept(keep)
    first = rng.choice(len(keep), size=(n_features, 1), p=chances / chances.sum())
    position = np.arange(len(keep))
    free = rng.random((n_features, len(keep))) < keep
    return (position == first) | (free & (position > first))
