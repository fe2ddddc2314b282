"""Numbers as people write them: 1.234,5  $12  (3.5)  45%  12 kg  1:30:00."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from srfstudy.analyze.reading.column import Column, ColumnType
from srfstudy.analyze.reading.text import Cell, as_text, is_gap
from srfstudy.analyze.request import option, quote

CURRENCY = re.compile(
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr|zł"
)
CLOCKS = {"h:mm", "h:mm:ss"}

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


def read_numbers(column: Column, cells: list[Cell]) -> tuple[ColumnType, list[float]]:
    """The values of a column's distinct `cells`, in one notation and unit; NaN for no number."""
    trained = column.trained
    stated, is_plain = column.request.decimal_mark, not (trained and trained.unit)
    if stated != "," and is_plain and (plain := read_plain(cells)):
        return ColumnType("number", decimal=".", is_fraction=max(map(abs, plain)) <= 1), plain
    parts = [split(cell) for cell in cells]
    found = {cell: part for cell, part in zip(cells, parts, strict=True) if part}
    decimal = _decimal(column, {cell: digits for cell, (digits, _) in found.items()})
    values = [to_float(*part, decimal or ".") if part else math.nan for part in parts]
    # An example of each unit. A bare 0 goes with any, and a bare number with a currency.
    units = {
        part[1]: cell
        for cell, part, value in zip(cells[::-1], parts[::-1], values[::-1], strict=True)
        if part and (part[1] or value)
    }
    if any(map(CURRENCY.fullmatch, units)):
        units.pop("", None)
    if len(units) > 1:
        first, second = sorted(units.values(), key=cells.index)[:2]
        column.refuse(
            second,
            f"is not in the unit of {quote(as_text(first))}. Write the column in one unit or, "
            f"if it holds labels, give it to {option('categorical')}",
        )
    unit = next(iter(units), "")
    is_fraction = not any(abs(value) > 1 for value in values)
    read = ColumnType("number", decimal=decimal, unit=unit, is_fraction=is_fraction)
    if trained and units and not _are_comparable(trained, read):
        was = f"in {quote(trained.unit)}" if trained.unit else "plain numbers"
        column.refuse(units[unit], f"is not written as the training rows are, {was}")
    if unit == "%":
        column.note("percentages are read as fractions: 50% is 0.5.")
    elif unit in CLOCKS:
        column.note(f"times ({unit}) are read as numbers of seconds.")
    elif unit:
        column.note(f"numbers are read without their {quote(unit)}.")
    return read, values


def _decimal(column: Column, digits: dict[Cell, Cell]) -> str:
    """The decimal mark, by the options, the column, the file, or else the training file."""
    trained = column.trained
    marked = [c for c, d in digits.items() if isinstance(d, str) and ("." in d or "," in d)]
    if column.request.decimal_mark or not marked:
        return column.request.decimal_mark
    marks = decimal_marks(digits.values())
    has_comma = any("," in as_text(cell) for cell in marked)
    if not marks:  # The cells of the rarer notation are then reported.
        votes = Counter(decimal_marks([each]) for each in digits.values())
        return max(".,", key=votes.__getitem__)
    if len(marks) > 1:
        before = trained.decimal if trained else ""
        # Training rows that never reached 1,000 say nothing about a comma.
        is_small = trained and max(map(abs, trained.span), default=math.inf) < 1000
        if has_comma and before == "." and (is_small or column.grid.separator == ";"):
            before = ""
        if column.grid.decimal_marks is None:
            column.grid.decimal_marks = _file_marks(column)
        marks = column.grid.decimal_marks or before
        if not has_comma:
            if marks != "," and _hides_thousands(digits.values()):
                marks = before
            elif not marks and column.grid.separator != ";":
                marks = "."
    if len(marks) != 1:
        fix = f"Give {option('decimal')} '.' or {option('decimal')} ','"
        column.refuse(marked[0], f"may be in thousands or have decimals. {fix}")
    if marks == ",":
        column.note("numbers are read as in 1.234,5: a comma marks the decimals.")
    elif has_comma:
        column.note("numbers are read as in 1,234.5: a comma marks the thousands.")
    return marks


def _file_marks(column: Column) -> str:
    """The decimal marks that some column of numbers leaves no doubt about."""
    found, request = set(), column.request
    declared = {name.casefold() for name in (*request.categorical, *request.drop)}
    for other in column.siblings:
        parts = [split(cell) for cell in other.cells[:200] if not is_gap(cell)]
        if all(parts) and other.name.casefold() not in declared:
            found.add(decimal_marks(part[0] for part in parts if part))
    return "".join(mark for mark in ".," if mark in found)


def _are_comparable(trained: ColumnType, new: ColumnType) -> bool:
    """Whether new numbers are surely on the training rows' scale."""
    units = {trained.unit, new.unit}
    if units == {"", "%"}:  # A bare 12.5 may be 12.5% or 1,250%.
        return (new if trained.unit else trained).is_fraction
    if units & CLOCKS:
        return units <= CLOCKS
    return len(units - {""}) < 2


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


def _hides_thousands(numbers: Iterable[Cell]) -> bool:
    """Whether 950 stands beside 1.200. Whoever writes 1.200 for a fraction writes 950.000 too."""
    texts = [digits for digits in numbers if isinstance(digits, str) and digits != "0"]
    is_padded = any("." in text and text.endswith("0") for text in texts)
    return is_padded and any("." not in text for text in texts)
