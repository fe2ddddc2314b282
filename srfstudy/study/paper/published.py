"""The figures that the paper prints, from ``data/published``."""

import pandas as pd

from srfstudy.paths import PUBLISHED

METRICS = {"mse": "MSE", "scaled_mse": "Scaled-MSE"}
DATASET_TITLES = {
    "abalone": "Abalone",
    "boston": "Boston",
    "wine": "Wine",
    "mpg": "MPG",
    "song": "Song",
}


def title_of(problem: str) -> str:
    """How a model or data set is named in a report."""
    return f"({problem})" if len(problem) == 1 else DATASET_TITLES.get(problem, problem)


def published_errors(metric: str) -> pd.DataFrame:
    """Tables 1 and 2 in one: a row a method, and a column a model or data set."""
    tables = [
        pd.read_csv(PUBLISHED / file).pivot(index="method", columns=column, values=metric)
        for file, column in [("table1.csv", "model"), ("table2.csv", "dataset")]
    ]
    return pd.concat(tables, axis=1)


def stated_percent(figure: str) -> int:
    """A percentage from the paper's text."""
    return int(pd.read_csv(PUBLISHED / "statements.csv", index_col="figure")["percent"][figure])


def named_variables(dataset: str, standing: str = "leading") -> list[str]:
    """The inputs of a data set that the paper calls ``"leading"`` or ``"moderate"``."""
    named = pd.read_csv(PUBLISHED / "named_variables.csv")
    return list(named["variable"][(named["dataset"] == dataset) & (named["standing"] == standing)])
