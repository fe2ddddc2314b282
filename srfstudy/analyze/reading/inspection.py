"""Signs that a table which reads without error is not what its owner thinks."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from srfstudy.analyze.reading.text import label_key
from srfstudy.analyze.request import TableError, option, quote

MAX_LEVELS = 30

_TOTAL = re.compile(r"\b((sub)?totals?|sum|average)\b", re.IGNORECASE)


def listed(names: Sequence[str]) -> str:
    """Up to three names, and how many more there are."""
    return ", ".join(map(quote, names[:3])) + f" and {len(names) - 3:,} more" * (len(names) > 3)


def refuse_totals(frame: pd.DataFrame) -> None:
    """Refuse a row that sums up those above it: as data it would be a huge outlier.

    A last row needs no label to be seen as one. Any other needs a word such as "subtotal".
    """
    is_labelled = np.zeros(len(frame), dtype=bool)
    for _, labels in frame.select_dtypes(object).items():
        is_labelled |= labels.isin(filter(_TOTAL.search, labels.dropna().unique())).to_numpy()
    end = is_labelled.argmax() if is_labelled.any() else len(frame) - 1
    for name, column in frame.select_dtypes(float).items():
        values = column.to_numpy()
        for row in {end, len(frame) - 1}:
            above, value = values[:row][~np.isnan(values[:row])], values[row]
            if len(set(above)) < 2:
                continue
            is_sum = math.isclose(value, above.sum(), rel_tol=1e-6)
            is_sum &= abs(value) > (1 if is_labelled[row] else 2) * np.abs(above).max()
            is_mean = is_labelled[row:].all() and is_labelled.sum() == 1
            if is_sum or is_mean:
                fix = "Delete the rows of totals"
                fix += f", or give {option('skip_footer')} 1" if row == len(frame) - 1 else ""
                raise TableError(
                    f"row {frame.index[row]} looks like a row of totals, in column "
                    f"{quote(str(name))}. {fix}."
                )


def doubts(frame: pd.DataFrame, declared: set[str]) -> list[str]:
    """Sentences on columns that may be misread. The user has `declared` some to be labels."""
    notes = []
    for name, column in frame.items():
        values = column.dropna().unique()
        # The days from 2000 to 2039.
        if column.dtype == float and len(values) > 2 and 36526 <= min(values) < max(values) < 51136:
            notes.append(
                f"{quote(name)} is read as numbers. If they are a spreadsheet's dates, give "
                f"{option('date_format')} serial."
            )
        if column.dtype != object:
            continue
        first = {label_key(label): label for label in values[::-1]}
        # They are reported, not merged: the genotypes AA, Aa and aa are three.
        if twin := next((label for label in values if first[label_key(label)] != label), None):
            notes.append(
                f"{quote(name)} has both {quote(first[label_key(twin)])} and {quote(twin)}. They "
                "are kept apart; spell them alike if they are one label."
            )
        if len(values) > MAX_LEVELS:
            notes.append(
                f"{quote(name)} has {len(values):,} labels. Methods other than adaptive SRF "
                f"tell its {MAX_LEVELS - 1} commonest apart, and the rest share one."
            )
        numeric = [label for label in values if label[0].isdigit()]
        if numeric and name not in declared:
            notes.append(f"{quote(name)} is read as labels, although it holds {quote(numeric[0])}.")
    return notes


def check_simulator_runs(X: pd.DataFrame, y: pd.Series) -> None:
    """Refuse what has no Sobol' index: dates, gaps, and a target of labels."""
    for name, column in [(y.name, y), *X.items()]:
        if column.dtype != float and (name == y.name or column.dtype != object):
            fix = "" if name == y.name else f" Give it to {option('drop')}."
            raise TableError(
                f"{option('sensitivity')} needs numbers, and {quote(name)} is not.{fix}"
            )
        if column.hasnans:
            raise TableError(
                f"{option('sensitivity')} needs complete rows, and row {column.isna().idxmax()} "
                f"has no {quote(name)}. Delete the row, or give the column to {option('drop')}."
            )
