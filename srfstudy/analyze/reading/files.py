"""A CSV, TSV, xlsx or Parquet file as rows of text, within the size limits.

Nothing is typed here. One set of rules, in `columns`, then serves every format.
"""

import csv
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import clevercsv
import pandas as pd

from srfstudy.analyze.request import Request, TableError, quote

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 10_000_000

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".pdf", ".zip", ".gz", ".feather"}


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Put the file's name before the message of an error."""
    try:
        yield
    except TableError as error:
        raise TableError(f"{quote(path.name)}: {error}") from error


def read_rows(path: Path, request: Request) -> list[list[str]]:
    """Every row of the file, blank ones too, so that a row's place is its number."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise TableError("there is no such file.")
    if suffix in _OTHER_FORMATS:
        raise TableError(f"{suffix} files are not read. Save it as CSV, TSV, xlsx or Parquet.")
    check_size(n_bytes=path.stat().st_size)
    readers = {".xlsx": _workbook, ".xlsm": _workbook, ".parquet": _parquet, ".pq": _parquet}
    rows, n_columns = [], 0
    try:
        for row in readers.get(suffix, _delimited)(path, request):
            rows.append(row)
            n_columns = max(n_columns, len(row))
            check_size(n_rows=len(rows) - 1, n_columns=n_columns)
    except TableError:
        raise
    except UnicodeError:
        raise TableError(
            f"it is not {request.encoding.removesuffix('-sig')} text. Name its encoding, such as "
            "--encoding cp1252 (Excel's CSV on Windows) or --encoding utf-16 (its Unicode text)."
        ) from None
    except csv.Error as error:
        raise TableError(
            f"row {len(rows) + 1} is not valid CSV ({error}). Correct its quotes, or give --sep."
        ) from None
    except Exception as error:  # The readers' errors for a damaged file have no common base.
        raise TableError(f"it cannot be read ({' '.join(str(error).split())}).") from error
    return rows


def check_size(*, n_bytes: int = 0, n_rows: int = 0, n_columns: int = 0) -> None:
    """Refuse a table beyond any of the limits."""
    for size, limit, unit in (
        (n_bytes, MAX_BYTES, "bytes, unpacked"),
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise TableError(f"it is over the limit of {limit:,} {unit}. Save a part of it.")


def _delimited(path: Path, request: Request) -> Iterator[list[str]]:
    separator = request.separator
    if not separator:
        # Only the separator is taken. CleverCSV turns quoting off if its sample has no quote,
        # which would split a later "Smith, J" in two.
        dialect = clevercsv.detect_dialect(path, num_chars=20_000, encoding=request.encoding)
        if dialect is None:
            raise TableError("its separator is not clear. Give it, such as --sep ';'.")
        separator = dialect.delimiter or ","
    with path.open(encoding=request.encoding, newline="") as lines:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _workbook(path: Path, request: Request) -> Iterator[list[str]]:
    with zipfile.ZipFile(path) as archive:
        check_size(n_bytes=sum(member.file_size for member in archive.infolist()))
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if request.sheet and request.sheet not in book.sheet_names:
            names = ", ".join(map(quote, book.sheet_names))
            raise TableError(f"it has no sheet {quote(request.sheet)}. Its sheets are {names}.")
        sheet = pd.read_excel(book, request.sheet or 0, header=None, dtype=object, na_filter=False)
    return _as_text(sheet.itertuples(index=False, name=None), request)


def _parquet(path: Path, request: Request) -> Iterator[list[str]]:
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    shape = file.metadata
    n_bytes = sum(shape.row_group(i).total_byte_size for i in range(shape.num_row_groups))
    check_size(n_bytes=n_bytes, n_rows=shape.num_rows, n_columns=shape.num_columns)
    table = file.read()
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    return _as_text([names, *zip(*table.select(names).to_pydict().values(), strict=True)], request)


def _as_text(rows: Iterable[Sequence[Any]], request: Request) -> Iterator[list[str]]:
    """Typed cells as the text that would be read back as the same values."""

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).replace(".", request.decimal)
        return "" if cell is None else str(cell)

    return ([text(cell) for cell in row] for row in rows)
