"""Numbers as people write them: 1.234,5  $12  (3.5)  45%  12 kg  1:30:00."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from srfstudy.analyze.reading.text import Cell

CURRENCY = re.compile(
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr|zł"
)
CLOCKS = {"h:mm", "h:mm:ss"}

# What loggers and surveys write for "no value", "refused" or "not asked".
_CODES = [float(digit * n) for digit in "789" for n in range(3, 11)]
_CODES += [float("9" * n + end) for n in range(2, 11) for end in ("7", "8", ".9", ".99", ".999")]
_CODES += [99, 999.25, 9999.25]
_CODES += [-9, *(-code for code in _CODES)]
_NO_CODE = r"(?!\d{3,}E\d)"  # 2020E1 is a label.
_PLAIN = re.compile(_NO_CODE + r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_DRESSED = re.compile(
    rf"{_NO_CODE}'?(?P<lead>[-+(]?) ?(?P<before>{CURRENCY.pattern})? ?(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?\d([\d.,' ]*\d)?(\.(?!-))?([eE][-+]?\d+|[dD][-+]\d+)?)(?P<close>[-)]?) ?"
    rf"(?P<after>{CURRENCY.pattern}|[%‰]|(°|[^\W\d_]|/){{1,8}}((?<=[mnst])[23])?)?(?P<trail>[-)]?)"
)
_CLOCK = re.compile(
    r"(?P<minus>-(?!\d+ day))?((?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(:(?P<seconds>[0-5]\d([.,]\d+)?))? ?((?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_NOTATIONS = {
    decimal: re.compile(
        rf"-?(\d*|[1-9]\d{{0,2}}(?P<mark>[{other}' ])(\d{{3}}(?P=mark)|\d\d,)*\d{{3}})"
        rf"([{decimal}]\d*)?([eE][-+]?\d+)?"
    )
    for decimal, other in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
# Typographic and full-width signs; float() reads full-width digits itself.
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\uff0d\uff0b\uff0e\uff0c\uff05\u2019", "---+.,%'")


def read_plain(cells: list[Cell]) -> list[float]:
    """The values of a column that a program wrote, with decimal points; else none. A fast path."""
    texts = [cell for cell in cells if isinstance(cell, str) and _PLAIN.fullmatch(cell)]
    if len(texts) < len(cells) or decimal_marks(texts) != ".":
        return []
    values = list(map(float, texts))
    return values if all(map(math.isfinite, values)) else []


def split(cell: Cell) -> tuple[Cell, str] | None:
    """A number's signed digits, or its value if that is plain, and its unit; None for no number."""
    if not isinstance(cell, str):
        return cell, getattr(cell, "unit", "")
    if _PLAIN.fullmatch(cell):
        return cell, ""
    text = cell.translate(_PLAIN_SIGNS)
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock["hours"])
        if clock["half"]:
            hours = hours % 12 + 12 * (clock["half"] in "pP")
        minutes = 60 * (24 * int(clock["days"] or 0) + hours) + int(clock["minutes"])
        seconds = 60 * minutes + float((clock["seconds"] or "0").replace(",", "."))
        return -seconds if clock["minus"] else seconds, "h:mm:ss" if clock["seconds"] else "h:mm"
    if not (parts := _DRESSED.fullmatch(text)):
        return None
    signs = "".join(parts.group("lead", "inner", "close", "trail"))
    digits = "-" * (signs in {"-", "()"}) + parts["digits"].lower().replace("d", "e")
    if signs not in {"", "+", "-", "()"} or not decimal_marks([digits]):
        return None
    unit = (parts["before"] or "") + (parts["after"] or "")
    return digits, unit.removesuffix("s") if len(unit) > 3 and unit.isalpha() else unit


def decimal_marks(numbers: Iterable[Cell]) -> str:
    """The decimal marks under which all the digits are well formed: both for 1,234 or 12."""
    texts = [digits for digits in numbers if isinstance(digits, str)]
    return "".join(mark for mark, form in _NOTATIONS.items() if all(map(form.fullmatch, texts)))


def to_float(digits: Cell, unit: str, decimal: str) -> float:
    """The value of what `split` gave, or NaN if it is not a finite number with that mark."""
    if not isinstance(digits, str):
        return float(digits)
    if not _NOTATIONS[decimal].fullmatch(digits):
        return math.nan
    text = digits.translate(_TO_PYTHON[decimal])
    value = float(text)
    if not math.isfinite(value):
        return math.nan
    # Dividing the float would make 4.3% differ from 0.043 in the last bit.
    return float(Decimal(text) / 100) if unit == "%" and value else value


def hides_thousands(numbers: Iterable[Cell]) -> bool:
    """Whether 950 stands beside 1.200. Whoever writes 1.200 for a fraction writes 950.000 too."""
    texts = [digits for digits in numbers if isinstance(digits, str) and digits != "0"]
    is_padded = any("." in text and text.endswith("0") for text in texts)
    return is_padded and any("." not in text for text in texts)


def far_codes(values: pd.Series, span: Sequence[float] = ()) -> list[float]:
    """The codes that lie further from the other values, or from `span`, than those are wide.

    One such as -999 is also far if no other value is negative.
    """
    distinct = np.unique(values.dropna())
    is_code = np.isin(distinct, _CODES)
    others = np.array(span) if span else distinct[~is_code]
    if not is_code.any() or len(others) < 2:
        return []
    low, high = others.min(), others.max()
    codes = distinct[is_code]
    is_far = (codes < 2 * low - high) | (codes > 2 * high - low)
    # Among prices of 199 and 349, 999 is one too.
    if not span and np.mean([f"{value:.15g}".endswith("9") for value in others]) > 0.5:
        is_far &= codes < 0
    return codes[is_far | (codes <= -99) & (low >= 0)].tolist()
