"""The kernel that input-weighted Fourier features approximate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from srfstudy._numerics.arrays import Matrix
from srfstudy.sensitivity.frequencies import WEIGHTINGS, frequency_law


@dataclass(frozen=True, eq=False)
class WeightedANOVAKernel:
    """E[cos(w . (x - y))] for frequencies w that are drawn by input weights.

    With k_i the Gaussian kernel of input i and rho_i its chance of being kept, that is
    (prod(1 - rho_i + rho_i k_i) - P0) / (1 - P0), where P0 = prod(1 - rho_i) is the chance of
    the empty frequency, which is never drawn. It costs O(d) for each pair of rows.

    ``KernelRidge(kernel=kernel)`` works, but calls it once for each pair. For more than a few
    hundred rows, give ``kernel(X, Y)`` to ``KernelRidge(kernel="precomputed")``.

    Parameters
    ----------
    weights : array-like of shape (n_inputs,)
        The rho_i, in [0, 1].
    scale : float, default=1.0
        The root mean square length of a frequency.
    weighting : {"sparsity", "variance", "both"}, default="sparsity"
    input_map : callable, optional
        Applied to the rows first.
    """

    weights: ArrayLike
    scale: float = 1.0
    weighting: str = "sparsity"
    input_map: Callable[[Matrix], Matrix] = np.asarray

    def __post_init__(self) -> None:
        weights = np.asarray(self.weights, dtype=float)
        if weights.ndim != 1 or not (((weights >= 0) & (weights <= 1)).all() and weights.any()):
            raise ValueError("weights must be one number in [0, 1] an input, and not all zero.")
        if not 0 < self.scale < np.inf:
            raise ValueError(f"scale must be positive and finite; got {self.scale!r}.")
        if self.weighting not in WEIGHTINGS:
            raise ValueError(f"weighting must be one of {WEIGHTINGS}; got {self.weighting!r}.")

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Matrix | float:
        """The Gram matrix of the rows of `X` and `Y` (or `X` again); a number for two rows."""
        Y = X if Y is None else Y
        left, right = (self.input_map(np.array(rows, dtype=float, ndmin=2)) for rows in (X, Y))
        keep, deviations = frequency_law(np.asarray(self.weights, dtype=float), self.weighting)
        if not left.shape[1] == right.shape[1] == len(keep):
            raise ValueError(
                f"The kernel has {len(keep)} weights, but the rows have {left.shape[1]} and "
                f"{right.shape[1]} inputs."
            )
        # Building up the product less P0 avoids the cancellation that small weights would cause.
        gram, none_kept, any_kept = np.zeros((len(left), len(right))), 1.0, 0.0
        for i, (chance, deviation) in enumerate(zip(keep, self.scale * deviations, strict=True)):
            kept = chance * np.exp(-((deviation * (left[:, [i]] - right[:, i])) ** 2) / 2)
            gram = gram * (1 - chance + kept) + none_kept * kept
            any_kept += none_kept * chance
            none_kept *= 1 - chance
        gram /= any_kept
        return gram.item() if np.ndim(X) == np.ndim(Y) == 1 else gram
