"""Which estimators meet which functions, at what sizes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy.baselines.gaussian_process import GPARDRegressor
from srfstudy.baselines.hard_threshold import HardThresholdRegressor
from srfstudy.datasets.functions import FUNCTIONS
from srfstudy.sensitivity.regressor import SensitivityRFERegressor
from srfstudy.study.experiment import Entrant, compare
from srfstudy.study.run import Run
from srfstudy.study.slides.problems import Approximation, TotalIndices, saltelli_indices
from srfstudy.study.tasks import Task

PLAIN, BY_INPUT, WEIGHTED, GP = "Plain", "Input weights only", "Weighted", "GP-ARD"
SALIB = "SALib"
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

    def convergence(
        self,
        functions: Collection[str],
        counts: Iterable[int],
        methods: Collection[str] = (PLAIN, BY_INPUT, WEIGHTED),
    ) -> pd.DataFrame:
        """The error of these entries of `SETTINGS` at each of these numbers of frequencies."""
        frames = [self._approximate(self._ours(methods, k), functions) for k in counts]
        return pd.concat(frames, ignore_index=True)

    def hard_thresholding(self, functions: Collection[str]) -> pd.DataFrame:
        """A sparse expansion whose pool is drawn with and without weights."""
        pool = POOL_PER_FREQUENCY * self.n_frequencies
        estimators = {name: HardThresholdRegressor(pool, kind) for name, kind in SPARSE.items()}
        return self._approximate(estimators, functions)

    def indices(self, n_runs: int) -> pd.DataFrame:
        """Total indices from `n_runs` runs of a function, a row an input."""
        problems = [TotalIndices(function, n_runs) for function in INDEX_FUNCTIONS]
        frames = [compare(self.run, self._ours([WEIGHTED]), problems, self.replications, self.seed)]
        if self.run.can_run(SALIB, "SALib"):
            cases = [
                {"function": function, "seed": self.seed, "replication": replication}
                for function in INDEX_FUNCTIONS
                for replication in range(self.replications)
            ]
            tasks = [
                Task(saltelli_indices, case | {"n_runs": n_runs}, case | {"method": SALIB})
                for case in cases
            ]
            frames.append(self.run.compute(tasks))
        results = pd.concat(frames).set_index("function").sort_values("replication", kind="stable")
        return self._with_seed(results.loc[list(INDEX_FUNCTIONS)].reset_index())

    def _ours(self, names: Iterable[str], count: int = 0) -> dict[str, BaseEstimator]:
        count = count or self.n_frequencies
        return {name: SensitivityRFERegressor(count, **SETTINGS[name]) for name in names}

    def _approximate(
        self, estimators: Mapping[str, BaseEstimator], functions: Collection[str]
    ) -> pd.DataFrame:
        entrants = [
            Entrant({"method": name, "n_frequencies": getattr(model, "n_frequencies", None)}, model)
            for name, model in estimators.items()
        ]
        problems = [Approximation(function, self.n_rows) for function in functions]
        return self._with_seed(compare(self.run, entrants, problems, self.replications, self.seed))

    def _with_seed(self, results: pd.DataFrame) -> pd.DataFrame:
        first = ["function", "seed", "replication"]
        return results.assign(seed=self.seed)[[*first, *results.columns.difference(first, False)]]
