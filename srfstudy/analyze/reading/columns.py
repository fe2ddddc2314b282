"""What each column holds, and its values. A column that is mostly numbers is never categories."""

import math
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from srfstudy.analyze.request import Request, TableError, quote

Kind = Literal["number", "date", "boolean", "category"]

_TRUTH = {"true", "false", "yes", "no"}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([T ,].*)?|\d{4}-(0[1-9]|1[0-2])",
    re.IGNORECASE,
)
# A number as people dress it: 1.234,5  $12  (3.5)  <0.1  45%  12:30, then one with a unit.
_DIGITS = r"[-+(<>~=' ]*([A-Z]{0,2}[$€£¥₹] ?)?[-.,]?\d[\d.,:'\u2019 ]*([eE][-+]?\d+)?"
_DRESSED = re.compile(rf"{_DIGITS}[-)%$€£¥₹' ]*")
_WITH_UNIT = re.compile(
    rf"{_DRESSED.pattern}|[A-Z]{{3}} {_DIGITS}|{_DIGITS}(?!st$|nd$|rd$|th$)[^\d\s-]{{1,8}}[23]?"
)
_FEW_LEVELS = 5
# The typographic minus, and full-width signs; float() reads full-width digits itself.
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")


@dataclass(frozen=True)
class ColumnType:
    """How a column's text becomes values; `date_format` is for dates only."""

    kind: Kind
    date_format: str = ""


def infer_type(cells: pd.Series, request: Request) -> ColumnType:
    """The type of most of a column's cells, or of most of its distinct cells."""
    counts = Counter(_filled(cells))

    def mostly(pattern: re.Pattern[str]) -> bool:
        fits = [n for text, n in counts.items() if pattern.fullmatch(_plain(text))]
        return 2 * sum(fits) >= counts.total() or 2 * len(fits) > len(counts)

    if not counts:
        return ColumnType("number")
    if all(text.casefold() in _TRUTH for text in counts):
        return ColumnType("boolean")
    if mostly(_DATE):
        return ColumnType("date", _date_format(cells.dropna(), request))
    # A few values with letters, such as 2WD and 4WD, are labels.
    if mostly(_DRESSED) or (len(counts) > _FEW_LEVELS and mostly(_WITH_UNIT)):
        return ColumnType("number")
    return ColumnType("category")


def convert(cells: pd.Series, column: ColumnType, request: Request, otherwise: str) -> pd.Series:
    """Floats, times or labels. The error for a cell that is none offers the fix `otherwise`."""
    if column.kind in {"category", "boolean"}:
        labels = cells.map(str.casefold, na_action="ignore") if column.kind == "boolean" else cells
        return labels.astype(object).where(cells.notna(), np.nan)
    if column.kind == "date":
        values = _dates(cells, column.date_format)
    else:
        values = to_numbers(cells, request.decimal, request.thousands)
    if values.count() < len(_filled(cells)):
        unread = cells[cells.notna() & values.isna()]
        text, row = unread.iloc[0], unread.index[0]
        more = f" (nor are {len(unread) - 1:,} more)" if len(unread) > 1 else ""
        raise TableError(
            f"{quote(text)} in row {row} of column {quote(str(cells.name))} is not a "
            f"{column.kind}{more}. {_advice(cells, column, unread)}{otherwise}."
        )
    if column.kind == "number" and not request.thousands:
        _refuse_hidden_thousands(cells, request.decimal)
    return values


def to_numbers(cells: pd.Series, decimal: str, thousands: str = "") -> pd.Series:
    """Finite floats, with NaN for every cell that is not one in the given notation."""
    whole = (
        rf"(\d+|\d{{1,3}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}})" if thousands else r"\d+"
    )
    number = re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")

    def read(cell: object) -> float:
        if not (isinstance(cell, str) and number.fullmatch(text := _plain(cell))):
            return math.nan
        value = float(text.replace(thousands, "").replace(decimal, "."))
        return value if math.isfinite(value) else math.nan

    return pd.Series(np.fromiter(map(read, cells.tolist()), float), cells.index, name=cells.name)


def _filled(cells: pd.Series) -> list[str]:
    # Lists, not Series: pandas' cost per call would dominate in a table of 5,000 columns.
    return [cell for cell in cells.tolist() if isinstance(cell, str)]


def _plain(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN_SIGNS)


def _refuse_hidden_thousands(cells: pd.Series, decimal: str) -> None:
    """Refuse 950 beside 1.200, where reading the mark as a decimal would reverse their order."""
    grouped = re.compile(rf"-?([1-9]\d{{0,2}}([{decimal}]\d{{3}})?|0)")
    if not all(grouped.fullmatch(text) for text in _filled(cells)):
        return
    cells = cells.dropna()
    is_marked = np.array([decimal in text for text in cells], dtype=bool)
    marked, plain = cells[is_marked], cells[~is_marked & (cells != "0")]
    # Whoever writes 1.200 for a fraction writes 950.000 too.
    padded = [row for row, text in marked.items() if text.endswith("0")]
    if padded and len(plain):
        other = "," if decimal == "." else "."
        raise TableError(
            f"{quote(marked[padded[0]])} in row {padded[0]} of column {quote(str(cells.name))} may "
            f"be in thousands, beside {quote(plain.iloc[0])}. If so, give --decimal {other!r} "
            f"--thousands {decimal!r}; if not, give --thousands {other!r}."
        )


def _advice(cells: pd.Series, column: ColumnType, unread: pd.Series) -> str:
    """The likeliest fix for the `unread` cells of a column."""
    sample = pd.concat([unread.iloc[:1000], cells.dropna().iloc[:1000]])
    if column.kind == "number" and (flags := _notations(sample)):
        return f"Give {' or '.join(flags)}"
    if column.kind == "date" and _DATE.fullmatch(unread.iloc[0]):
        return "Write the dates one way and give it, such as --date-format '%d/%m/%y'"
    if column.kind == "number" and unread.nunique() > _FEW_LEVELS:
        return "Write them as plain numbers, without units or symbols"
    gap = f"give --na {quote(unread.iloc[0])} if it means missing"
    if unread.index[0] == cells.index[-1]:
        return f"Correct it, give --skip-footer 1 if that row is a total or a note, {gap}"
    if list(unread.index) == [cells.index[0]]:
        return f"Correct it, delete the row if it holds units, {gap}"
    return f"Correct it, {gap}"


def _notations(cells: pd.Series) -> list[str]:
    """The flags under which all cells are numbers: the simplest for each decimal mark."""
    flags = []
    for decimal in ".,":
        for mark in ("", ",", ".", " ", "'"):
            if mark != decimal and to_numbers(cells, decimal, mark).notna().all():
                flags.append(f"--decimal {decimal!r}" + (f" --thousands {mark!r}" if mark else ""))
                break
    return flags


def _dates(cells: pd.Series, date_format: str) -> pd.Series:
    try:
        times = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise TableError(f"--date-format {quote(date_format)} is not valid ({error}).") from None
    times = times.dt.tz_localize(None)
    day_format, has_time, _ = date_format.partition(" %H")
    # Spreadsheets write midnight as the date alone.
    return times.fillna(_dates(cells, day_format)) if has_time else times


def _date_format(cells: pd.Series, request: Request) -> str:
    """The format that reads most cells: the user's first, and never a toss-up of day and month."""
    cells = cells.drop_duplicates()
    stated = [*request.date_format, "ISO8601"]
    for date_format in stated:
        if _dates(cells, date_format).notna().all():
            return date_format
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it overrules dayfirst
        guessed = {
            guess_datetime_format(text, dayfirst=day_first and not text[:4].isdigit())
            for text in cells.iloc[:20]
            for day_first in (True, False)
        }
    readings = {form: _dates(cells, form) for form in stated + sorted(filter(None, guessed))}
    most = max(times.count() for times in readings.values())
    best, *rivals = (form for form, times in readings.items() if times.count() == most)
    for rival in rivals:
        if most == len(cells) and len(unclear := cells[readings[best] != readings[rival]]):
            raise TableError(
                f"{quote(unclear.iloc[0])} in row {unclear.index[0]} of column "
                f"{quote(str(cells.name))} may have its day or its month first. "
                f"Give --date-format {best!r} or --date-format {rival!r}."
            )
    return best
