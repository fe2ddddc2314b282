"""New rows, read as the training file was, from plain values that a saved model can hold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd

from srfstudy.analyze.reading import dates, values
from srfstudy.analyze.reading.cells import Column, ColumnType, Grid
from srfstudy.analyze.reading.files import about, frame_cells, read_grid
from srfstudy.analyze.reading.inspection import check_weights
from srfstudy.analyze.reading.text import count_named, find_column
from srfstudy.analyze.request import SPELLING, Request, TableError, quote, spelling


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows of a prediction file, indexed by their numbers."""

    X: pd.DataFrame  # The training table's inputs, in its order and types.
    time: pd.Series | None  # If the training file and this one have the column.
    weights: pd.Series | None  # Or the exposure, likewise.
    notes: list[str]  # What was assumed in reading the file, a sentence each.


def read_new_rows(file: str | Path, reading: Mapping[str, Any], **options: Any) -> NewRows:
    """Read a file by the training table's `reading`. A fault is a `TableError`.

    The `options` are file options of `Request`. Those that are None or empty are not given.
    """
    request, path, inputs = _request(reading, options), Path(file), reading["inputs"]
    wanted = [name for c in inputs for name in c.get("parts", {}).values() or [c["name"]]]
    labels = {label for column in inputs for label in column.get("labels", ())}
    separator = Request(**reading["options"]).separator
    with about(quote(path.name)):
        return _read(read_grid(path, request, wanted, labels, separator), reading)


def read_frame(frame: Any, reading: Mapping[str, Any], **options: Any) -> NewRows:
    """As `read_new_rows`, for a pandas or polars frame. Every row is data, numbered from 0."""
    if not isinstance(frame, pd.DataFrame):
        frame = nw.from_native(frame, eager_only=True).to_pandas()
    with about("The frame"):
        table = frame_cells(frame)
        if table.empty:
            raise TableError("it is empty.")
        return _read(Grid(_request(reading, options), table=table), reading)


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


def _read(grid: Grid, reading: Mapping[str, Any]) -> NewRows:
    def optional(role: str) -> pd.Series | None:
        present = [c for c in reading[role] if count_named(grid.table.columns, [c["name"]])]
        return _read_column(grid, **present[0]) if present else None

    X = pd.DataFrame({column["name"]: _read_column(grid, **column) for column in reading["inputs"]})
    time, weights = optional("time"), optional("weights")
    if weights is not None:
        check_weights(weights)
    return NewRows(X, time, weights, list(grid.notes))


def _read_column(grid: Grid, name: str, **fields: Any) -> pd.Series:
    trained, names = ColumnType(**fields), grid.table.columns
    if trained.parts:
        parts = {}
        for part, source in trained.parts.items():
            column = Column(find_column(source, names, "for the date"), grid)
            _, parts[part] = values.read(column, values.infer(column))
        return dates.join(parts).rename(name)
    column = Column(find_column(name, names, "to predict from"), grid, trained)
    if 2 * column.n_missing > len(column.cells):
        share = f"{column.n_missing:,} of {len(column.cells):,} cells are empty"
        column.note(f"{share}. Expect larger errors there than the report gives.")
    read = values.read(column, trained.kind)[1].rename(name)
    if not trained.span:
        return read
    codes = values.far_codes(read, grid.notes, grid.request.not_na, trained.span)
    return read.mask(read.isin(codes))
