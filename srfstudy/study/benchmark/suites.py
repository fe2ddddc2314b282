"""Which problems the benchmark runs on, and running them."""

import os
from collections.abc import Mapping, Sequence

import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy.adaptive.estimators import AdaptiveSRFRegressor
from srfstudy.datasets.benchmark_tables import Table, bundled_class_tables, read_tables
from srfstudy.datasets.real import DATASETS
from srfstudy.datasets.simulations import MODELS
from srfstudy.study.benchmark.trial import FRIEDMAN, Shuffled, Simulated, trial
from srfstudy.study.paper.evaluation import available_datasets
from srfstudy.study.run import Run
from srfstudy.study.tasks import Task

# The defaults were chosen on the first group. Tune nothing on the second.
DEVELOPMENT = (
    "ailerons", "communities", "concrete", "diabetes", "energy", "kin8nm", "naval", "pol",
    "power_plant", "puma32h", "space_ga", "tecator",
)  # fmt: skip
CONFIRMATION = ("airfoil", "bank32nh", "cpu_act", "elevators", "protein", "wine_red", "yacht")
CLASS_TABLES = ("ionosphere", "phoneme", "sonar", "spambase", "vehicle", "wdbc")


def simulations(n_inputs: int) -> list[Simulated]:
    """Models (a) to (d) among `n_inputs` inputs, and Friedman 1 among its usual ten."""
    return [*(Simulated(name, n_inputs) for name in MODELS), Simulated(FRIEDMAN, 10)]


def regression_tables(run: Run, max_rows: int) -> list[Shuffled]:
    """The tables in the folder ``SRFSTUDY_TABLES``, or else the paper's that can be had."""
    if folder := os.environ.get("SRFSTUDY_TABLES"):
        return _splits(run, read_tables(folder), max_rows)
    found = available_datasets(run, DATASETS).items()
    tables = [Table(name, data.X.to_numpy(), data.y.to_numpy()) for name, data in found]
    return _splits(run, tables, max_rows)


def class_tables(run: Run, max_rows: int) -> list[Shuffled]:
    """The tables in the folder ``SRFSTUDY_CLASSES``, or else two from scikit-learn."""
    folder = os.environ.get("SRFSTUDY_CLASSES")
    tables = read_tables(folder, classes=True) if folder else bundled_class_tables()
    return _splits(run, tables, max_rows)


def compete(
    run: Run,
    methods: Mapping[str, BaseEstimator],
    problems: Sequence[Simulated | Shuffled],
    replications: int,
    seed: int,
) -> pd.DataFrame:
    """A row for each problem, replication and method; all methods see the same rows."""
    if replications < 1 or seed < 0:
        raise ValueError(f"Need replications >= 1 and seed >= 0, not {replications} and {seed}.")
    run.record(seeds=[seed])
    return run.compute(
        [
            Task(
                trial,
                {"estimator": method, "problem": problem, "seed": seed, "replication": replication},
                {"problem": problem.name, "method": name, "replication": replication},
            )
            for problem in problems
            for replication in range(replications)
            for name, method in methods.items()
        ]
    )


def ablations(ingredients: Sequence[str]) -> dict[str, BaseEstimator]:
    """The whole method, under the name "nothing", and the method without each ingredient."""
    partial = {name: AdaptiveSRFRegressor(without=(name,)) for name in ingredients}
    return {"nothing": AdaptiveSRFRegressor(), **partial}


def _splits(run: Run, tables: Sequence[Table], max_rows: int) -> list[Shuffled]:
    if max_rows < 10:
        raise ValueError(f"max_rows must be at least 10, not {max_rows}.")
    run.record(data_checksums={table.name: table.checksum for table in tables})
    return [Shuffled(table.name, table.X, table.y, max_rows) for table in tables]
