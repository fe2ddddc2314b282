"""exp(-s), the costly step of every kernel, in a form that the processor can vectorise."""

import numpy as np

from srfstudy._numerics.arrays import Matrix
from srfstudy._numerics.jit import compiled


@compiled
def decay(s: float) -> float:
    """exp(-s) for s >= 0, to about 1e-14, as exp(-s / 32) ** 32 by its series."""
    t = -min(s, 32.0) / 32
    p = 1 / 40320 + t * (1 / 362880 + t * (1 / 3628800 + t * (1 / 39916800 + t / 479001600)))
    p = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * p)))
    p = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * p)))
    for _ in range(5):
        p *= p
    return p


def decay_in_place(s: Matrix) -> Matrix:
    """Overwrite a matrix with exp(-s)."""
    if s.dtype == np.float32:  # NumPy vectorises this precision itself.
        return np.exp(np.negative(s, out=s), out=s)
    _decay_each(s)
    return s


@compiled
def _decay_each(s: Matrix) -> None:
    for i in range(s.shape[0]):
        for j in range(s.shape[1]):
            s[i, j] = decay(s[i, j])
