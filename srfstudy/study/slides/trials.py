"""One replication of each experiment. Results are cached by this code, so it holds no prose."""

import time
import warnings
import zlib
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.datasets.functions import FUNCTIONS

N_TEST_ROWS = 5000
N_RESAMPLES = 200


def _generator(function: str, seed: int, replication: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(function.encode()), replication])


def _fit(
    estimator: BaseEstimator, function: str, n_rows: int, rng: np.random.Generator
) -> tuple[BaseEstimator, float]:
    X, y = FUNCTIONS[function].sample(n_rows, rng)
    model = clone(estimator)
    if "random_state" in model.get_params():
        model.set_params(random_state=int(rng.integers(2**31)))
    start = time.thread_time()
    model.fit(X, y)
    return model, time.thread_time() - start


def relative_rmse(predicted: Vector, y: Vector) -> float:
    """The root mean squared error over the standard deviation of `y`."""
    return float(np.sqrt(np.mean((predicted - y) ** 2)) / y.std())


def approximate(
    estimator: BaseEstimator, function: str, n_rows: int, seed: int, replication: int
) -> dict[str, Any]:
    """The test error and processor time of a fit, and its rounds if it has any."""
    rng = _generator(function, seed, replication)
    X_test, y_test = FUNCTIONS[function].sample(N_TEST_ROWS, rng)
    model, seconds = _fit(estimator, function, n_rows, rng)
    row: dict[str, Any] = {"error": relative_rmse(model.predict(X_test), y_test)}
    row["seconds"] = seconds
    if getattr(model, "n_rounds", 0):
        row["best_round"] = model.best_round_
        row["round_errors"] = [relative_rmse(p, y_test) for p in model.staged_predict(X_test)]
        row["round_weights"] = model.round_weights_
    return row


def surrogate_indices(
    estimator: BaseEstimator, function: str, n_runs: int, seed: int, replication: int
) -> list[dict[str, Any]]:
    """Each input's total index and its 95% interval, from a surrogate of `n_runs` runs."""
    bounded = clone(estimator).set_params(bounds=FUNCTIONS[function].bounds)
    model, _ = _fit(bounded, function, n_runs, _generator(function, seed, replication))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = model.sensitivity(n_resamples=N_RESAMPLES)
    totals = table[["total", "total_low", "total_high"]].to_numpy()
    warned = any(warning.category.__name__ == "PoorSurrogateWarning" for warning in caught)
    return _index_rows(function, totals, runs=n_runs, warned=warned)


def saltelli_indices(
    function: str, n_runs: int, seed: int, replication: int
) -> list[dict[str, Any]]:
    """The same from SALib's Saltelli design, with as many runs as fit within `n_runs`."""
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample

    box = FUNCTIONS[function]
    names = [f"x{i}" for i in range(box.n_inputs)]
    problem = {"num_vars": box.n_inputs, "names": names, "bounds": box.bounds.tolist()}
    state = int(_generator(function, seed, replication).integers(1, 2**31))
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
