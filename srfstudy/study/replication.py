"""One replication: draw a problem's data, fit one method, score it.

Every cached result depends on this file, so it holds nothing else.
"""

import time
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.study.metrics import mse, scaled_mse


class Split(NamedTuple):
    """Training and test data."""

    X_train: Matrix
    y_train: Vector
    X_test: Matrix
    y_test: Vector


class Problem(Protocol):
    """A source of splits."""

    @property
    def labels(self) -> dict[str, Any]:
        """The columns that identify this problem in a result table. They also seed it."""

    def draw(self, rng: np.random.Generator) -> Split:
        """One replication's data."""


Probe = Callable[[Any, Split, np.random.Generator], dict[str, Any]]


def replicate(
    estimator: BaseEstimator, problem: Problem, seed: int, replication: int, probe: Probe | None
) -> dict[str, Any]:
    """Scores of `estimator`, and under ``"details"`` what `probe` reads off the fitted model.

    All randomness derives from the seed, the problem and the replication, so every method sees
    the same data, whatever the order or the number of workers.
    """
    setting = zlib.crc32(repr(sorted(problem.labels.items())).encode())
    data_rng, model_rng, probe_rng = np.random.default_rng([seed, setting, replication]).spawn(3)
    split = problem.draw(data_rng)
    model, model_seed = clone(estimator), int(model_rng.integers(2**31 - 1))
    model.set_params(**{key: model_seed for key in model.get_params() if "random_state" in key})
    start = time.thread_time()
    predicted = model.fit(split.X_train, split.y_train).predict(split.X_test)
    seconds = time.thread_time() - start
    return {
        "mse": mse(split.y_test, predicted),
        "scaled_mse": scaled_mse(split.y_test, predicted),
        "n_train": len(split.y_train),
        "n_test": len(split.y_test),
        "n_zero_targets": int(np.sum(split.y_test == 0)),
        "seconds": round(seconds, 3),
        "details": probe(model, split, probe_rng) if probe else {},
    }
