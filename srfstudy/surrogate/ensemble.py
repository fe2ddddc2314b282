"""One output's model: a kriging for each fold, calibrated on the runs that its search left out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import qmc
from scipy.stats import t as student

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.surrogate.kriging import Kriging, learn
from srfstudy.surrogate.likelihood import Likelihood

BATCH_ROWS = 512  # Their covariances with the runs stay in the cache.
FREEDOM = 4  # Of Student's tails, since residuals among the runs say little of the errors beyond.
NEIGHBOURS = 2  # Times the root of the number of residuals.


def in_batches(f: Callable[[Matrix], Matrix], scores: Matrix) -> Matrix:
    """A function of the inputs' scores, a batch of rows at a time."""
    return np.concatenate([f(scores[:, rows]) for rows in chunks(scores.shape[1], BATCH_ROWS)])


@dataclass(frozen=True)
class Ensemble:
    """Members that learnt their hyperparameters on different runs, and are conditioned on all.

    `residuals` are the held-out latent errors, each over its predicted deviation, and `places` the
    ascending predictions that they belong to. `ends` are the range of the runs' outputs; with no
    `room`, predictions stay inside it. Methods take the inputs' scores, shape (n_inputs, n_rows).
    """

    members: list[Kriging]
    residuals: Vector
    places: Vector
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

    def _reach(self, coverage: float) -> float:
        """The conformal quantile of the residuals' sizes, continued by Student's tail."""
        n = len(self.residuals)
        level = min(coverage, n / (n + 1))
        size = np.sort(np.abs(self.residuals))[min(int(np.ceil(level * (n + 1))), n) - 1]
        wanted, reached = student.ppf([(1 + coverage) / 2, (1 + level) / 2], FREEDOM)
        return size * wanted / reached

    def band(self, scores: Matrix, coverage: float) -> Matrix:
        """The lower and the upper bounds. Three quarters of the members' lie inside."""
        low, _, high = self._bands(scores, self._reach(coverage))
        return np.array([np.quantile(low, 0.25, axis=1), np.quantile(high, 0.75, axis=1)])

    def error(self, scores: Matrix, least_scale: float) -> float:
        """The RMSE at these points: that of a good member, and the members' disagreement."""
        centre, bands = self.predict(scores), self._bands(scores, max(self.scale, least_scale))
        low, middle, high = self.tamed(bands, centre)
        own = np.quantile(high - low, 0.25, axis=1) / 2
        apart = np.median(np.abs(middle - centre[:, None]), axis=1)
        return float(np.sqrt(np.mean(own**2 + apart**2)))

    def _bands(self, scores: Matrix, reach: float) -> Matrix:
        """Each member's median, and `reach` deviations to each side: (3, n_rows, n_members)."""

        def of(member: Kriging, batch: Matrix) -> Matrix:
            mean, variance, _ = member.posterior(batch)
            steps = np.outer(np.sqrt(variance + member.noise), [-reach, 0, reach])
            return member.warp.inverse(mean[:, None] + steps)

        return np.array([in_batches(partial(of, member), scores) for member in self.members]).T

    def tamed(self, values: Matrix, prediction: Vector) -> Matrix:
        """`values`, within one range of the runs or the prediction, so that a variance is sane."""
        (low, high), centre = self.ends, prediction[:, None]
        room = self.room * (high - low)
        return values.clip(np.minimum(centre, low) - room, np.maximum(centre, high) + room)

    def draws(
        self, anchors: Matrix, n_draws: int, rng: np.random.Generator
    ) -> Callable[[Matrix], Matrix]:
        """Simulators that the runs allow, free of noise, as one function: (n_rows, n_draws)."""
        shares = self._normals(anchors.shape[1] + 1, n_draws, rng)
        paths = [(m, m.draws(anchors, own)) for m, own in zip(self.members, shares, strict=True)]
        return partial(in_batches, lambda batch: np.hstack([m.output(f(batch)) for m, f in paths]))

    def new_runs(self, scores: Matrix, n_draws: int, rng: np.random.Generator) -> Matrix:
        """Runs of such simulators, with noise: (n_rows, n_draws).

        These have no anchors, so each errs to one side everywhere. So does kriging in a tail, where
        it falls back towards the mean in every direction.
        """
        # The residuals are a sample too, so each draw has a local bootstrap of them.
        n = len(self.residuals)
        pools = self.residuals[(np.arange(n) + rng.integers(-3, 4, (n_draws, n))).clip(0, n - 1)]
        shares = np.array_split(pools, len(self.members))
        parts = list(zip(self.members, self._normals(1, n_draws, rng), shares, strict=True))

        def of(batch: Matrix, member: Kriging, normals: Matrix, own: Matrix) -> Matrix:
            mean, variance, _ = member.posterior(batch)
            noise = member.noise**0.5 * self._resampled(member.warp.inverse(mean), own, rng)
            return member.warp.inverse(mean[:, None] + np.outer(np.sqrt(variance), normals) + noise)

        return in_batches(lambda batch: np.hstack([of(batch, *part) for part in parts]), scores)

    def pooled_runs(self, scores: Matrix, rng: np.random.Generator) -> Vector:
        """A run at each row, each by a draw of its own. The members take equal runs of rows."""

        def of(member: Kriging, batch: Matrix) -> Vector:
            mean, variance, _ = member.posterior(batch)
            sizes = self._resampled(member.warp.inverse(mean), self.residuals[None], rng)[:, 0]
            return member.warp.inverse(mean + np.sqrt(variance + member.noise) * sizes)

        parts = zip(self.members, np.array_split(scores, len(self.members), axis=1), strict=True)
        values = np.concatenate([in_batches(partial(of, m), part) for m, part in parts])
        return self.tamed(values[:, None], self.predict(scores))[:, 0]

    def _normals(self, size: int, n_draws: int, rng: np.random.Generator) -> list[Matrix]:
        """Each member's share of the draws: stratified, and with Student's tails."""
        levels = qmc.LatinHypercube(size + 1, seed=rng).random(n_draws).T
        normals = self.scale * ndtri(levels[1:]) * np.sqrt(FREEDOM / chdtri(FREEDOM, levels[0]))
        return np.array_split(normals, len(self.members), axis=1)

    def _resampled(self, predictions: Vector, pools: Matrix, rng: np.random.Generator) -> Matrix:
        """For each prediction, a smoothed bootstrap of each pool's residuals nearest to it.

        A warp that suits the mean need not even out the errors' size, or their skew.
        """
        n, shape = len(self.places), (len(predictions), len(pools))
        near = min(int(NEIGHBOURS * np.sqrt(n)), n)
        first = np.clip(np.searchsorted(self.places, predictions) - near // 2, 0, n - near)
        drawn = pools[np.arange(len(pools)), first[:, None] + rng.integers(near, size=shape)]
        blur = near**-0.2  # Silverman's bandwidth.
        return (drawn + rng.normal(0, blur * self.scale, shape)) / np.hypot(1, blur)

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
    members, residuals, places = [], [], []
    for held_out in folds:
        chosen, h = learn(runs, held_out)
        member, blind = Kriging(chosen, h), Kriging(chosen.on(~held_out), h)
        mean, variance, _ = blind.posterior(scores[:, held_out])
        # In the member's own variance, which has grown already if these runs were a surprise.
        deviations = np.sqrt((variance + blind.noise) * member.variance / blind.variance)
        members.append(member)
        residuals.append((member.warp(y[held_out]) - mean) / deviations)
        places.append(member.warp.inverse(mean))
    order = np.argsort(place := np.concatenate(places))
    return Ensemble(members, np.concatenate(residuals)[order], place[order], runs.ends)
