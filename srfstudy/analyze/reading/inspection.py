"""Signs that a table which reads without error is not what its owner thinks."""

import math
import re

import numpy as np
import pandas as pd

from srfstudy.analyze.reading.text import label_key
from srfstudy.analyze.request import TableError, quote

MAX_LEVELS = 30

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|index|unnamed|row|no|nr)($|[\W_]))|[a-z]I[dD]$")
_UNIT_NAME = re.compile(
    r"(patient|subject|participant|person|customer|client|user|student|household|animal|site"
    r"|school|batch|lot|cluster|specimen)[\W_]?(id|code|name|number|num)?",
    re.IGNORECASE,
)
_COUNT_NAME = re.compile(r"(^|[\W_])(no|nr)[\W_]+of[\W_]|\w[\W_]index$", re.IGNORECASE)
_CODE = re.compile(r"-?9{2,}(\.9+)?|-9")
_SUBTOTAL = re.compile(r"sub-?total.*|.+ total:?", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum:?|average:?", re.IGNORECASE)


def is_free_text(labels: pd.Series) -> bool:
    """Whether labels are too nearly unique, as names and codes are, for a model to learn from."""
    return labels.nunique() > max(labels.count() / 2, 5)


def is_row_number(numbers: pd.Series) -> bool:
    """Whether numbers are whole and distinct, and either count the rows or are named like an id."""
    if (numbers.to_numpy() % 1 != 0).any() or not numbers.is_unique:
        return False
    nearly_consecutive = numbers.max() - numbers.min() < 1.2 * len(numbers)
    return bool(nearly_consecutive or _IDENTIFIER_NAME.search(str(numbers.name)))


def is_repeated_identifier(values: pd.Series) -> bool:
    """Whether values seem to name the patient, site or batch that several rows belong to."""
    values = values.dropna()
    n_distinct, is_text = values.nunique(), values.dtype == object
    if not 5 <= n_distinct <= 0.9 * len(values):
        return False
    if not is_text and (values.dtype != float or (values % 1 != 0).any()):
        return False
    name = str(values.name)
    if _IDENTIFIER_NAME.search(name) or _UNIT_NAME.fullmatch(name):
        return not _COUNT_NAME.search(name)
    if is_text:
        is_serial = values.str.fullmatch(r"\D+\d+").all()
        return n_distinct > MAX_LEVELS or (n_distinct >= 10 and is_serial)
    # Numbered one after another, each with its rows together, and not years.
    in_runs = (values != values.shift()).sum() == n_distinct
    is_dense = values.max() - values.min() < 1.2 * n_distinct
    are_years = "year" in name.casefold() or values.between(1900, 2100).all()
    return bool(n_distinct >= 10 and in_runs and is_dense and not are_years)


def near_twins(labels: pd.Series) -> tuple[str, str] | None:
    """Two labels that differ only in case, width or a final stop.

    They are reported, not merged: the genotypes AA, Aa and aa are three.
    """
    seen: dict[object, str] = {}
    for label in labels.dropna().unique():
        key = label_key(label)
        if seen.setdefault(key, label) != label:
            return seen[key], label
    return None


def refuse_totals(values: pd.DataFrame) -> None:
    """Refuse a last row that sums up the others: as data it would be a huge outlier."""
    for name, column in values.items():
        above, last = column.to_numpy()[:-1], column.iloc[-1]
        if column.dtype == float:
            total, largest = np.nansum(above), np.nanmax(np.abs(above), initial=0)
            is_total = abs(last) > 2 * largest > 0 and math.isclose(last, total, rel_tol=1e-6)
        else:
            is_total = bool(_SUMMARY_LABEL.fullmatch(str(last))) and last not in set(above)
        if is_total:
            raise TableError(
                f"row {values.index[-1]} looks like a row of totals, in column {quote(str(name))}. "
                "Delete it, or give --skip-footer 1."
            )


def number_notes(frame: pd.DataFrame) -> list[str]:
    """Sentences on numbers that may stand for something else."""
    notes = []
    for name, column in frame.items():
        if column.dtype != float:
            continue
        values = np.unique(column.to_numpy())
        values = values[np.isfinite(values)]
        if len(values) < 3:
            continue
        for end, rest in ((values[0], values[1:]), (values[-1], values[:-1])):
            if _CODE.fullmatch(f"{end:.15g}") and np.abs(rest - end).min() > np.ptp(rest):
                notes.append(
                    f"{quote(name)} holds {end:.15g}, far from its other values. If that means "
                    f"missing, give --na {end:.15g}."
                )
        if values[0] >= 36526 and values[-1] <= 51136:  # The days from 2000 to 2039.
            notes.append(
                f"{quote(name)} is read as numbers. If they are a spreadsheet's dates, give "
                "--date-format serial."
            )
    return notes


def label_notes(frame: pd.DataFrame, declared: set[str]) -> list[str]:
    """Sentences on labels that may be misread. The user has `declared` some columns labels."""
    notes = []
    for name, labels in frame.items():
        if labels.dtype != object:
            continue
        if twins := near_twins(labels):
            notes.append(
                f"{quote(name)} has both {quote(twins[0])} and {quote(twins[1])}. They are kept "
                "apart; spell them alike if they are one label."
            )
        if labels.nunique() > MAX_LEVELS:
            notes.append(
                f"{quote(name)} has {labels.nunique():,} labels. Methods other than adaptive SRF "
                f"tell its {MAX_LEVELS - 1} commonest apart, and the rest share one."
            )
        if subtotal := next(filter(_SUBTOTAL.fullmatch, labels.dropna().unique()), None):
            notes.append(f"{quote(name)} holds {quote(subtotal)}. Delete any rows of subtotals.")
        numeric = [label for label in labels.dropna().unique() if label[0].isdigit()]
        if numeric and name not in declared:
            notes.append(f"{quote(name)} is read as labels, although it holds {quote(numeric[0])}.")
    return notes


def check_simulator_runs(X: pd.DataFrame, y: pd.Series) -> None:
    """Refuse what has no Sobol' index: labels, dates and gaps."""
    for name, column in [(y.name, y), *X.items()]:
        if column.dtype != float:
            fix = "" if name == y.name else " Give it to --drop."
            raise TableError(f"--sensitivity needs numbers, and {quote(name)} is not.{fix}")
        if column.hasnans:
            raise TableError(
                f"--sensitivity needs complete rows, and row {column.isna().idxmax()} has no "
                f"{quote(name)}. Delete the row, or give the column to --drop."
            )
