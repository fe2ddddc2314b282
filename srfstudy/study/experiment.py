"""An experiment: methods by problems by replications."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy.study.replication import Probe, Problem, replicate
from srfstudy.study.run import Run
from srfstudy.study.tasks import Task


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
