"""Kriging's hyperparameters, and their search by marginal likelihood.

The warped output is a Gaussian process on the warped inputs. Its covariance is a variance, which
is profiled out, times: `product_kernel`, plus a quadratic trend, a constant and noise. The kernel's
coordinates are the inputs and, as in projection pursuit, any learnt projections of them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize
from scipy.special import expit

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.surrogate import product_kernel
from srfstudy.surrogate.warps import OutputWarp, bend_slopes, bent

JITTER = 1e-11  # Of the mean prior variance: a thousand times the kernel's rounding error.


class Hyperparameters(NamedTuple):
    """A scale and a bend for each input, two weights for each coordinate, and five shared."""

    log_scale: Vector  # The inverse length scale.
    logit_rho: Vector
    log_alpha: Vector
    bend: Vector
    directions: Vector  # Of the projections, one after another.
    shared: Vector  # Logs: the variances of slopes, curvatures and noise; the warp's two margins.

    def filled(self, *values: float | Vector | list[float]) -> Self:
        """The same shapes, with a value for each field, which may be one number for all of it."""
        return type(self)(*(0 * own + new for own, new in zip(self, values, strict=True)))

    def points(self, warped: Matrix) -> Matrix:
        """The kernel's coordinates, in length scales."""
        projections = self.directions.reshape(-1, len(warped)) @ warped
        return np.vstack([warped * np.exp(self.log_scale)[:, None], projections])

    def trend(self, warped: Matrix) -> Matrix:
        """The trend's features, whose squares keep a fit from falling back to the mean outside."""
        slope, curvature = np.exp(self.shared[:2] / 2)
        return np.vstack([slope * warped, curvature * warped**2])

    @property
    def weights(self) -> tuple[Vector, Vector]:
        """The kernel's rho and alpha."""
        return expit(self.logit_rho), np.exp(self.log_alpha)


@dataclass(frozen=True)
class Likelihood:
    """The runs as kriging sees them.

    `scores` has shape (n_inputs, n_runs), and `y` is standardised. `straight` holds the bends that
    give the inputs in their own units, and `spacing` the gaps between gridded inputs' levels.
    `ends` bracket y and 0, and the warp's poles stay at least `margins` beyond them.
    """

    scores: Matrix
    y: Vector
    straight: Vector
    spacing: Vector
    ends: Vector
    margins: Vector
    rough: bool = False

    def on(self, rows: Vector) -> Self:
        """The same for some of the runs."""
        return replace(self, scores=self.scores[:, rows].copy(), y=self.y[rows])

    def warp(self, h: Hyperparameters) -> OutputWarp:
        """The output's warp."""
        return OutputWarp(self.ends[0] - np.exp(h.shared[3]), self.ends[1] + np.exp(h.shared[4]))

    def factorise(self, h: Hyperparameters, warped: Matrix) -> tuple[Matrix, Matrix]:
        """The covariance's upper Cholesky factor, and the lower triangle of its product term."""
        product, K = product_kernel.lower_parts(h.points(warped), *h.weights, self.rough)
        trend = h.trend(warped)
        K += product + 1 + trend.T @ trend
        K.flat[:: len(K) + 1] += np.exp(h.shared[2]) + JITTER * K.diagonal().mean()
        return cholesky(K.T, overwrite_a=True, check_finite=False), product

    def cost(self, h: Hyperparameters) -> tuple[float, Hyperparameters]:
        """Minus the log marginal likelihood of y, up to a constant, and its gradient."""
        y, warp, warped = self.y, self.warp(h), bent(self.scores, h.bend)
        factor, product = self.factorise(h, warped)
        latent, stretch = warp(y), warp.stretch(y)
        dual = cho_solve((factor, False), latent, check_finite=False)
        variance = latent @ dual / len(y) + 1e-30
        value = len(y) / 2 * np.log(variance) + np.log(factor.diagonal() / stretch).sum()

        # The gradient is sum(W * dK) / 2 with W = K^-1 - dual dual' / variance, held as a triangle.
        W = lapack.dpotri(factor, overwrite_c=True)[0].T - np.tril(np.outer(dual / variance, dual))
        (rho, alpha), scale, trace = h.weights, np.exp(h.log_scale)[:, None], W.trace()
        by_rho, by_alpha, by_point = product_kernel.slopes(
            W, product, h.points(warped), rho, alpha, self.rough
        )
        by_input, by_projection = by_point[: len(warped)] * scale, by_point[len(warped) :]
        trend, (slope, curvature) = h.trend(warped), np.exp(h.shared[:2] / 2)
        by_trend = trend @ W + trend @ W.T - trend * W.diagonal()
        by_warped = by_input + h.directions.reshape(-1, len(warped)).T @ by_projection
        by_line, by_square = np.split(by_trend, 2)
        by_warped += slope * by_line + 2 * curvature * warped * by_square
        # The warp's own scale cancels in the value, so it is held fixed here.
        by_latent, slopes = dual / variance / warp.scale, stretch * warp.scale
        below, above = 1 / (y - warp.low), 1 / (warp.high - y)
        by_low = by_latent @ (below + 1 / warp.low) + np.sum(below**2 / slopes)
        by_high = by_latent @ (1 / warp.high - above) + np.sum(above**2 / slopes)
        by_variances = (by_trend * trend).reshape(2, -1).sum(axis=1) / 2
        return value, Hyperparameters(
            (by_input * warped).sum(axis=1),
            by_rho * rho * (1 - rho),
            (by_alpha + trace / 2) * alpha,
            (by_warped * bend_slopes(self.scores, h.bend, warped)).sum(axis=1),
            (by_projection @ warped.T).ravel(),
            np.append(by_variances, np.exp(h.shared[2:]) * [trace / 2, by_low, by_high]),
        )

    def search(self, start: Hyperparameters, n_steps: int) -> tuple[float, Hyperparameters]:
        """The least cost, with weak normal priors, that L-BFGS finds, and where it finds it."""
        # On a grid nothing shows what lies between levels, so the kernel must be smooth there.
        grid, finest = self.spacing > 0, 1 / np.maximum(3 * self.spacing, 0.05)
        steepest, half = np.resize(finest, len(start.directions)), self.straight / 2
        least_bend, most_bend = np.where(grid, 0, -2), np.where(grid, self.straight, 2)
        least, most = [-25, -25, -30, *np.log(self.margins)], [10, 10, 8, 14, 14]
        table: dict[str, tuple] = {  # The prior's centre and deviation, two bounds, and a step.
            "log_scale": (-1, 1, -7, np.log(finest), 0.5),
            "logit_rho": (0, 2, -20, 8, 1.5),
            "log_alpha": (-4, 2, -25, 6, 1.5),
            "bend": (half, np.hypot(0.2, half), least_bend, most_bend, 0.1),
            "directions": (0, 1, -steepest, steepest, 0.2),
            "shared": ([-3, -5, -15, 3, 3], [5, 5, 10, 5, 5], least, most, [2, 2, 2, 1, 1]),
        }
        columns = zip(*table.values(), strict=True)
        centres, own, lowest, highest, unit = (np.concatenate(start.filled(*c)) for c in columns)
        bounds = np.array([lowest, highest]) / unit
        # Besides their own deviations, a field's values share a common one. The inverse of
        # diag(own^2) + common^2 is by Sherman and Morrison's formula.
        common, owner = np.array([2, 3, 4, 0, 0, 0]), np.repeat(range(6), list(map(len, start)))
        pooling = common**2 / (1 + common**2 * np.bincount(owner, own**-2))
        cuts = np.cumsum([0, *map(len, start)])
        fields = list(map(slice, cuts, cuts[1:]))

        def unpacked(steps: Vector) -> Hyperparameters:
            return Hyperparameters(*(steps[field] * unit[field] for field in fields))

        def objective(steps: Vector) -> tuple[float, Vector]:
            try:
                value, gradient = self.cost(unpacked(steps))
            except np.linalg.LinAlgError:
                return 1e10, np.zeros_like(steps)  # The line search steps back.
            gaps = steps * unit - centres
            pull = (gaps - (pooling * np.bincount(owner, gaps / own**2))[owner]) / own**2
            return value + gaps @ pull / 2, (np.concatenate(gradient) + pull) * unit

        found = minimize(
            objective, np.clip(np.concatenate(start) / unit, *bounds), jac=True,
            method="L-BFGS-B", bounds=bounds.T,
            options={"maxiter": n_steps, "maxfun": 2 * n_steps, "maxcor": 30, "ftol": 1e-6},
        )  # fmt: skip
        return found.fun, unpacked(found.x)
