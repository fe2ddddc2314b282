"""Which problems the benchmark runs on."""

import os
from collections.abc import Sequence

from srfstudy.datasets.benchmark_tables import Table, bundled_class_tables, read_tables
from srfstudy.datasets.real import DATASETS
from srfstudy.datasets.simulations import MODELS
from srfstudy.study.benchmark.problems import FRIEDMAN, Shuffled, Simulated
from srfstudy.study.paper.evaluation import available_datasets
from srfstudy.study.run import Run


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


def _splits(run: Run, tables: Sequence[Table], max_rows: int) -> list[Shuffled]:
    if max_rows < 10:
        raise ValueError(f"max_rows must be at least 10, not {max_rows}.")
    run.record(data_checksums={table.name: table.checksum for table in tables})
    return [Shuffled(table.name, table.X, table.y, max_rows) for table in tables]
