"""From a file's rows to named columns: the header, and the titles and totals around the data."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from srfstudy.analyze.reading.text import MISSING, Cell, as_text, is_gap, name_key, tidy
from srfstudy.analyze.request import Request, TableError, option, quote

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 10_000_000
HEADER_ROWS = 100  # How far down the header is looked for.

_TOTAL = re.compile(r"((grand|overall) )?totals?( \(.*\))?:?|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|sd|std|stdev|min|max|count):?", re.IGNORECASE)
_FIGURE = re.compile(r"\W{0,4}\d(?!/[^\W\d])")  # A number or a date starts so; 1/s does not.

Row = tuple[int, list[Cell]]


@dataclass
class Grid:
    """A file's rows that are not blank, each with its number in a spreadsheet."""

    format: str = "text"
    separator: str = ""
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    n_cells: int = 0
    decimal_marks: str | None = None  # Those that its columns show, once looked for.
    day_zero: str = "1899-12-30"  # From which a spreadsheet counts its dates.

    def extend(self, rows: Iterable[Row]) -> None:
        """Take rows as they are read, so that a limit stops the reading."""
        for number, row in rows:
            self.n_cells += len(row)
            check_size(n_rows=len(self.rows), n_columns=len(row), n_cells=self.n_cells)
            if row.count("") < len(row):
                self.rows.append((number, row))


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


def count_named(row: Iterable[Cell], wanted: Collection[str]) -> int:
    """How many of the `wanted` column names a row holds, in any letter case."""
    names = {name_key(as_text(cell)) for cell in row} - {""}
    return sum(name_key(name) in names for name in wanted)


def to_cells(
    grid: Grid, request: Request, wanted: Collection[str], labels: Collection[str] = ()
) -> pd.DataFrame:
    """Cells under their column names, indexed by a spreadsheet's row numbers.

    The header holds the `wanted` names, and a row that starts with one of the `labels` is data.
    Each row that is skipped unasked is added to the grid's notes.
    """
    rows = [(number, row) for number, row in grid.rows if number > request.skip_rows]
    rows = rows[: max(0, len(rows) - request.skip_footer)]
    if not rows:
        skipped = request.skip_rows or request.skip_footer
        raise TableError("it is empty once rows are skipped." if skipped else "it is empty.")
    start = _find_header(rows[:HEADER_ROWS], wanted)
    (header_number, names), *body = rows[start:]
    header = list(map(as_text, names))
    header[0] = re.sub("^# (?!of )", "", header[0])
    if start:
        grid.notes.append(f"Row {header_number} is the header. What is above it is skipped.")
    if not header[0] and any(row[0] != "" for _, row in body) and all(header[1:2]):
        header[0] = "(unnamed)"  # pandas and R write their row labels under no name.
    named = [place for place, name in enumerate(header) if name]
    for kind, numbers in _not_data(body, names, named, labels).items():
        if numbers:
            listed = ", ".join(map(str, sorted(numbers)[:5])) + ", ..." * (len(numbers) > 5)
            grid.notes.append(f"Skipped as {kind}: row {listed}.")
            body = [(number, row) for number, row in body if number not in numbers]
    if not body:
        raise TableError(f"it has no rows below the header in row {header_number}.")
    if all(len(row) == len(header) + 1 and row[-1] != "" for _, row in body) and all(
        row[0] == str(position) for position, (_, row) in enumerate(body, start=1)
    ):
        header = ["(unnamed)", *header]  # R's write.table leaves no place for its row numbers.
        named = [place for place, name in enumerate(header) if name]
    _check_shape(header_number, header, body)
    name, count = Counter(header[place] for place in named).most_common(1)[0]
    if count > 1:
        raise TableError(
            f"{count} columns are named {quote(name)} in row {header_number}. Rename them or, "
            f"if that row is not the header, give {option('skip_rows')} {body[0][0] - 1}."
        )
    return pd.DataFrame(
        [[row[place] for place in named] for _, row in body],
        index=[number for number, _ in body],
        columns=[header[place] for place in named],
        dtype=object,
    )


def _find_header(rows: list[Row], wanted: Collection[str]) -> int:
    """The position of the fullest row that names the wanted columns, or else of a full row."""
    widths = [len(set(row[1:]) - {""}) + 1 for _, row in rows]
    counts = [count_named(row, wanted) for _, row in rows]
    if not (most := max(counts)):
        return next(i for i, width in enumerate(widths) if 2 * width > max(widths))
    first, *later = (i for i, count in enumerate(counts) if count == most)
    # A column called "spam" may hold the label "spam".
    later = [i for i in later if not any(map(_is_figure, rows[i][1]))]
    return max([first, *later], key=widths.__getitem__)


def _not_data(
    body: list[Row], header: list[Cell], named: list[int], labels: Collection[str]
) -> dict[str, set[int]]:
    """The numbers of the rows below the header that are no data, by what they are."""
    below = set()
    for number, row in reversed(body[1:][-HEADER_ROWS:]):
        place, first = next((i, as_text(cell)) for i, cell in enumerate(row) if cell != "")
        others = [other[place] for n, other in body[:1000] if n != number and len(other) > place]
        is_value = _is_figure(first) and (len(row) >= len(named) or " " not in first)
        if first in labels or first in others or is_value or is_gap(first):
            break
        n_filled = len(row) - row.count("")
        is_odd = n_filled < len(named) or any(map(_is_figure, others[:1]))
        is_sentence = len(row) < len(named) or re.search("[ :]", first)
        is_remark = n_filled == 1 < len(named) and place <= named[0] and is_sentence
        if not (_TOTAL.fullmatch(first) or (_STATISTIC.fullmatch(first) and is_odd) or is_remark):
            break
        below.add(number)
    repeats = {number for number, row in body if row == header and len(named) > 1}
    comments = {n for n, row in body if len(row) < len(named) and as_text(row[0]).startswith("# ")}
    has_units = len(body) > 3 and _holds_units(body[0][1], body[1:HEADER_ROWS], labels)
    return {
        "a repeat of the header": repeats,
        "a comment": comments - below,
        "units": {body[0][0]} - repeats - comments if has_units else set(),
        "totals or notes below the data": below,
    }


def _holds_units(row: list[Cell], below: list[Row], labels: Collection[str]) -> bool:
    """Whether a row has no figure and no label of the table, and has words above figures."""
    words = {i: cell for i, cell in enumerate(row) if cell not in MISSING and not is_gap(cell)}
    columns = {i: [r[i] for _, r in below if len(r) > i and r[i] != ""] for i in words}
    if any(_is_figure(word) or word in labels or word in columns[i] for i, word in words.items()):
        return False
    return any(2 * sum(map(_is_figure, cells)) > len(cells) for cells in columns.values())


def _is_figure(cell: Cell) -> bool:
    return not isinstance(cell, str) or bool(_FIGURE.match(cell))


def _check_shape(header_number: int, header: list[str], body: list[Row]) -> None:
    """Refuse a row that does not fit the header: its values may be under the wrong names."""
    width = max(place for place, name in enumerate(header) if name) + 1
    gaps = [place for place in range(width) if not header[place]]
    for number, row in body:
        if len(row) < width:
            raise TableError(
                f"row {number} has {len(row)} of the {width} cells that row {header_number} names. "
                f"Correct it, or give {option('sep')}, {option('skip_rows')} for a title or "
                f"{option('skip_footer')} for a footer."
            )
        if unnamed := [place for place in [*gaps, *range(width, len(row))] if row[place] != ""]:
            raise TableError(
                f"row {number} has {quote(as_text(row[unnamed[0]]))} in column {unnamed[0] + 1}, "
                f"which has no name in row {header_number}. Clear the cell, name the column, add "
                f"quotes or give {option('sep')}; or {option('skip_rows')} if that is no header."
            )


def find_column(name: str, names: Sequence[str], purpose: str) -> str:
    """The column called `name`, in any letter case if that is unambiguous."""
    name = tidy(name)
    if name in names:
        return name
    alike = [other for other in names if name_key(other) == name_key(name)]
    if len(alike) == 1:
        return alike[0]
    nearest = alike or difflib.get_close_matches(name, names, cutoff=0)
    raise TableError(
        f"it has no column {quote(name)} {purpose}. Nearest: {', '.join(map(quote, nearest))}. If "
        f"those are no names of columns, add a header or give {option('skip_rows')}."
    )
