"""A user's table, checked and ready to model, with an account of what was done to it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.groups import equal_rows
from srfstudy.analyze.reading import demonstration, inspection
from srfstudy.analyze.reading.cells import find_column, to_cells
from srfstudy.analyze.reading.columns import Columns, ColumnType, Kind
from srfstudy.analyze.reading.files import Grid, about, read_grid
from srfstudy.analyze.reading.new_rows import describe
from srfstudy.analyze.reading.rows import choose_rows, fold_groups, label_codes, usable_rows
from srfstudy.analyze.reading.text import as_code, as_text
from srfstudy.analyze.request import Request, TableError, quote


@dataclass(frozen=True, eq=False)
class UserTable:
    """The rows and columns to model.

    Attributes
    ----------
    name : str
        The file's name, without its folder.
    n_rows : int
        The data rows in the file; `X` may have fewer.
    X : DataFrame
        Floats, times and labels, with gaps, indexed by the rows' numbers in the file.
    y : Series
        Floats, or labels for classification.
    groups : ndarray of int
        Equal for rows that must stay in one fold.
    types : dict
        The type of each column of `X`.
    columns : DataFrame
        A row for each column of the file: column, type, missing, distinct, use.
    notes : list of str
        What was left out or looks suspect, a sentence each.
    sites : ndarray of int
        Equal for rows with the same inputs, row identifiers aside.
    group_labels : ndarray of int or None
        Equal for rows with the same value of ``--group``.
    time, weights : Series or None
        The column of ``--time``, and that of ``--weight`` or ``--exposure``, for the rows of `X`.
    identifiers : list of str
        The columns that look like identifiers and repeat, if there is no ``--group``.
    failed : DataFrame
        With ``--sensitivity``, the inputs of the rows that have no target.
    reading : dict
        How the file was read, in plain values, for `read_new_rows`.
    """

    name: str
    n_rows: int
    X: pd.DataFrame
    y: pd.Series
    groups: Vector
    types: dict[str, ColumnType]
    columns: pd.DataFrame
    notes: list[str]
    sites: Vector
    group_labels: Vector | None
    time: pd.Series | None
    weights: pd.Series | None
    identifiers: list[str]
    failed: pd.DataFrame
    reading: dict[str, Any]

    @property
    def is_classification(self) -> bool:
        """Whether the target holds labels."""
        return self.y.dtype != float

    @property
    def summary(self) -> str:
        """A sentence on the file's size and on what is modelled."""
        task = f"{self.y.nunique()} classes" if self.is_classification else "a quantity"
        return (
            f"{self.name}: {self.n_rows:,} rows and {len(self.columns):,} columns. "
            f"{quote(str(self.y.name))} ({task}) is predicted from {self.X.shape[1]:,} of them, "
            f"on {len(self.X):,} rows."
        )


def load_table(request: Request) -> UserTable:
    """Read and check ``request.file``, or the demonstration table if there is none.

    Raises
    ------
    TableError
        With the file's name, the cause and the fix, on one line.
    """
    if not request.file:
        grid = Grid()
        grid.extend((i, [*row]) for i, row in enumerate(demonstration.demonstration_rows(), 1))
        request = replace(request, target=request.target or demonstration.TARGET)
        return _prepare("Made-up house sales", grid, request)
    path = Path(request.file)
    with about(path):
        return _prepare(path.name, read_grid(path, request, [request.target]), request)


def _prepare(name: str, grid: Grid, request: Request) -> UserTable:
    cells = to_cells(grid, request, [request.target])
    names, reader = list(cells), Columns(cells, grid, request)
    target = find_column(request.target, names, "for --target")
    group, time, weight, exposure = (
        getattr(request, option) and find_column(getattr(request, option), names, f"for --{option}")
        for option in ("group", "time", "weight", "exposure")
    )
    weight = weight or exposure
    uses = {find_column(column, names, "for --drop"): "left out: --drop" for column in request.drop}
    categorical = {find_column(c, names, "for --categorical") for c in request.categorical}
    if target in {*uses, group, time, weight}:
        raise TableError(f"{quote(target)} is the target, so no other option can name it.")
    uses |= {group: "groups"} if group else {}
    uses |= {weight: "exposure" if exposure else "weights"} if weight else {}

    wanted = [column for column in names if column not in uses]
    types, frame = _read_columns(reader, wanted, target, categorical, request)
    time_type, times = _read_role(reader, time, ("number", "date"))
    weight_type, weights = _read_role(reader, weight, ("number",))
    labels = reader.read(group, "category", is_declared=True)[1] if group else None
    usable, notes = usable_rows(frame[target], times, weights, request)
    rows, row_notes = choose_rows(usable, request)
    notes += row_notes
    y, inputs = frame.loc[rows, target], frame.drop(columns=target)
    for column, chosen in inputs.loc[rows].items():
        is_text = types[column].kind == "category" and column not in categorical
        if chosen.nunique(dropna=False) == 1:
            uses[column] = "left out: " + ("constant" if inputs[column].count() else "empty")
        elif is_text and inspection.is_free_text(chosen):
            uses[column] = "left out: an identifier or free text"
            notes.append(f"{quote(column)} looks like an identifier or free text, and is left out.")
    X = inputs.loc[rows, [column for column in inputs if column not in uses]]
    if X.columns.empty:
        reasons = "; ".join(f"{quote(column)} is {use}" for column, use in list(uses.items())[:3])
        raise TableError(f"no input column is left ({reasons or 'it has one column: see --sep'}).")
    if request.sensitivity:
        inspection.check_simulator_runs(X, y)

    counters = [c for c in X if types[c].kind == "number" and inspection.is_row_number(inputs[c])]
    counters = [column for column in counters if column != time]
    notes += [
        f"{quote(column)} looks like a row identifier. It is used; give --drop to leave it out."
        for column in counters
    ]
    candidates = [] if group or request.sensitivity else [c for c in inputs if c != time]
    identifiers = [c for c in candidates if inspection.is_repeated_identifier(inputs[c])]
    notes += [
        f"{quote(column)} looks like an identifier, and its values repeat. If equal values mark "
        "related rows, give it to --group: the scores may be too good without it."
        for column in identifiers
    ]
    notes += inspection.number_notes(frame[[*X, target]])
    notes += inspection.label_notes(frame.loc[rows, [*X, target]], categorical | {target})
    # Copies of a row often differ in their identifier alone.
    compared = X.drop(columns=counters) if len(counters) < X.shape[1] else X
    groups, group_notes = fold_groups(compared, None if labels is None else labels[rows])
    if labels is not None and (n_labels := labels[rows].nunique()) > groups.max() + 1:
        notes.append(f"{quote(group)} has {n_labels:,} groups, and duplicate rows link some.")
    counts = [
        (frame[column].isna().sum(), frame[column].nunique())
        if column in frame
        else reader.count(column)
        for column in names
    ]
    columns = pd.DataFrame(
        {
            "column": names,
            "type": [types[column].kind if column in types else "not read" for column in names],
            "missing": [missing for missing, _ in counts],
            "distinct": [distinct for _, distinct in counts],
            "use": [{**uses, target: "target"}.get(column, "input") for column in names],
        }
    )
    notes += [f"--na {quote(mark)} matches no cell." for mark in reader.idle_marks]
    types = {
        column: replace(types[column], labels=sorted(values.dropna().unique()))
        if values.dtype == object
        else types[column]
        for column, values in X.items()
    }
    return UserTable(
        name=name,
        n_rows=len(cells),
        X=X,
        y=y,
        groups=groups,
        types=types,
        columns=columns,
        notes=reader.notes + notes + group_notes,
        sites=equal_rows(compared),
        group_labels=None if labels is None else label_codes(labels[rows]),
        time=None if times is None else times[rows],
        weights=None if weights is None else weights[rows],
        identifiers=identifiers,
        failed=inputs.loc[frame[target].isna() & request.sensitivity, list(X)],
        reading=describe(request, types, time_type, weight_type),
    )


def _read_role(
    reader: Columns, name: str, kinds: tuple[Kind, ...]
) -> tuple[dict[str, ColumnType], pd.Series | None]:
    """The type and the values of the time or the weight, if an option names one."""
    if not name:
        return {}, None
    kind = reader.infer(name, is_quantity="date" not in kinds)
    column, values = reader.read(name, kind if kind in kinds else "number")
    return {name: column}, values


def _read_columns(
    reader: Columns, names: list[str], target: str, categorical: set[str], request: Request
) -> tuple[dict[str, ColumnType], pd.DataFrame]:
    types, values = {}, {}
    for name in names:
        if name == target:
            types[name], values[name] = _read_target(reader, name, name in categorical, request)
        elif name in categorical:
            types[name], values[name] = reader.read(name, "category", is_declared=True)
        else:
            otherwise = f", or give --categorical or --drop with {quote(name)}"
            types[name], values[name] = reader.read(name, reader.infer(name), otherwise)
    frame = pd.DataFrame(values)
    inspection.refuse_totals(frame)
    if request.task == "auto" and all(column.kind == "category" for column in types.values()):
        raise TableError(
            "every column is text. Check --sep and --skip-rows or, if it is a table of "
            "categories, give --task classification."
        )
    return types, frame


def _read_target(
    reader: Columns, name: str, is_declared: bool, request: Request
) -> tuple[ColumnType, pd.Series]:
    kind = "number" if request.task == "regression" else reader.infer(name, is_quantity=True)
    if request.task == "classification" and kind == "number":  # 1 and 1.00 are one class.
        column, labels = reader.read(name, "category", is_declared=is_declared)
        return column, labels.map(lambda label: as_text(as_code(label)), "ignore").astype(object)
    if kind == "date" and request.task != "classification":
        raise TableError(f"the target {quote(name)} holds dates, not numbers or labels.")
    otherwise = ", or give --task classification for labels"
    kind = "category" if kind == "date" else kind
    return reader.read(name, kind, otherwise, is_declared=is_declared)
