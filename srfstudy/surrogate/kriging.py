"""Kriging: the limit of weighted features, with every weight set by the marginal likelihood."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.surrogate import product_kernel
from srfstudy.surrogate.likelihood import JITTER, Hyperparameters, Likelihood
from srfstudy.surrogate.warps import bent

MOST_LEARNING_ROWS = 400
FIRST_STEPS, FURTHER_STEPS = 25, 55  # Of L-BFGS: from every start, and then from the best.
DIRECTION_COST = 0.5  # In log density, for each entry of a direction: its Occam factor.
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Kriging:
    """A Gaussian process with these hyperparameters, conditioned on the runs.

    Its methods take the inputs' scores, shape (n_inputs, n_rows). Latent values are before the
    inverse of `warp`. `variance` scales the kernel, and `noise` is the latent noise's variance.
    """

    def __init__(self, runs: Likelihood, h: Hyperparameters) -> None:
        self.h, self.rough, self.warp = h, runs.rough, runs.warp(h)
        self._warped = bent(runs.scores, h.bend)
        self._points = h.points(self._warped)
        self._factor = runs.factorise(h, self._warped)[0]
        latent = self.warp(runs.y)
        self._dual = cho_solve((self._factor, False), latent)
        self._coefficients = h.trend(self._warped) @ self._dual
        self.variance = latent @ self._dual / len(latent) + 1e-30
        self.noise = self.variance * np.exp(h.shared[2])

    def latent_mean(self, scores: Matrix) -> Vector:
        """The posterior mean."""
        h, warped = self.h, bent(scores, self.h.bend)
        K = product_kernel.cross(h.points(warped), self._points, *h.weights, self.rough)
        return K @ self._dual + self._dual.sum() + self._coefficients @ h.trend(warped)

    def output(self, latent: Matrix) -> Matrix:
        """The output at these latent values, averaged over its noise."""
        if self.noise < 1e-6:
            return self.warp.inverse(latent)
        noisy = latent[..., None] + np.sqrt(self.noise) * NODES
        return self.warp.inverse(noisy) @ NODE_WEIGHTS / NODE_WEIGHTS.sum()

    def posterior(self, scores: Matrix) -> tuple[Vector, Vector, Matrix]:
        """The latent mean and variance, and the covariances with the runs, whitened."""
        h, warped = self.h, bent(scores, self.h.bend)
        K = self._prior(warped, self._warped)
        known = solve_triangular(self._factor, K.T, trans="T", check_finite=False)
        prior = 2 + h.weights[1].sum() + (h.trend(warped) ** 2).sum(axis=0)
        left = np.maximum(prior - (known**2).sum(axis=0), JITTER * prior)
        return K @ self._dual, self.variance * left, known

    def covariance(self, scores: Matrix) -> Matrix:
        """The latent posterior covariance of the points."""
        warped, known = bent(scores, self.h.bend), self.posterior(scores)[2]
        return self.variance * (self._prior(warped, warped) - known.T @ known)

    def draws(self, anchors: Matrix, normals: Matrix) -> Callable[[Matrix], Matrix]:
        """Latent functions from the posterior, one for each column of `normals`.

        They are exact at the `anchors`, and kriged from there (Wilson et al., 2020). The variance
        that this leaves, all points share in one last normal, which errs towards wide intervals.
        """
        warped, at_anchors = bent(anchors, self.h.bend), self.posterior(anchors)[2]
        values, vectors = np.linalg.eigh(self.covariance(anchors))
        rounding = self.variance * JITTER * (at_anchors**2).sum(axis=0).max()
        whiten = self.variance * vectors / np.sqrt(np.abs(values) + rounding + 1e-300)

        def evaluate(scores: Matrix) -> Matrix:
            mean, variance, known = self.posterior(scores)
            prior = self._prior(bent(scores, self.h.bend), warped)
            features = (prior - known.T @ at_anchors) @ whiten
            left = np.sqrt(np.maximum(variance - (features**2).sum(axis=1), 0))
            return mean[:, None] + np.column_stack([features, left]) @ normals

        return evaluate

    def _prior(self, left: Matrix, right: Matrix) -> Matrix:
        h = self.h
        K = product_kernel.cross(h.points(left), h.points(right), *h.weights, self.rough)
        return K + 1 + h.trend(left).T @ h.trend(right)


def learn(runs: Likelihood, held_out: Vector) -> tuple[Likelihood, Hyperparameters]:
    """The runs with the best kernel for them, and its hyperparameters, set without `held_out`.

    Many hyperparameters can explain a few runs by chance, so the held-out runs take part in the
    one choice between the kernel on the inputs alone, and the one with projections too.
    """
    rows = np.flatnonzero(~held_out)[:MOST_LEARNING_ROWS]
    learning, (d, bend) = runs.on(rows), (len(runs.scores), runs.straight / 2)
    ones, long = np.ones(d), -1 - np.log(max(d / 8, 1)) / 2
    # Long scales that all interact, and short ones that are nearly additive and exact. From the
    # first alone, a wavy function is often mistaken for noise.
    joint = Hyperparameters(
        long * ones, 0 * ones, -4 * ones, bend, ones[:0], np.r_[-3.0, -5, -6, 1, 1]
    )
    additive = joint.filled(0, -np.log(max(d, 4)), -4, bend, 0, [-3, -5, -10, 1, 1])
    rough = runs.spacing.max() < 1  # Three levels cannot tell a kink from a curve.
    plain = _best(learning, [(False, joint), (False, additive), (rough, additive)])

    def projected(directions: Matrix) -> Hyperparameters:
        rho, alpha = np.repeat([[-2.0, 2], [-4, -2]], [d, len(directions)], axis=1)
        scales = joint.log_scale - 0.5
        return Hyperparameters(scales, rho, alpha, bend, directions.ravel(), joint.shared)

    def cost(candidate: tuple[bool, Hyperparameters]) -> float:
        rough, h = candidate
        judged = runs.on(np.append(rows, np.flatnonzero(held_out)[:MOST_LEARNING_ROWS]))
        return replace(judged, rough=rough).cost(h)[0] + DIRECTION_COST * len(h.directions)

    found = [plain]
    if d > 1:
        axes = _active_directions(Kriging(replace(learning, rough=plain[0]), plain[1]), learning)
        found.append(_best(learning, [(rough, projected(axes[:1])), (False, projected(axes[:2]))]))
    rough, h = min(found, key=cost)
    return replace(runs, rough=rough), h


def _best(
    runs: Likelihood, starts: list[tuple[bool, Hyperparameters]]
) -> tuple[bool, Hyperparameters]:
    """Search a little from each start, with a rough kernel or not, and go on from the best."""
    found = [(*replace(runs, rough=rough).search(h, FIRST_STEPS), rough) for rough, h in starts]
    _, h, rough = min(found, key=lambda each: each[0] + DIRECTION_COST * len(each[1].directions))
    return rough, replace(runs, rough=rough).search(h, FURTHER_STEPS)[1]


def _active_directions(fit: Kriging, runs: Likelihood) -> Matrix:
    """The directions in which the fit varies most, as rows: its active subspace."""
    d, scores = len(runs.scores), runs.scores[:, :64]
    steps = 0.05 * np.eye(d + 1, d, k=-1)
    values = np.array([fit.latent_mean((point + steps).T) for point in scores.T])
    return np.linalg.svd(values[:, 1:] - values[:, :1], full_matrices=False)[2]
