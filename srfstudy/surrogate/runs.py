"""A user's runs as arrays: labels as their codes, and outputs that may be missing or infinite."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix
from srfstudy._numerics.targets import numeric_target
from srfstudy._uncertainty.reading import listed_values

MOST_OUTPUTS = 1000


def as_table(X: Any) -> Any:
    """`X` as a pandas frame if it has names or may hold labels, and otherwise as it is."""
    if isinstance(X, pd.DataFrame):
        return X
    values, names = np.asarray(X), getattr(X, "columns", None)
    if values.ndim != 2:
        return X  # For scikit-learn to refuse.
    if names is None and values.dtype.kind not in "OU":
        return values
    return pd.DataFrame(values, columns=None if names is None else list(names))


def labels_of(column: pd.Series, given: Any, name: str) -> tuple:
    """The labels of an input, from its distribution if one is `given`; none for numbers."""
    if given is not None:
        chances = listed_values(given) or {}
        return tuple(chances) if any(isinstance(label, str) for label in chances) else ()
    seen = column.dropna().drop_duplicates()
    words = sum(isinstance(v, str) for v in seen[pd.to_numeric(seen, errors="coerce").isna()])
    # A few words among numbers are slips, which `coded` names.
    if not (isinstance(column.dtype, pd.CategoricalDtype) or 2 * words >= len(seen) > 0):
        return ()
    if len(seen) > max(len(column) / 2, 5):
        raise ValueError(f"Input {name!r} has {len(seen)} labels in {len(column)} runs. Drop it.")
    return tuple(sorted(seen, key=str))


def coded(X: Any, labels: list[tuple], names: Iterable[str]) -> Any:
    """A frame with codes for its `labels`, or a `ValueError` that names a faulty column."""
    if not isinstance(X, pd.DataFrame) or X.shape[1] != len(labels):
        return X
    X = X.copy()
    for i, (own, name) in enumerate(zip(labels, names, strict=True)):
        column = X.iloc[:, i].astype(object)
        numbers = column.map({label: code for code, label in enumerate(own)}) if own else column
        numbers = pd.to_numeric(numbers, errors="coerce")
        if len(faulty := column[numbers.isna()]):
            expected = f"one of its labels {list(own)}" if own else "a number"
            error = ValueError if pd.api.types.is_scalar(faulty.iloc[0]) else TypeError
            raise error(
                f"Input {name!r} is missing (NaN) or not {expected} in {len(faulty)} runs; the "
                f"first has {faulty.iloc[0]!r}. An argument must be a string label or a number."
            )
        X.isetitem(i, numbers)
    return X


def read_outputs(y: Any) -> tuple[Matrix, list[Any]]:
    """The outputs, shape (n_runs, n_outputs), with NaN for the missing ones; and their names."""
    if y is None:
        raise ValueError("Surrogate requires y to be passed, but the target y is None.")
    given = np.array(y)
    if given.ndim not in (1, 2) or not 0 < given[:1].size <= MOST_OUTPUTS:
        raise ValueError(
            f"y needs a row a run, and 1 to {MOST_OUTPUTS} columns; got {given.shape}."
        )
    given = given.reshape(len(given), -1)
    special = np.where(pd.isna(given), np.nan, 0.0)
    if given.dtype.kind in "fO":
        numbers = pd.to_numeric(given.ravel(), errors="coerce").reshape(given.shape)
        special += np.where(np.isinf(numbers), numbers, 0)
        given[special != 0] = 0
    names = list(getattr(y, "columns", range(given.shape[1])))
    if getattr(y, "ndim", 2) == 1 and getattr(y, "name", None) is not None:
        names = [y.name]
    return numeric_target(given) + special, names
