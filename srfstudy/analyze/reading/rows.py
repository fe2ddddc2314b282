"""Which rows of a user's table are modelled, and which must share a fold."""

import math

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.groups import equal_rows, merge_groups
from srfstudy.analyze.request import Request, TableError, quote

MIN_ROWS = 15
MIN_GROUPS = 3
MIN_CLASS_ROWS = 5
MAX_CLASSES = 20
_FEW_COMBINATIONS = 30


def choose_rows(target: pd.Series, request: Request) -> tuple[pd.Index, list[str]]:
    """The rows to model, and a sentence on each kind of row that is left out."""
    name, notes = quote(str(target.name)), []
    y = target.dropna()
    if len(y) < len(target):
        notes.append(f"Rows with no {name} are left out: {len(target) - len(y):,}.")
    _require_rows(y, name)
    if y.nunique() == 1:
        raise TableError(f"the target {name} is constant, so there is nothing to predict.")
    if len(y) > request.max_rows:
        notes.append(
            f"To keep the run short, a random {request.max_rows:,} of the {len(y):,} rows are "
            "analysed. More rows (--max-rows) would probably lower the errors."
        )
        y = y.sample(request.max_rows, random_state=request.seed).sort_index()
        if y.nunique() == 1:
            raise TableError(f"the target {name} is constant in the sample. Raise --max-rows.")
    if y.dtype == float:
        is_declared = request.task != "auto" or request.sensitivity or request.exposure
        if y.nunique() <= 10 and not is_declared:
            notes.append(
                f"{name} has only {y.nunique()} values and is treated as a quantity. "
                "If they are classes, give --task classification."
            )
        return y.index, notes

    sizes = y.value_counts()
    rare = sizes[sizes < MIN_CLASS_ROWS]
    if len(sizes) - len(rare) > MAX_CLASSES:
        raise TableError(
            f"the target {name} has {len(sizes):,} classes; the limit is {MAX_CLASSES}."
        )
    if len(sizes) - len(rare) < 2 or rare.sum() > len(y) / 2:
        raise TableError(
            f"{len(rare):,} of the {len(sizes):,} classes of {name}, such as "
            f"{quote(rare.index[0])}, have fewer than the {MIN_CLASS_ROWS} rows that a class needs."
        )
    if len(rare):
        notes.append(
            f"Rows in classes of fewer than {MIN_CLASS_ROWS} rows, such as {quote(rare.index[0])}, "
            f"are left out: {rare.sum():,}."
        )
        y = y[~y.isin(rare.index)]
        _require_rows(y, name)
    return y.index, notes


def usable_rows(
    target: pd.Series, time: pd.Series | None, weights: pd.Series | None, request: Request
) -> tuple[pd.Series, list[str]]:
    """The target without the rows that have no time or no weight, and a sentence on each kind."""
    notes = []
    if weights is not None:
        check_weights(weights[target.notna() & (weights != 0)])
        if request.exposure:
            _check_counts(target, weights)
        if (idle := (weights == 0) & target.notna()).any():
            notes.append(
                f"Rows whose {quote(str(weights.name))} is 0 are left out: {idle.sum():,}."
            )
            target = target[~idle]
    if time is not None and (undated := time[target.index].isna() & target.notna()).any():
        notes.append(f"Rows with no {quote(str(time.name))} are left out: {undated.sum():,}.")
        target = target[~undated]
    return target, notes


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
        raise TableError(f"--exposure needs counts, and the target {name} holds labels.")
    for is_bad, fault in (
        (counts < 0, "is negative"),
        ((counts > 0) & (exposure == 0), "has no exposure"),
    ):
        if is_bad.any():
            raise TableError(f"the count {name} {fault} in row {is_bad.idxmax()}. Correct it.")


def label_codes(labels: pd.Series) -> Vector:
    """Codes from 0 for equal labels; each row with no label has its own."""
    codes = pd.factorize(labels)[0]
    unlabelled = codes < 0
    codes[unlabelled] = codes.max() + 1 + np.arange(unlabelled.sum())
    return codes


def _require_rows(y: pd.Series, name: str) -> None:
    if len(y) < MIN_ROWS:
        rows = "1 row" if len(y) == 1 else f"{len(y)} rows"
        raise TableError(f"it has {rows} with a usable {name}; at least {MIN_ROWS} are needed.")


def fold_groups(X: pd.DataFrame, labels: pd.Series | None) -> tuple[Vector, list[str]]:
    """Groups that join rows with the same inputs or the same label, and sentences on them."""
    groups = equal_rows(X)
    n_repeats = len(X) - (groups.max() + 1)
    codes = np.arange(len(X)) if labels is None else label_codes(labels)
    # Patients who share a treatment and a week are not copies, and would chain into a few groups.
    is_design = labels is not None and 2 * (merge_groups(groups, codes).max() + 1) < codes.max() + 1
    if not n_repeats:
        notes = ["No row repeats the inputs of another."]
    elif is_design or math.prod(X.nunique(dropna=False).tolist()) < _FEW_COMBINATIONS:
        # Holding out all rows of a level would ask each model about a level it has never seen.
        groups = np.arange(len(X))
        notes = [
            f"The inputs take few combinations, so the {n_repeats:,} rows that repeat one count "
            "as separate observations, not duplicates."
        ]
    else:
        notes = [f"Duplicate rows (the same inputs as another) stay in one fold: {n_repeats:,}."]
    if labels is not None:
        unlabelled = labels.isna()
        groups = merge_groups(groups, codes)
        notes.append(
            f"Rows with the same {quote(str(labels.name))} stay in one fold: "
            f"{groups.max() + 1:,} groups"
            + (f", counting {unlabelled.sum():,} rows that have none." if unlabelled.any() else ".")
        )
    if groups.max() + 1 < MIN_GROUPS:
        raise TableError(
            f"duplicate rows and --group leave {groups.max() + 1} separate groups of rows; "
            f"cross-validation needs at least {MIN_GROUPS}."
        )
    return groups, notes
