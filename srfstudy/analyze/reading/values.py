"""What a column holds, and its values. One reading is taken, with a note; two are refused."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from srfstudy.analyze.reading import dates, numbers, text
from srfstudy.analyze.reading.cells import Column, ColumnType, Kind, Notes
from srfstudy.analyze.reading.inspection import MAX_LEVELS
from srfstudy.analyze.reading.text import Cell, as_text, is_gap, label_key
from srfstudy.analyze.request import option, quote

_FEW_LEVELS = 5
_SAMPLE = 2000  # The distinct cells that decide a column's kind.
_SYMBOL = re.compile("|".join(["", "%", *numbers.CLOCKS, numbers.CURRENCY.pattern]))
_BAND = re.compile(
    r"([<>≤≥]=?|under|over|up to|less than|more than) ?\W?\d.*"
    r"|\W?\d[\d.,]* ?(\+|(-|\u2013|to) ?\W?\d|or |and |more).*",
    re.IGNORECASE,
)
# What loggers and surveys write for "no value", "refused" or "not asked".
_CODES = {float(digit * n) for digit in "789" for n in range(3, 11)}
_CODES |= {float("9" * n + end) for n in range(2, 11) for end in ("7", "8", ".9", ".99", ".999")}
_CODES |= {99, 999.25, 9999.25}
_CODES |= {-9, *(-code for code in _CODES)}


def infer(column: Column, *, is_quantity: bool = False) -> Kind:
    """The kind of most of a column's cells, or of most of its distinct cells.

    Digits alone, such as 20240131, are no date in a column that `is_quantity`.
    """
    every = Counter(cell for cell in column.cells if cell in column.filled and not is_gap(cell))
    counts = Counter(dict(every.most_common(_SAMPLE)))
    if not counts:
        return "category" if column.filled else "number"
    if all(as_text(cell).casefold() in text.TRUTH for cell in column.filled):
        return "boolean"
    units = {cell: part[1] for cell in counts if (part := numbers.split(cell))}
    is_numeric = len(units) == len(counts)
    if not (is_quantity and is_numeric) and _are_dates(column, counts, units):
        return "date"
    repeats = len(counts) <= min(MAX_LEVELS, counts.total() / 2)
    lettered = {unit for unit in units.values() if not _SYMBOL.fullmatch(unit)}
    bare = [cell for cell, unit in units.items() if unit not in lettered]
    are_bands = all(cell in units or _BAND.fullmatch(as_text(cell)) for cell in counts)
    if repeats and are_bands and len(bare) <= 10 and (not is_numeric or (bare and lettered)):
        return "category"  # 0, 1, 2, 3+ or 3, 4a, 4b
    # 2WD and 4WD are labels, as are 1Story and 1.5Fin.
    are_codes = len(counts) <= _FEW_LEVELS or len(lettered) > (1 if repeats else _FEW_LEVELS)
    return "number" if _are_most(bare if are_codes else units, counts) else "category"


def _are_dates(column: Column, counts: Counter[Cell], numeric: Collection[Cell]) -> bool:
    texts = pd.Series(list(map(as_text, counts)), dtype=object)
    formats = [*column.request.date_format, *dates.likely_formats(column.name, texts)]
    if any(dates.by_format(texts, form).notna().all() for form in formats):
        return True
    if len(numeric) == len(counts):  # 20240131
        return all(digits.isdigit() and dates.fields(digits) for digits in texts)
    return _are_most([c for c in counts if c not in numeric and dates.fields(as_text(c))], counts)


def _are_most(cells: Collection[Cell], counts: Counter[Cell]) -> bool:
    return 2 * sum(counts[cell] for cell in cells) >= counts.total() or 2 * len(cells) > len(counts)


def read(
    column: Column, kind: Kind, otherwise: str = "", *, is_declared: bool = False
) -> tuple[ColumnType, pd.Series]:
    """A column's values, and how they were read. An error for a cell offers the fix `otherwise`."""
    if text.UNSAVED in column.filled:
        fault = "was saved without its value. Open the workbook in a spreadsheet, and save it"
        column.refuse(text.UNSAVED, fault)
    if kind in {"number", "date"}:
        return _measures(column, kind, otherwise)
    labels = {cell: as_text(cell) for cell in column.filled}
    if kind == "boolean":
        labels = {cell: label.casefold() for cell, label in labels.items()}
    if column.trained:
        labels |= _as_in_training(column, labels, set(column.trained.labels))
    else:
        labels |= _corrected(column, labels, is_declared)
    return ColumnType(kind), column.series(labels, object)


def _corrected(column: Column, labels: dict[Cell, str], is_declared: bool) -> dict[Cell, str]:
    """The common labels for the cells that are rare spellings of them."""
    counts = Counter(labels[cell] for cell in column.cells if cell in labels)
    usual = {label_key(label): label for label, _ in reversed(counts.most_common())}
    corrected = {}
    for cell, label in labels.items():
        twin = usual[label_key(label)]
        # Only a slip is corrected: the genotypes AA, Aa and aa are three labels.
        is_slip = len(twin) > 2 and counts[label] < min(_FEW_LEVELS, counts[twin] / 3)
        if label.endswith(".0") and label[:-2] in counts:
            corrected[cell] = label[:-2]
        elif is_slip and not is_declared and not twin[0].isdigit():
            corrected[cell] = twin
            column.note(f"{quote(label)} is read as {quote(twin)}.")
    if "NA" not in labels and "NA" in column.cells and "NA" not in column.request.na:
        column.note(f"'NA' is read as missing. If it is a label, give {option('not_na')} NA.")
    return corrected


def _as_in_training(column: Column, labels: dict[Cell, str], known: set[str]) -> dict[Cell, str]:
    """The `known` labels for the cells of new rows that spell just one of them in another way."""
    alike = defaultdict(list)
    for label in known:
        alike[label_key(label)].append(label)
    others = {cell: alike[label_key(label)] for cell, label in labels.items() if label not in known}
    matched = {cell: twins[0] for cell, twins in others.items() if len(twins) == 1}
    if matched:
        column.note("labels are matched to the training rows' spellings.")
    if known and (unseen := [labels[cell] for cell in others if cell not in matched]):
        column.note(f"labels such as {quote(unseen[0])} are new: {len(unseen):,}.")
    return matched


def _measures(column: Column, kind: Kind, otherwise: str) -> tuple[ColumnType, pd.Series]:
    is_missing = is_gap if kind == "number" else dates.is_no_date
    gaps = {cell: None for cell in column.filled if is_missing(cell)}
    cells = [cell for cell in column.filled if cell not in gaps]
    how, values = (numbers.read_numbers if kind == "number" else dates.read_dates)(column, cells)
    for gap in map(as_text, gaps):
        if gap in text.DASHES and numbers.CURRENCY.fullmatch(how.unit):
            column.refuse(gap, f"may be 0 or missing. Write 0, or give {option('na')}={gap}")
        column.note(f"{quote(gap)} is read as missing.")
    if unread := [cell for cell, bad in zip(cells, pd.isna(values), strict=True) if bad]:
        first, is_number = as_text(unread[0]), kind == "number"
        more = f" (nor are {len(unread) - 1:,} more)" if len(unread) > 1 else ""
        fix = f"Correct it, give {option('na')} {quote(first)} if it means missing"
        if is_number and numbers.split(first):
            fix = f"Write the numbers one way, and check {option('decimal')}"
        elif len(unread) > _FEW_LEVELS or dates.fields(first):
            fix = f"Write them one way, give dates a {option('date_format')} such as '%d/%m/%y'"
        elif column.cells.index(unread[0]) == len(column.cells) - 1:
            fix += f" or {option('skip_footer')} 1 if that row is no data"
        column.refuse(unread[0], f"is not a {kind}{more}. {fix}{otherwise}")
    dtype = float if kind == "number" else "datetime64[us]"
    return how, column.series(dict(zip(cells, values, strict=True)), dtype)


def far_codes(
    values: pd.Series, notes: Notes, kept: Sequence[str], span: Sequence[float] = ()
) -> list[float]:
    """The codes, such as -9999, that are far and are not to be `kept`. Each gets a note.

    A far code lies further from the other values and a trained `span` than those are wide.
    One of -99 or less is also far if no other value is negative.
    """
    distinct = np.unique(values.dropna())
    is_code = np.isin(distinct, list(_CODES.difference(map(text.as_code, kept))))
    codes, others = distinct[is_code], np.append(distinct[~is_code], span)
    if not len(codes) or len(others) < 2:
        return []
    low, high = others.min(), others.max()
    is_far = (codes < 2 * low - high) | ((codes <= -99) & (low >= 0))
    # Among prices of 199 and 349, 999 is one too.
    if span or np.mean([as_text(value).endswith("9") for value in others]) <= 0.5:
        is_far |= codes > 2 * high - low
    for code in map(as_text, codes[is_far]):
        sentence = f"{code} is far from the other values, and is read as missing."
        notes.add(f"{sentence} If it is a value, give {option('not_na')}={code}.", str(values.name))
    return codes[is_far].tolist()
