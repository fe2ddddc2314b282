"""A column's cells, the notes on what is assumed about them, and how they were read."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from srfstudy.analyze.reading import text
from srfstudy.analyze.reading.cells import Grid
from srfstudy.analyze.reading.text import Cell
from srfstudy.analyze.request import Request, TableError, quote

Kind = Literal["number", "date", "boolean", "category"]


@dataclass(frozen=True)
class ColumnType:
    """How a column was read. A saved model stores the fields, so a new one needs a default.

    Attributes
    ----------
    kind : str
        "number", "date", "boolean" or "category".
    date_format, order : str
        The user's format that read the dates, or the order of their day, month and year.
    decimal, unit : str
        The numbers' decimal mark and unit, where they showed one.
    is_fraction : bool
        Whether the numbers lie between -1 and 1.
    labels : sequence of str
        The labels, to which those of new rows are matched.
    span : sequence of float
        The least and the greatest number, far from which a code in new rows is a gap.
    last_year : int
        The latest year that two digits may stand for.
    parts : dict
        For a date that is made of several columns, the name of that for the year, and so on.
    """

    kind: Kind
    date_format: str = ""
    order: str = ""
    decimal: str = ""
    unit: str = ""
    is_fraction: bool = False
    labels: Sequence[str] = ()
    span: Sequence[float] = ()
    last_year: int = 2068  # As in C and Python.
    parts: Mapping[str, str] = field(default_factory=dict)


class Notes:
    """Sentences, each given once with the columns that it concerns."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, name: str, sentence: str) -> None:
        """Note a `sentence` on the column `name`."""
        self._names[sentence][name] = None

    def sentences(self) -> list[str]:
        """The notes, in the order of their first mention."""
        return [f"In {text.listed([*names])}, {each}" for each, names in self._names.items()]


@dataclass(eq=False)
class Column:
    """One column of a file, among its `siblings`. New rows have the type that was `trained`."""

    name: str
    cells: list[Cell]
    index: pd.Index
    grid: Grid
    request: Request
    notes: Notes
    siblings: Collection["Column"]
    trained: ColumnType | None = None

    @cached_property
    def marked(self) -> dict[Cell, str]:
        """The cells that the user's marks for a gap stand for, each with its mark."""
        return text.find_marks(set(self.cells), self.request.na)

    @cached_property
    def filled(self) -> dict[Cell, None]:
        """The distinct cells that are not missing, in order."""
        # Parquet has a null of its own, so its "NA" is a label.
        usual = {""} if self.grid.format == "parquet" and not self.trained else text.MISSING
        usual = usual.difference(self.request.not_na, self.trained.labels if self.trained else ())
        cells = dict.fromkeys(self.cells)
        for cell in {*usual, *self.marked, ""}:
            if cell in text.ERRORS and cell in cells:
                self.note("a spreadsheet's error cells are read as missing.")
            cells.pop(cell, None)
        return cells

    @property
    def n_missing(self) -> int:
        """How many cells are not `filled`."""
        return sum(cell not in self.filled for cell in self.cells)

    def series(self, values: Mapping[Cell, Any], dtype: object) -> pd.Series:
        """The column with the `values` of its cells, and gaps for those that have none."""
        # From lists: pandas' cost per call would dominate in a table of 5,000 columns.
        read = [values.get(cell, np.nan) for cell in self.cells]
        return pd.Series(read, self.index, dtype, self.name)

    def note(self, sentence: str) -> None:
        """Say what is assumed."""
        self.notes.add(self.name, sentence)

    def refuse(self, cell: Cell, fault: str) -> NoReturn:
        """Stop at the first row that holds `cell`."""
        place = f"in row {self.index[self.cells.index(cell)]} of column {quote(self.name)}"
        raise TableError(f"{quote(text.as_text(cell))} {place} {fault}.")


def columns_of(
    cells: pd.DataFrame, grid: Grid, request: Request, notes: Notes
) -> dict[str, Column]:
    """The columns of a table of cells, by name."""
    columns: dict[str, Column] = {}
    for name, values in zip(cells, cells.to_numpy().T.tolist(), strict=True):
        columns[name] = Column(name, values, cells.index, grid, request, notes, columns.values())
    return columns
