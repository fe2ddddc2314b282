"""A Gaussian process on its training sites, and the gradient of its marginal likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, get_lapack_funcs

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.kernels import Covariance
from srfstudy.adaptive.likelihoods import Likelihood
from srfstudy.adaptive.pairs import Precision
from srfstudy.adaptive.settings import SETTINGS, Parameters, Prior, part, prefixed


@dataclass(frozen=True)
class Regression:
    """Gaussian `targets` (n, k) of f, with `variances` (n, k), or (n, 1)."""

    targets: Matrix
    variances: Matrix
    groups: Vector | None
    group_variance: float
    precision: Precision

    def outputs(self) -> Iterator[tuple[slice, Vector]]:
        """The outputs that share each column of `variances`, with that column."""
        count = self.variances.shape[1]
        for output, variances in enumerate(self.variances.T):
            yield slice(output, output + 1) if count > 1 else slice(None), variances

    def factors(self, covariance: Matrix) -> Iterator[tuple[slice, Matrix]]:
        """Those outputs, with the lower Cholesky factor of their covariance, given that of f."""
        if self.groups is not None:
            same = self.groups[:, None] == self.groups
            covariance = np.where(same, covariance + self.group_variance, covariance)
        for outputs, variances in self.outputs():
            yield outputs, cholesky(covariance, variances)


def cholesky(matrix: Matrix, diagonal: Vector | float) -> Matrix:
    """The lower factor of a symmetric matrix plus a diagonal, with jitter if rounding needs it.

    Only the upper triangle of `matrix` is read.
    """
    potrf = get_lapack_funcs("potrf", [matrix])
    for jitter in (0, *np.finfo(matrix.dtype).eps * np.logspace(1, 10, 10)):
        shifted = np.array(matrix.T, order="F")
        np.fill_diagonal(shifted, matrix.diagonal() + jitter * abs(matrix.diagonal()) + diagonal)
        factor, failed = potrf(shifted, lower=True, overwrite_a=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The covariance is not positive definite.")


def cavities(sites: Matrix, duals: Matrix, precisions: Matrix) -> Matrix:
    """Each site's z as the other sites predict it, measured as its site parameters are."""
    floor = 1e-6 / precisions
    variances = np.maximum(1 / precisions - sites[1], floor)
    return np.array([sites[0] - duals / precisions, variances])


@dataclass(frozen=True)
class Model:
    """A covariance and a likelihood, with the sites' `prepared` inputs and their groups."""

    covariance: Covariance
    likelihood: Likelihood
    prepared: Matrix
    groups: Vector | None
    has_site_effect: bool

    def priors(self, n_terms: int) -> dict[str, Prior]:
        """Every hyperparameter but the relevances."""
        priors = self.covariance.priors(n_terms) | prefixed("likelihood", self.likelihood.priors())
        if self.has_site_effect:
            priors["site"] = Prior(-1.5, 2.0)
        if self.groups is not None:
            priors["group"] = Prior(-0.7, 2.0)
        return priors

    def take(self, rows: Vector) -> Self:
        """The model on some of its sites, which ascend."""
        if len(rows) == len(self.prepared):
            return self
        groups = None if self.groups is None else self.groups[rows]
        likelihood = self.likelihood.take(rows)
        return replace(self, likelihood=likelihood, prepared=self.prepared[rows], groups=groups)

    def regression(self, parameters: Parameters, sites: Matrix, inputs: Matrix) -> Regression:
        """The Gaussian problem; `inputs` are typical warped rows, which set the least noise."""
        signal = self.covariance.variances(parameters, inputs).mean()
        noise = variance(parameters, "likelihood.noise") * self.likelihood.noise_shares()
        # The floor follows the signal, which keeps the covariance factorisable.
        shared = noise + variance(parameters, "site") + SETTINGS.least_noise * signal
        extra = sites[1, :, :1] if self.likelihood.shares_variances else sites[1]
        variances = extra + np.reshape(shared, (-1, 1))
        group = variance(parameters, "group")
        condition = (signal + group) * (1 / variances).sum(axis=0).max()
        is_easy = len(variances) > 150 and condition < 2e5  # Then float32 is faster, and enough.
        precision = np.float32 if is_easy else np.float64
        targets = self.likelihood.offsets(part("likelihood", parameters)) + sites[0]
        return Regression(targets, variances, self.groups, group, precision)

    def gradient(self, parameters: Parameters, sites: Matrix) -> tuple[Parameters, Matrix, Matrix]:
        """The gradient of the log marginal likelihood, the duals, and the cavities.

        With C the covariance of the targets t, the duals are a = C^-1 t, and with
        W = a a' - C^-1 any derivative is sum(W * dC) / 2.
        """
        inputs, through_warp = self.covariance.warp.apply(part("warp", parameters), self.prepared)
        inputs = inputs * self.covariance.support
        problem = self.regression(parameters, sites, inputs)
        matrix, pullback = self.covariance.differentiate(
            parameters, inputs, inputs, problem.precision
        )
        duals, precisions = np.empty((2, *problem.targets.shape))
        triangle = np.zeros_like(matrix)
        for outputs, factor in problem.factors(matrix):
            targets = problem.targets[:, outputs].astype(problem.precision)
            duals[:, outputs] = cho_solve((factor, True), targets, check_finite=False)
            inverse = get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
            precisions[:, outputs] = inverse.diagonal()[:, None]
            triangle += inverse.T if targets.shape[1] == 1 else targets.shape[1] * inverse.T
        by_variances = (duals**2 - precisions).sum(axis=1)
        padded = np.column_stack([duals, np.zeros(len(duals))]).astype(problem.precision)
        weights = np.matmul(padded, padded.T.copy(), out=matrix)
        weights -= triangle
        weights -= triangle.T
        np.fill_diagonal(weights, by_variances)

        gradient, by_inputs = pullback(weights)
        gradient |= prefixed("warp", through_warp(by_inputs))
        gradient["site"] = variance(parameters, "site") * by_variances.sum()
        if self.groups is not None:
            within = weights.sum(where=self.groups[:, None] == self.groups, dtype=float)
            gradient["group"] = problem.group_variance * within
        noise = variance(parameters, "likelihood.noise")
        floored = noise + SETTINGS.least_noise
        own = self.likelihood.gradient(part("likelihood", parameters), floored, duals)
        if "noise" in own:
            through_sites = np.sum(self.likelihood.noise_shares() * by_variances)
            own["noise"] = noise * (own["noise"] / floored + through_sites)
        gradient |= prefixed("likelihood", own)
        return gradient, duals, cavities(sites, duals, precisions)

    def score(self, parameters: Parameters, sites: Matrix) -> float:
        """The log marginal likelihood up to a constant, with the site parameters held."""
        inputs = self.covariance.inputs(parameters, self.prepared)
        problem = self.regression(parameters, sites, inputs)
        misfit = volume = 0.0
        matrix = self.covariance(parameters, inputs, inputs, problem.precision)
        for outputs, factor in problem.factors(matrix):
            targets = problem.targets[:, outputs].astype(problem.precision)
            misfit += np.vdot(targets, cho_solve((factor, True), targets, check_finite=False))
            volume += 2 * targets.shape[1] * np.log(factor.diagonal(), dtype=float).sum()
        if self.likelihood.is_exact:  # Rescale the whole covariance to suit, as refitting would.
            misfit = problem.targets.size * np.log(float(misfit) + 1e-300)
        return -float(misfit + volume) / 2


def variance(parameters: Parameters, name: str) -> float:
    """The variance of a random effect, from its log deviation; 0 if the model has none."""
    return float(np.exp(2 * parameters.get(name, -np.inf)))
