"""``--sensitivity``: the surrogate's account of a table of simulator runs."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd

from srfstudy.analyze.reading.table import UserTable
from srfstudy.sensitivity import SensitivityRFERegressor
from srfstudy.surrogate import Surrogate


@dataclass(frozen=True)
class Sensitivity:
    """The indices, the output's statistics, and the surrogate's error and warnings."""

    indices: pd.DataFrame
    output: pd.Series
    relative_error: float
    is_correlated: bool
    doubts: list[str]


def study_runs(
    table: UserTable, distributions: dict[str, Any] | None, correlation: Any, seed: int
) -> Sensitivity:
    """Fit `Surrogate` to the runs, the failed ones included."""
    runs = pd.concat([table.X, table.failed.dropna()])
    # The warnings belong in the report, not on the terminal.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        surrogate = Surrogate(distributions, correlation, seed)
        indices = surrogate.fit(runs, table.y.reindex(runs.index)).sensitivity()
        output = surrogate.output_summary()
        messages = [str(w.message) for w in caught if issubclass(w.category, UserWarning)]
        # Only weighted features give the mean squared slope.
        features = SensitivityRFERegressor(distributions=distributions, random_state=seed)
        indices.insert(3, "derivative", features.fit(table.X, table.y).sensitivity()["derivative"])
    doubts = [
        text.replace("Give distributions", "Give --inputs").replace(
            "Give their correlation", "Give their correlation in --inputs"
        )
        for text in dict.fromkeys(messages)
    ]
    order = "total" if correlation is None else "shapley"
    indices = indices.sort_values(order, ascending=False).reset_index(names="column")
    return Sensitivity(indices, output, surrogate.relative_error_, correlation is not None, doubts)
