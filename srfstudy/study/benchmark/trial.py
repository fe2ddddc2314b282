"""One trial of the benchmark: split, standardise, fit, score.

Every cached trial depends on this file, so it holds nothing else.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import StandardScaler

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.datasets.simulations import simulate

FRIEDMAN = "friedman"
TRAIN_SHARE, MAX_TEST_ROWS = 0.7, 2000
COVERAGE = 0.9


@dataclass(frozen=True)
class Simulated:
    """One of the paper's models with noise of variance 0.1, or Friedman 1 with variance 1."""

    name: str
    n_inputs: int = 100

    def draw(self, rng: np.random.Generator) -> tuple[Matrix, Vector, int]:
        """Fresh rows, and how many of them train; 1,000 test."""
        if self.name == FRIEDMAN:
            X, y = make_friedman1(1200, noise=1, random_state=int(rng.integers(2**31 - 1)))
            return X, y, 200
        X, y = simulate(
            self.name, 1300, n_inputs=self.n_inputs, noise_sd=0.1**0.5, random_state=rng
        )
        return X, y, 300


@dataclass(frozen=True, eq=False)
class Shuffled:
    """Random splits of a table: 70% train, but at most `max_rows`, and at most 2,000 test."""

    name: str
    X: Matrix
    y: Vector
    max_rows: int = 800

    def draw(self, rng: np.random.Generator) -> tuple[Matrix, Vector, int]:
        """Shuffled rows, and how many of them train."""
        n_train = min(self.max_rows, int(TRAIN_SHARE * len(self.y)))
        rows = rng.permutation(len(self.y))[: n_train + MAX_TEST_ROWS]
        return self.X[rows], self.y[rows], n_train


def trial(
    estimator: BaseEstimator, problem: Simulated | Shuffled, seed: int, replication: int
) -> dict[str, Any]:
    """The test loss (MSE, or log loss for a classifier) and the processor seconds of the fit.

    A regressor with intervals also reports their coverage, and the inputs that it kept.
    """
    data_rng, model_rng = np.random.default_rng([seed, replication]).spawn(2)
    X, y, n = problem.draw(data_rng)
    X = StandardScaler().fit(X[:n]).transform(X)
    model, model_seed = clone(estimator), int(model_rng.integers(2**31 - 1))
    model.set_params(**{key: model_seed for key in model.get_params() if "random_state" in key})
    classifies = is_classifier(model)
    level, unit = (0, 1) if classifies else (y[:n].mean(), y[:n].std() or 1.0)

    start = time.process_time()
    model.fit(X[:n], y[:n] if classifies else (y[:n] - level) / unit)
    row: dict[str, Any] = {"seconds": round(time.process_time() - start, 4)}
    row |= {"n_train": n, "n_test": len(y) - n, "n_inputs": X.shape[1]}
    if classifies:
        truth = y[n:, None] == np.asarray(model.classes_)
        chances = (model.predict_proba(X[n:]) * truth).sum(axis=1)
        return row | {"loss": float(-np.log(np.maximum(chances, 1e-15)).mean())}

    row["loss"] = float(np.mean((level + unit * model.predict(X[n:]) - y[n:]) ** 2))
    if hasattr(model, "predict_interval"):
        lower, upper = model.predict_interval(X[n:], coverage=COVERAGE).T
        standard = (y[n:] - level) / unit
        row["coverage"] = float(np.mean((lower <= standard) & (standard <= upper)))
        row["kept"] = " ".join(f"x{i + 1}" for i in np.flatnonzero(model.support_))
        row |= {"n_rounds": model.n_rounds_, "n_directions": model.n_directions_}
    return row
