"""What each column holds, and its values. One reading is taken, with a note; two are refused."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NoReturn

import numpy as np
import pandas as pd

from srfstudy.analyze.reading import dates, numbers, text
from srfstudy.analyze.reading.cells import Grid
from srfstudy.analyze.reading.inspection import MAX_LEVELS, listed
from srfstudy.analyze.reading.text import Cell, as_text, is_gap, is_truth, label_key
from srfstudy.analyze.request import Request, TableError, option, quote

Kind = Literal["number", "date", "boolean", "category"]

_FEW_LEVELS = 5
_WORSE = "Expect larger errors there than the report gives."
_SAMPLE = 2000  # The distinct cells that decide a column's kind.
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_BAND = re.compile(
    r"([<>≤≥]=?|under|over|up to|less than|more than) ?\W?\d.*"
    r"|\W?\d[\d.,]* ?(\+|(-|\u2013|to) ?\W?\d|or |and |more).*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ColumnType:
    """How a column was read. A saved model stores the fields, so a new one needs a default.

    Attributes
    ----------
    kind : str
        "number", "date", "boolean" or "category".
    date_format, order : str
        The user's format that read the dates, or the order of their day, month and year.
    decimal, unit : str
        The numbers' decimal mark and unit, where they showed one.
    is_fraction : bool
        Whether the numbers lie between -1 and 1.
    labels : sequence of str
        The labels, to which those of new rows are matched.
    span : sequence of float
        The least and the greatest number, far from which a code in new rows is a gap.
    last_year : int
        The latest year that two digits may stand for.
    parts : dict
        For a date that is made of several columns, the name of that for the year, and so on.
    """

    kind: Kind
    date_format: str = ""
    order: str = ""
    decimal: str = ""
    unit: str = ""
    is_fraction: bool = False
    labels: Sequence[str] = ()
    span: Sequence[float] = ()
    last_year: int = dates.LAST_YEAR
    parts: Mapping[str, str] = field(default_factory=dict)


class Columns:
    """Reads the columns of one file, and keeps notes on what it assumes."""

    def __init__(self, cells: pd.DataFrame, grid: Grid, request: Request) -> None:
        self._index, self._grid, self._request = cells.index, grid, request
        self._cells: dict[str, list[Cell]] = dict(
            zip(cells, cells.to_numpy().T.tolist(), strict=True)
        )
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)
        self._codes: dict[str, dict[str, None]] = defaultdict(dict)
        self._matched: set[str] = set()

    @property
    def notes(self) -> list[str]:
        """A sentence on each thing that was assumed, with the columns that it concerns."""
        return self._grid.notes + _sentences(self._notes)

    @property
    def decisions(self) -> list[str]:
        """A sentence on each code that was taken for a gap."""
        return _sentences(self._codes)

    @property
    def idle_marks(self) -> list[str]:
        """The marks of ``--na`` that no cell has matched so far."""
        return [mark for mark in self._request.na if mark not in self._matched]

    def infer(self, name: str, *, is_quantity: bool = False) -> Kind:
        """The kind of most of a column's cells, or of most of its distinct cells.

        Digits alone, such as 20240131, are no date in a column that `is_quantity`.
        """
        filled = self._filled(name)
        counts = Counter(cell for cell in self._cells[name] if cell in filled and not is_gap(cell))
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
            formats = [*self._request.date_format, *dates.likely_formats(name, texts)]
            if any(dates.by_format(texts, form).notna().all() for form in formats):
                return "date"
            if is_numeric:  # 20240131
                if all(digits.isdigit() and dates.fields(digits) for digits in texts):
                    return "date"
            elif mostly(lambda cell: cell not in parts and dates.fields(as_text(cell))):
                return "date"
        repeats = len(counts) <= min(MAX_LEVELS, counts.total() / 2)
        lettered = {unit for _, unit in parts.values() if not _is_symbol(unit)}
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

    def count(self, name: str, labels: Collection[str] | None = None) -> tuple[int, int]:
        """How many of a column's cells are missing, and how many of the others are distinct."""
        filled = self._filled(name, labels)
        return sum(cell not in filled for cell in self._cells[name]), len(filled)

    def read(
        self, name: str, kind: Kind, otherwise: str = "", *, is_declared: bool = False
    ) -> tuple[ColumnType, pd.Series]:
        """A column of a training file. An error for one of its cells offers the fix `otherwise`."""
        self._require_values(name)
        if kind in {"number", "date"}:
            return self._measures(name, kind, None, otherwise)
        labels = {cell: as_text(cell) for cell in self._filled(name)}
        if kind == "boolean":
            labels = {cell: label.casefold() for cell, label in labels.items()}
        counts = Counter(labels[cell] for cell in self._cells[name] if cell in labels)
        usual = {label_key(label): label for label, _ in reversed(counts.most_common())}
        for cell, label in labels.items():
            twin = usual[label_key(label)]
            # Only a slip is corrected: the genotypes AA, Aa and aa are three labels.
            is_slip = len(twin) > 2 and counts[label] < min(_FEW_LEVELS, counts[twin] / 3)
            if label.endswith(".0") and label[:-2] in counts:
                labels[cell] = label[:-2]
            elif is_slip and not is_declared and not twin[0].isdigit():
                labels[cell] = twin
                self._note(name, f"{quote(label)} is read as {quote(twin)}.")
        if "NA" not in labels and "NA" in self._cells[name] and "NA" not in self._request.na:
            self._note(
                name, f"'NA' is read as missing. If it is a label, give {option('not_na')} NA."
            )
        return ColumnType(kind), self._series(name, labels, object)

    def read_as(self, name: str, trained: ColumnType) -> pd.Series:
        """A column of new rows, to go with one that was read as `trained`."""
        self._require_values(name)
        if 2 * (n_empty := self.count(name, trained.labels)[0]) > len(self._index):
            self._note(name, f"{n_empty:,} of {len(self._index):,} cells are empty. {_WORSE}")
        if trained.kind in {"number", "date"}:
            values = self._measures(name, trained.kind, trained, "")[1]
            return self.without_codes(values, trained.span) if trained.span else values
        known, alike = set(trained.labels), defaultdict(list)
        for label in trained.labels:
            alike[label_key(label)].append(label)
        labels, unseen = {}, []
        for cell in self._filled(name, known):
            label = as_text(cell).casefold() if trained.kind == "boolean" else as_text(cell)
            if label not in known and len(twins := alike[label_key(label)]) == 1:
                label = twins[0]
                self._note(name, "labels are matched to the training rows' spellings.")
            elif known and label not in known:
                unseen.append(label)
            labels[cell] = label
        if unseen:
            self._note(name, f"labels such as {quote(unseen[0])} are new: {len(unseen):,}.")
        return self._series(name, labels, object)

    def without_codes(self, values: pd.Series, span: Sequence[float] = ()) -> pd.Series:
        """Numbers with gaps for codes such as -9999, far from the rest or from a trained `span`."""
        kept = set(map(text.as_code, self._request.not_na))
        codes = [code for code in numbers.far_codes(values, span) if code not in kept]
        for code in map(as_text, codes):
            sentence = f"{code} is far from the other values, and is read as missing."
            self._codes[f"{sentence} If it is a value, give {option('not_na')}={code}."][
                values.name
            ] = None
        return values.mask(values.isin(codes)) if codes else values

    def take_infinities(self, name: str) -> pd.Series:
        """A column's infinite values, and NaN for its others. Those cells then count as empty."""
        found = {c: float(c) for c in self._filled(name) if _INFINITE.fullmatch(as_text(c))}
        values = self._series(name, found, float)
        self._cells[name] = ["" if cell in found else cell for cell in self._cells[name]]
        return values

    def forget_codes(self, name: str) -> None:
        """Withdraw the notes on a column that has turned out to hold no measurements."""
        for names in self._codes.values():
            names.pop(name, None)

    def _require_values(self, name: str) -> None:
        if text.UNSAVED in self._cells[name]:
            fault = "was saved without its value. Open the workbook in a spreadsheet, and save it"
            self._refuse(name, text.UNSAVED, fault)

    def _filled(self, name: str, labels: Collection[str] | None = None) -> dict[Cell, None]:
        """The distinct cells that are not missing, in order; `labels` is for new rows."""
        cells = dict.fromkeys(self._cells[name])
        # Parquet has a null of its own, so its "NA" is a label.
        usual = {""} if self._grid.format == "parquet" and labels is None else text.MISSING
        marked = text.find_marks(cells, self._request.na)
        self._matched.update(marked.values())
        for cell in usual.difference(self._request.not_na, labels or ()).union(marked, [""]):
            if cell in text.ERRORS and cell in cells:
                self._note(name, "a spreadsheet's error cells are read as missing.")
            cells.pop(cell, None)
        return cells

    def _measures(
        self, name: str, kind: Kind, trained: ColumnType | None, otherwise: str
    ) -> tuple[ColumnType, pd.Series]:
        filled = self._filled(name)
        is_missing = is_gap if kind == "number" else dates.is_no_date
        cells = [cell for cell in filled if not is_missing(cell)]
        column, values = (self._numbers if kind == "number" else self._dates)(name, cells, trained)
        gaps = [as_text(cell) for cell in filled if is_missing(cell)]
        if dashes := [gap for gap in gaps if gap in text.DASHES and _is_currency(column.unit)]:
            self._refuse(
                name, dashes[0], f"may be 0 or missing. Write 0, or give {option('na')}={dashes[0]}"
            )
        if gaps:
            self._note(name, f"{quote(gaps[0])} is read as missing.")
        if unread := [cell for cell, bad in zip(cells, pd.isna(values), strict=True) if bad]:
            more = f" (nor are {len(unread) - 1:,} more)" if len(unread) > 1 else ""
            advice = self._advice(name, kind, unread)
            self._refuse(name, unread[0], f"is not a {kind}{more}. {advice}{otherwise}")
        dtype = float if kind == "number" else "datetime64[us]"
        return column, self._series(name, dict(zip(cells, values, strict=True)), dtype)

    def _numbers(
        self, name: str, cells: list[Cell], trained: ColumnType | None
    ) -> tuple[ColumnType, list[float]]:
        stated, is_plain = self._request.decimal_mark, not (trained and trained.unit)
        if stated != "," and is_plain and (plain := numbers.read_plain(cells)):
            return ColumnType("number", decimal=".", is_fraction=max(map(abs, plain)) <= 1), plain
        parts = [numbers.split(cell) for cell in cells]
        found = {cell: part for cell, part in zip(cells, parts, strict=True) if part}
        decimal = self._decimal(name, {c: digits for c, (digits, _) in found.items()}, trained)
        values = [numbers.to_float(*part, decimal or ".") if part else math.nan for part in parts]
        # An example of each unit. A bare 0 goes with any, and a bare number with a currency.
        units = {
            part[1]: cell
            for cell, part, value in zip(cells[::-1], parts[::-1], values[::-1], strict=True)
            if part and (part[1] or value)
        }
        if any(map(_is_currency, units)):
            units.pop("", None)
        if len(units) > 1:
            first, second = sorted(units.values(), key=cells.index)[:2]
            self._refuse(
                name,
                second,
                f"is not in the unit of {quote(as_text(first))}. Write the column in one unit or, "
                f"if it holds labels, give it to {option('categorical')}",
            )
        unit = next(iter(units), "")
        is_fraction = not any(abs(value) > 1 for value in values)
        column = ColumnType("number", decimal=decimal, unit=unit, is_fraction=is_fraction)
        if trained and units and not _are_comparable(trained, column):
            was = f"in {quote(trained.unit)}" if trained.unit else "plain numbers"
            self._refuse(name, units[unit], f"is not written as the training rows are, {was}")
        if unit == "%":
            self._note(name, "percentages are read as fractions: 50% is 0.5.")
        elif unit in numbers.CLOCKS:
            self._note(name, f"times ({unit}) are read as numbers of seconds.")
        elif unit:
            self._note(name, f"numbers are read without their {quote(unit)}.")
        return column, values

    def _decimal(self, name: str, digits: dict[Cell, Cell], trained: ColumnType | None) -> str:
        """The decimal mark, by the options, the column, the file, or else the training file."""
        marked = [c for c, d in digits.items() if isinstance(d, str) and ("." in d or "," in d)]
        if self._request.decimal_mark or not marked:
            return self._request.decimal_mark
        marks = numbers.decimal_marks(digits.values())
        has_comma = any("," in as_text(cell) for cell in marked)
        if not marks:  # The cells of the rarer notation are then reported.
            votes = Counter(numbers.decimal_marks([each]) for each in digits.values())
            return max(".,", key=votes.__getitem__)
        if len(marks) > 1:
            before = trained.decimal if trained else ""
            # Training rows that never reached 1,000 say nothing about a comma.
            is_small = trained and max(map(abs, trained.span), default=math.inf) < 1000
            if has_comma and before == "." and (is_small or self._grid.separator == ";"):
                before = ""
            marks = self._file_marks or before
            if not has_comma:
                if marks != "," and numbers.hides_thousands(digits.values()):
                    marks = before
                elif not marks and self._grid.separator != ";":
                    marks = "."
        if len(marks) != 1:
            fix = f"Give {option('decimal')} '.' or {option('decimal')} ','"
            self._refuse(name, marked[0], f"may be in thousands or have decimals. {fix}")
        if marks == ",":
            self._note(name, "numbers are read as in 1.234,5: a comma marks the decimals.")
        elif has_comma:
            self._note(name, "numbers are read as in 1,234.5: a comma marks the thousands.")
        return marks

    @cached_property
    def _file_marks(self) -> str:
        """The decimal marks that some column of numbers leaves no doubt about."""
        found = set()
        declared = {name.casefold() for name in (*self._request.categorical, *self._request.drop)}
        for name, cells in self._cells.items():
            parts = [numbers.split(cell) for cell in cells[:200] if not is_gap(cell)]
            if all(parts) and name.casefold() not in declared:
                found.add(numbers.decimal_marks(part[0] for part in parts if part))
        return "".join(mark for mark in ".," if mark in found)

    def _dates(
        self, name: str, cells: list[Cell], trained: ColumnType | None
    ) -> tuple[ColumnType, list[pd.Timestamp]]:
        texts = pd.Series(list(map(as_text, cells)), dtype=object)
        column, times = self._parse_dates(name, texts, trained or ColumnType("date"))
        if times.hasnans or times.empty:
            return column, times.tolist()
        if len(far := texts[~times.dt.year.between(1678, 2261)]):
            self._refuse(name, far.iloc[0], "is not in the years 1678 to 2261. Correct it")
        parts = [dates.fields(each) or {} for each in texts]
        is_short = pd.Series([len(part.get("y", "")) == 2 for part in parts])
        is_short |= "%y" in column.date_format
        last_year = trained.last_year if trained else dates.last_year(name, times, is_short)
        if not last_year:
            fault = "may be in either of two centuries. Write the years with four digits"
            self._refuse(name, texts[times.idxmax()], fault)
        times = dates.until(times, is_short, last_year)
        # A spreadsheet in another locale swaps day and month where it can, and leaves the rest.
        is_text = np.array(["first" in part for part in parts])
        if min(is_text.sum(), (~is_text).sum()) >= 3 and ((times.dt.day > 12) == is_text).all():
            fault = "may have had its day and month swapped by a spreadsheet"
            self._refuse(name, texts[~is_text].iloc[0], f"{fault}. Write the dates one way")
        first = f", with the {dates.ORDERS[column.order]} first" if column.order else ""
        if column.order or not re.match(r"\d{4}-\d\d-", texts[0]):
            self._note(name, f"{quote(texts[0])} is read as the date {times[0].date()}{first}.")
        return replace(column, last_year=last_year), times.tolist()

    def _parse_dates(
        self, name: str, texts: pd.Series, trained: ColumnType
    ) -> tuple[ColumnType, pd.Series]:
        """The times by a format that reads them all, or else by the one order that does."""
        stated = [*self._request.date_format, *filter(None, [trained.date_format])]
        likely = [*dates.likely_formats(name, texts), dates.SERIAL, dates.MONTH_YEAR]
        for date_format in [*stated, *likely] if len(texts) else ():
            if (times := dates.by_format(texts, date_format, self._grid.day_zero)).notna().all():
                return ColumnType("date", date_format), times
        readings = dates.readings(texts, [*map(dates.order_of, stated), trained.order])
        order, *rivals = readings
        for rival in () if readings[order].hasnans else rivals:
            if len(unclear := texts[readings[rival] != readings[order]]):
                one, other = (dates.format_of(unclear.iloc[0], o) for o in (order, rival))
                self._refuse(
                    name,
                    unclear.iloc[0],
                    f"may have its {dates.ORDERS[order]} or its {dates.ORDERS[rival]} first. "
                    f"Give {option('date_format')} {one!r} or {option('date_format')} {other!r}",
                )
        return ColumnType("date", order=order), readings[order]

    def _advice(self, name: str, kind: Kind, unread: list[Cell]) -> str:
        """The likeliest fix for the `unread` cells of a column."""
        first = as_text(unread[0])
        if kind == "date" and (len(unread) > _FEW_LEVELS or dates.fields(first)):
            return (
                f"Write the dates one way and give it, such as {option('date_format')} '%d/%m/%y'"
            )
        if kind == "number" and numbers.split(first):
            return f"Write the numbers one way, and check {option('decimal')}"
        if len(unread) > _FEW_LEVELS:
            return f"Write them as numbers, or give {option('date_format')} if they are dates"
        gap = f"give {option('na')} {quote(first)} if it means missing"
        if self._cells[name].index(unread[0]) == len(self._index) - 1:
            return f"Correct it, give {option('skip_footer')} 1 if that row is no data, {gap}"
        return f"Correct it, {gap}"

    def _series(self, name: str, values: dict, dtype: object) -> pd.Series:
        # From lists: pandas' cost per call would dominate in a table of 5,000 columns.
        read = [values.get(cell, np.nan) for cell in self._cells[name]]
        return pd.Series(read, self._index, dtype, name)

    def _note(self, name: str, sentence: str) -> None:
        self._notes[sentence][name] = None

    def _refuse(self, name: str, cell: Cell, fault: str) -> NoReturn:
        row = self._index[self._cells[name].index(cell)]
        raise TableError(f"{quote(as_text(cell))} in row {row} of column {quote(name)} {fault}.")


def _sentences(notes: dict[str, dict[str, None]]) -> list[str]:
    return [f"In {listed(list(names))}, {sentence}" for sentence, names in notes.items() if names]


def _is_currency(unit: str) -> bool:
    return bool(numbers.CURRENCY.fullmatch(unit))


def _is_symbol(unit: str) -> bool:
    return unit in {"", "%", *numbers.CLOCKS} or _is_currency(unit)


def _are_comparable(trained: ColumnType, new: ColumnType) -> bool:
    """Whether new numbers are surely on the training rows' scale."""
    units = {trained.unit, new.unit}
    if units == {"", "%"}:  # A bare 12.5 may be 12.5% or 1,250%.
        return (new if trained.unit else trained).is_fraction
    if units & numbers.CLOCKS:
        return units <= numbers.CLOCKS
    return len(units - {""}) < 2
