"""A CSV, TSV, xlsx or Parquet file as numbered rows of cells, within the size limits.

No column is typed here. One set of rules, in `columns`, then serves every format.
"""

import csv
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Any

import clevercsv

from srfstudy.analyze.reading.text import Cell, Percent, as_text, tidy, to_cell
from srfstudy.analyze.request import Request, TableError, quote

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 10_000_000
HEADER_ROWS = 100  # How far down the header is looked for.

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".pdf", ".zip", ".gz", ".feather"}

Row = tuple[int, list[Cell]]


@dataclass
class Grid:
    """A file's rows that are not blank, each with its number in a spreadsheet."""

    format: str = "text"
    separator: str = ""
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    n_cells: int = 0

    def extend(self, rows: Iterable[Row]) -> None:
        """Take rows as they are read, so that a limit stops the reading."""
        for number, row in rows:
            self.n_cells += len(row)
            check_size(n_rows=len(self.rows), n_columns=len(row), n_cells=self.n_cells)
            if row.count("") < len(row):
                self.rows.append((number, row))


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Put the file's name before the message of an error."""
    try:
        yield
    except TableError as error:
        raise TableError(f"{quote(path.name)}: {error}") from error


def read_grid(path: Path, request: Request, wanted: Collection[str], usual_sep: str = "") -> Grid:
    """The file's rows. The `wanted` column names tell which sheet or separator is meant."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise TableError("there is no such file.")
    if suffix in _OTHER_FORMATS:
        raise TableError(f"{suffix} files are not read. Save it as CSV, TSV, xlsx or Parquet.")
    check_size(n_bytes=path.stat().st_size)
    try:
        if suffix in {".xlsx", ".xlsm"}:
            return _workbook(path, request.sheet, wanted)
        if suffix in {".parquet", ".pq"}:
            return _parquet(path)
        return _delimited(path, request, wanted, usual_sep)
    except TableError:
        raise
    except UnicodeError:
        raise TableError(
            f"it is not {request.encoding.removesuffix('-sig')} text. Name its encoding, such as "
            "--encoding cp1252 (Excel's CSV on Windows) or --encoding utf-16 (its Unicode text)."
        ) from None
    except Exception as error:  # The readers' errors for a damaged file have no common base.
        raise TableError(f"it cannot be read ({' '.join(str(error).split())}).") from error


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
    names = {tidy(as_text(cell)).casefold() for cell in row} - {""}
    return sum(tidy(name).casefold() in names for name in wanted)


def _delimited(path: Path, request: Request, wanted: Collection[str], usual_sep: str) -> Grid:
    with path.open(encoding=request.encoding, newline="") as file:
        head = list(islice(file, request.skip_rows + HEADER_ROWS))
        stated = re.match(r'"?sep=(.)"?[,;\t\r\n]*$', "".join(head[:1]), re.IGNORECASE)
        separator = request.separator or (stated and stated[1])
        grid = Grid(separator=separator or _separator(head[request.skip_rows :], wanted, usual_sep))
        file.seek(0)
        grid.extend(_records(file, grid.separator, request.skip_rows))
    if stated and not request.skip_rows:
        del grid.rows[0]
        grid.notes.append(f"Row 1 names the separator, {stated[1]!r}, and is skipped.")
    return grid


def _separator(lines: list[str], wanted: Collection[str], usual_sep: str) -> str:
    """The separator that sets the wanted names apart; titles mislead a detector."""

    def fit(separator: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return max(((count_named(row, wanted), len(row)) for row in rows), default=(0, 0))

    best = max(usual_sep + ",;\t|", key=fit)
    if fit(best)[0]:
        return best
    # Only the separator is taken. CleverCSV turns quoting off if its sample has no quote,
    # which would split a later "Smith, J" in two.
    dialect = clevercsv.Detector().detect("".join(lines)[:20_000])
    if dialect is None:
        raise TableError("its separator is not clear. Give it, such as --sep ';'.")
    return dialect.delimiter or ","


def _records(lines: Iterable[str], separator: str, skip_rows: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for number in count(1):
        try:
            yield number, list(map(tidy, next(reader)))
        except StopIteration:
            return
        except csv.Error as error:
            if number > skip_rows:
                raise TableError(
                    f"row {number} is not valid CSV ({error}). Correct its quotes, or give --sep, "
                    "or --skip-rows for a title."
                ) from None


def _workbook(path: Path, name: str, wanted: Collection[str]) -> Grid:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(n_bytes=sum(member.file_size for member in archive.infolist()))
    with (
        warnings.catch_warnings(action="ignore"),  # on styles and extensions, which are not read
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        names = ", ".join(map(quote, book.sheetnames))
        if name and name not in book.sheetnames:
            raise TableError(f"it has no sheet {quote(name)}. Its sheets are {names}.")

        def fit(sheet: Any) -> int:
            rows = _sheet(sheet, HEADER_ROWS).rows
            return max((count_named(row, wanted) for _, row in rows), default=-1)

        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheet = book[name] if name else max(visible or book.worksheets, key=fit)
        grid = _sheet(sheet)
        if len(book.sheetnames) > 1 and not name:
            grid.notes.insert(
                0, f"Sheet {quote(sheet.title)} is read, of {names}. For another, give --sheet."
            )
    return grid


def _sheet(sheet: Any, n_rows: int | None = None) -> Grid:
    # openpyxl's public rows are padded to the sheet's farthest cell, and know no merged cells.
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    @cache
    def is_percent(style: int) -> bool:
        shown = ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format
        return "%" in re.sub(r'"[^"]*"|\\.', "", shown)

    def spread(cells: list[dict[str, Any]]) -> list[Cell]:
        row: list[Cell] = []
        for cell in cells:
            if (value := to_cell(cell["value"])) == "":
                continue
            if cell["column"] > MAX_COLUMNS:
                raise TableError(
                    f"cell {cell_name(cell['row'], cell['column'] - 1)} is beyond the limit of "
                    f"{MAX_COLUMNS:,} columns. Clear it, or save a part of the sheet."
                )
            if cell["data_type"] == "n" and is_percent(cell["style_id"] or 0):
                value = Percent(value)
            row += [""] * (cell["column"] - len(row))
            row[cell["column"] - 1] = value
        return row

    book, grid = sheet.parent, Grid("xlsx")
    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        grid.extend((number, spread(cells)) for number, cells in islice(parser.parse(), n_rows))
    if parser.merged_cells and _fill_down(grid, parser.merged_cells.mergeCell):
        grid.notes.append("A cell that is merged over several rows gives its value to each.")
    shown = (parser.row_dimensions.get(str(number), {}) for number, _ in grid.rows)
    if n_hidden := sum(row.get("hidden") in {"1", "true"} for row in shown):
        grid.notes.append(f"Rows that are hidden or filtered out are read too: {n_hidden:,}.")
    return grid


def _fill_down(grid: Grid, merged: Iterable[Any]) -> bool:
    """Copy each merged cell to the other rows that it spans, and say whether there were any."""
    rows, any_filled = dict(grid.rows), False
    for span in merged:
        place = span.min_col - 1
        value = rows.get(span.min_row, [])[place : place + 1]
        for number in range(span.min_row + 1, span.max_row + 1) if value else ():
            if row := rows.get(number):
                grid.n_cells += max(0, span.min_col - len(row))
                check_size(n_cells=grid.n_cells)
                row += [""] * (span.min_col - len(row))
                row[place], any_filled = value[0], True
    return any_filled


def cell_name(number: int, place: int) -> str:
    """A spreadsheet's name for the cell in row `number`, at `place` from 0."""
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(place + 1)}{number}"


def _parquet(path: Path) -> Grid:
    import pyarrow as pa
    from pyarrow import parquet

    def values(column: Any) -> Iterator[Cell]:
        if pa.types.is_float32(column.type):  # 0.1, not 0.10000000149
            column = column.cast(pa.string()).cast(pa.float64())
        return map(to_cell, column.to_pylist())

    with parquet.ParquetFile(path) as file:
        fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
        names = [f.name for f in fields if not pa.types.is_nested(f.type)]
        _check_unpacked(file, names)
        grid = Grid("parquet")
        grid.notes += [
            f"{quote(f.name)} holds lists or records, and is not read."
            for f in fields
            if f.name not in names
        ]
        batches = file.iter_batches(4096, columns=names)
        body = (list(row) for batch in batches for row in zip(*map(values, batch), strict=True))
        grid.extend([(1, list(map(tidy, names)))])
        grid.extend(enumerate(body, start=2))
    return grid


def _check_unpacked(file: Any, names: list[str]) -> None:
    """Apply the limits to a Parquet file, whose stated sizes count a repeated text once."""
    import pyarrow as pa

    shape = file.metadata
    groups = [shape.row_group(i) for i in range(shape.num_row_groups)]
    check_size(
        n_bytes=sum(group.total_byte_size for group in groups),
        n_rows=shape.num_rows,
        n_columns=shape.num_columns,
        n_cells=shape.num_rows * shape.num_columns,
    )
    n_bytes = 0
    for place in range(shape.num_columns):
        column = file.schema.column(place)
        if "BYTE_ARRAY" not in column.physical_type or column.path not in names:
            continue
        # No text is longer than its stored chunk, so no batch can be far over the limit.
        longest = max((g.column(place).total_uncompressed_size for g in groups), default=1)
        for (texts,) in file.iter_batches(1 + MAX_BYTES // max(longest, 1), columns=[column.path]):
            is_coded = pa.types.is_dictionary(texts.type)
            n_bytes += (texts.dictionary_decode() if is_coded else texts).nbytes
            check_size(n_bytes=n_bytes)
