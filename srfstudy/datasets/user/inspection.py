"""Signs that a table which reads without error is not what its owner thinks."""

import re
import unicodedata

import numpy as np
import pandas as pd

from srfstudy.datasets.user.request import TableError, quote

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|index|unnamed|row|no|nr)($|[\W_]))|[a-z]I[dD]$")
_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum:?|average:?", re.IGNORECASE)


def is_free_text(labels: pd.Series) -> bool:
    """Whether labels are too nearly unique, as names and codes are, for a model to learn from."""
    return labels.nunique() > max(labels.count() / 2, 5)


def is_row_number(numbers: pd.Series) -> bool:
    """Whether numbers are whole and distinct, and either count the rows or are named like an id."""
    if not (numbers.is_unique and (numbers % 1 == 0).all()):
        return False
    nearly_consecutive = numbers.max() - numbers.min() < 1.2 * len(numbers)
    return bool(nearly_consecutive or _IDENTIFIER_NAME.search(str(numbers.name)))


def near_twins(labels: pd.Series) -> tuple[str, str] | None:
    """Two labels that differ only in case, width or a final stop.

    They are reported, not merged: the genotypes AA, Aa and aa are three.
    """
    seen: dict[str, str] = {}
    for label in labels.dropna().unique():
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if seen.setdefault(key, label) != label:
            return seen[key], label
    return None


def refuse_totals(values: pd.DataFrame) -> None:
    """Refuse a last row that sums up the others: as data it would be a huge outlier."""
    for name, column in values.items():
        above, last = column.iloc[:-1].dropna(), column.iloc[-1]
        if column.dtype == float:
            is_total = (
                np.isclose(last, above.sum(), rtol=1e-6, atol=0)
                and abs(last) > 2 * above.abs().max()
            )
        else:
            is_total = bool(_SUMMARY_LABEL.fullmatch(str(last))) and last not in set(above)
        if is_total:
            raise TableError(
                f"row {values.index[-1]} looks like a row of totals, in column {quote(str(name))}. "
                "Delete it, or give --skip-footer 1."
            )
