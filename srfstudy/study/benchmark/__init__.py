"""The benchmark of adaptive SRF against untuned peers."""

from srfstudy.study.benchmark.arena import arena_splits
from srfstudy.study.benchmark.entrants import DefaultCatBoost, classifiers, regressors
from srfstudy.study.benchmark.problems import class_tables, regression_tables, simulations
from srfstudy.study.benchmark.rows import RealRows

__all__ = [
    "DefaultCatBoost", "RealRows", "arena_splits", "class_tables", "classifiers",
    "regression_tables", "regressors", "simulations",
]  # fmt: skip
