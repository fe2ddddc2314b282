"""From rows of text to named columns: the header, blank rows, and missing values."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from srfstudy.analyze.request import Request, TableError, quote

# Not "None" or "na", which are labels as often as gaps.
MISSING = {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b"))


def tidy(text: str) -> str:
    """Text without differences that a reader cannot see: spaces and the form of accents."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def to_cells(rows: list[list[str]], request: Request) -> pd.DataFrame:
    """Text or missing cells under their column names, indexed by a spreadsheet's row numbers."""
    tidied = ((number, [tidy(cell) for cell in row]) for number, row in enumerate(rows, start=1))
    filled = [(number, row) for number, row in tidied if number > request.skip_rows and any(row)]
    filled = filled[: max(0, len(filled) - request.skip_footer)]
    if not filled:
        skipped = request.skip_rows or request.skip_footer
        raise TableError("it is empty once rows are skipped." if skipped else "it is empty.")
    (header_number, header), *body = filled
    if not body:
        raise TableError(f"it has no rows below the header in row {header_number}.")
    if not header[0] and any(row[0] for _, row in body) and all(header[1:2]):
        header[0] = "(unnamed)"  # pandas and R write their row labels under no name.
    named = [place for place, name in enumerate(header) if name]
    _check_shape(header_number, header, body)
    names = [header[place] for place in named]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TableError(
            f"{count} columns are named {quote(name)} in row {header_number}. Rename them or, "
            f"if that row is not the header, give --skip-rows {body[0][0] - 1}."
        )
    missing = MISSING | {tidy(word) for word in request.na}
    values = [[None if row[i] in missing else row[i] for i in named] for _, row in body]
    return pd.DataFrame(values, index=[number for number, _ in body], columns=names, dtype=object)


def _check_shape(header_number: int, header: list[str], body: list[tuple[int, list[str]]]) -> None:
    """Refuse a row that does not fit the header: its values may be under the wrong names."""
    width = max(place for place, name in enumerate(header) if name) + 1
    gaps = [place for place in range(width) if not header[place]]
    for position, (number, row) in enumerate(body):
        if len(row) < width:
            raise TableError(
                f"row {number} has {len(row)} of the {width} cells that row {header_number} names. "
                "Correct it, or give --sep, --skip-rows for a title or --skip-footer for a footer."
            )
        if unnamed := [place for place in [*gaps, *range(width, len(row))] if row[place]]:
            fix = (
                f"If the header is row {number}, give --skip-rows {number - 1}; otherwise name"
                if position < 10
                else "Name"
            )
            raise TableError(
                f"row {number} has {quote(row[unnamed[0]])} in column {unnamed[0] + 1}, which has "
                f"no name in row {header_number}. {fix} the column, quote the cell or give --sep."
            )


def find_column(name: str, names: Sequence[str], purpose: str) -> str:
    """The column called `name`, in any letter case if that is unambiguous."""
    name = tidy(name)
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    folded = {other.casefold(): other for other in names}
    nearest = alike or [
        folded[match] for match in difflib.get_close_matches(name.casefold(), folded, cutoff=0)
    ]
    message = (
        f"it has no column {quote(name)} {purpose}. Nearest: {', '.join(map(quote, nearest))}."
    )
    if not difflib.get_close_matches(name.casefold(), folded):
        message += (
            " If those are not its names, add a header or give --skip-rows, --sep or --sheet."
        )
    raise TableError(message)
