"""Every file of a request, read and checked before any fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from srfstudy._numerics.arrays import Vector
from srfstudy.analyze import series
from srfstudy.analyze.reading.new_rows import NewRows, requested_rows
from srfstudy.analyze.reading.table import UserTable, load_table
from srfstudy.analyze.request import Request, TableError, quote


@dataclass(frozen=True)
class Prepared:
    """The table, the rows of ``--predict``, the blocks of ``--time``, and ``--inputs``.

    `warnings` say that the table looks like a series, if it does and there is no ``--time``.
    """

    table: UserTable
    new_rows: NewRows | None
    blocks: Vector | None
    distributions: dict[str, Any] | None
    correlation: Any
    warnings: list[str]


def prepare(request: Request) -> Prepared:
    """Read the files, or raise `TableError`."""
    table = load_table(request)
    new_rows = requested_rows(request, table.reading) if request.predict else None
    if new_rows and request.exposure:
        require_exposure(new_rows, table.reading)
    blocks = None if table.time is None else series.forward_blocks(table.time)
    distributions, correlation, warnings = None, None, []
    if request.inputs:
        from srfstudy.analyze.distributions import read_inputs  # Seconds to import.

        distributions, correlation = read_inputs(request.inputs, table)
    if not (request.time or request.sensitivity) and (time := series.likely_time(table.X, table.y)):
        warnings.append(
            f"The table looks like a series in {quote(time)}. Random folds fill gaps between known "
            "rows, so their scores and intervals are too good for a forecast. To score one, give "
            f"--time {quote(time)}."
        )
    return Prepared(table, new_rows, blocks, distributions, correlation, warnings)


def require_exposure(new: NewRows, reading: Mapping[str, Any]) -> None:
    """Refuse to predict counts for rows whose exposure is unknown."""
    if new.weights is None:
        raise TableError(
            f"The new rows have no column {quote(reading['weights'][0]['name'])}, the exposure. "
            "Add it; an exposure of 1 gives rates."
        )
