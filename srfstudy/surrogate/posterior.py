"""What the runs say of the simulator under the inputs' law. Draws of it give every interval."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from scipy.stats import t as student

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.rows import units_of
from srfstudy._uncertainty.designs import MOST_LEVELS, unrelated
from srfstudy._uncertainty.law import JointLaw
from srfstudy.surrogate import indices
from srfstudy.surrogate.emulator import Emulator
from srfstudy.surrogate.infinities import Infinities, with_infinities
from srfstudy.surrogate.sampling import Sampler, most_informative, tail_sampler
from srfstudy.surrogate.warps import InputScores

N_DRAWS = 200
ERROR_POINTS, POOL_POINTS, TAIL_POINTS, SUMMARY_POINTS = 4096, 8192, 16_384, 32_768
MORE_SAMPLES = 8
ONE_DEVIATION = 0.68  # The coverage of a band that reaches so far.


class Posterior:
    """The `emulator` of the finite outputs and, if some were infinite, where those are."""

    def __init__(self, X: Matrix, Y: Matrix, law: JointLaw, seed: int) -> None:
        ran = ~np.isnan(Y).any(axis=1)
        new, self._infinities = law.sample(ERROR_POINTS, seed), None
        self._scores = InputScores.fit(X, new, [len(each.labels) for each in law.marginals])
        if (signs := np.where(np.isinf(Y), np.sign(Y), 0)[ran]).any():
            self._infinities = Infinities(self._scores(X[ran]), signs, seed)
            chances = np.abs(self._infinities.chance(self._scores(new))).max(axis=1)
            new = new[chances <= max(0.1, np.quantile(chances, 0.01))]
        self.emulator = Emulator(X, Y, law, self._scores, new, seed)
        self._X, self._Y, self._seed, self._n_runs = X, Y, seed, len(unrelated(X))
        self._stochastic = units_of(np.hstack([X, Y])[ran]).max() > units_of(X[ran]).max()
        self._known: dict[Any, Any] = {}  # Integrals, which serve every output and confidence.
        self.law = replace(law, ranks=self._ranks(law))
        # Set where the sample contradicts the `law` estimated from it. Its runs then stand for it.
        self.counts_runs = False

    def predict(self, X: Matrix) -> Matrix:
        """The outputs, shape (n_rows, n_outputs)."""
        return with_infinities(self.emulator.predict(X), self._chances(X, slice(None)), 0.5)

    def interval(self, X: Matrix, outputs: list[int], coverage: float) -> Matrix:
        """Bounds, shape (n_rows, n_outputs, 2)."""
        low, _, high = self.emulator.band(X, outputs, coverage)
        chances, levels = self._chances(X, outputs), np.array([1 - coverage, 1 + coverage]) / 2
        return with_infinities(np.stack([low, high], axis=-1), chances[..., None], levels)

    def group_shares(self, masks: Matrix, outputs: list[int]) -> Matrix:
        """First-order, total and Shapley indices with their draws: (3, 1 + n_draws, n_groups)."""
        dependent = any(self.law.linked)
        terms = indices.group_terms(masks, dependent)
        shares = self._shares(("groups", masks.tobytes()), terms, 3 * len(masks), self.law, outputs)
        first, total, shapley = np.split(shares, 3, axis=1)
        if not dependent:  # Only the error of integration can disturb their order.
            first[0], total[0] = np.minimum(first[0], shapley[0]), np.maximum(total[0], shapley[0])
        return np.array([first, total, shapley])

    def pair_shares(self, masks: Matrix, outputs: list[int]) -> Matrix:
        """Second-order indices with their draws, as if the inputs were independent."""
        law = replace(self.law, correlation=np.eye(masks.shape[1]))
        key, cost = ("pairs", masks.tobytes()), len(masks) * (len(masks) + 1) + 2
        return self._shares(key, indices.pair_terms(masks), cost, law, outputs)

    def summary(self, outputs: list[int], levels: list[float]) -> pd.DataFrame:
        """A column of moments and quantiles for each output."""
        n_points = SUMMARY_POINTS // (1 if len(outputs) < 50 else 8)
        X = self.law.sample(n_points, self._seed)
        values = self.emulator.pooled_runs(X, outputs, self._seed)
        luck = np.random.default_rng(self._seed).random((n_points, 1))
        values = with_infinities(values, self._chances(X, outputs), luck)
        if self.counts_runs:
            values = self._Y[~np.isnan(self._Y).any(axis=1)][:, outputs]
        finite = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
        rows = {"mean": finite.mean(), "std": finite.std(), "variance": finite.var()}
        rows |= {"skewness": finite.skew(), "kurtosis": finite.kurt()}
        for level in levels:
            rows[f"{100 * level:g}%"] = np.quantile(values, level, axis=0, method="nearest")
        return pd.DataFrame(rows).T

    def exceedance(self, threshold: float, output: int) -> float:
        """The probability of a run above `threshold`."""
        if self.counts_runs:  # The posterior mean under Jeffreys' prior, which is never 0.
            return (self._count(threshold, output) + 0.5) / (self._n_runs + 1)
        if (threshold, output) not in self._known:
            self._known[threshold, output] = self._probabilities(threshold, output)
        return float(self._known[threshold, output][0])

    def exceedance_bounds(
        self, threshold: float, output: int, confidence: float
    ) -> tuple[float, float]:
        """Bounds on `exceedance`: its draws', and those that a sample of the law leaves open."""
        tail, n = (1 - confidence) / 2, self._n_runs
        mean = self.exceedance(threshold, output)
        draws = [mean] if self.counts_runs else self._known[threshold, output][1:]
        low, high = np.quantile(draws, [tail, 1 - tail])
        if any(each.estimated and len(each.values) > MOST_LEVELS for each in self.law.marginals):
            unseen = 1 - tail ** (1 / n)  # So much of the true law may lie beyond the sample.
            low, high = min(low, 1 - unseen), max(high, unseen)
        if self.law.estimated.all():  # Then the runs' own count holds, whatever the copula misses.
            counted = binomtest(self._count(threshold, output), n).proportion_ci(confidence)
            low, high = min(low, counted.low), max(high, counted.high)
        return min(float(low), mean), max(float(high), mean)

    def next_runs(self, n_runs: int, outputs: list[int], threshold: float | None) -> Matrix:
        """Up to `n_runs` rows that most lower the error, or the chance of a wrong side."""
        emulator, seed = self.emulator, self._seed + len(self._X)
        if threshold is None:
            pool = self.law.sample(POOL_POINTS // 2, seed)
            low, _, high = emulator.band(pool, outputs, ONE_DEVIATION)
            deviations = emulator.deviations[outputs]
            doubts = np.sum(((high - low) / np.where(deviations, deviations, 1)) ** 2, axis=1)
        else:
            scores, weights = self._sampler(threshold, outputs[0])[0](POOL_POINTS)
            pool = self.law.values(scores)
            doubts = _chance_of_wrong_side(emulator.band(pool, outputs, ONE_DEVIATION), threshold)
            chances = np.abs(self._chances(pool, outputs)[:, 0])
            doubts = weights * (doubts * (1 - chances) + chances * (1 - chances))

        # Equal points are one candidate, and those that were run none, unless runs differ by noise.
        rows = units_of(np.vstack([self._X, pool]))
        done, rows = rows[: len(self._X)], rows[len(self._X) :]
        distinct, first = np.unique(rows, return_index=True)
        first = first[np.isin(distinct, done, invert=True) | self._stochastic]
        pool, doubts = pool[first], np.bincount(rows, doubts)[rows[first]]
        if len(pool) <= n_runs:
            return np.resize(pool, (n_runs, pool.shape[1])) if self._stochastic else pool
        tried, rng = self._X[~np.isfinite(self._Y).all(axis=1)][-256:], np.random.default_rng(seed)
        return most_informative(
            pool, doubts, lambda X: emulator.correlation(X, outputs), tried, n_runs, rng
        )

    def _count(self, threshold: float, output: int) -> int:
        """The runs above `threshold`, as a count among those that are unrelated."""
        y = self._Y[:, output]
        return round(self._n_runs * np.mean(y[~np.isnan(y)] > threshold))

    def _ranks(self, law: JointLaw) -> Vector:
        """The inputs that move the outputs most get the most even coordinates of the points."""
        size, (a, b) = len(law.marginals), np.split(law.sample(64, self._seed), 2)
        moved = np.where(np.eye(size + 1, size, -1), b[:, None], a[:, None])
        values = self.emulator.components(moved.reshape(-1, size)).reshape(len(a), size + 1, -1)
        moves = ((values[:, 1:] - values[:, :1]) ** 2).sum(axis=(0, 2))
        return np.argsort(-moves).argsort()

    def _probabilities(self, threshold: float, output: int) -> Vector:
        """The mean probability, and then each draw's."""
        (sample, upper), seed = self._sampler(threshold, output), self._seed

        def is_rare(values: Matrix) -> Matrix:
            return ((values > threshold) | (values == np.inf)) == upper

        def predicted(scores: Matrix, weights: Vector) -> Vector:
            return weights @ is_rare(self.predict(self.law.values(scores))[:, output])

        scores, weights = sample(TAIL_POINTS)
        X = self.law.values(scores)
        values = self.emulator.new_runs(X, output, N_DRAWS, seed)
        trees, y = self._infinities, self._Y[:, output]
        if np.sum(y == threshold) > 1:  # On a pile of equal outputs, kriging would halve the pile.
            sides = np.where(y > threshold, 1.0, -1.0)[~np.isnan(y), None]
            trees = Infinities(self._scores(self._X[~np.isnan(y)]), sides, seed)
        if trees:
            column = output if trees is self._infinities else 0
            votes = np.array([own[:, column] for own in trees.votes(self._scores(X))])
            values = with_infinities(values, np.resize(votes, (N_DRAWS, len(X))).T, 0.5)
        rare = is_rare(values)
        draws = weights @ rare
        error = np.sqrt(weights**2 @ rare.mean(axis=1))  # Of independent points; Sobol's do better.
        # Where integration is the larger doubt, the prediction serves as a control variate.
        first = predicted(scores, weights)
        if np.sqrt(np.mean((draws - first) ** 2)) < 2 * error and first:
            more = np.mean([predicted(*sample(TAIL_POINTS)) for _ in range(MORE_SAMPLES)])
            draws, error = draws * more / first, error / MORE_SAMPLES**0.5
        moves = weights @ (rare * self.law.bootstrap(scores, self._n_runs, N_DRAWS, seed))
        moves += error * np.random.default_rng(seed).standard_normal(N_DRAWS)
        found = np.append(draws.mean(), draws + moves).clip(0, 1)
        return found if upper else 1 - found

    def _sampler(self, threshold: float, output: int) -> tuple[Sampler, bool]:
        """A sampler of where runs may be on the rarer side, and whether that side is above."""
        above = self.predict(self.law.sample(256, self._seed))[:, output] > threshold
        upper = bool(above.mean() <= 0.5)

        def margin(X: Matrix) -> Vector:
            low, high = self.interval(X, [output], ONE_DEVIATION)[:, 0].T
            cut = np.nan_to_num(threshold)
            return high - cut if upper else cut - low

        return tail_sampler(margin, self.law, self._seed + len(self._X)), upper

    def _shares(
        self, key: tuple, terms: indices.Terms, cost: int, law: JointLaw, outputs: list[int]
    ) -> Matrix:
        if key not in self._known:
            found = indices.variances(terms, cost, self.emulator, law, self._n_runs, self._seed)
            self._known[key] = found
        return self._known[key].shares(self.emulator.loadings[:, outputs])

    def _chances(self, X: Matrix, outputs: list[int] | slice) -> Matrix:
        if self._infinities is None:
            return np.zeros((1, 1))
        return self._infinities.chance(self._scores(X))[:, outputs]


def _chance_of_wrong_side(band: Matrix, threshold: float) -> Vector:
    """Student's tail keeps some doubt far from the threshold, where a branch may yet be unseen."""
    low, centre, high = band[..., 0]
    deviation = np.where(centre < threshold, high - centre, centre - low)
    return student.sf(np.abs(threshold - centre) / np.maximum(deviation, 1e-300), 3)
