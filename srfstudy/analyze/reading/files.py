"""A text file, a workbook, Parquet or a data frame as numbered rows of cells.

No column is typed here. One set of rules, in `columns`, then serves every format.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from srfstudy.analyze.reading import cells
from srfstudy.analyze.reading.cells import HEADER_ROWS, Grid, Row, check_size, count_named
from srfstudy.analyze.reading.text import Cell, tidy, to_cell
from srfstudy.analyze.reading.workbooks import read_workbook
from srfstudy.analyze.request import Request, TableError, option, quote

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_OTHER_FORMATS = {".numbers", ".json", ".pdf", ".zip", ".gz", ".feather"}


@contextmanager
def about(source: str) -> Iterator[None]:
    """Put the source's name before the message of an error."""
    try:
        yield
    except TableError as error:
        raise TableError(f"{source}: {error}") from error


def read_grid(path: Path, request: Request, wanted: Collection[str], usual_sep: str = "") -> Grid:
    """The file's rows. The `wanted` column names tell which sheet or separator is meant."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise TableError("there is no such file.")
    if suffix in _OTHER_FORMATS:
        raise TableError(f"{suffix} files are not read. Save it as CSV, TSV, xlsx or Parquet.")
    check_size(n_bytes=path.stat().st_size)
    try:
        if suffix in _WORKBOOKS:
            return read_workbook(path, request.sheet, wanted)
        if suffix in {".parquet", ".pq"}:
            return _parquet(path)
        return _delimited(path, request, wanted, usual_sep)
    except TableError:
        raise
    except UnicodeError:
        raise TableError(
            f"it is not {request.encoding.removesuffix('-sig')} text. Give "
            f"{option('encoding')} cp1252 for Excel's CSV on Windows, {option('encoding')} utf-16 "
            "for its Unicode text, or the name of another encoding."
        ) from None
    except Exception as error:  # The readers' errors for a damaged file have no common base.
        raise TableError(f"it cannot be read ({' '.join(str(error).split())}).") from error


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
    """The separator that sets the wanted names apart; titles mislead csv's own detector."""

    def fit(separator: str) -> tuple[int, int]:
        rows = list(filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        widths = [len(row) for row in rows]
        # A space may part the words of a title too, but then the rows differ in width.
        is_even = any(2 * widths.count(width) > len(rows) for width in set(widths) - {1})
        if separator not in usual and not is_even:
            return 0, 0
        return max(((count_named(row, wanted), len(row)) for row in rows), default=(0, 0))

    usual = usual_sep.strip(" ") + ",;\t|"
    best = max(usual, key=fit)
    others = sorted(set(re.findall(r'[^\w"\r\n]', "".join(lines))))
    return best if fit(best)[0] else max([best, *others], key=lambda mark: fit(mark)[0])


def _records(lines: Iterable[str], separator: str, skip_rows: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    hides_rows = {}
    for number in count(1):
        try:
            line, row = reader.line_num, next(reader)
        except StopIteration:
            break
        except csv.Error as error:
            if number <= skip_rows:
                continue
            raise TableError(
                f"row {number} is not valid CSV ({error}). Correct its quotes, or give "
                f"{option('sep')}, or {option('skip_rows')} for a title."
            ) from None
        if reader.line_num > line + 1:
            parts = filter(None, separator.join(row).splitlines())
            hides_rows[number] = all(part.count(separator) >= len(row) - 1 > 0 for part in parts)
        if separator == " " and row[:1] == ["#"]:
            row[:2] = [" ".join(row[:2])]
        yield number, list(map(tidy, row))
    # Cells may hold line breaks, but not so that every line is a whole row by itself.
    if hides_rows and all(hides_rows.values()):
        raise TableError(
            f"a quote in row {min(hides_rows)} is closed only in a later row, which would make one "
            "cell of the rows between. Delete both quotes, or quote those cells properly."
        )


def frame_cells(frame: pd.DataFrame) -> dict[str, list[Cell]]:
    """A frame's columns by name, with its index if that is named or holds dates."""
    is_dated = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    names = [name or "(unnamed)" * is_dated for name in frame.index.names]
    index = [(name, frame.index.get_level_values(i)) for i, name in enumerate(names)]
    if frame.columns.has_duplicates:
        raise TableError(
            f"two columns are named {quote(str(frame.columns.to_series().mode()[0]))}."
        )
    columns = [*index, *frame.items()]
    return {tidy(str(name)): _values(column) for name, column in columns if name != ""}


def _values(column: pd.Series) -> list[Cell]:
    if str(column.dtype).lower() == "float32":  # 0.1, not 0.10000000149
        column = column.to_numpy(np.float32, na_value=np.nan).astype(str).astype(float)
    return list(map(to_cell, column.tolist()))


def _parquet(path: Path) -> Grid:
    import pyarrow as pa
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        nested = [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]
        names = [name for name in file.schema_arrow.names if name not in nested]
        _check_unpacked(file, names)
    # pandas, not pyarrow: only its metadata hold an index of years, or the meaning of a period.
    columns = frame_cells(pd.read_parquet(path, columns=names, dtype_backend="numpy_nullable"))
    grid = Grid("parquet")
    grid.notes += [f"{quote(name)} holds lists or records, and is not read." for name in nested]
    grid.extend(enumerate([[*columns], *map(list, zip(*columns.values(), strict=True))], start=1))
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
        for (texts,) in file.iter_batches(
            1 + cells.MAX_BYTES // max(longest, 1), columns=[column.path]
        ):
            is_coded = pa.types.is_dictionary(texts.type)
            n_bytes += (texts.dictionary_decode() if is_coded else texts).nbytes
            check_size(n_bytes=n_bytes)
