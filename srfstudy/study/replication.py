"""An experiment: methods by problems by replications, each drawn, seeded, fitted and scored."""

import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.study.run import Run
from srfstudy.study.tasks import Row, Task

METRICS = {"mse": "MSE", "scaled_mse": "Scaled-MSE"}


def mse(y: Vector, predicted: Vector) -> float:
    """The mean squared error."""
    return float(np.mean((predicted - y) ** 2))


def scaled_mse(y: Vector, predicted: Vector) -> float:
    """The root mean square of ``(predicted - y) / (y / 2)``, over the rows where y is not zero.

    Despite its name it is a root of relative errors. Predicting zero scores exactly 2.
    """
    defined = y != 0
    if not defined.any():
        return float("nan")
    return float(2 * np.sqrt(np.mean((predicted[defined] / y[defined] - 1) ** 2)))


class Split(NamedTuple):
    """Training and test data."""

    X_train: Matrix
    y_train: Vector
    X_test: Matrix
    y_test: Vector

    @classmethod
    def after(cls, n_train: int, X: Matrix, y: Vector) -> "Split":
        """The first `n_train` rows train, and the others test."""
        return cls(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


class Problem:
    """A source of splits, and the way in which a method is scored on them.

    A subclass is a frozen dataclass with `labels` and `draw`. It replaces `assess` to measure
    something else than the paper's errors, and `start` if its splits are given and not drawn.
    """

    @property
    def labels(self) -> dict[str, Any]:
        """The columns that identify this problem in a result table. They also seed it."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator) -> Split:
        """One replication's data."""
        raise NotImplementedError

    def start(self, seed: int, replication: int) -> tuple[Split, int, np.random.Generator]:
        """A replication's data, the seed of its models, and a generator for their probes."""
        return draw_from(self, stream(seed, replication, repr(sorted(self.labels.items()))))

    def assess(self, model: BaseEstimator, split: Split) -> Row | list[Row]:
        """Fit `model`, and return its scores. The seconds are those of fitting and predicting."""
        predicted, seconds = timed(
            lambda: model.fit(split.X_train, split.y_train).predict(split.X_test)
        )
        return {
            "mse": mse(split.y_test, predicted),
            "scaled_mse": scaled_mse(split.y_test, predicted),
            "n_train": len(split.y_train),
            "n_test": len(split.y_test),
            "n_zero_targets": int(np.sum(split.y_test == 0)),
            "seconds": seconds,
        }


Probe = Callable[[Any, Split, np.random.Generator], Row]


def stream(seed: int, replication: int, key: str = "") -> np.random.Generator:
    """The generator of one replication of the problem that `key` names."""
    problem = [zlib.crc32(key.encode())] if key else []
    return np.random.default_rng([seed, *problem, replication])


def draw_from(problem: Problem, rng: np.random.Generator) -> tuple[Split, int, np.random.Generator]:
    """What `Problem.start` returns, from three independent children of `rng`."""
    data_rng, model_rng, probe_rng = rng.spawn(3)
    return problem.draw(data_rng), int(model_rng.integers(2**31 - 1)), probe_rng


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """What the call returns, and the processor seconds of this thread that it took."""
    start = time.thread_time()
    return call(*arguments), round(time.thread_time() - start, 4)


def replicate(
    estimator: BaseEstimator,
    problem: Problem,
    seed: int,
    replication: int,
    probe: Probe | None = None,
) -> list[Row]:
    """Scores of `estimator`, and under ``"details"`` what `probe` reads off the fitted model.

    All randomness derives from the seed, the problem and the replication, so every method sees
    the same data, whatever the order or the number of workers.
    """
    # Any object with `labels` and `draw` will do as a problem.
    kind = type(problem) if isinstance(problem, Problem) else Problem
    split, model_seed, probe_rng = kind.start(problem, seed, replication)
    model = clone(estimator)
    model.set_params(**{key: model_seed for key in model.get_params() if "random_state" in key})
    scores = kind.assess(problem, model, split)
    details = {"details": probe(model, split, probe_rng)} if probe else {}
    return [row | details for row in ([scores] if isinstance(scores, dict) else scores)]


class Entrant(NamedTuple):
    """An estimator with the columns that identify its rows, among them ``"method"``.

    ``probe(model, split, rng)`` may read a dictionary off each fit, for the column ``details``.
    """

    labels: dict[str, Any]
    estimator: BaseEstimator
    probe: Probe | None = None


def compare(
    run: Run,
    methods: Mapping[str, BaseEstimator] | Sequence[Entrant],
    problems: Sequence[Problem],
    replications: int,
    seed: int,
) -> pd.DataFrame:
    """Score methods on problems, in parallel and through the cache.

    Parameters
    ----------
    run : Run
        The notebook's run.
    methods : dict of estimators by name, or sequence of Entrant
        Each is cloned for each fit, and every ``random_state`` in it is set.
    problems : sequence of Problem
        In one replication of a problem, all methods see the same data.
    replications, seed : int
        A longer run extends a shorter one with the same seed.

    Returns
    -------
    DataFrame
        The labels and scores of each problem, replication and method, in that order.
    """
    if replications < 1 or seed < 0:
        raise ValueError(f"Need replications >= 1 and seed >= 0, not {replications} and {seed}.")
    if not (methods and problems):
        raise ValueError("Nothing to evaluate: no problem was chosen, or no method can run.")
    if isinstance(methods, Mapping):
        methods = [Entrant({"method": name}, estimator) for name, estimator in methods.items()]
    run.record(seeds=sorted({*run.provenance.get("seeds", ()), seed}))
    tasks = []
    for problem in problems:
        for replication in range(replications):
            case = {"problem": problem, "seed": seed, "replication": replication}
            tasks += [
                Task(
                    replicate,
                    {"estimator": estimator, **case, "probe": probe},
                    {**problem.labels, **labels, "replication": replication},
                )
                for labels, estimator, probe in methods
            ]
    return run.compute(tasks)
