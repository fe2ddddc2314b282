"""CSV files in which a user's text is still text when a spreadsheet opens them."""

import re
from typing import Any

import pandas as pd

_NUMBER = re.compile(r"[-+]\d+(\.\d+)?")


def to_csv(frame: pd.DataFrame) -> str:
    """The frame without its index, and with an apostrophe before what would run as a formula."""
    text = frame.map(_defuse).rename(columns=_defuse).to_csv(index=False, lineterminator="\n")
    # Excel reads UTF-8 only after a byte-order mark, which plainer readers are spared if possible.
    return text if text.isascii() else "\ufeff" + text


def _defuse(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell) else cell
