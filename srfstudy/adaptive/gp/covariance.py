"""The prior covariance of f: a constant plus several kernels, on warped inputs.

Each input has a length scale of its own in each kernel (automatic relevance determination; GPML,
section 5.1). The log of its inverse is a sum, so that kernels and inputs borrow from each other:

    scale[kernel] + relevance[the input's term] + exception[kernel, input]
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.adaptive.gp.hyperparameters import Parameters, Prior, owned_by, prefixed
from srfstudy.adaptive.gp.kernels import Kernel
from srfstudy.adaptive.gp.pairs import Pairs, Precision
from srfstudy.adaptive.gp.warps import Prepared, Warp

# A block of covariances this size stays in the processor's cache.
BLOCK_CELLS = 2**17
BLOCK_COLUMNS = 2048

# Given W, the gradient of sum(W * K) through the left rows: in the hyperparameters, and the rows.
Pullback = Callable[[Matrix], tuple[Parameters, Matrix]]


@dataclass(frozen=True)
class Covariance:
    """A constant of unit variance plus the `kernels`."""

    warp: Warp
    kernels: tuple[Kernel, ...]
    terms: Vector  # Each input's term, which indexes the relevances.
    support: Vector  # A mask of the inputs in use.

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Those of the warp and the kernels. The relevances' prior is in `search.relevance`."""
        n_inputs = len(self.terms)
        priors = prefixed("warp", self.warp.priors(n_inputs))
        exception = Prior(np.zeros(n_inputs), deviation=1.0, by_input=True)
        for kernel in self.kernels:
            priors |= prefixed(kernel.name, kernel.priors(n_terms) | {"exception": exception})
        return priors

    def inputs(self, parameters: Parameters, prepared: Prepared) -> Matrix:
        """The warped inputs; zero outside `support`."""
        warped, _ = self.warp.apply(owned_by("warp", parameters), prepared)
        return warped * self.support

    def __call__(
        self, parameters: Parameters, left: Matrix, right: Matrix, precision: Precision = np.float64
    ) -> Matrix:
        """The covariances of two sets of warped rows."""
        kernels = self._kernels(parameters)
        total = np.ones((len(left), len(right)), precision)
        for columns in chunks(len(right), BLOCK_COLUMNS):
            for rows in chunks(len(left), BLOCK_CELLS // (columns.stop - columns.start)):
                pairs = Pairs(left[rows], right[columns], precision)
                for kernel, own, scales in kernels:
                    covariances, _ = kernel.evaluate(own, scales, pairs)
                    total[rows, columns] += covariances
        return total

    def differentiate(
        self, parameters: Parameters, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Pullback]:
        """The covariances K of two sets of warped rows, and their pullback."""
        pairs = Pairs(left, right, precision)
        total = np.ones((len(left), len(right)), precision)
        pullbacks = {}
        for kernel, own, scales in self._kernels(parameters):
            covariances, pullbacks[kernel.name] = kernel.evaluate(own, scales, pairs)
            total += covariances

        def pullback(weights: Matrix) -> tuple[Parameters, Matrix]:
            gradient: Parameters = {}
            by_relevance = np.zeros(left.shape[1])
            by_inputs = np.zeros(left.shape)
            for name, through_kernel in pullbacks.items():
                by_own, by_log_scales, by_rows = through_kernel(weights)
                by_own |= {"scale": by_log_scales.sum(), "exception": by_log_scales}
                gradient |= prefixed(name, by_own)
                by_relevance += by_log_scales
                by_inputs += by_rows
            gradient["relevance"] = np.bincount(self.terms, by_relevance)
            return gradient, by_inputs * self.support

        return total, pullback

    def variances(self, parameters: Parameters, inputs: Matrix) -> Vector:
        """The prior variance of each warped row."""
        total = np.ones(len(inputs))
        for kernel, own, scales in self._kernels(parameters):
            total += kernel.variances(own, scales, inputs)
        return total

    def squared_slopes(self, parameters: Parameters) -> Vector:
        """Roughly, the prior mean square of f's slope in each input."""
        total = np.zeros(len(self.terms))
        for kernel, own, scales in self._kernels(parameters):
            total += kernel.squared_slopes(own, scales)
        return total

    def log_scales(self, kernel: Kernel, parameters: Parameters) -> Vector:
        """Each input's log inverse length scale in one kernel."""
        relevance = parameters["relevance"][self.terms]
        exception = parameters[f"{kernel.name}.exception"]
        return parameters[f"{kernel.name}.scale"] + relevance + exception

    def _kernels(self, parameters: Parameters) -> list[tuple[Kernel, Parameters, Vector]]:
        """Each kernel, with its own hyperparameters and its inverse length scales."""
        found = []
        for kernel in self.kernels:
            scales = np.exp(self.log_scales(kernel, parameters)) * self.support
            found.append((kernel, owned_by(kernel.name, parameters), scales))
        return found
