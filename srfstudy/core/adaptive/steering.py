"""Steer the law of the features by climbing its evidence, in three rounds."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from srfstudy.core.adaptive.censoring import StandIns
from srfstudy.core.adaptive.evidence import evidence, log_evidence
from srfstudy.core.adaptive.law import (
    Law,
    Parameters,
    prior_centres,
    prior_gradient,
    relevance_prices,
)
from srfstudy.core.adaptive.warping import Link, blend
from srfstudy.core.arrays import Matrix, Vector

# What leaving out each ingredient does: the parameter entries that it pins, and at what value.
OFF = -30.0
PINS: dict[str, list[tuple[str, object, float]]] = {
    "relevance": [("relevance", ..., 0.0), ("exception", ..., 0.0)],
    "directions": [],
    "pruning": [],
    "plateaus": [],
    "principal_axes": [("principal_level", ..., OFF)],
    "rough": [("amplitude", 1, OFF)],
    "axis": [("family", 3, OFF)],
    "warp": [("warp", ..., 0.0), ("warp_level", ..., 0.0)],
    "link": [("link", 0, 0.0), ("link", 1, 10.0)],
}
PACES = {"warp": 0.3, "warp_level": 0.3, "directions": 0.7, "link": 0.5, "decay": 0.5}
MAX_DIRECTIONS, MAX_PRINCIPAL, MAX_AXES = 4, 20, 12
ROWS_PER_WEIGHT = 10  # A learned direction needs this many rows for each of its weights.
LEADING_GAP = 2.5  # An input leads if its log scale is within this of the largest.
SCREEN_STEPS, SCREEN_ROWS = 25, 300
SHAPE_STEPS, SHAPE_ROWS = 30, 400
SETTLE_STEPS, MAX_SETTLE_ROUNDS = 5, 5
WORTHWHILE_GAIN = 1.5  # In log posterior: less does not earn another round, or keep an input.
WHITENING = 0.7


@dataclass
class Steering:
    """The rows that the law is learned on, and the state of the climb."""

    views: Matrix
    y: Vector
    stand_ins: StandIns
    without: frozenset[str]
    parameters: Parameters = field(init=False)

    def __post_init__(self) -> None:
        raw, scores = self.views
        self.agreement = (raw * scores).mean(axis=0)
        _, singular, axes = np.linalg.svd(raw / np.sqrt(len(raw)), full_matrices=False)
        # Partly whitened: full whitening would let rounding noise in the last axes dominate.
        self.principal_axes = (axes.T / (singular + 1e-3) ** WHITENING)[:, :MAX_PRINCIPAL]
        self.parameters = prior_centres(*self.principal_axes.shape)
        self.support = np.ptp(raw, axis=0) > 0
        self.views = self.views * self.support
        self.leading = self.support.copy()
        self.axes = np.arange(raw.shape[1] if raw.shape[1] <= MAX_AXES else 0)
        self.left_out = np.zeros((2, len(raw)))
        self._pin()

    @property
    def law(self) -> Law:
        """The law under the current parameters."""
        return Law.of(self.parameters, self.principal_axes, self.axes)

    @property
    def link(self) -> Link:
        """The link under the current parameters."""
        return Link.of(self.y, self.parameters["link"])

    @property
    def warp_shares(self) -> Vector:
        """How far each input is moved towards its normal scores."""
        return self.parameters["warp_level"] + self.parameters["warp"]

    def run(self, rng: np.random.Generator, *, advance: Callable[[float], object]) -> int:
        """Take all the rounds, and return their number."""
        if not (np.ptp(self.y) > 0 or self.stand_ins.sides.any()):
            self._keep(np.zeros_like(self.support))
        self.screen(rng)
        advance(0.15)
        self.shape(rng)
        advance(0.25)
        self.prune()
        n_rounds = 2 + self.settle()
        advance(0.6)
        return n_rounds

    def screen(self, rng: np.random.Generator) -> None:
        """Round 1: find the inputs that lead, and start a few directions among them."""
        self._climb_on_batches(
            rng, steps=SCREEN_STEPS, size=SCREEN_ROWS, rate=0.35, fixed=("exception",)
        )
        self.leading[:] = False
        self._admit_leaders()
        self.parameters["warp"] *= self.leading
        n_leading = int(self.leading.sum())
        count = min(MAX_DIRECTIONS, n_leading - 1, len(self.y) // (ROWS_PER_WEIGHT * n_leading))
        start = rng.standard_normal((len(self.leading), count * ("directions" not in self.without)))
        self.parameters["directions"] = 0.3 / np.sqrt(n_leading) * start * self.leading[:, None]

    def shape(self, rng: np.random.Generator) -> None:
        """Round 2: move every parameter, still on small batches."""
        self._climb_on_batches(rng, steps=SHAPE_STEPS, size=SHAPE_ROWS, rate=0.25)
        self._admit_leaders()

    def prune(self) -> None:
        """Keep the fewest inputs, taken by reach, whose log posterior is close to the best."""
        if "pruning" in self.without:
            return
        law, rows = self.law, np.arange(len(self.y))
        inputs = blend(self.views, self.warp_shares, self.agreement)[0]
        offsets, extra = self.stand_ins.moments(rows)
        targets = self.link.to_latent(self.y) + offsets
        prices = relevance_prices(np.maximum(self.parameters["relevance"], 0))
        ranks = np.argsort(np.argsort(-law.reach * self.support, kind="stable"))
        count, best = int(self.support.sum()), -np.inf
        while count >= 0:
            kept = self.support & (ranks < count)
            masked = inputs * kept
            score = -prices[kept].sum() + log_evidence(
                law.coordinates(masked),
                law.amplitudes,
                law.plain(masked),
                law.noise + extra,
                targets,
            )
            best = max(best, score)
            if score > best - WORTHWHILE_GAIN:
                chosen = kept
            elif score < best - 10 * WORTHWHILE_GAIN:
                break
            count -= max(1, count // 4)
        self._keep(chosen)

    def settle(self) -> int:
        """Rounds of Rprop on all rows, for as long as they pay; returns their number.

        Rprop's steps shrink to suit nearly noise-free data, where Adam's would not.
        """
        rows = np.arange(len(self.y))
        strides = {name: 0.12 * PACES.get(name, 1.0) for name in self.parameters}
        last = dict.fromkeys(self.parameters, 0.0)
        slopes = self.gradient(rows)
        for n_rounds in range(1, MAX_SETTLE_ROUNDS + 1):
            gain = 0.0
            for _ in range(SETTLE_STEPS):
                for name, slope in slopes.items():
                    agreement = np.sign(slope) * last[name]
                    growth = np.where(agreement > 0, 1.3, np.where(agreement < 0, 0.5, 1.0))
                    strides[name] = np.minimum(strides[name] * growth, 0.5)
                    last[name] = np.sign(slope) * (agreement >= 0)
                before = self.parameters
                self.parameters = {
                    name: np.array(value + strides[name] * last[name])
                    for name, value in before.items()
                }
                self._pin()
                earlier, slopes = slopes, self.gradient(rows)
                # The trapezoid rule, since censored rows give a gradient but no cheap value.
                for name, value in self.parameters.items():
                    gain += np.sum((value - before[name]) * (earlier[name] + slopes[name])) / 2
            if n_rounds > 1 and gain < WORTHWHILE_GAIN:
                break
        return n_rounds

    def gradient(self, rows: Vector) -> Parameters:
        """The gradient of the log posterior on `rows`; also refreshes their stand-ins."""
        law, link, y = self.law, self.link, self.y[rows]
        inputs, by_shares = blend(self.views[:, rows], self.warp_shares, self.agreement)
        plain, latent = law.plain(inputs), link.to_latent(y)
        offsets, extra = self.stand_ins.moments(rows)
        found = evidence(
            law.coordinates(inputs), law.amplitudes, plain, law.noise + extra, latent + offsets
        )
        variances = np.maximum(1 / found.precisions - extra, law.noise)
        margins = offsets - found.dual / found.precisions
        self.stand_ins.update(rows, margins, variances)
        self.left_out[:, rows] = latent + margins, variances

        n_directions = self.parameters["directions"].shape[1]
        gradient, by_inputs = law.pull_back(found, inputs, plain, n_directions)
        gradient["warp"] = (by_inputs * by_shares).sum(axis=0)
        gradient["warp_level"] = gradient["warp"].sum()
        gradient["noise"] = np.exp(2 * self.parameters["noise"]) * np.sum(
            found.dual**2 - found.precisions
        )
        gradient["link"], exact = np.zeros(2), y[self.stand_ins.sides[rows] == 0]
        for entry, nudge in enumerate(1e-5 * np.eye(2)):
            moved = Link.of(self.y, self.parameters["link"] + nudge)
            stretch = (moved.log_slope(exact) - link.log_slope(exact)).sum()
            gradient["link"][entry] = (stretch - found.dual @ (moved.to_latent(y) - latent)) / 1e-5

        prior = prior_gradient(self.parameters, self.leading.sum() / len(self.y))
        gradient = {name: gradient[name] + prior[name] for name in self.parameters}
        # Free parameters on idle inputs would only fit noise.
        gradient["warp"] *= self.leading
        gradient["exception"] *= self.leading
        gradient["directions"] *= self.leading[:, None]
        return gradient

    def _climb_on_batches(
        self,
        rng: np.random.Generator,
        *,
        steps: int,
        size: int,
        rate: float,
        fixed: tuple[str, ...] = (),
    ) -> None:
        """Adam, at a rate that falls to zero over the second half."""
        means = dict.fromkeys(self.parameters, 0.0)
        squares = dict.fromkeys(self.parameters, 0.0)
        for step in range(1, steps + 1):
            pace = rate * min(1, 2 * (steps + 1 - step) / steps)
            for name, slope in self.gradient(rng.permutation(len(self.y))[:size]).items():
                if name not in fixed:
                    means[name] += 0.3 * (slope - means[name])
                    squares[name] += 0.1 * (slope**2 - squares[name])
                    typical = np.sqrt(squares[name] / (1 - 0.9**step)) + 0.1
                    move = means[name] / (1 - 0.7**step) / typical
                    self.parameters[name] += pace * PACES.get(name, 1.0) * move
            self._pin()

    def _keep(self, inputs: Vector) -> None:
        self.support = inputs
        self.leading &= inputs
        self.views = self.views * inputs

    def _admit_leaders(self) -> None:
        relevance = self.parameters["relevance"]
        self.leading |= relevance > relevance.max() - LEADING_GAP
        self.axes = np.argsort(-relevance, kind="stable")[:MAX_AXES]

    def _pin(self) -> None:
        for ingredient in self.without & PINS.keys():
            for name, entries, value in PINS[ingredient]:
                self.parameters[name][entries] = value
