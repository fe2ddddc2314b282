"""Signs that a table which reads without error is not what its owner thinks."""

import math
import re

import numpy as np
import pandas as pd

from srfstudy.analyze.reading.text import label_key
from srfstudy.analyze.request import TableError, option, quote

MAX_LEVELS = 30

_TOTAL = re.compile(r"\b(sub)?totals?\b", re.IGNORECASE)
_SUMMARY = re.compile(r"((grand )?totals?|sum|average):?", re.IGNORECASE)


def refuse_totals(frame: pd.DataFrame) -> None:
    """Refuse rows that sum up those above them: as data they would be huge outliers.

    A last row needs no label to be seen as one. Subtotals need the word, and must add up.
    """
    is_labelled, last = np.zeros(len(frame), dtype=bool), len(frame) - 1
    found = {}
    for name, labels in frame.select_dtypes(object).items():
        is_labelled |= labels.isin(filter(_TOTAL.search, labels.dropna().unique())).to_numpy()
        if _SUMMARY.fullmatch(str(labels.iloc[-1])) and (labels == labels.iloc[-1]).sum() == 1:
            found[last] = name
    ends = np.flatnonzero(is_labelled)[:2]
    for name, column in frame.select_dtypes(float).items():
        values = np.nan_to_num(column.to_numpy())
        if _is_sum(values) and abs(values[-1]) > 2 * np.abs(values[:-1]).max():
            found[last] = name
        blocks = np.split(values, ends + 1)[:-1]
        if blocks and all(_is_sum(block) for block in blocks if len(block) > 1) and ends[0] > 1:
            found[ends[0]] = name
    if found:
        row = min(found)
        fix = f"Delete it, or give {option('skip_footer')} 1" if row == last else "Delete them all"
        raise TableError(
            f"row {frame.index[row]} looks like a row of totals, in column "
            f"{quote(found[row])}. {fix}."
        )


def _is_sum(values: np.ndarray) -> bool:
    """Whether the last value is the sum of several before it."""
    *above, last = values.tolist()
    return sum(map(bool, above)) > 1 and math.isclose(last, sum(above), rel_tol=1e-6)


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
