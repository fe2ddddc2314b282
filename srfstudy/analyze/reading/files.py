"""A text file, a workbook, Parquet or a data frame as cells. No column is typed here."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from srfstudy.analyze.reading import cells
from srfstudy.analyze.reading.cells import HEADER_ROWS, Grid, check_size
from srfstudy.analyze.reading.layout import find_table
from srfstudy.analyze.reading.text import Cell, count_named, tidy, to_cell
from srfstudy.analyze.reading.workbooks import read_workbook
from srfstudy.analyze.request import Request, TableError, option, quote


@contextmanager
def about(source: str) -> Iterator[None]:
    """Put the source's name before the message of an error."""
    try:
        yield
    except TableError as error:
        raise TableError(f"{source}: {error}") from error


def read_grid(
    path: Path, request: Request, wanted: list[str], labels: Collection[str] = (), sep: str = ""
) -> Grid:
    """A file with its table. The `wanted` column names tell the sheet, separator and header.

    For new rows, `labels` and `sep` are those of the training file.
    """
    suffix = path.suffix.lower()
    if not path.is_file():
        raise TableError("there is no such file.")
    if suffix in {".numbers", ".json", ".pdf", ".zip", ".gz", ".feather"}:
        raise TableError(f"{suffix} files are not read. Save it as CSV, TSV, xlsx or Parquet.")
    check_size(n_bytes=path.stat().st_size)
    try:
        if suffix in {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}:
            grid = read_workbook(path, request, wanted)
        elif suffix in {".parquet", ".pq"}:
            grid = _parquet(path, request)
        else:
            grid = _delimited(path, request, wanted, sep.strip(" ") + ",;\t|")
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
    grid.table = find_table(grid, wanted, labels)
    return grid


def _delimited(path: Path, request: Request, wanted: list[str], usual: str) -> Grid:
    grid = Grid(request, separator=request.separator)
    csv.field_size_limit(cells.MAX_BYTES)  # Under a wrong separator, a wide row is one cell.
    with path.open(encoding=request.encoding, newline="") as file:
        head = list(islice(file, request.skip_rows + HEADER_ROWS))
        stated = re.match(r'"?sep=(.)"?[,;\t\r\n]*$', "".join(head[:1]), re.IGNORECASE)
        if not grid.separator:
            lines = head[request.skip_rows :]
            grid.separator = stated[1] if stated else _separator(lines, wanted, usual)
        file.seek(0)
        grid.fill(_records(file, grid.separator, request.skip_rows))
    if stated and not request.skip_rows:
        del grid.rows[0]
        grid.notes.add(f"Row 1 names the separator, {stated[1]!r}, and is skipped.")
    return grid


def _separator(lines: list[str], wanted: list[str], usual: str) -> str:
    """The separator that sets the wanted names apart; titles mislead csv's own detector."""

    def fit(separator: str) -> tuple[int, int]:
        rows = list(filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        widths = [len(row) for row in rows]
        # A space may part the words of a title too, but then the rows differ in width.
        is_even = any(2 * widths.count(width) > len(rows) for width in set(widths) - {1})
        if separator not in usual and not is_even:
            return 0, 0
        return max(((count_named(row, wanted), len(row)) for row in rows), default=(0, 0))

    best = max(usual, key=fit)
    others = sorted(set(re.findall(r'[^\w"\r\n]', "".join(lines))))
    return best if fit(best)[0] else max([best, *others], key=lambda mark: fit(mark)[0])


def _records(lines: Iterable[str], separator: str, skip_rows: int) -> Iterator[list[Cell]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    hides_rows = {}
    for number in count(1):
        line = reader.line_num
        try:
            row = next(reader)
        except StopIteration:
            break
        except csv.Error as error:
            if number > skip_rows:
                raise TableError(
                    f"row {number} is not valid CSV ({error}). Correct its quotes, or give "
                    f"{option('sep')}, or {option('skip_rows')} for a title."
                ) from None
            row = []
        if row and reader.line_num > line + 1:
            parts = filter(None, separator.join(row).splitlines())
            hides_rows[number] = all(part.count(separator) >= len(row) - 1 > 0 for part in parts)
        if separator == " " and row[:1] == ["#"]:
            row[:2] = [" ".join(row[:2])]
        yield list(map(tidy, row))
    # Cells may hold line breaks, but not so that every line is a whole row by itself.
    if hides_rows and all(hides_rows.values()):
        raise TableError(
            f"a quote in row {min(hides_rows)} is closed only in a later row, which would make one "
            "cell of the rows between. Delete both quotes, or quote those cells properly."
        )


def frame_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame's cells, with its index as columns if that is named or holds dates."""
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and not frame.index.name:
        frame = frame.rename_axis("(unnamed)")
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise TableError(f"two columns are named {quote(str(twice[0]))}.")
    levels = [(name, frame.index.get_level_values(name)) for name in frame.index.names if name]
    table = {}
    for name, column in [*levels, *frame.items()]:
        if str(column.dtype).lower() == "float32":  # 0.1, not 0.10000000149
            column = column.to_numpy(np.float32, na_value=np.nan).astype(str).astype(float)
        table[tidy(str(name))] = list(map(to_cell, column.tolist()))
    return pd.DataFrame(table, dtype=object).drop(columns="", errors="ignore")


def _parquet(path: Path, request: Request) -> Grid:
    grid = Grid(request, is_parquet=True)
    with parquet.ParquetFile(path) as file:
        n_rows, n_columns = file.metadata.num_rows, file.metadata.num_columns
        check_size(n_rows=n_rows, n_columns=n_columns, n_cells=n_rows * n_columns)
        names = []
        for field in file.schema_arrow:
            if pa.types.is_nested(field.type):
                grid.notes.add(f"{quote(field.name)} holds lists or records, and is not read.")
            else:
                names.append(field.name)
        _check_unpacked(file, names)
    # pandas, not pyarrow: only its metadata hold an index of years, or the meaning of a period.
    table = frame_cells(pd.read_parquet(path, columns=names, dtype_backend="numpy_nullable"))
    grid.fill([list(table), *table.to_numpy().tolist()])
    return grid


def _check_unpacked(file: parquet.ParquetFile, names: list[str]) -> None:
    """Measure a Parquet file's text in batches, since its stated size counts a repeat once."""
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    check_size(n_bytes=sum(group.total_byte_size for group in groups))
    n_bytes = 0
    for place, column in enumerate(file.schema):
        if "BYTE_ARRAY" in column.physical_type and column.path in names:
            # No text is longer than its stored chunk, so no batch can be far over the limit.
            longest = max((g.column(place).total_uncompressed_size for g in groups), default=1)
            batch_size = 1 + cells.MAX_BYTES // max(longest, 1)
            for (texts,) in file.iter_batches(batch_size, columns=[column.path]):
                is_coded = pa.types.is_dictionary(texts.type)
                n_bytes += (texts.dictionary_decode() if is_coded else texts).nbytes
                check_size(n_bytes=n_bytes)
