"""What a column holds, and its values. One reading is taken, with a note; two are refused."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from srfstudy.analyze.reading import dates, numbers, text
from srfstudy.analyze.reading.column import Column, ColumnType, Kind, Notes
from srfstudy.analyze.reading.inspection import MAX_LEVELS
from srfstudy.analyze.reading.text import Cell, as_text, is_gap, is_truth, label_key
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
    filled = column.filled
    counts = Counter(cell for cell in column.cells if cell in filled and not is_gap(cell))
    counts = Counter(dict(counts.most_common(_SAMPLE)))

    def mostly(fits: Callable[[Cell], object]) -> bool:
        found = [n for cell, n in counts.items() if fits(cell)]
        return 2 * sum(found) >= counts.total() or 2 * len(found) > len(counts)

    if not counts:
        return "category" if filled else "number"
    if all(map(is_truth, filled)):
        return "boolean"
    parts = {cell: part for cell in counts if (part := numbers.split(cell))}
    is_numeric = len(parts) == len(counts)
    if not (is_quantity and is_numeric):
        texts = pd.Series(list(map(as_text, counts)), dtype=object)
        formats = [*column.request.date_format, *dates.likely_formats(column.name, texts)]
        if any(dates.by_format(texts, form).notna().all() for form in formats):
            return "date"
        if is_numeric:  # 20240131
            if all(digits.isdigit() and dates.fields(digits) for digits in texts):
                return "date"
        elif mostly(lambda cell: cell not in parts and dates.fields(as_text(cell))):
            return "date"
    repeats = len(counts) <= min(MAX_LEVELS, counts.total() / 2)
    lettered = {unit for _, unit in parts.values() if not _SYMBOL.fullmatch(unit)}
    bare = [cell for cell, (_, unit) in parts.items() if unit not in lettered]
    are_bands = all(cell in parts or _BAND.fullmatch(as_text(cell)) for cell in counts)
    is_mixed = not is_numeric or (bare and lettered)
    if repeats and are_bands and is_mixed and len(bare) <= 10:
        return "category"  # 0, 1, 2, 3+ or 3, 4a, 4b
    if mostly(lambda cell: cell in parts and parts[cell][1] not in lettered):
        return "number"
    # 2WD and 4WD are labels, as are 1Story and 1.5Fin.
    are_labels = len(counts) <= _FEW_LEVELS or (len(lettered) > 1 and repeats)
    are_codes = len(lettered) > _FEW_LEVELS
    return "number" if mostly(parts.get) and not (are_labels or are_codes) else "category"


def read(
    column: Column, kind: Kind, otherwise: str = "", *, is_declared: bool = False
) -> tuple[ColumnType, pd.Series]:
    """A column's values, and how they were read. An error for a cell offers the fix `otherwise`."""
    if text.UNSAVED in column.filled:
        fault = "was saved without its value. Open the workbook in a spreadsheet, and save it"
        column.refuse(text.UNSAVED, fault)
    if kind in {"number", "date"}:
        return _measures(column, kind, otherwise)
    trained = column.trained
    labels = _matched(column, trained) if trained else _labels(column, kind, is_declared)
    return ColumnType(kind), column.series(labels, object)


def _labels(column: Column, kind: Kind, is_declared: bool) -> dict[Cell, str]:
    labels = {cell: as_text(cell) for cell in column.filled}
    if kind == "boolean":
        labels = {cell: label.casefold() for cell, label in labels.items()}
    counts = Counter(labels[cell] for cell in column.cells if cell in labels)
    usual = {label_key(label): label for label, _ in reversed(counts.most_common())}
    for cell, label in labels.items():
        twin = usual[label_key(label)]
        # Only a slip is corrected: the genotypes AA, Aa and aa are three labels.
        is_slip = len(twin) > 2 and counts[label] < min(_FEW_LEVELS, counts[twin] / 3)
        if label.endswith(".0") and label[:-2] in counts:
            labels[cell] = label[:-2]
        elif is_slip and not is_declared and not twin[0].isdigit():
            labels[cell] = twin
            column.note(f"{quote(label)} is read as {quote(twin)}.")
    if "NA" not in labels and "NA" in column.cells and "NA" not in column.request.na:
        column.note(f"'NA' is read as missing. If it is a label, give {option('not_na')} NA.")
    return labels


def _matched(column: Column, trained: ColumnType) -> dict[Cell, str]:
    """The labels of new rows, spelled as in training."""
    known, alike = set(trained.labels), defaultdict(list)
    for label in trained.labels:
        alike[label_key(label)].append(label)
    labels, unseen = {}, []
    for cell in column.filled:
        label = as_text(cell).casefold() if trained.kind == "boolean" else as_text(cell)
        if label not in known and len(twins := alike[label_key(label)]) == 1:
            label = twins[0]
            column.note("labels are matched to the training rows' spellings.")
        elif known and label not in known:
            unseen.append(label)
        labels[cell] = label
    if unseen:
        column.note(f"labels such as {quote(unseen[0])} are new: {len(unseen):,}.")
    return labels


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


def without_codes(
    values: pd.Series, notes: Notes, kept: Sequence[str], span: Sequence[float] = ()
) -> pd.Series:
    """Numbers with gaps for the codes, such as -9999, that are far and are not to be `kept`.

    A far code lies further from the other values and a trained `span` than those are wide.
    One of -99 or less is also far if no other value is negative.
    """
    distinct = np.unique(values.dropna())
    is_code = np.isin(distinct, list(_CODES.difference(map(text.as_code, kept))))
    codes, others = distinct[is_code], np.append(distinct[~is_code], span)
    if not len(codes) or len(others) < 2:
        return values
    low, high = others.min(), others.max()
    is_far = (codes < 2 * low - high) | ((codes <= -99) & (low >= 0))
    # Among prices of 199 and 349, 999 is one too.
    if span or np.mean([as_text(value).endswith("9") for value in others]) <= 0.5:
        is_far |= codes > 2 * high - low
    for code in map(as_text, codes[is_far]):
        sentence = f"{code} is far from the other values, and is read as missing."
        notes.add(str(values.name), f"{sentence} If it is a value, give {option('not_na')}={code}.")
    return values.mask(values.isin(codes[is_far]))
