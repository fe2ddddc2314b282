"""Time, memory and error of the estimators, and of `select_inputs`, as the rows grow."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from scipy.special import ndtr, rel_entr
from sklearn.base import BaseEstimator, is_classifier
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.sensitivity.regressor import SensitivityRFERegressor
from srfstudy.srf import SRFRegressor, WeightedSRFClassifier, select_inputs
from srfstudy.study.backends import map_unordered
from srfstudy.study.replication import mse, timed
from srfstudy.study.tasks import Row

N_ACTIVE = 5  # Friedman 1 uses its first five inputs.
TEST_ROWS_A_ROW = 0.2
SAMPLING_SECONDS = 0.01


class _Sample(NamedTuple):
    X: Matrix
    y: Vector
    X_test: Matrix
    truth: Vector  # The noise-free function at the test rows.
    median: float  # Of the largest sample's targets. It parts the two classes.


Trial = Callable[[_Sample], tuple[float, float]]  # Gives the seconds and the error.


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """A list whose one item follows the most resident bytes of this process, as sampled."""
    process = psutil.Process()
    finished = threading.Event()
    peak = [process.memory_info().rss]

    def sample() -> None:
        while not finished.wait(SAMPLING_SECONDS):
            peak[0] = max(peak[0], process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        finished.set()
        sampler.join()


def many_rows(
    rows: Sequence[int], *, n_inputs: int, n_directions: int, seed: int, jobs: int = 1
) -> pd.DataFrame:
    """A row for each estimator and number of `rows` of Friedman 1 with unit noise, on one thread.

    ``error`` is the MSE against the noise-free function. A classifier predicts whether the noisy
    target is above its median, and its error is the Kullback-Leibler divergence from the true
    probabilities. That of `select_inputs` counts the inputs that it gets wrong. All sizes share the
    test rows.

    Parameters
    ----------
    rows : sequence of int
        The numbers of training rows.
    n_inputs : int
        Of which five matter.
    n_directions : int
        Of SRF.
    seed : int
        Of the data and the models.
    jobs : int, default=1
        How many estimators are timed at once, each in a process of its own.

    Returns
    -------
    DataFrame
        The ``estimator``, ``n_rows``, processor ``seconds``, peak ``gigabytes`` and ``error``.
    """
    models = [
        SRFRegressor(n_directions=n_directions, random_state=seed),
        WeightedSRFClassifier(random_state=seed),
        SensitivityRFERegressor(random_state=seed),
        AdaptiveSRFRegressor(random_state=seed),
        AdaptiveSRFClassifier(random_state=seed),
    ]
    trials: dict[str, Trial] = {type(model).__name__: partial(_fit, model) for model in models}
    trials["select_inputs"] = partial(_select, seed)
    sizes = sorted(rows)
    calls = [(name, trial, sizes, n_inputs, seed) for name, trial in trials.items()]
    by_name = dict(map_unordered(_at_each_size, calls, jobs))
    return pd.DataFrame(row for name in trials for row in by_name[name])


def _at_each_size(
    name: str, trial: Trial, sizes: list[int], n_inputs: int, seed: int
) -> tuple[str, list[Row]]:
    n_test = round(TEST_ROWS_A_ROW * sizes[-1])
    X, truth = make_friedman1(n_test + sizes[-1], n_inputs, random_state=seed)
    y = truth + np.random.default_rng(seed).standard_normal(len(truth))
    median = np.median(y[n_test:])

    def sample_of(n_rows: int) -> _Sample:
        train = slice(n_test, n_test + n_rows)
        return _Sample(X[train], y[train], X[:n_test], truth[:n_test], median)

    results = []
    with threadpool_limits(1):
        trial(sample_of(sizes[0]))  # Loads the compiled loops.
        for n_rows in sizes:
            with peak_memory() as peak:
                seconds, error = trial(sample_of(n_rows))
            measured = {"seconds": seconds, "gigabytes": peak[0] / 1e9, "error": error}
            results.append({"estimator": name, "n_rows": n_rows, **measured})
    return name, results


def _fit(model: BaseEstimator, sample: _Sample) -> tuple[float, float]:
    if not is_classifier(model):
        _, seconds = timed(model.fit, sample.X, sample.y)
        return seconds, mse(sample.truth, model.predict(sample.X_test))
    _, seconds = timed(model.fit, sample.X, sample.y > sample.median)
    chances = ndtr(np.outer(sample.truth - sample.median, [-1, 1]))
    return seconds, rel_entr(chances, model.predict_proba(sample.X_test)).sum(axis=1).mean()


def _select(seed: int, sample: _Sample) -> tuple[float, float]:
    found, seconds = timed(partial(select_inputs, random_state=seed), sample.X, sample.y)
    is_active = np.arange(len(found)) < N_ACTIVE
    return seconds, np.sum(found["selected"] != is_active)
