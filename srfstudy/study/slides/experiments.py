"""The slides' test functions as problems, and the weighting rules that meet them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy._numerics.arrays import Vector
from srfstudy.baselines import GPARDRegressor
from srfstudy.datasets import FUNCTIONS
from srfstudy.sensitivity import SensitivityRFERegressor
from srfstudy.study.replication import Entrant, Problem, Row, Split, compare, mse, stream, timed
from srfstudy.study.run import Run

MAIN_RULES = ("Plain", "Slides' rule", "Aimed rule (ours)")
RULES: dict[str, dict[str, Any]] = {
    "Plain": {"n_rounds": 0},
    "Slides' rule": {"targeted_share": 0, "rule": "plain"},
    "Slides' rule (1 - T)": {"targeted_share": 0, "rule": "printed"},
    "Root rule (ours)": {"targeted_share": 0},
    "Aimed rule (ours)": {},
    # Each of these changes one thing in the root rule, whose weights steer every frequency.
    "Variance": {"targeted_share": 0, "weighting": "variance"},
    "Both": {"targeted_share": 0, "weighting": "both"},
    "Derivative": {"targeted_share": 0, "measure": "derivative"},
    "Shapley": {"targeted_share": 0, "measure": "shapley"},
}


@dataclass(frozen=True)
class Approximation(Problem):
    """A test function, known at `n_rows` uniform points."""

    function: str
    n_rows: int
    n_test: int = 5000

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS:
            raise ValueError(f"Unknown function {self.function!r}; choose from {list(FUNCTIONS)}.")

    @property
    def labels(self) -> dict[str, Any]:
        """The function and the number of points."""
        return {"function": self.function, "n_rows": self.n_rows}

    def draw(self, rng: np.random.Generator) -> Split:
        """The test points come first, so that every `n_rows` shares them."""
        test = FUNCTIONS[self.function].sample(self.n_test, rng)
        return Split(*FUNCTIONS[self.function].sample(self.n_rows, rng), *test)

    def start(self, seed: int, replication: int) -> tuple[Split, int, np.random.Generator]:
        """One stream serves all, and the function alone names it."""
        rng = stream(seed, replication, self.function)
        return self.draw(rng), int(rng.integers(2**31)), rng

    def assess(self, model: BaseEstimator, split: Split) -> Row | list[Row]:
        """A fit's RMSE over the deviation of y, its processor time, and any rounds."""

        def error(predicted: Vector) -> float:
            return float(np.sqrt(mse(split.y_test, predicted)) / split.y_test.std())

        _, seconds = timed(model.fit, split.X_train, split.y_train)
        row: Row = {"error": error(model.predict(split.X_test)), "seconds": seconds}
        if getattr(model, "n_rounds", 0):
            row["best_round"] = model.best_round_
            row["round_errors"] = list(map(error, model.staged_predict(split.X_test)))
            row["round_weights"] = model.round_weights_
        return row


@dataclass(frozen=True)
class Experiments:
    """The experiments at one size. Methods in a replication see the same points.

    Parameters
    ----------
    run : Run
    n_rows, n_frequencies : int
        The points at which a function is known, and the size of an expansion.
    replications, seed : int
    """

    run: Run
    n_rows: int
    n_frequencies: int
    replications: int
    seed: int

    @property
    def caption(self) -> str:
        """The size, in words."""
        repeats = f"{self.replications} replication{'s' * (self.replications > 1)}"
        return f"{self.n_rows:,} points, {self.n_frequencies} frequencies, {repeats}."

    def benchmark(self) -> pd.DataFrame:
        """Plain features, the slides' rule, ours and a Gaussian process, on every function."""
        return self.approximate(self._rules(MAIN_RULES) | {"GP-ARD": GPARDRegressor()}, FUNCTIONS)

    def variants(self, functions: Collection[str]) -> pd.DataFrame:
        """Every entry of `RULES`."""
        return self.approximate(self._rules(RULES), functions)

    def convergence(
        self, functions: Collection[str], counts: Iterable[int], methods: Iterable[str] = MAIN_RULES
    ) -> pd.DataFrame:
        """The error of these entries of `RULES` at each of these numbers of frequencies."""
        frames = [self.approximate(self._rules(methods, k), functions) for k in counts]
        return pd.concat(frames, ignore_index=True)

    def approximate(
        self, estimators: Mapping[str, BaseEstimator], functions: Collection[str]
    ) -> pd.DataFrame:
        """Any estimators, by name, on these test functions."""
        entrants = [
            Entrant({"method": name, "n_frequencies": getattr(model, "n_frequencies", None)}, model)
            for name, model in estimators.items()
        ]
        problems = [Approximation(function, self.n_rows) for function in functions]
        results = compare(self.run, entrants, problems, self.replications, self.seed)
        return results.assign(seed=self.seed)

    def _rules(self, names: Iterable[str], count: int = 0) -> dict[str, BaseEstimator]:
        count = count or self.n_frequencies
        return {name: SensitivityRFERegressor(count, **RULES[name]) for name in names}
