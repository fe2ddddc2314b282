"""One Gaussian process from start to end: build its model, search, solve, and predict."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.covariance import Covariance
from srfstudy.adaptive.likelihoods import Classes, Likelihood
from srfstudy.adaptive.model import Model, variance
from srfstudy.adaptive.priors import Parameters
from srfstudy.adaptive.recipes import Recipe
from srfstudy.adaptive.search import Search
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.sites import sample_sites
from srfstudy.adaptive.solver import Posterior, Solution, solve_exactly, solve_through_basis


@dataclass(frozen=True)
class Training:
    """The training sites, and what every process fitted to them shares.

    Attributes
    ----------
    scores_of : callable
        The standard scores of some sites, which are too many to hold on a long table.
    terms, support : ndarray of shape (n_inputs,)
        Each input's term, and whether it may be used.
    groups : ndarray of int, or None
        Each site's group, in ascending order.
    most_basis : int
        The most sites that are solved exactly.
    """

    scores_of: Callable[[Vector], Matrix]
    terms: Vector
    support: Vector
    groups: Vector | None
    most_basis: int
    rng: np.random.Generator


@dataclass(frozen=True)
class Process:
    """A fitted process.

    Attributes
    ----------
    known : ndarray of shape (2, n_sites, n_outputs)
        The mean and variance of f plus the site effect, at the sites that a new row may share.
    """

    covariance: Covariance
    parameters: Parameters
    posterior: Posterior
    known: Matrix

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

    def slopes(self, inputs: Matrix) -> Matrix:
        """The mean's gradient at warped `inputs`, shape (n_outputs, n_rows, n_inputs)."""
        basis, duals = self.posterior.basis, self.posterior.duals
        _, pullback = self.covariance.differentiate(self.parameters, inputs, basis, np.float64)
        return np.array([pullback(np.tile(dual, (len(inputs), 1)))[1] for dual in duals.T])


@dataclass(frozen=True)
class Fit:
    """A process, and what the fit learnt beside it.

    Attributes
    ----------
    held_out : ndarray of shape (2, n_sites, n_outputs)
        The mean and variance of f at each site, from the other groups.
    n_moved : float
        About how many hyperparameters were fitted. They saw the held-out sites too.
    """

    process: Process
    likelihood: Likelihood
    held_out: Matrix
    n_moved: float
    n_rounds: int

    @property
    def moments(self) -> Matrix:
        """The first output's held-out z: its mean, and its variance without the noise."""
        return self.held_out[..., 0] + [[0], [self.process.effects]]


def fit_process(
    recipe: Recipe, likelihood: Likelihood, training: Training, *, with_variances: bool
) -> Fit:
    """Learn the hyperparameters on a sample of the sites, and condition on them all."""
    seen, groups, rng = likelihood.observations, training.groups, training.rng
    n_sites = len(seen.counts)
    classes = seen.y[np.cumsum(seen.counts) - 1] if isinstance(likelihood, Classes) else None
    sample = sample_sites(n_sites, recipe.most_sites, rng, groups, classes)
    scores = training.scores_of(sample)
    warp = recipe.warp(scores)
    support = training.support & (np.ptp(scores, axis=0) > 0)
    # Only repeats and weights can tell a site effect from the noise.
    has_site_effect = seen.has_replicates or bool(np.ptp(seen.weights) > 0)
    covariance = Covariance(warp, recipe.kernels(scores * support), training.terms, support)
    sample_groups = None if groups is None else groups[sample]
    start = Model(
        covariance, likelihood.take(sample), warp.prepare(scores), sample_groups, has_site_effect
    )
    search = Search(start, recipe.pinned, rng)
    recipe.schedule(search)

    # A level that the sample lacks keeps the scale of its column's other levels.
    covariance, parameters = search.model.covariance, search.parameters
    kept_terms = np.bincount(training.terms, covariance.support) > 0
    covariance = replace(covariance, support=kept_terms[training.terms])
    model = replace(search.model, covariance=covariance, likelihood=likelihood, groups=groups)
    sites = likelihood.start()
    sites[:, sample] = search.sites
    if n_sites <= training.most_basis:
        model = replace(model, prepared=warp.prepare(training.scores_of(np.arange(n_sites))))
        sweeps = SETTINGS.sweeps
        solution = solve_exactly(
            model, parameters, sites, sweeps=sweeps, with_variances=with_variances
        )
    else:
        solution = _solve_many(model, parameters, sites, training, with_variances)
    recur = seen.has_replicates and groups is None
    known = _known_sites(solution, parameters)[:, : n_sites if recur else 0]
    process = Process(covariance, parameters, solution.posterior, known.copy())
    return Fit(process, likelihood, solution.held_out, search.n_moved, search.n_rounds)


def basis_size(n_sites: int, most: int) -> int:
    """All sites up to `most`; then so many that the work n m^2 stays level, down to half."""
    return int(min(n_sites, most * max(0.5, np.sqrt(most / n_sites))))


def _solve_many(
    model: Model, parameters: Parameters, sites: Matrix, training: Training, with_variances: bool
) -> Solution:
    covariance, rng, n_sites = model.covariance, training.rng, sites.shape[1]

    def inputs_of(rows: Vector) -> Matrix:
        return covariance.inputs(parameters, covariance.warp.prepare(training.scores_of(rows)))

    blocks = np.arange(n_sites) if model.groups is None else model.groups
    folds = rng.permutation(blocks.max() + 1)[blocks] % SETTINGS.n_folds
    basis = inputs_of(rng.permutation(n_sites)[: basis_size(n_sites, training.most_basis)])

    def solve(size: int, *, with_variances: bool = False) -> Solution:
        problem = model.regression(parameters, sites, basis)
        return solve_through_basis(
            model, parameters, problem, inputs_of, basis[:size],
            folds=folds, with_variances=with_variances,
        )  # fmt: skip

    for _ in range(0 if model.likelihood.is_exact else SETTINGS.sweeps):
        rough = solve(1 + len(basis) // SETTINGS.sweep_thinning)
        sites = model.likelihood.refine(sites, rough.cavities(sites), SETTINGS.damping)
    return solve(len(basis), with_variances=with_variances)


def _known_sites(solution: Solution, parameters: Parameters) -> Matrix:
    """What the other sites say of f plus the site effect, joined with the site's own targets."""
    (means, variances), problem = solution.held_out, solution.problem
    prior = variances + variance(parameters, "site")
    gain = np.minimum(prior / (variances + problem.variances), 1)
    return np.array([means + gain * (problem.targets - means), prior * (1 - gain)])
