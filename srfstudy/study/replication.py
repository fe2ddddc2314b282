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
    """The mean squared error.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
        The targets, and their predictions.

    Returns
    -------
    float
        The mean of ``(predicted - y) ** 2``.
    """
    return float(np.mean((predicted - y) ** 2))


def scaled_mse(y: Vector, predicted: Vector) -> float:
    """The paper's Scaled-MSE, which despite its name is a root of relative errors.

    Parameters
    ----------
    y, predicted : ndarray of shape (n_samples,)
        The targets, and their predictions.

    Returns
    -------
    float
        The root mean square of ``(predicted - y) / (y / 2)``, over the rows where y is not zero.
        Predicting zero scores exactly 2.
    """
    defined = y != 0
    if not defined.any():
        return float("nan")
    return float(2 * np.sqrt(np.mean((predicted[defined] / y[defined] - 1) ** 2)))


class Split(NamedTuple):
    """Training and test data.

    Parameters
    ----------
    X_train : ndarray of shape (n_train, n_inputs)
        The inputs that a model is fitted to.
    y_train : ndarray of shape (n_train,)
        Their targets.
    X_test : ndarray of shape (n_test, n_inputs)
        The inputs that it is scored on.
    y_test : ndarray of shape (n_test,)
        Their targets.
    """

    X_train: Matrix
    y_train: Vector
    X_test: Matrix
    y_test: Vector

    @classmethod
    def after(cls, n_train: int, X: Matrix, y: Vector) -> "Split":
        """Cut rows in two.

        Parameters
        ----------
        n_train : int
            The number of training rows.
        X : ndarray of shape (n_samples, n_inputs)
            The inputs.
        y : ndarray of shape (n_samples,)
            The targets.

        Returns
        -------
        Split
            The first `n_train` rows train, and the others test.
        """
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
        """Draw one replication's data.

        Parameters
        ----------
        rng : numpy.random.Generator
            The only source of randomness to use.

        Returns
        -------
        Split
            Training and test rows.
        """
        raise NotImplementedError

    def start(self, seed: int, replication: int) -> tuple[Split, int, np.random.Generator]:
        """Derive all that is random in one replication.

        Parameters
        ----------
        seed : int
            The study's.
        replication : int
            Counted from 0.

        Returns
        -------
        split : Split
            The data, which every method gets.
        model_seed : int
            For each ``random_state`` of a model.
        probe_rng : numpy.random.Generator
            For a probe of the fitted model.
        """
        return draw_from(self, stream(seed, replication, repr(sorted(self.labels.items()))))

    def assess(self, model: BaseEstimator, split: Split) -> Row | list[Row]:
        """Fit a model and score it.

        Parameters
        ----------
        model : estimator
            Seeded, and not yet fitted.
        split : Split
            The replication's data.

        Returns
        -------
        dict or list of dict
            One row of results, or several. Here: ``mse``, ``scaled_mse``, ``n_train``, ``n_test``,
            ``n_zero_targets``, and the processor ``seconds`` of fitting and predicting.
        """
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
    """Make the random generator of one replication.

    Parameters
    ----------
    seed : int
        The study's.
    replication : int
        Counted from 0.
    key : str, optional
        Names the problem, so that each has its own data.

    Returns
    -------
    numpy.random.Generator
        The same in every process, and independent of that of any other arguments.
    """
    problem = [zlib.crc32(key.encode())] if key else []
    return np.random.default_rng([seed, *problem, replication])


def draw_from(problem: Problem, rng: np.random.Generator) -> tuple[Split, int, np.random.Generator]:
    """What `Problem.start` returns, from three independent children of `rng`."""
    data_rng, model_rng, probe_rng = rng.spawn(3)
    return problem.draw(data_rng), int(model_rng.integers(2**31 - 1)), probe_rng


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Time a call.

    Parameters
    ----------
    call : callable
        Should use one thread, since only this thread's time is counted.
    *arguments
        Passed to `call`.

    Returns
    -------
    result : object
        What `call` returned.
    seconds : float
        The processor time that it took.
    """
    start = time.thread_time()
    result = call(*arguments)
    return result, round(time.thread_time() - start, 4)


def seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """A clone of `estimator` with every ``random_state`` set, those of its parts too."""
    model = clone(estimator)
    model.set_params(**{key: seed for key in model.get_params() if "random_state" in key})
    return model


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
    split, model_seed, probe_rng = problem.start(seed, replication)
    model = seeded(estimator, model_seed)
    scores = problem.assess(model, split)
    details = {"details": probe(model, split, probe_rng)} if probe else {}
    return [row | details for row in ([scores] if isinstance(scores, dict) else scores)]


class Entrant(NamedTuple):
    """An estimator with the columns that identify its rows.

    Parameters
    ----------
    labels : dict
        The columns, among them ``"method"``.
    estimator : estimator
        A scikit-learn regressor or classifier.
    probe : callable, optional
        ``probe(model, split, rng)`` reads a dictionary off each fit, for the column ``details``.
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
    return run.compute(comparison_tasks(run, methods, problems, replications, seed))


def comparison_tasks(
    run: Run,
    methods: Mapping[str, BaseEstimator] | Sequence[Entrant],
    problems: Sequence[Problem],
    replications: int,
    seed: int,
) -> list[Task]:
    """List the tasks of `compare`, so that several comparisons can share one `Run.compute`.

    No worker then waits for the slowest fit of each comparison.

    Parameters
    ----------
    run : Run
        It records the seed.
    methods : dict of estimators by name, or sequence of Entrant
        As in `compare`.
    problems : sequence of Problem
        As in `compare`.
    replications, seed : int
        As in `compare`.

    Returns
    -------
    list of Task
        One for each problem, replication and method, in that order.
    """
    if replications < 1 or seed < 0:
        raise ValueError(f"Need replications >= 1 and seed >= 0, not {replications} and {seed}.")
    if not (methods and problems):
        raise ValueError("Nothing to evaluate: no problem was chosen, or no method can run.")
    for problem in problems:
        if not isinstance(problem, Problem):
            raise TypeError(f"{type(problem).__name__} must subclass srfstudy.study.Problem.")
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
    return tasks
