"""Which estimators meet which functions, at what sizes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy.baselines.gaussian_process import GPARDRegressor
from srfstudy.baselines.hard_threshold import HardThresholdRegressor
from srfstudy.datasets.functions import FUNCTIONS
from srfstudy.sensitivity.regressor import SensitivityRFERegressor
from srfstudy.study.run import Run
from srfstudy.study.slides import trials
from srfstudy.study.tasks import Task

PLAIN, BY_INPUT, WEIGHTED, GP = "Plain", "Input weights only", "Weighted", "GP-ARD"
SALIB = "SALib"
SLIDES_FUNCTIONS = ("griewank", "dixon_price", "sobol_g")
INDEX_FUNCTIONS = ("sobol_g", "ishigami")
POOL_PER_FREQUENCY = 5

SETTINGS: dict[str, dict[str, Any]] = {
    PLAIN: {"n_rounds": 0},
    BY_INPUT: {"targeted_share": 0},
    WEIGHTED: {},
    # Each of these changes one thing in BY_INPUT, where the weights steer every frequency.
    "Printed rule": {"targeted_share": 0, "rule": "printed"},
    "Plain rule": {"targeted_share": 0, "rule": "plain"},
    "Variance": {"targeted_share": 0, "weighting": "variance"},
    "Both": {"targeted_share": 0, "weighting": "both"},
    "Derivative": {"targeted_share": 0, "measure": "derivative"},
    "Shapley": {"targeted_share": 0, "measure": "shapley"},
}
SPARSE = {"Random pairs": "pairs", "Equal weights": "equal", "Sensitivity weights": "weighted"}


@dataclass(frozen=True)
class Experiments:
    """The experiments at one size. Methods in a replication see the same points."""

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
        """Plain and weighted features and the Gaussian process, on every test function."""
        return self._approximate(self._ours([PLAIN, WEIGHTED]) | {GP: GPARDRegressor()}, FUNCTIONS)

    def variants(self, functions: Collection[str]) -> pd.DataFrame:
        """Every entry of `SETTINGS`."""
        return self._approximate(self._ours(SETTINGS), functions)

    def convergence(self, functions: Collection[str], counts: Iterable[int]) -> pd.DataFrame:
        """The error at each of these numbers of frequencies."""
        methods = [PLAIN, BY_INPUT, WEIGHTED]
        frames = [self._approximate(self._ours(methods, k), functions) for k in counts]
        return pd.concat(frames, ignore_index=True)

    def hard_thresholding(self, functions: Collection[str]) -> pd.DataFrame:
        """A sparse expansion whose pool is drawn with and without weights."""
        pool = POOL_PER_FREQUENCY * self.n_frequencies
        estimators = {name: HardThresholdRegressor(pool, kind) for name, kind in SPARSE.items()}
        return self._approximate(estimators, functions)

    def indices(self, n_runs: int) -> pd.DataFrame:
        """Total indices from `n_runs` runs of a function, a row an input."""
        ways: dict[str, Any] = {
            WEIGHTED: (trials.surrogate_indices, {"estimator": self._ours([WEIGHTED])[WEIGHTED]})
        }
        if find_spec("SALib"):
            ways[SALIB] = (trials.saltelli_indices, {})
        else:
            self.run.not_run(SALIB, "It needs SALib: install srfstudy with its `peers` extra.")
        tasks = [
            Task(trial, {**extra, **case, "n_runs": n_runs}, {**case, "method": method})
            for case in self._cases(INDEX_FUNCTIONS)
            for method, (trial, extra) in ways.items()
        ]
        return self.run.compute(tasks)

    def _ours(self, names: Iterable[str], count: int = 0) -> dict[str, BaseEstimator]:
        count = count or self.n_frequencies
        return {name: SensitivityRFERegressor(count, **SETTINGS[name]) for name in names}

    def _cases(self, functions: Collection[str]) -> list[dict[str, Any]]:
        if unknown := set(functions) - set(FUNCTIONS):
            raise ValueError(f"Unknown functions {sorted(unknown)}; choose from {list(FUNCTIONS)}.")
        return [
            {"function": function, "seed": self.seed, "replication": replication}
            for function in functions
            for replication in range(self.replications)
        ]

    def _approximate(
        self, estimators: Mapping[str, BaseEstimator], functions: Collection[str]
    ) -> pd.DataFrame:
        tasks = []
        for case in self._cases(functions):
            for method, estimator in estimators.items():
                shared = {**case, "n_rows": self.n_rows}
                count = getattr(estimator, "n_frequencies", None)
                labels = {**shared, "method": method, "n_frequencies": count}
                tasks.append(Task(trials.approximate, {**shared, "estimator": estimator}, labels))
        return self.run.compute(tasks)


def scores(results: pd.DataFrame) -> pd.DataFrame:
    """The results without their nested columns."""
    return results.drop(columns=["round_errors", "round_weights"], errors="ignore")


def rounds(results: pd.DataFrame) -> pd.DataFrame:
    """The weighted fits' test errors, a row a round."""
    fits = results[results["method"] == WEIGHTED]
    rows = [
        (fit.function, fit.replication, number, error)
        for fit in fits.itertuples()
        for number, error in enumerate(fit.round_errors)
    ]
    return pd.DataFrame(rows, columns=["function", "replication", "round", "error"])


def weights(results: pd.DataFrame) -> pd.DataFrame:
    """The weighted fits' weights on the slides' functions, a row an input and a round."""
    fits = results[(results["method"] == WEIGHTED) & results["function"].isin(SLIDES_FUNCTIONS)]
    rows = [
        (fit.function, fit.replication, number, position, weight)
        for fit in fits.itertuples()
        for number, values in enumerate(fit.round_weights)
        for position, weight in enumerate(values, start=1)
    ]
    return pd.DataFrame(rows, columns=["function", "replication", "round", "input", "weight"])
