"""The posterior of f: exact on the basis sites, and through them for any further sites.

With more sites than the basis holds, the covariance is that of the fully independent training
conditional (FITC), which is the exact one when the basis holds them all. So nothing jumps there.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.adaptive.kernels import Covariance
from srfstudy.adaptive.model import Model, Regression, cavities, cholesky
from srfstudy.adaptive.pairs import Precision
from srfstudy.adaptive.settings import SETTINGS, Parameters

BATCH_ROWS = 1024


@dataclass(frozen=True)
class Posterior:
    """With k a row's covariances with the `basis`, f has the mean ``k @ duals`` there.

    Its variance is the prior's less ``|R k|^2``, for the lower triangle R in `roots`: one for
    each output, or one for all. Without `roots` only means are known.
    """

    basis: Matrix
    duals: Matrix
    roots: list[Matrix]

    def moments(self, covariances: Matrix, priors: Vector) -> Matrix:
        """Means and variances, shape (2, n_rows, n_outputs); without `roots`, variances are 0."""
        moments = np.zeros((2, len(covariances), self.duals.shape[1]))
        moments[0] = covariances @ self.duals
        if self.roots:
            parts = (blas.dtrmm(1.0, root, covariances.T, lower=True).T for root in self.roots)
            explained = np.column_stack([np.einsum("ij,ij->i", each, each) for each in parts])
            moments[1] = np.maximum(priors[:, None] - explained, 0)
        return moments


@dataclass(frozen=True)
class Solution:
    """A posterior, the problem that it solves, and each site's f as the other groups predict it.

    `held_out` holds means and variances, shape (2, n_sites, n_outputs).
    """

    posterior: Posterior
    problem: Regression
    held_out: Matrix

    def cavities(self, sites: Matrix) -> Matrix:
        """Each site's z as the other groups predict it, measured as its site parameters are."""
        problem, (means, variances) = self.problem, self.held_out
        effects = problem.group_variance + np.maximum(problem.variances - sites[1], 0)
        return np.array([means - problem.targets + sites[0], variances + effects + 1e-12])


def solve_exactly(
    model: Model, parameters: Parameters, sites: Matrix, *, with_variances: bool
) -> Solution:
    """Refine the site parameters, and solve in O(n^3)."""
    inputs = model.covariance.inputs(parameters, model.prepared)
    matrix = model.covariance(parameters, inputs, inputs)
    duals, precisions, residuals, variances = np.empty((4, *sites.shape[1:]))

    def roots_of(problem: Regression, precision: Precision) -> Iterator[tuple[slice, Matrix]]:
        for outputs, factor in problem.factors(matrix.astype(precision, copy=False)):
            targets = problem.targets[:, outputs].astype(precision)
            duals[:, outputs] = cho_solve((factor, True), targets, check_finite=False)
            root = _inverse(factor)
            precisions[:, outputs] = np.einsum("ij,ij->j", root, root)[:, None]
            yield outputs, root

    for _ in range(0 if model.likelihood.is_exact else SETTINGS.sweeps):
        problem = model.regression(parameters, sites, inputs)
        deque(roots_of(problem, problem.precision), maxlen=0)
        sites = model.likelihood.refine(sites, cavities(sites, duals, precisions), SETTINGS.damping)

    problem, roots = model.regression(parameters, sites, inputs), []
    for outputs, root in roots_of(problem, np.float64):
        roots += [root] * with_variances
        variances[:, outputs] = 1 / precisions[:, outputs]
        residuals[:, outputs] = duals[:, outputs] * variances[:, outputs]
        for rows in [] if problem.groups is None else _blocks(problem.groups):
            # The residuals of a whole group B are ((C^-1)_BB)^-1 (C^-1 t)_B.
            columns = root[rows[0] :, rows]
            block = _inverse(cholesky(columns.T @ columns, 0.0))
            residuals[rows, outputs] = block.T @ (block @ duals[rows, outputs])
            variances[rows, outputs] = (block**2).sum(axis=0)[:, None]
    variances = np.maximum(variances - problem.variances - problem.group_variance, 0)
    held_out = np.array([problem.targets - residuals, variances])
    return Solution(Posterior(inputs, duals.copy(), roots), problem, held_out)


def solve_through_basis(
    covariance: Covariance,
    parameters: Parameters,
    problem: Regression,
    inputs_of: Callable[[Vector], Matrix],
    basis: Matrix,
    *,
    folds: Vector,
    with_variances: bool,
) -> Solution:
    """Solve in O(n m^2) for m sites in the `basis`, holding out the `folds` in turn.

    With R the inverse factor of the basis's covariance, f is a ridge regression on the features
    R k. The prior variance that they miss at a site joins its noise.
    """
    matrix, size = covariance(parameters, basis, basis), len(basis)
    whitener = _inverse(cholesky(matrix, SETTINGS.least_noise * matrix.diagonal().mean()))
    del matrix
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    missed = np.empty(len(folds))

    def features_of(rows: Vector) -> Iterator[tuple[Vector, Matrix, Vector]]:
        for batch in (rows[part] for part in chunks(len(rows), BATCH_ROWS)):
            inputs = inputs_of(batch)
            covariances = covariance(parameters, inputs, basis)
            features = blas.dtrmm(1.0, whitener, covariances.T, lower=True, overwrite_b=True).T
            priors = covariance.variances(parameters, inputs)
            missed[batch] = np.maximum(priors - np.einsum("ij,ij->i", features, features), 0)
            yield batch, features, missed[batch]

    duals, roots = np.empty((size, problem.targets.shape[1])), []
    held_out = np.empty((2, *problem.targets.shape))
    for outputs, noise in problem.outputs():
        targets = problem.targets[:, outputs]
        sums = [_normal_equations(problem, features_of(r), targets, noise, size) for r in members]
        gram, moment = np.zeros((size, size)), np.sum([each for _, each in sums], axis=0)
        for own_gram, _ in sums:
            gram += own_gram
        for rows in members:
            own_gram, own_moment = sums.pop(0)
            factor = cholesky(np.subtract(gram, own_gram, out=own_gram), 1.0)
            weights = whitener.T @ cho_solve((factor, True), moment - own_moment)
            root = solve_triangular(factor, whitener, lower=True, check_finite=False)
            for batch in (rows[part] for part in chunks(len(rows), BATCH_ROWS)):
                covariances = covariance(parameters, inputs_of(batch), basis)
                held_out[0, batch, outputs] = covariances @ weights
                unsure = blas.dtrmm(1.0, root, covariances.T, lower=True, overwrite_b=True)
                held_out[1, batch, outputs] = (missed[batch] + (unsure**2).sum(axis=0))[:, None]
        factor = cholesky(gram, 1.0)
        duals[:, outputs] = whitener.T @ cho_solve((factor, True), moment, check_finite=False)
        if with_variances:
            # I - A^-1 as C'C with C lower, which is a Cholesky factor in reverse order.
            known = -lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
            lower = cholesky(known[::-1, ::-1], 1 + 1e-13).T[::-1, ::-1]
            roots.append(blas.dtrmm(1.0, lower, whitener, lower=True))
    return Solution(Posterior(basis, duals, roots), problem, held_out)


def _normal_equations(
    problem: Regression,
    batches: Iterator[tuple[Vector, Matrix, Vector]],
    targets: Matrix,
    noise: Vector,
    size: int,
) -> tuple[Matrix, Matrix]:
    """F' N^-1 F and F' N^-1 t for the features F and the noise covariance N. Groups ascend.

    A group's block of N is D + g 11', whose inverse is D^-1 less a matrix of rank one.
    """
    gram = np.zeros((size + targets.shape[1] + 1,) * 2, order="F")
    open_group, open_sums = -1, np.zeros((1, len(gram)))

    def without_groups(sums: Matrix) -> Matrix:
        shares = problem.group_variance / (1 + problem.group_variance * sums[:, -1:])
        scaled = (sums * np.sqrt(shares)).T
        return blas.dsyrk(-1.0, scaled, 1.0, gram, lower=True, overwrite_c=True)

    for rows, features, missed in batches:
        deviations = np.sqrt(noise[rows] + missed)[:, None]
        scaled = np.column_stack([features, targets[rows], np.ones(len(rows))]) / deviations
        gram = blas.dsyrk(1.0, scaled.T, 1.0, gram, lower=True, overwrite_c=True)
        if problem.groups is not None:
            # The last group of a batch may go on in the next one.
            groups = np.append(open_group, problem.groups[rows])
            starts = np.flatnonzero(np.diff(groups, prepend=-2))
            sums = np.add.reduceat(np.vstack([open_sums, scaled / deviations]), starts)
            open_group, open_sums = groups[-1], sums[-1:]
            gram = without_groups(sums[:-1]) if len(sums) > 1 else gram
    gram = without_groups(open_sums)
    # `cholesky` reads only the upper triangle.
    return gram[:size, :size].T, gram[size:-1, :size].T.copy()


def _inverse(factor: Matrix) -> Matrix:
    """The inverse of a lower triangle, in its place."""
    return lapack.get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)[0]


def _blocks(groups: Vector) -> list[Vector]:
    """The sites of each group that has several. Groups ascend."""
    blocks = np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1)
    return [rows for rows in blocks if len(rows) > 1]
