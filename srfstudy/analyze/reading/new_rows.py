"""New rows, read as the training file was, from plain values that a saved model can hold."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd

from srfstudy.analyze.reading import dates, values
from srfstudy.analyze.reading.cells import Grid, find_column, to_cells
from srfstudy.analyze.reading.column import ColumnType, Notes, columns_of
from srfstudy.analyze.reading.files import about, frame_cells, read_grid
from srfstudy.analyze.reading.rows import check_weights
from srfstudy.analyze.reading.text import name_key
from srfstudy.analyze.request import SPELLING, Request, TableError, quote, spelling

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
    reading: dict[str, Any] = {"options": {name: getattr(request, name) for name in _KEPT}}
    for role, columns in {"inputs": inputs, "time": time, "weights": weights}.items():
        reading[role] = [{"name": name, **asdict(column)} for name, column in columns.items()]
    return json.loads(json.dumps(reading))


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
    request, path, inputs = _request(reading, options), Path(file), reading["inputs"]
    wanted = [name for c in inputs for name in c.get("parts", {}).values() or [c["name"]]]
    labels = {label for column in inputs for label in column.get("labels", ())}
    with about(quote(path.name)):
        grid = read_grid(path, request, wanted, Request(**reading["options"]).separator)
        return _read(to_cells(grid, request, wanted, labels), grid, request, reading)


def read_frame(frame: Any, reading: Mapping[str, Any], **options: Any) -> NewRows:
    """As `read_new_rows`, for a pandas or polars frame. Every row is data, numbered from 0."""
    if not isinstance(frame, pd.DataFrame):
        frame = nw.from_native(frame, eager_only=True).to_pandas()
    with about("The frame"):
        cells = pd.DataFrame(frame_cells(frame), dtype=object)
        if cells.empty:
            raise TableError("it is empty.")
        return _read(cells, Grid("frame"), _request(reading, options), reading)


def requested_rows(request: Request, reading: Mapping[str, Any]) -> NewRows:
    """The rows of ``request.predict``, with messages that name the options for that file."""
    own = {"sheet": request.predict_sheet, "skip_rows": request.predict_skip_rows}
    spell = SPELLING.get()
    with spelling(lambda name: spell(f"predict_{name}" if name in own else name)):
        return read_new_rows(request.predict, reading, **own)


def _request(reading: Mapping[str, Any], options: Mapping[str, Any]) -> Request:
    trained = Request(**reading["options"])
    given = Request(**{name: value for name, value in options.items() if value})
    return replace(
        given,
        encoding=options.get("encoding") or trained.encoding,
        na=[*given.na, *trained.na],
        not_na=[*given.not_na, *trained.not_na],
        date_format=given.date_format or trained.date_format,
    )


def _read(cells: pd.DataFrame, grid: Grid, request: Request, reading: Mapping[str, Any]) -> NewRows:
    notes = Notes()
    columns = columns_of(cells, grid, request, notes)

    def read(name: str, **fields: Any) -> pd.Series:
        trained = ColumnType(**fields)
        if trained.parts:
            return dates.join({part: read_part(n) for part, n in trained.parts.items()}).rename(
                name
            )
        column = replace(columns[find_column(name, [*columns], "to predict from")], trained=trained)
        if 2 * column.n_missing > len(cells):
            share = f"{column.n_missing:,} of {len(cells):,} cells are empty"
            column.note(f"{share}. Expect larger errors there than the report gives.")
        found = values.read(column, trained.kind)[1].rename(name)
        if trained.span:
            return values.without_codes(found, notes, request.not_na, trained.span)
        return found

    def read_part(name: str) -> pd.Series:
        column = columns[find_column(name, [*columns], "for the date")]
        return values.read(column, values.infer(column))[1]

    def optional(role: str) -> pd.Series | None:
        keys = set(map(name_key, columns))
        return next((read(**c) for c in reading[role] if name_key(c["name"]) in keys), None)

    X = pd.DataFrame({column["name"]: read(**column) for column in reading["inputs"]})
    time, weights = optional("time"), optional("weights")
    if weights is not None:
        check_weights(weights)
    return NewRows(X, time, weights, grid.notes + notes.sentences())
