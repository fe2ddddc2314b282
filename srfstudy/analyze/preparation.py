"""Every file of a request, read and checked before any fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from srfstudy.analyze import series
from srfstudy.analyze.reading.new_rows import NewRows, requested_rows
from srfstudy.analyze.reading.table import load_table
from srfstudy.analyze.request import Request, TableError, option, quote

_COPY = 0.995  # The rank correlation of an input that is the target in other units.


class Prepared:
    """The table, the rows to predict, a simulator's inputs, and `warnings` of the target's copies.

    A fault in any file is a `TableError`.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.table = table = load_table(request)
        self.new_rows: NewRows | None = None
        self.distributions: dict[str, Any] | None = None
        self.correlation: pd.DataFrame | None = None
        if request.predict:
            self.new_rows = requested_rows(request, table.reading)
            require_exposure(self.new_rows, table.reading, is_counts=bool(request.exposure))
        if table.time is not None:
            series.forward_blocks(table.time)  # It refuses too few times.
        if request.bounds:
            _check_bounds(table.y, *request.bounds)
        if request.inputs:
            from srfstudy.analyze.simulator import read_inputs  # Seconds to import.

            self.distributions, self.correlation = read_inputs(request.inputs, table)
        time = None if table.time is None else table.time.name
        self.warnings = [
            f"{quote(name)} is all but a copy of {quote(str(table.y.name))}. If it is worked out "
            "from it, or known only afterwards, the scores mean nothing: give it to "
            f"{option('drop')}."
            for name in table.X
            if name != time and not request.sensitivity and _is_copy(table.X[name], table.y)
        ]


def require_exposure(new: NewRows, reading: Mapping[str, Any], *, is_counts: bool) -> None:
    """Refuse to predict counts for rows whose exposure is unknown."""
    if is_counts and new.weights is None:
        raise TableError(
            f"The new rows have no column {quote(reading['weights'][0]['name'])}, the exposure. "
            "Add it; an exposure of 1 gives rates."
        )


def _check_bounds(y: pd.Series, low: float | None, high: float | None) -> None:
    name = quote(str(y.name))
    if y.dtype != float:
        raise TableError(f"{option('bounds')} needs a quantity, and {name} holds classes.")
    if len(beyond := y[y != y.clip(low, high)]):
        raise TableError(
            f"{name} is {beyond.iloc[0]:g} in row {beyond.index[0]}, beyond {option('bounds')}."
        )


def _is_copy(values: pd.Series, y: pd.Series) -> bool:
    """Whether a column alone gives the target: its order, or its class."""
    values, y = values[values.notna()], y[values.notna()]
    if y.nunique() < 2 or values.nunique() < 2 or len(y) < 10:
        return False
    if values.dtype == object:
        pairs = pd.DataFrame({"values": values, "y": y}).drop_duplicates()
        return len(pairs) == values.nunique() <= len(y) / 3
    if y.dtype == float:
        return abs(np.corrcoef(values.rank(), y.rank())[0, 1]) > _COPY
    spans = values.groupby(y.to_numpy()).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool((spans[1:, 0] > spans[:-1, 1]).all())
