"""The prior of the latent function: a sum of kernels of warped inputs, and random effects.

The log inverse length scale of input i in kernel k is

    scale[k] + relevance[term of i] + exception[k, i].
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.adaptive.kernels import Kernel
from srfstudy.adaptive.pairs import Pairs, Precision
from srfstudy.adaptive.priors import Parameters, Prior, part, prefixed
from srfstudy.adaptive.warps import Warp

BATCH_CELLS = 2**18  # A batch of covariances this size stays in the processor's cache.


@dataclass(frozen=True)
class Covariance:
    """A constant of unit variance plus the `kernels`, on the inputs in `support`."""

    warp: Warp
    kernels: tuple[Kernel, ...]
    terms: Vector
    support: Vector

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Those of the warp and the kernels. The relevances' prior is the search's."""
        priors = prefixed("warp", self.warp.priors(len(self.terms)))
        exception = Prior(np.zeros(len(self.terms)), 1.0, by_input=True)
        for kernel in self.kernels:
            priors |= prefixed(kernel.name, kernel.priors(n_terms) | {"exception": exception})
        return priors

    def inputs(self, parameters: Parameters, prepared: Matrix) -> Matrix:
        """The warped inputs; zero outside `support`."""
        return self.warp.apply(part("warp", parameters), prepared)[0] * self.support

    def __call__(
        self, parameters: Parameters, left: Matrix, right: Matrix, precision: Precision = np.float64
    ) -> Matrix:
        """The covariances of two sets of warped rows."""
        result, kernels = np.ones((len(left), len(right)), precision), self._kernels(parameters)
        for columns in chunks(len(right), 2048):
            for rows in chunks(len(left), BATCH_CELLS // (columns.stop - columns.start)):
                pairs = Pairs(left[rows], right[columns], precision)
                for kernel, own, scales in kernels:
                    result[rows, columns] += kernel.evaluate(own, scales, pairs)[0]
        return result

    def variances(self, parameters: Parameters, inputs: Matrix) -> Vector:
        """The prior variance of each warped row."""
        parts = (k.variances(own, scales, inputs) for k, own, scales in self._kernels(parameters))
        return sum(parts, np.ones(len(inputs)))

    def reach(self, parameters: Parameters) -> Vector:
        """Roughly, the prior variance that each input brings."""
        return np.sum([k.reach(own, scales) for k, own, scales in self._kernels(parameters)], 0)

    def differentiate(
        self, parameters: Parameters, left: Matrix, right: Matrix, precision: Precision
    ) -> tuple[Matrix, Callable[[Matrix], tuple[Parameters, Matrix]]]:
        """The covariances K, and the gradient of sum(W * K) through `left`, given W."""
        total, pullbacks = np.ones((len(left), len(right)), precision), {}
        pairs = Pairs(left, right, precision)
        for kernel, own, scales in self._kernels(parameters):
            covariance, pullbacks[kernel.name] = kernel.evaluate(own, scales, pairs)
            total += covariance

        def pullback(weights: Matrix) -> tuple[Parameters, Matrix]:
            gradient: Parameters = {}
            by_relevance, by_inputs = np.zeros(left.shape[1]), np.zeros(left.shape)
            for name, function in pullbacks.items():
                by_own, by_scales, by_left = function(weights)
                by_own |= {"scale": by_scales.sum(), "exception": by_scales}
                gradient |= prefixed(name, by_own)
                by_relevance += by_scales
                by_inputs += by_left
            gradient["relevance"] = np.bincount(self.terms, by_relevance)
            return gradient, by_inputs * self.support

        return total, pullback

    def _kernels(self, parameters: Parameters) -> list[tuple[Kernel, Parameters, Vector]]:
        relevance = parameters["relevance"][self.terms]
        owns = [part(kernel.name, parameters) for kernel in self.kernels]
        return [
            (kernel, own, np.exp(own["scale"] + relevance + own["exception"]) * self.support)
            for kernel, own in zip(self.kernels, owns, strict=True)
        ]
