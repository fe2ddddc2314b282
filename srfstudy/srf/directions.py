"""Random directions."""

import numpy as np

from srfstudy._numerics.arrays import Matrix


def draw_directions(n_directions: int, n_inputs: int, rng: np.random.Generator) -> Matrix:
    """Uniform draws from the sphere of radius sqrt(n_inputs), a float32 row each."""
    directions = rng.standard_normal((n_directions, n_inputs), dtype=np.float32)
    directions[directions[:, 0] == 0, 0] = 1e-7  # With one input, a zero would have no direction.
    directions *= np.sqrt(n_inputs / np.einsum("ij,ij->i", directions, directions))[:, None]
    return directions
