"""The marks that stand for a missing value."""

from collections.abc import Collection, Iterable

from srfstudy.analyze.reading.text import Cell, as_code, tidy

ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
# Not "None" or "na", which are labels as often as gaps.
MISSING = {"", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", *ERRORS}
DASHES = {"-", "--", "---", "\u2013", "\u2014"}
# Not "none" or "nil", which may be 0.
_GAPS = {mark.casefold() for mark in MISSING} | DASHES
_GAPS |= {".", "..", "n.a.", "n.a", "\\n", "missing", "unknown"}


def is_gap(cell: Cell) -> bool:
    """Whether a cell can only mean a gap, if it stands among numbers or dates."""
    return isinstance(cell, str) and cell.casefold() in _GAPS


def find_marks(cells: Collection[Cell], marks: Iterable[str]) -> dict[Cell, str]:
    """The cells that one of a user's `marks` stands for, each with its mark."""
    codes = {as_code(tidy(mark)): mark for mark in marks}
    return (
        {cell: codes[code] for cell in cells if (code := as_code(cell)) in codes} if codes else {}
    )
