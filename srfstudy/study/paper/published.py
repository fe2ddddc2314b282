"""The figures that the paper prints, from ``data/published``."""

import pandas as pd

from srfstudy.datasets import DATASETS, FUNCTIONS
from srfstudy.paths import PUBLISHED

METRICS = {"mse": "MSE", "scaled_mse": "Scaled-MSE"}


def title_of(problem: str) -> str:
    """How a model, data set or test function is named in a report."""
    if problem in FUNCTIONS:
        return FUNCTIONS[problem].title
    if problem in DATASETS:
        return "MPG" if problem == "mpg" else problem.capitalize()
    return f"({problem})" if len(problem) == 1 else problem


def published_errors(metric: str) -> pd.DataFrame:
    """Tables 1 and 2 in one: a row a method, and a column a model or data set."""
    tables = [
        pd.read_csv(PUBLISHED / file).pivot(index="method", columns=column, values=metric)
        for file, column in [("table1.csv", "model"), ("table2.csv", "dataset")]
    ]
    return pd.concat(tables, axis=1)


def named_variables(dataset: str, standing: str = "leading") -> list[str]:
    """The inputs of a data set that the paper calls ``"leading"`` or ``"moderate"``."""
    named = pd.read_csv(PUBLISHED / "named_variables.csv")
    return list(named["variable"][(named["dataset"] == dataset) & (named["standing"] == standing)])
