"""A cell as every format gives it: tidy text, or a float where the file itself holds a number."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

Cell = str | float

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
    """A value of a workbook or a Parquet file. Dates and whole numbers have one reading as text."""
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
    return "" if value is None else tidy(str(value))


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


def label_key(label: str) -> Cell:
    """What the spellings of one label share, whatever their case, width or final stop."""
    folded = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return _TRUTH.get(folded, as_code(folded))


def is_truth(cell: Cell) -> bool:
    """Whether a cell is true, false, yes or no."""
    return isinstance(cell, str) and cell.casefold() in _TRUTH
