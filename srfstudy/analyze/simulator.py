"""``--sensitivity``: the surrogate's account of a table of simulator runs."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd

from srfstudy.analyze.reading.table import UserTable
from srfstudy.analyze.request import option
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
    failed = table.failed.dropna()
    runs, y = pd.concat([table.X, failed]), [*table.y, *table.failed_y[failed.index]]
    # The warnings belong in the report, not on the terminal.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = Surrogate(distributions, correlation, seed).fit(runs, y)
        indices, output = model.sensitivity(), model.output_summary()
        doubts = [str(w.message) for w in caught if issubclass(w.category, UserWarning)]
        indices.insert(3, "derivative", float("nan"))
        if all(table.X.dtypes == "float64"):  # Only weighted features give slopes, and no label's.
            features = SensitivityRFERegressor(distributions=distributions, random_state=seed)
            indices["derivative"] = features.fit(table.X, table.y).sensitivity()["derivative"]
    doubts = [text.replace("Give distributions", f"Give {option('inputs')}") for text in doubts]
    is_correlated = bool(model.correlation_.ne(0).sum().max() > 1)
    indices = indices.sort_values("shapley" if is_correlated else "total", ascending=False)
    indices = indices.reset_index(names="column")
    return Sensitivity(indices, output, model.relative_error_, is_correlated, doubts)
