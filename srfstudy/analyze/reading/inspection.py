"""Checks of a table that reads without error: which rows to model, and what looks wrong."""

import math
import re

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.rows import label_codes, merge_groups, units_of
from srfstudy.analyze.reading.cells import Notes
from srfstudy.analyze.reading.text import label_key
from srfstudy.analyze.request import Request, TableError, option, quote

MAX_LEVELS = 30
MIN_ROWS = 15
MIN_GROUPS = 3
MIN_CLASS_ROWS = 5
MAX_CLASSES = 20
_FEW_COMBINATIONS = 30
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


def usable_rows(
    y: pd.Series, time: pd.Series | None, weights: pd.Series | None, request: Request, notes: Notes
) -> Vector:
    """Whether each row is modelled. Each kind of row that is not gets a note."""
    name, kinds = quote(str(y.name)), {}
    for column in [y] if time is None else [y, time]:
        kinds[f"with no {quote(str(column.name))}"] = column.isna()
    if weights is not None:
        check_weights(weights[y.notna() & (weights != 0)])
        if request.exposure:
            _check_counts(y, weights)
        kinds[f"whose {quote(str(weights.name))} is 0"] = weights == 0
    sizes = y[~np.any([*kinds.values()], axis=0)].value_counts()
    rare = sizes[(sizes < MIN_CLASS_ROWS) & (y.dtype == object)]
    if len(rare):
        kind = f"in classes of fewer than {MIN_CLASS_ROWS} rows, such as {quote(rare.index[0])},"
        kinds[kind] = y.isin(rare.index)
    is_used, losses = np.ones(len(y), dtype=bool), []
    for kind, is_out in kinds.items():
        if n_out := is_out[is_used].sum():
            losses.append(f"Rows {kind} are left out: {n_out:,}.")
            notes.add(losses[-1])
        is_used &= ~is_out.to_numpy()

    n_values = len(sizes) - len(rare)
    if sizes.sum() >= MIN_ROWS and len(rare) and (n_values < 2 or 2 * rare.sum() > sizes.sum()):
        raise TableError(
            f"{len(rare):,} of the {len(sizes):,} classes of {name}, such as "
            f"{quote(rare.index[0])}, have fewer than the {MIN_CLASS_ROWS} rows that a class needs."
        )
    if (n_used := is_used.sum()) < MIN_ROWS:
        rows = "1 row" if n_used == 1 else f"{n_used} rows"
        fault = f"it has {rows} to use; at least {MIN_ROWS} are needed."
        raise TableError(" ".join([fault, *losses]))
    if n_values == 1:
        raise TableError(f"the target {name} is constant, so there is nothing to predict.")
    if y.dtype == object and n_values > MAX_CLASSES:
        raise TableError(f"the target {name} has {n_values:,} classes; the limit is {MAX_CLASSES}.")
    is_declared = request.task != "auto" or request.sensitivity or request.exposure
    if y.dtype == float and n_values <= 10 and not is_declared:
        notes.add(
            f"{name} has only {n_values} values and is treated as a quantity. "
            f"If they are classes, give {option('task')} classification."
        )
    return is_used


def check_weights(weights: pd.Series) -> None:
    """Refuse a weight or an exposure that is missing or not positive."""
    if len(bad := weights[~(weights > 0)]):
        value = "missing" if np.isnan(bad.iloc[0]) else f"{bad.iloc[0]:g}"
        raise TableError(
            f"{quote(str(weights.name))} is {value} in row {bad.index[0]}, and a weight or an "
            "exposure must be positive. Correct it, or delete the row."
        )


def _check_counts(counts: pd.Series, exposure: pd.Series) -> None:
    name = quote(str(counts.name))
    if counts.dtype != float:
        raise TableError(f"{option('exposure')} needs counts, and the target {name} holds labels.")
    faults = {"is negative": counts < 0, "has no exposure": (counts > 0) & (exposure == 0)}
    for fault, is_bad in faults.items():
        if is_bad.any():
            raise TableError(f"the count {name} {fault} in row {is_bad.idxmax()}. Correct it.")


def fold_groups(X: pd.DataFrame, labels: pd.Series | None, notes: Notes, are_cases: bool) -> Vector:
    """Groups that join rows with the same inputs or the same label.

    Rows that `are_cases` of a table of frequencies are no copies of each other.
    """
    groups = units_of(X)
    codes = np.arange(len(X)) if labels is None else label_codes(labels)
    # Patients who share a treatment and a week are not copies, and would chain into a few groups.
    is_design = labels is not None and 2 * (merge_groups(groups, codes).max() + 1) < codes.max() + 1
    if are_cases or is_design or math.prod(X.nunique(dropna=False).tolist()) < _FEW_COMBINATIONS:
        # Holding out all rows of a level would ask each model about a level it has never seen.
        groups = np.arange(len(X))
    elif n_repeats := len(X) - (groups.max() + 1):
        notes.add(f"Duplicate rows (the same inputs as another) stay in one fold: {n_repeats:,}.")
    if labels is not None:
        groups, name = merge_groups(groups, codes), quote(str(labels.name))
        notes.add(f"Rows with the same {name} stay in one fold: {groups.max() + 1:,} groups.")
    if groups.max() + 1 < MIN_GROUPS:
        raise TableError(
            f"duplicate rows and groups leave {groups.max() + 1} separate groups of rows; "
            f"cross-validation needs at least {MIN_GROUPS}."
        )
    return groups


def note_doubts(frame: pd.DataFrame, declared: set[str], notes: Notes) -> None:
    """Point out columns that may be misread. The user has `declared` some to be labels."""
    for name, column in frame.select_dtypes(float).items():
        if column.nunique() > 2 and column.dropna().between(36526, 51135).all():  # 2000 to 2039
            fix = f"If they are a spreadsheet's dates, give {option('date_format')} serial."
            notes.add(f"{quote(name)} is read as numbers. {fix}")
    for name, column in frame.select_dtypes(object).items():
        labels = column.dropna().unique()
        first = {label_key(label): label for label in labels[::-1]}
        # They are reported, not merged: the genotypes AA, Aa and aa are three.
        if twin := next((label for label in labels if first[label_key(label)] != label), None):
            notes.add(
                f"{quote(name)} has both {quote(first[label_key(twin)])} and {quote(twin)}. They "
                "are kept apart; spell them alike if they are one label."
            )
        numeric = [label for label in labels if label[0].isdigit()]
        if numeric and name not in declared:
            notes.add(f"{quote(name)} is read as labels, although it holds {quote(numeric[0])}.")


def check_simulator_runs(X: pd.DataFrame, y: pd.Series) -> None:
    """Refuse what has no Sobol' index: dates, gaps, and a target of labels."""
    if y.dtype != float:
        raise TableError(f"{option('sensitivity')} needs numbers, and {quote(str(y.name))} is not.")
    for name, column in X.items():
        if column.dtype.kind == "M":
            fix = f"Give it to {option('drop')}."
            raise TableError(
                f"{option('sensitivity')} needs numbers, and {quote(name)} is not. {fix}"
            )
        if column.hasnans:
            raise TableError(
                f"{option('sensitivity')} needs complete rows, and row {column.isna().idxmax()} "
                f"has no {quote(name)}. Delete the row, or give the column to {option('drop')}."
            )
