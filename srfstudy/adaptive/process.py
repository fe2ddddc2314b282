"""One Gaussian process from start to end: build its model, search, solve, and predict."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.encoding import Encoding
from srfstudy.adaptive.kernels import Covariance
from srfstudy.adaptive.likelihoods import Classes, Likelihood
from srfstudy.adaptive.model import Model, variance
from srfstudy.adaptive.recipes import Recipe
from srfstudy.adaptive.settings import SETTINGS, Parameters
from srfstudy.adaptive.sites import sample_sites
from srfstudy.adaptive.solver import Posterior, Solution, solve_exactly, solve_through_basis


@dataclass(frozen=True)
class Training:
    """The training sites, and what every process fitted to them shares."""

    encoding: Encoding
    rows: Matrix  # One a site. Not encoded, since a long table's inputs are too many to hold.
    groups: Vector | None  # Each site's, in ascending order.
    searched: Vector  # A mask of the sites that the search for hyperparameters may see.
    support: Vector  # A mask of the inputs that may be used.
    most_basis: int  # The most sites that are solved exactly.
    seed: int

    @property
    def blocks(self) -> Vector:
        """Labels for the sites that are held out together."""
        return np.arange(len(self.rows)) if self.groups is None else self.groups

    def take(self, sites: Vector) -> Self:
        """Some of the sites, which ascend. The search may see them all."""
        groups = None if self.groups is None else self.groups[sites]
        return replace(self, rows=self.rows[sites], groups=groups, searched=sites >= 0)


@dataclass(frozen=True)
class Process:
    """A fitted process."""

    covariance: Covariance
    parameters: Parameters
    posterior: Posterior
    known: Matrix  # The moments of f plus the site effect, at the sites that a new row may share.

    @property
    def effects(self) -> float:
        """The variance of a new site's effect and a new group's together."""
        return variance(self.parameters, "site") + variance(self.parameters, "group")

    @property
    def noise(self) -> float:
        """The variance of the noise at unit weight."""
        return variance(self.parameters, "likelihood.noise")

    def inputs(self, scores: Matrix) -> Matrix:
        """The warped inputs."""
        return self.covariance.inputs(self.parameters, self.covariance.warp.prepare(scores))

    def moments(self, scores: Matrix) -> Matrix:
        """The mean and variance of f, shape (2, n_rows, n_outputs)."""
        inputs, posterior = self.inputs(scores), self.posterior
        covariances = self.covariance(self.parameters, inputs, posterior.basis)
        return posterior.moments(covariances, self.covariance.variances(self.parameters, inputs))

    def means(self, scores: Matrix) -> Matrix:
        """As `moments`, but with variances of 0, which is faster."""
        return replace(self, posterior=replace(self.posterior, roots=[])).moments(scores)


@dataclass(frozen=True)
class Fit:
    """A process; and at each site the mean and variance of f, `held_out` with its group."""

    process: Process
    likelihood: Likelihood
    held_out: Matrix
    n_rounds: int

    @property
    def moments(self) -> Matrix:
        """The held-out z, as the process gives a new row's: its mean, and its variance."""
        means, variances = self.held_out
        has_variances = bool(self.process.posterior.roots)
        return np.array([means, has_variances * variances + self.process.effects])


def fit_process(
    recipe: Recipe, likelihood: Likelihood, training: Training, *, with_variances: bool = False
) -> Fit:
    """Learn the hyperparameters on a sample of the searched sites, and condition on all sites."""
    seen, groups = likelihood.observations, training.groups
    searched = np.flatnonzero(training.searched)
    rng, terms = np.random.default_rng(training.seed), training.encoding.terms
    classes = seen.y[np.cumsum(seen.counts) - 1] if isinstance(likelihood, Classes) else None
    strata = (None if labels is None else labels[searched] for labels in (groups, classes))
    sample = searched[sample_sites(len(searched), recipe.most_sites, rng, *strata)]
    scores = training.encoding(training.rows[sample])
    warp = recipe.warp(scores)
    support = training.support & (np.ptp(scores, axis=0) > 0)
    # Only repeats and weights can tell a site effect from the noise.
    has_site_effect = seen.has_replicates or bool(np.ptp(seen.weights) > 0)
    covariance = Covariance(warp, recipe.kernels(scores * support), terms, support)
    sample_groups = None if groups is None else groups[sample]
    prepared = warp.prepare(scores)
    start = Model(covariance, likelihood.take(sample), prepared, sample_groups, has_site_effect)
    search = recipe.climb(start, rng)

    # A level that the sample lacks keeps the scale of its column's other levels.
    covariance, parameters = search.model.covariance, search.parameters
    covariance = replace(covariance, support=np.bincount(terms, covariance.support)[terms] > 0)
    model = replace(search.model, covariance=covariance, likelihood=likelihood, groups=groups)
    sites = likelihood.start()
    sites[:, sample] = search.sites
    if len(training.rows) <= training.most_basis:
        model = replace(model, prepared=warp.prepare(training.encoding(training.rows)))
        solution = solve_exactly(model, parameters, sites, with_variances=with_variances)
    else:
        solution = _solve_many(model, parameters, sites, training, with_variances)
    known = _known_sites(solution, parameters)[:, : len(training.encoding.sites)]
    process = Process(covariance, parameters, solution.posterior, known.copy())
    return Fit(process, likelihood, solution.held_out, search.n_rounds)


def basis_size(n_sites: int, most: int) -> int:
    """All sites up to `most`; then so many that the work n m^2 stays level, down to a quarter."""
    return int(min(n_sites, most * max(0.25, np.sqrt(most / n_sites))))


def _solve_many(
    model: Model, parameters: Parameters, sites: Matrix, training: Training, with_variances: bool
) -> Solution:
    covariance, blocks = model.covariance, training.blocks
    rng, n_sites = np.random.default_rng(training.seed), len(blocks)

    def inputs_of(rows: Vector) -> Matrix:
        scores = training.encoding(training.rows[rows])
        return covariance.inputs(parameters, covariance.warp.prepare(scores))

    folds = rng.permutation(blocks.max() + 1)[blocks] % 4  # Each fold holds a square matrix.
    basis = inputs_of(rng.permutation(n_sites)[: basis_size(n_sites, training.most_basis)])

    def solve(size: int, *, with_variances: bool = False) -> Solution:
        problem = model.regression(parameters, sites, basis)
        given = covariance, parameters, problem, inputs_of, basis[:size]
        return solve_through_basis(*given, folds=folds, with_variances=with_variances)

    for _ in range(0 if model.likelihood.is_exact else SETTINGS.sweeps):
        rough = solve(1 + len(basis) // 4)  # Site parameters need only a rough posterior.
        sites = model.likelihood.refine(sites, rough.cavities(sites), SETTINGS.damping)
    return solve(len(basis), with_variances=with_variances)


def _known_sites(solution: Solution, parameters: Parameters) -> Matrix:
    """What the other sites say of f plus the site effect, joined with the site's own targets."""
    (means, variances), problem = solution.held_out, solution.problem
    prior = variances + variance(parameters, "site")
    gain = np.minimum(prior / (variances + problem.variances), 1)
    return np.array([means + gain * (problem.targets - means), prior * (1 - gain)])
