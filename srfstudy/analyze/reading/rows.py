"""Which rows of a user's table are modelled, and which must share a fold."""

import math

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.rows import label_codes, merge_groups, units_of
from srfstudy.analyze.request import Request, TableError, option, quote

MIN_ROWS = 15
MIN_GROUPS = 3
MIN_CLASS_ROWS = 5
MAX_CLASSES = 20
_FEW_COMBINATIONS = 30


def choose_rows(
    y: pd.Series, time: pd.Series | None, weights: pd.Series | None, request: Request
) -> tuple[Vector, list[str]]:
    """Whether each row is modelled, and a sentence on each kind of row that is not."""
    name, notes, is_used = quote(str(y.name)), [], np.ones(len(y), dtype=bool)
    kinds = {f"with no {name}": y.isna()}
    if time is not None:
        kinds[f"with no {quote(str(time.name))}"] = time.isna()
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
    for kind, is_out in kinds.items():
        if n_out := is_out[is_used].sum():
            notes.append(f"Rows {kind} are left out: {n_out:,}.")
        is_used &= ~is_out.to_numpy()

    n_values = len(sizes) - len(rare)
    if sizes.sum() >= MIN_ROWS and len(rare) and (n_values < 2 or 2 * rare.sum() > sizes.sum()):
        raise TableError(
            f"{len(rare):,} of the {len(sizes):,} classes of {name}, such as "
            f"{quote(rare.index[0])}, have fewer than the {MIN_CLASS_ROWS} rows that a class needs."
        )
    if (n_used := is_used.sum()) < MIN_ROWS:
        rows = "1 row" if n_used == 1 else f"{n_used} rows"
        raise TableError(
            " ".join([f"it has {rows} to use; at least {MIN_ROWS} are needed.", *notes])
        )
    if n_values == 1:
        raise TableError(f"the target {name} is constant, so there is nothing to predict.")
    if y.dtype == object and n_values > MAX_CLASSES:
        raise TableError(f"the target {name} has {n_values:,} classes; the limit is {MAX_CLASSES}.")
    is_declared = request.task != "auto" or request.sensitivity or request.exposure
    if y.dtype == float and n_values <= 10 and not is_declared:
        notes.append(
            f"{name} has only {n_values} values and is treated as a quantity. "
            f"If they are classes, give {option('task')} classification."
        )
    return is_used, notes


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
    for is_bad, fault in (
        (counts < 0, "is negative"),
        ((counts > 0) & (exposure == 0), "has no exposure"),
    ):
        if is_bad.any():
            raise TableError(f"the count {name} {fault} in row {is_bad.idxmax()}. Correct it.")


def fold_groups(
    X: pd.DataFrame, labels: pd.Series | None, *, are_cases: bool
) -> tuple[Vector, list[str]]:
    """Groups that join rows with the same inputs or the same label, and sentences on them.

    Rows that `are_cases` of a table of frequencies are no copies of each other.
    """
    groups, notes = units_of(X), []
    n_repeats = len(X) - (groups.max() + 1)
    codes = np.arange(len(X)) if labels is None else label_codes(labels)
    # Patients who share a treatment and a week are not copies, and would chain into a few groups.
    is_design = labels is not None and 2 * (merge_groups(groups, codes).max() + 1) < codes.max() + 1
    if are_cases or is_design or math.prod(X.nunique(dropna=False).tolist()) < _FEW_COMBINATIONS:
        # Holding out all rows of a level would ask each model about a level it has never seen.
        groups = np.arange(len(X))
    elif n_repeats:
        notes.append(
            f"Duplicate rows (the same inputs as another) stay in one fold: {n_repeats:,}."
        )
    if labels is not None:
        groups, name = merge_groups(groups, codes), quote(str(labels.name))
        notes.append(f"Rows with the same {name} stay in one fold: {groups.max() + 1:,} groups.")
    if groups.max() + 1 < MIN_GROUPS:
        raise TableError(
            f"duplicate rows and groups leave {groups.max() + 1} separate groups of rows; "
            f"cross-validation needs at least {MIN_GROUPS}."
        )
    return groups, notes
