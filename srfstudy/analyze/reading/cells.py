"""A file's cells, by row and by column, and the notes on what is assumed about them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from srfstudy.analyze.reading.text import ERRORS, MISSING, Cell, as_code, as_text, listed, tidy
from srfstudy.analyze.request import Request, TableError, quote

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 10_000_000
HEADER_ROWS = 100  # How far down the header is looked for.

Row = tuple[int, list[Cell]]  # With its number in a spreadsheet.
Kind = Literal["number", "date", "boolean", "category"]


def check_size(*, n_bytes: int = 0, n_rows: int = 0, n_columns: int = 0, n_cells: int = 0) -> None:
    """Refuse a table beyond any of the limits."""
    for size, limit, unit in (
        (n_bytes, MAX_BYTES, "bytes, unpacked"),
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_cells, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise TableError(f"it is over the limit of {limit:,} {unit}. Save a part of it.")


class Notes:
    """Sentences in the order of their first mention, each once, with the columns it concerns."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, sentence: str, *names: str) -> None:
        """Note a `sentence` on the named columns, or on the whole table."""
        self._names[sentence] |= dict.fromkeys(names)

    def __iter__(self) -> Iterator[str]:
        for sentence, names in self._names.items():
            yield f"In {listed([*names])}, {sentence}" if names else sentence


@dataclass
class Grid:
    """A file as it is read: its `rows` that are not blank, and the `table` found among them."""

    request: Request
    rows: list[Row] = field(default_factory=list)
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: Notes = field(default_factory=Notes)
    separator: str = ""
    is_parquet: bool = False
    day_zero: str = "1899-12-30"  # From which a spreadsheet counts its dates.
    decimal_marks: str | None = None  # Those that its columns show, once looked for.

    def fill(self, rows: Iterable[list[Cell]]) -> None:
        """Take the rows as they are read, so that a limit stops the reading."""
        n_cells = 0
        for number, row in enumerate(rows, start=1):
            n_cells += len(row)
            check_size(n_rows=len(self.rows), n_columns=len(row), n_cells=n_cells)
            if row.count("") < len(row):
                self.rows.append((number, row))


@dataclass(frozen=True)
class ColumnType:
    """How a column was read. A saved model stores the fields, so a new one needs a default."""

    kind: Kind
    date_format: str = ""  # The format that read the dates, if one did.
    order: str = ""  # Of the day, month and year, such as "dmy", if it mattered.
    decimal: str = ""  # The numbers' decimal mark, if they showed one.
    unit: str = ""
    is_fraction: bool = False  # Whether the numbers lie between -1 and 1.
    labels: Sequence[str] = ()  # Those of new rows are matched to them.
    span: Sequence[float] = ()  # The least and greatest number. A code far from them is a gap.
    last_year: int = 2068  # The latest that two digits may stand for; by default as in C.
    parts: Mapping[str, str] = field(default_factory=dict)  # The columns of a joined date.


class Column:
    """One column of a grid's table. That of new rows has the type that was `trained`."""

    def __init__(self, name: str, grid: Grid, trained: ColumnType | None = None) -> None:
        self.name, self.grid, self.request, self.trained = name, grid, grid.request, trained
        self.cells: list[Cell] = grid.table[name].tolist()

    @cached_property
    def marked(self) -> set[Cell]:
        """The cells that the user's marks for a gap stand for."""
        codes = {as_code(tidy(mark)) for mark in self.request.na}
        return {cell for cell in set(self.cells) if as_code(cell) in codes} if codes else set()

    @cached_property
    def filled(self) -> dict[Cell, None]:
        """The distinct cells that are not missing, in order."""
        # Parquet has a null of its own, so its "NA" is a label.
        usual = set() if self.grid.is_parquet and not self.trained else MISSING
        usual = usual.difference(self.request.not_na, self.trained.labels if self.trained else ())
        gaps = {"", *usual, *self.marked}
        if ERRORS.intersection(gaps, self.cells):
            self.note("a spreadsheet's error cells are read as missing.")
        return dict.fromkeys(cell for cell in self.cells if cell not in gaps)

    @property
    def n_missing(self) -> int:
        """How many cells are not `filled`."""
        return sum(cell not in self.filled for cell in self.cells)

    def series(self, values: Mapping[Cell, Any], dtype: object) -> pd.Series:
        """The column with the `values` of its cells, and gaps for those that have none."""
        # From lists: pandas' cost per call would dominate in a table of 5,000 columns.
        read = [values.get(cell, np.nan) for cell in self.cells]
        return pd.Series(read, self.grid.table.index, dtype, self.name)

    def note(self, sentence: str) -> None:
        """Say what is assumed."""
        self.grid.notes.add(sentence, self.name)

    def refuse(self, cell: Cell, fault: str) -> NoReturn:
        """Stop at the first row that holds `cell`."""
        place = f"row {self.grid.table.index[self.cells.index(cell)]} of column {quote(self.name)}"
        raise TableError(f"{quote(as_text(cell))} in {place} {fault}.")
