"""A cell as every format gives it: tidy text, or a float where the file itself holds a number."""

import datetime
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any

import pandas as pd

from srfstudy.analyze.request import quote

Cell = str | float

UNSAVED = "=formula"  # Stands for a formula that was saved without its value.
ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
# Not "None" or "na", which are labels as often as gaps.
MISSING = {"", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", *ERRORS}
DASHES = {"-", "--", "---", "\u2013", "\u2014"}
# Not "none" or "nil", which may be 0.
_GAPS = {mark.casefold() for mark in MISSING} | DASHES
_GAPS |= {".", "..", "n.a.", "n.a", "\\n", "missing", "unknown"}
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))
_SIMPLE_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d*|,(?!\d{3}$)\d+)?(e[-+]?\d+)?")
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class Seconds(float):
    """A duration or a time of day."""

    unit = "h:mm:ss"


class Percent(float):
    """A fraction that a workbook shows as a percentage."""

    unit = "%"


def tidy(text: str) -> str:
    """Text without differences that a reader cannot see: spaces and the form of accents."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def to_cell(value: Any) -> Cell:
    """A value of a workbook or a data frame. Dates and whole numbers have one reading as text."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else "" if math.isnan(value) else str(value)
    if isinstance(value, datetime.timedelta):
        return Seconds(value.total_seconds())
    if isinstance(value, datetime.time):
        return Seconds(
            3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
        )
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return tidy(str(value.start_time if isinstance(value, pd.Period) else value))


def as_text(cell: Cell) -> str:
    """A cell as a name or a label."""
    return cell if isinstance(cell, str) else repr(float(cell)).removesuffix(".0")


def as_code(cell: Cell) -> Cell:
    """What the spellings of one code share: -999, -999.0 and -999,00 give one float."""
    if isinstance(cell, str) and _SIMPLE_NUMBER.fullmatch(
        text := cell.lower().replace("\u2212", "-")
    ):
        return float(text.replace(",", "."))
    return cell


def name_key(name: str) -> str:
    """What the spellings of a column's name share. NumPy puts "# " before the first."""
    return tidy(name).casefold().removeprefix("# ")


def words(name: str) -> str:
    """A column's name as words in lower case: PatientID and patient_id give "patient id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def listed(names: Sequence[str]) -> str:
    """Up to three names, and how many more there are."""
    return ", ".join(map(quote, names[:3])) + f" and {len(names) - 3:,} more" * (len(names) > 3)


def label_key(label: str) -> Cell:
    """What the spellings of one label share, whatever their case, width or final stop."""
    folded = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return _TRUTH.get(folded, as_code(folded))


def is_truth(cell: Cell) -> bool:
    """Whether a cell is true, false, yes or no."""
    return isinstance(cell, str) and cell.casefold() in _TRUTH


def is_gap(cell: Cell) -> bool:
    """Whether a cell can only mean a gap, if it stands among numbers or dates."""
    return isinstance(cell, str) and cell.casefold() in _GAPS


def find_marks(cells: Collection[Cell], marks: Iterable[str]) -> dict[Cell, str]:
    """The cells that one of a user's `marks` stands for, each with its mark."""
    codes = {as_code(tidy(mark)): mark for mark in marks}
    return {cell: codes[code] for cell in cells if codes and (code := as_code(cell)) in codes}
