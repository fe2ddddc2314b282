"""Kriging's hyperparameters, and their search by marginal likelihood.

The warped output is a Gaussian process on the warped inputs. Its covariance is a variance, which
is profiled out, times: `product_kernel`, plus a linear trend, a constant and noise.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize
from scipy.special import expit

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.surrogate import product_kernel
from srfstudy.surrogate.warps import OutputWarp, bent

JITTER = 1e-11  # Of the mean prior variance: a thousand times the kernel's rounding error.


class Hyperparameters(NamedTuple):
    """Four for each input, and four that all share."""

    log_scale: Vector  # The inverse length scale.
    logit_rho: Vector
    log_alpha: Vector
    bend: Vector
    shared: Vector  # The logs of the trend's and the noise's variances, and of the warp's margins.

    @classmethod
    def split(cls, flat: Vector) -> Self:
        """The inverse of concatenating the fields."""
        scale, rho, alpha, bend = flat[:-4].reshape(4, -1)
        return cls(scale, rho, alpha, bend, flat[-4:])

    @classmethod
    def filled(cls, n_inputs: int, *values: float | Vector | list[float]) -> Self:
        """From a value for each field, which may be one number for all inputs."""
        sizes = [n_inputs] * 4 + [4]
        return cls(*(np.zeros(size) + value for size, value in zip(sizes, values, strict=True)))

    @property
    def weights(self) -> tuple[Vector, Vector]:
        """The kernel's rho and alpha."""
        return expit(self.logit_rho), np.exp(self.log_alpha)


@dataclass(frozen=True)
class Likelihood:
    """The runs as kriging sees them.

    `scores` has shape (n_inputs, n_runs), `y` is standardised, `ends` bracket it and 0, and
    `straight` holds the bends that give the inputs in their own units. Outputs within `blur` of
    each other count as equal.
    """

    scores: Matrix
    y: Vector
    ends: tuple[float, float]
    straight: Vector
    rough: bool
    blur: float = 0.0

    def warp(self, h: Hyperparameters) -> OutputWarp:
        """The output's warp."""
        return OutputWarp(self.ends[0] - np.exp(h.shared[2]), self.ends[1] + np.exp(h.shared[3]))

    def factorise(self, h: Hyperparameters, warped: Matrix) -> tuple[Matrix, Matrix]:
        """The covariance's upper Cholesky factor, and the lower triangle of its product term."""
        points = warped * np.exp(h.log_scale)[:, None]
        product, K = product_kernel.lower_parts(points, *h.weights, self.rough)
        K += product + 1 + np.exp(h.shared[0]) * warped.T @ warped
        K.flat[:: len(K) + 1] += np.exp(h.shared[1]) + JITTER * K.diagonal().mean()
        return cholesky(K.T, overwrite_a=True, check_finite=False), product

    def cost(self, h: Hyperparameters) -> tuple[float, Hyperparameters]:
        """Minus the log marginal likelihood of y, up to a constant, and its gradient."""
        y, warp, (warped, by_bend) = self.y, self.warp(h), bent(self.scores, h.bend)
        factor, product = self.factorise(h, warped)
        latent, stretch = warp(y), warp.stretch(y)
        dual = cho_solve((factor, False), latent, check_finite=False)
        variance = latent @ dual / len(y) + 1e-30
        value = len(y) / 2 * np.log(variance) + np.log(factor.diagonal() / stretch).sum()

        # The gradient is sum(W * dK) / 2 with W = K^-1 - dual dual' / variance, held as a triangle.
        W = lapack.dpotri(factor, overwrite_c=True)[0].T - np.tril(np.outer(dual / variance, dual))
        (rho, alpha), scale, trace = h.weights, np.exp(h.log_scale)[:, None], W.trace()
        by_rho, by_alpha, by_point = product_kernel.slopes(
            W, product, warped * scale, rho, alpha, self.rough
        )
        by_trend = warped @ W + warped @ W.T - warped * W.diagonal()
        # The warp's own scale cancels in the value, so it is held fixed here.
        by_latent, slopes = dual / variance / warp.scale, stretch * warp.scale
        below, above = 1 / (y - warp.low), 1 / (warp.high - y)
        by_low = by_latent @ (below + 1 / warp.low) + np.sum(below**2 / slopes)
        by_high = by_latent @ (1 / warp.high - above) + np.sum(above**2 / slopes)
        by_shared = np.array([np.sum(by_trend * warped) / 2, trace / 2, by_low, by_high])
        return value, Hyperparameters(
            (by_point * scale * warped).sum(axis=1),
            by_rho * rho * (1 - rho),
            (by_alpha + trace / 2) * alpha,
            ((by_point * scale + np.exp(h.shared[0]) * by_trend) * by_bend).sum(axis=1),
            by_shared * np.exp(h.shared),
        )

    def starts(self) -> list[Hyperparameters]:
        """Long scales that all interact, and short ones that are nearly additive and exact.

        From the first alone, a wavy function is often mistaken for noise.
        """
        d, bend = len(self.scores), self.straight / 2
        return [
            Hyperparameters.filled(d, -1 - np.log(max(d / 8, 1)) / 2, 0, -4, bend, [-3, -6, 1, 1]),
            Hyperparameters.filled(d, 0, -np.log(max(d, 4)), -4, bend, [-3, -10, 1, 1]),
        ]

    def search(self, start: Hyperparameters, n_steps: int) -> tuple[float, Hyperparameters]:
        """The least cost, with weak normal priors, that L-BFGS finds, and where it finds it."""
        d, straight = len(self.scores), self.straight
        centres = Hyperparameters.filled(d, -1, 0, -4, straight / 2, [-3, -15, 3, 3])
        # How far the inputs' values may lie from each other, and how far all from the centre.
        own = Hyperparameters.filled(d, 1, 2, 2, np.hypot(0.2, straight / 2), [5, 10, 5, 5])
        common = (2.0, 3.0, 4.0, 0.0, 0.0)
        # Runs that tie at an end would draw the warp's pole onto themselves, without limit.
        margins = [0 if np.sum(np.abs(self.y - end) <= self.blur) > 1 else -9 for end in self.ends]
        lowest = np.concatenate(Hyperparameters.filled(d, -7, -20, -25, -2, [-25, -30, *margins]))
        highest = np.concatenate(Hyperparameters.filled(d, 3, 8, 6, 2, [10, 8, 14, 14]))
        unit = np.concatenate(Hyperparameters.filled(d, 0.5, 1.5, 1.5, 0.1, [2, 2, 1, 1]))

        def objective(steps: Vector) -> tuple[float, Vector]:
            h = Hyperparameters.split(steps * unit)
            try:
                value, gradient = self.cost(h)
            except np.linalg.LinAlgError:
                return 1e10, np.zeros_like(steps)  # The line search steps back.
            pulls = [_prior_pull(h[k] - centres[k], own[k], common[k]) for k in range(len(h))]
            pull = np.concatenate(pulls)
            value += (steps * unit - np.concatenate(centres)) @ pull / 2
            return value, (np.concatenate(gradient) + pull) * unit

        found = minimize(
            objective, np.clip(np.concatenate(start), lowest, highest) / unit, jac=True,
            method="L-BFGS-B", bounds=np.column_stack([lowest / unit, highest / unit]),
            options={"maxiter": n_steps, "maxfun": 2 * n_steps, "maxcor": 30, "ftol": 1e-6},
        )  # fmt: skip
        return found.fun, Hyperparameters.split(found.x * unit)


def _prior_pull(gaps: Vector, own: Vector, common: float) -> Vector:
    """The inverse of diag(own^2) + common^2, times `gaps`."""
    precisions = 1 / own**2
    shared = common**2 * (precisions @ gaps) / (1 + common**2 * precisions.sum())
    return precisions * (gaps - shared)
