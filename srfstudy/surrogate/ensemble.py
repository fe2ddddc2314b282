"""One output's model: a kriging for each fold, calibrated on the runs that its search left out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import t as student

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.surrogate.kriging import Kriging, learn
from srfstudy.surrogate.likelihood import Likelihood

BATCH_ROWS = 512  # Their covariances with the runs stay in the cache.


def in_batches(f: Callable[[Matrix], Matrix], scores: Matrix) -> Matrix:
    """A function of the inputs' scores, a batch of rows at a time."""
    return np.concatenate([f(scores[:, rows]) for rows in chunks(scores.shape[1], BATCH_ROWS)])


@dataclass(frozen=True)
class Ensemble:
    """Members that learnt their hyperparameters on different runs, and are conditioned on all.

    `residuals` are the held-out latent errors, each over its predicted deviation, and `ends` the
    range of the runs' outputs. With no `room`, predictions stay inside it. Methods take the inputs'
    scores, shape (n_inputs, n_rows).
    """

    members: list[Kriging]
    residuals: Vector
    ends: Vector
    room: float = 1.0

    @property
    def scale(self) -> float:
        """By how much the members understate their error."""
        return float(np.sqrt(np.mean(self.residuals**2))) + 1e-12

    def predict(self, scores: Matrix) -> Vector:
        """The members' median. Beyond the runs' outputs it goes only as far as they roughly agree.

        The inverse of a warp is nearly an exponential there, which magnifies a member's error.
        """
        values = np.array([m.output(in_batches(m.latent_mean, scores)) for m in self.members])
        low, high = self.ends
        lowest = low - 2 * self.room * np.maximum(low - values.max(axis=0), 0)
        highest = high + 2 * self.room * np.maximum(values.min(axis=0) - high, 0)
        return np.median(values, axis=0).clip(lowest, highest)

    def reach(self, coverage: float) -> float:
        """The conformal quantile of the residuals' sizes, continued by Student's tail."""
        n = len(self.residuals)
        level = min(coverage, n / (n + 1))
        size = np.sort(np.abs(self.residuals))[min(int(np.ceil(level * (n + 1))), n) - 1]
        return size * student.ppf((1 + coverage) / 2, 4) / student.ppf((1 + level) / 2, 4)

    def band(self, scores: Matrix, reach: float) -> Matrix:
        """Bounds at `reach` deviations, (n_rows, 2). Three quarters of the members' lie inside."""

        def of(member: Kriging, batch: Matrix) -> Matrix:
            mean, variance, _ = member.posterior(batch)
            steps = np.outer(np.sqrt(variance + member.noise), [-reach, reach])
            return member.warp.inverse(mean[:, None] + steps)

        bands = in_batches(lambda batch: np.dstack([of(m, batch) for m in self.members]), scores)
        return np.c_[np.quantile(bands[:, 0], 0.25, axis=1), np.quantile(bands[:, 1], 0.75, axis=1)]

    def tamed(self, values: Matrix, prediction: Vector) -> Matrix:
        """`values`, within one range of the runs or the prediction, so that a variance is sane."""
        (low, high), centre = self.ends, prediction[:, None]
        room = self.room * (high - low)
        return values.clip(np.minimum(centre, low) - room, np.maximum(centre, high) + room)

    def draws(
        self, anchors: Matrix, n_draws: int, rng: np.random.Generator, *, noisy: bool
    ) -> Callable[[Matrix], Matrix]:
        """Simulators that the runs allow, as one function with values (n_rows, n_draws).

        Each comes from one member's posterior, with a scale as uncertain as the residuals leave
        it. A `noisy` one gives single runs, whose noise has the residuals' shape.
        """
        squares = self.residuals**2 + 1e-24
        freedom = max(squares.sum() ** 2 / (squares**2).sum(), 3)  # Satterthwaite's.
        scales = self.scale * np.sqrt(freedom / rng.chisquare(freedom, n_draws))
        normals = scales * rng.standard_normal((anchors.shape[1] + 1, n_draws))
        shares = np.array_split(normals, len(self.members), axis=1)
        paths = [m.draws(anchors, own) for m, own in zip(self.members, shares, strict=True)]
        noises = self._resampled(2**16, rng)

        def of(member: Kriging, latent: Matrix) -> Matrix:
            if not noisy:
                return member.output(latent)
            return member.warp.inverse(
                latent + member.noise**0.5 * rng.choice(noises, latent.shape)
            )

        def evaluate(batch: Matrix) -> Matrix:
            return np.hstack([of(m, f(batch)) for m, f in zip(self.members, paths, strict=True)])

        return lambda scores: in_batches(evaluate, scores)

    def pooled_runs(self, scores: Matrix, rng: np.random.Generator) -> Vector:
        """A run at each row, each by a draw of its own. The members take equal runs of rows."""

        def of(member: Kriging, batch: Matrix) -> Vector:
            mean, variance, _ = member.posterior(batch)
            errors = np.sqrt(variance + member.noise) * self._resampled(len(mean), rng)
            return member.warp.inverse(mean + errors)

        parts = zip(self.members, np.array_split(scores, len(self.members), axis=1), strict=True)
        values = np.concatenate([in_batches(partial(of, m), part) for m, part in parts])
        return self.tamed(values[:, None], self.predict(scores))[:, 0]

    def _resampled(self, size: int, rng: np.random.Generator) -> Vector:
        """A smoothed bootstrap of the residuals, with Silverman's bandwidth."""
        blur = len(self.residuals) ** -0.2
        drawn = rng.choice(self.residuals - self.residuals.mean(), size)
        return (drawn + rng.normal(0, blur * self.scale, size)) / np.hypot(1, blur)

    def correlation(self, scores: Matrix) -> Matrix:
        """How the errors of new runs at these points go together. Noise lowers the diagonal."""
        total = np.zeros((scores.shape[1],) * 2)
        for member in self.members:
            deviations = np.sqrt(member.posterior(scores)[1] + member.noise)
            total += member.covariance(scores) / np.outer(deviations, deviations)
        return total / len(self.members)


def fit_ensemble(
    scores: Matrix, y: Vector, folds: list[Vector], straight: Vector, spacing: Vector
) -> Ensemble:
    """Fit to a standardised `y`. `folds` are masks of rows; `Likelihood` describes the rest."""
    ordered = np.sort(y)
    # A pole of the warp could sit on the last run and gain without limit, the more so on a tie.
    gaps = np.diff(ordered)[[0, -1]]
    margins = np.where(gaps > 1e-12, np.maximum(gaps / 2, 1e-4), 1)
    runs = Likelihood(scores, y, straight, spacing, ordered[[0, -1]], margins)
    members, residuals = [], []
    for held_out in folds:
        chosen, h = learn(runs, held_out)
        member, blind = Kriging(chosen, h), Kriging(chosen.on(~held_out), h)
        mean, variance, _ = blind.posterior(scores[:, held_out])
        # In the member's own variance, which has grown already if these runs were a surprise.
        deviations = np.sqrt((variance + blind.noise) * member.variance / blind.variance)
        members.append(member)
        residuals.append((member.warp(y[held_out]) - mean) / deviations)
    return Ensemble(members, np.concatenate(residuals), runs.ends)
