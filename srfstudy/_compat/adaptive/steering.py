"""Steer the law of the features by climbing its evidence, in rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from srfstudy._compat.adaptive.climbing import PACES, Adam, Rprop
from srfstudy._compat.adaptive.law import AXIS, ROUGH, Parameters, prior_centres
from srfstudy._compat.adaptive.objective import MAX_AXES, Objective
from srfstudy._compat.adaptive.pairs import revived_relevance
from srfstudy._compat.adaptive.pruning import choose_inputs

OFF = -30.0
# The ingredients, each with the parameter entries that leaving it out pins, and at what value.
PINS: dict[str, list[tuple[str, Any, float]]] = {
    "relevance": [("relevance", ..., 0.0), ("exception", ..., 0.0)],
    "directions": [],
    "pairs": [],
    "pruning": [],
    "principal_axes": [("principal_level", ..., OFF)],
    "rough": [("amplitude", ROUGH, OFF)],
    "axis": [("family", AXIS, OFF)],
    "warp": [("warp", ..., 0.0), ("warp_level", ..., 0.0)],
    "link": [("link", 0, 0.0), ("link", 1, 10.0)],
    "plateaus": [],
    "leverage": [],
}
SCREEN_STEPS, SCREEN_ROWS = 24, 300
SHAPE_STEPS, SHAPE_ROWS = 24, 400
SETTLE_STEPS, MAX_SETTLE_ROUNDS = 4, 9
WORTHWHILE_GAIN = 3.0  # A round that adds less to the log posterior is the last.
MAX_DIRECTIONS = 4
ROWS_PER_WEIGHT = 10  # A learned direction needs this many rows for each of its weights.
LEADING_GAP = 2.5  # An input leads if its log scale is within this of the largest.
CLASS_LOG_NOISE = -1.0
CLEAR_MOVE = 0.3


@dataclass
class Steering(Objective):
    """The climb, `without` some ingredients."""

    without: frozenset[str]
    rng: np.random.Generator

    def run(self, advance: Callable[[float], object]) -> int:
        """Take all the rounds and return their number; the amounts given to `advance` sum to 1."""
        if not (np.ptp(self.y) > 0 or self.stand_ins.sides.any()):
            self.keep(np.zeros_like(self.support))
        self._move({})
        self._screen()
        advance(0.15)
        self._shape()
        advance(0.25)
        n_rounds = 2 + self._settle()
        advance(0.6)
        return n_rounds

    @property
    def n_moved(self) -> float:
        """A soft count of the parameters that the data have moved from their prior centres."""
        moved = 0.0
        for name, centre in prior_centres(*self.principal_axes.shape).items():
            move = self.parameters[name] - (0 if name == "directions" else centre)
            squares = (move / PACES.get(name, 1.0)) ** 2
            moved += np.sum(squares / (squares + CLEAR_MOVE**2))
        return float(moved)

    def _screen(self) -> None:
        """Find the inputs that lead, and start a few directions among them."""
        self._climb_on_batches(Adam(0.35, SCREEN_STEPS), SCREEN_ROWS, fixed="exception")
        self.leading[:] = False
        self._admit_leaders()
        self.parameters["warp"] *= self.leading
        n_leading = max(1, int(self.leading.sum()))
        count = min(MAX_DIRECTIONS, n_leading - 1, len(self.y) // (ROWS_PER_WEIGHT * n_leading))
        count *= "directions" not in self.without
        start = self.rng.standard_normal((len(self.leading), count)) * self.leading[:, None]
        self.parameters["directions"] = 0.3 / np.sqrt(n_leading) * start

    def _shape(self) -> None:
        """Move every parameter, still on small batches."""
        self._climb_on_batches(Adam(0.25, SHAPE_STEPS), SHAPE_ROWS)
        self._admit_leaders()

    def _settle(self) -> int:
        """Take rounds on all rows for as long as they pay, and prune after the first."""
        rows, rprop = np.arange(len(self.y)), Rprop()
        slopes = self.gradient(rows)
        for n_rounds in range(1, MAX_SETTLE_ROUNDS + 1):
            gain = 0.0
            for _ in range(SETTLE_STEPS):
                before = self._move(rprop(slopes))
                earlier, slopes = slopes, self.gradient(rows)
                # The trapezoid rule, since censored rows give a gradient but no cheap value.
                for name, value in self.parameters.items():
                    gain += np.sum((value - before[name]) * (earlier[name] + slopes[name])) / 2
            if n_rounds == 1 and self._prune():
                slopes = self.gradient(rows)
            elif n_rounds > 1 and gain < WORTHWHILE_GAIN:
                break
        return n_rounds

    def _prune(self) -> bool:
        """Drop the inputs that the evidence does not need, and say whether there were any."""
        before = self.support.sum()
        if "pruning" not in self.without:
            self.keep(choose_inputs(self.law, self.parameters["relevance"], *self.problem()))
        if self.support.sum() <= MAX_AXES:
            self.leading = self.support.copy()
        return bool(self.support.sum() < before)

    def _climb_on_batches(self, adam: Adam, size: int, *, fixed: str = "") -> None:
        for _ in range(adam.steps):
            slopes = self.gradient(self.rng.permutation(len(self.y))[:size])
            slopes.pop(fixed, None)
            self._move(adam(slopes))

    def _admit_leaders(self) -> None:
        if not self.without & {"relevance", "pairs"}:
            self.parameters["relevance"] = revived_relevance(self, self.rng)
        relevance = np.where(self.support, self.parameters["relevance"], -np.inf)
        self.leading |= relevance > relevance.max() - LEADING_GAP
        self.axes = np.argsort(-relevance, kind="stable")[:MAX_AXES]

    def _move(self, moves: Parameters) -> Parameters:
        """Move the parameters that are not pinned, and return the earlier ones."""
        before = self.parameters
        self.parameters = {name: np.array(before[name] + moves.get(name, 0.0)) for name in before}
        if self.stand_ins.sides.all() and not self.y.any():  # Labels fix no scale; the noise does.
            self.parameters["noise"][...] = CLASS_LOG_NOISE
        for ingredient in self.without:
            for name, entries, value in PINS[ingredient]:
                self.parameters[name][entries] = value
        return before
