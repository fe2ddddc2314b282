"""The slides' problems: approximating a test function, and estimating its indices."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.datasets.functions import FUNCTIONS
from srfstudy.study.metrics import mse
from srfstudy.study.replication import Problem, Row, Split, stream, timed

N_RESAMPLES = 200


def relative_rmse(predicted: Vector, y: Vector) -> float:
    """The root mean squared error over the standard deviation of `y`."""
    return float(np.sqrt(mse(y, predicted)) / y.std())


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
        """The test error and processor time of a fit, and its rounds if it has any."""
        X, y, X_test, y_test = split
        _, seconds = timed(model.fit, X, y)
        row: Row = {"error": relative_rmse(model.predict(X_test), y_test), "seconds": seconds}
        if getattr(model, "n_rounds", 0):
            row["best_round"] = model.best_round_
            row["round_errors"] = [relative_rmse(p, y_test) for p in model.staged_predict(X_test)]
            row["round_weights"] = model.round_weights_
        return row


@dataclass(frozen=True)
class TotalIndices(Approximation):
    """The total indices of a test function, from a surrogate of `n_rows` runs."""

    n_test: int = 0

    @property
    def labels(self) -> dict[str, Any]:
        """The function."""
        return {"function": self.function}

    def assess(self, model: BaseEstimator, split: Split) -> list[Row]:
        """Each input's total index and its 95% interval."""
        model.set_params(bounds=FUNCTIONS[self.function].bounds).fit(split.X_train, split.y_train)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            table = model.sensitivity(n_resamples=N_RESAMPLES)
        totals = table[["total", "total_low", "total_high"]].to_numpy()
        warned = any(warning.category.__name__ == "PoorSurrogateWarning" for warning in caught)
        return _index_rows(self.function, totals, runs=self.n_rows, warned=warned)


def saltelli_indices(
    function: str, n_runs: int, seed: int, replication: int
) -> list[dict[str, Any]]:
    """Total indices from SALib's Saltelli design, with as many runs as fit within `n_runs`."""
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample

    box = FUNCTIONS[function]
    names = [f"x{i}" for i in range(box.n_inputs)]
    problem = {"num_vars": box.n_inputs, "names": names, "bounds": box.bounds.tolist()}
    state = int(stream(seed, replication, function).integers(1, 2**31))
    with warnings.catch_warnings():
        # Cutting the design down to a power of two would leave a quarter of the runs unspent.
        warnings.filterwarnings("ignore", "The balance properties")
        X = sample(problem, n_runs // (box.n_inputs + 2), calc_second_order=False, seed=state)
    found = analyze(problem, box.evaluate(X), calc_second_order=False, seed=state)
    totals = found["ST"][:, None] + np.outer(found["ST_conf"], [0, -1, 1])
    return _index_rows(function, totals, runs=len(X), warned=False)


def _index_rows(function: str, totals: Matrix, **shared: Any) -> list[dict[str, Any]]:
    exact = FUNCTIONS[function].total
    if exact is None:
        raise ValueError(f"The exact indices of {function!r} are not known.")
    return [
        {"input": i + 1, "exact": exact[i], "total": total, "low": low, "high": high, **shared}
        for i, (total, low, high) in enumerate(totals)
    ]
