"""New rows, read as the training file was, from plain values that a saved model can hold."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from srfstudy.analyze.reading.cells import find_column, to_cells
from srfstudy.analyze.reading.columns import Columns, ColumnType
from srfstudy.analyze.reading.files import about, read_grid
from srfstudy.analyze.reading.rows import check_weights
from srfstudy.analyze.request import Request, TableError

# The options that hold for all of a user's files. Each column keeps its own decimal mark.
_KEPT = ("sep", "encoding", "na", "not_na", "date_format")


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows of a prediction file.

    Attributes
    ----------
    X : DataFrame
        The training table's inputs, in its order and types, indexed by the rows' numbers.
    time, weights : Series or None
        The time, and the weight or exposure, if the training file and this one have the column.
    notes : list of str
        What was assumed in reading the file, a sentence each.
    """

    X: pd.DataFrame
    time: pd.Series | None
    weights: pd.Series | None
    notes: list[str]


def describe(
    request: Request,
    inputs: dict[str, ColumnType],
    time: dict[str, ColumnType],
    weights: dict[str, ColumnType],
) -> dict[str, Any]:
    """How a file was read, as JSON holds it. A later release may add keys, with defaults."""
    options = {name: getattr(request, name) for name in _KEPT}
    return {
        "options": {k: list(v) if isinstance(v, tuple) else v for k, v in options.items()},
        **{
            role: [
                {"name": name, **asdict(column), "labels": list(column.labels)}
                for name, column in columns.items()
            ]
            for role, columns in {"inputs": inputs, "time": time, "weights": weights}.items()
        },
    }


def read_new_rows(file: str | Path, reading: Mapping[str, Any], **options: Any) -> NewRows:
    """Read a prediction file without the training file.

    Parameters
    ----------
    file : str or Path
        A CSV, TSV, xlsx or Parquet file.
    reading : dict
        The training table's `reading`.
    **options
        File options of `Request` for this file. Those that are None or empty are not given.

    Raises
    ------
    TableError
        With the file's name, the cause and the fix, on one line.
    """
    trained = Request(**reading["options"])
    given = Request(**{name: value for name, value in options.items() if value})
    request = replace(
        given,
        encoding=options.get("encoding") or trained.encoding,
        na=[*given.na, *trained.na],
        not_na=[*given.not_na, *trained.not_na],
        date_format=given.date_format or trained.date_format,
    )
    wanted = [column["name"] for column in reading["inputs"]]
    labels = {label for column in reading["inputs"] for label in column.get("labels", ())}
    path = Path(file)
    with about(path):
        grid = read_grid(path, request, wanted, trained.separator)
        cells = to_cells(grid, request, wanted, labels)
        names, reader = list(cells), Columns(cells, grid, request)

        def read(name: str, **column: Any) -> pd.Series:
            found = find_column(name, names, "to predict from")
            return reader.read_as(found, ColumnType(**column)).rename(name)

        def optional(role: str) -> pd.Series | None:
            folded = {name.casefold() for name in names}
            return next((read(**c) for c in reading[role] if c["name"].casefold() in folded), None)

        X = pd.DataFrame({column["name"]: read(**column) for column in reading["inputs"]})
        weights = optional("weights")
        if weights is not None:
            check_weights(weights)
        return NewRows(X, optional("time"), weights, reader.notes)


def requested_rows(request: Request, reading: Mapping[str, Any]) -> NewRows:
    """The rows of ``request.predict``, with errors that name the options for that file."""
    try:
        rows = read_new_rows(
            request.predict,
            reading,
            sheet=request.predict_sheet,
            skip_rows=request.predict_skip_rows,
        )
    except TableError as error:
        message = str(error).replace("--skip-rows", "--predict-skip-rows")
        message = message.replace(" or --skip-footer for a footer", "")
        raise TableError(message.replace("--sheet", "--predict-sheet")) from error
    return replace(rows, notes=[note.replace("--sheet", "--predict-sheet") for note in rows.notes])
