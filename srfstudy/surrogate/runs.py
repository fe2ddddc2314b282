"""A user's runs as arrays, with labels as their codes, and the law of their inputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.targets import numeric_target
from srfstudy._uncertainty import reading
from srfstudy._uncertainty.designs import unrelated
from srfstudy._uncertainty.law import JointLaw, sample_copula

MOST_INPUTS, MOST_OUTPUTS = 500, 1000


def stated_law(distributions: Any, correlation: Any) -> tuple[JointLaw, Vector | None]:
    """The law where there are no runs yet, and its inputs' names if it goes by them."""
    is_salib = reading.is_salib_problem(distributions)
    by_name = isinstance(distributions, dict) and not is_salib
    listed = distributions["bounds"] if is_salib else distributions
    size = len(listed) if hasattr(listed, "__len__") else 0
    names = np.array([*listed], object) if by_name else reading.default_names(distributions, size)
    given = reading.in_column_order(distributions, list(names))
    if not given or any(own is None for own in given):
        raise ValueError("A first design needs distributions: one for every input.")
    marginals = reading.read_marginals(given, names, None)
    law = JointLaw(marginals, reading.read_correlation(correlation, names), np.arange(size))
    return law, names if by_name else None


def read_inputs(
    table: pd.DataFrame, names: Vector, distributions: Any, correlation: Any
) -> tuple[Matrix, JointLaw]:
    """The runs' inputs and their law. What the user does not state of it is the sample's."""
    given = reading.in_column_order(distributions, list(names))
    labels = [labels_of(table.iloc[:, i], given[i], name) for i, name in enumerate(names)]
    if (size := sum(len(own) or 1 for own in labels)) > MOST_INPUTS:
        raise ValueError(f"X has {size} inputs and labels; Surrogate takes {MOST_INPUTS}.")
    X = check_array(coded(table, labels, names), dtype=float, ensure_min_samples=3, input_name="X")
    pairs = zip(reading.read_marginals(given, names, X), labels, strict=True)
    marginals = [replace(marginal, labels=own) for marginal, own in pairs]
    if correlation is None:
        matrix = sample_copula(unrelated(X), np.array([own is None for own in given]))
    else:
        matrix = reading.read_correlation(correlation, names)
    return X, JointLaw(marginals, matrix, np.arange(len(names)))


def labels_of(column: pd.Series, given: Any, name: str) -> tuple:
    """The labels of an input, from its distribution if one is `given`; none for numbers."""
    if given is not None:
        chances = reading.listed_values(given) or {}
        return tuple(chances) if any(isinstance(label, str) for label in chances) else ()
    seen = column.dropna().drop_duplicates()
    words = sum(isinstance(v, str) for v in seen[pd.to_numeric(seen, errors="coerce").isna()])
    # A few words among numbers are slips, which `coded` names.
    if not (isinstance(column.dtype, pd.CategoricalDtype) or 2 * words >= len(seen) > 0):
        return ()
    if len(seen) > max(len(column) / 2, 5):
        raise ValueError(f"Input {name!r} has {len(seen)} labels in {len(column)} runs. Drop it.")
    return tuple(sorted(seen, key=str))


def coded(X: pd.DataFrame, labels: list[tuple], names: Iterable[str]) -> pd.DataFrame:
    """A frame with codes for its `labels`, or a `ValueError` that names a faulty column."""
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
