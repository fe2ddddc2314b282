"""A user's table, checked and ready to model, with an account of what was done to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy.analyze.reading import demonstration, inspection
from srfstudy.analyze.reading.cells import find_column, to_cells
from srfstudy.analyze.reading.columns import ColumnType, convert, infer_type, to_numbers
from srfstudy.analyze.reading.files import read_rows
from srfstudy.analyze.reading.rows import choose_rows, fold_groups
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
    """

    name: str
    n_rows: int
    X: pd.DataFrame
    y: pd.Series
    groups: Vector
    types: dict[str, ColumnType]
    columns: pd.DataFrame
    notes: list[str]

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
        cells = to_cells(demonstration.demonstration_rows(), request)
        request = replace(request, target=request.target or demonstration.TARGET)
        return _prepare("Made-up house sales", cells, request)
    path = Path(request.file)
    with _about(path):
        return _prepare(path.name, to_cells(read_rows(path, request), request), request)


def load_new_rows(request: Request, table: UserTable) -> pd.DataFrame:
    """The rows of ``request.predict``, with the columns and types of ``table.X``."""
    path = Path(request.predict)
    request = replace(
        request, sheet=request.predict_sheet, skip_rows=request.predict_skip_rows, skip_footer=0
    )
    try:
        with _about(path):
            cells = to_cells(read_rows(path, request), request)
            columns = {}
            for name, column in table.types.items():
                found = cells[find_column(name, list(cells), "to predict from")]
                columns[name] = convert(found, column, request, "")
            return pd.DataFrame(columns)
    except TableError as error:
        message = str(error).replace("--skip-rows", "--predict-skip-rows")
        message = message.replace(" or --skip-footer for a footer", "")
        raise TableError(message.replace("--sheet", "--predict-sheet")) from error


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise TableError(f"{quote(path.name)}: {error}") from error


def _prepare(name: str, cells: pd.DataFrame, request: Request) -> UserTable:
    names = list(cells)
    target = find_column(request.target, names, "for --target")
    group = request.group and find_column(request.group, names, "for --group")
    uses = {find_column(column, names, "for --drop"): "left out: --drop" for column in request.drop}
    categorical = {find_column(c, names, "for --categorical") for c in request.categorical}
    if target in {*uses, group}:
        raise TableError(f"{quote(target)} is the target, so it cannot be in --drop or --group.")
    uses |= {group: "groups"} if group else {}

    types, frame = _read_columns(cells.drop(columns=list(uses)), target, categorical, request)
    rows, notes = choose_rows(frame[target], request)
    y, inputs = frame.loc[rows, target], frame.drop(columns=target)
    for column, chosen in inputs.loc[rows].items():
        is_text = types[column].kind == "category" and column not in categorical
        if chosen.nunique(dropna=False) == 1:
            uses[column] = "left out: " + ("constant" if inputs[column].count() else "empty")
        elif is_text and inspection.is_free_text(chosen):
            uses[column] = "left out: an identifier or free text"
            notes.append(
                f"{quote(column)} looks like an identifier or free text, and is left out. "
                "If equal values mark related rows, give it to --group."
            )
    X = inputs.loc[rows, [column for column in inputs if column not in uses]]
    if X.columns.empty:
        reasons = "; ".join(f"{quote(column)} is {use}" for column, use in list(uses.items())[:3])
        raise TableError(f"no input column is left ({reasons or 'it has one column: see --sep'}).")
    if request.sensitivity:
        inspection.check_simulator_runs(X, y)

    counters = [c for c in X if types[c].kind == "number" and inspection.is_row_number(inputs[c])]
    notes += [
        f"{quote(column)} looks like a row identifier. It is used; give --drop to leave it out."
        for column in counters
    ]
    notes += inspection.label_notes(frame.loc[rows, [*X, target]], categorical | {target})
    # Copies of a row often differ in their identifier alone.
    compared = X.drop(columns=counters) if len(counters) < X.shape[1] else X
    groups, group_notes = fold_groups(compared, cells.loc[rows, group] if group else None)
    columns = pd.DataFrame(
        {
            "column": names,
            "type": [types[column].kind if column in types else "not read" for column in names],
            "missing": cells.isna().sum().to_numpy(),
            "distinct": [
                (frame if column in frame else cells)[column].nunique() for column in names
            ],
            "use": [{**uses, target: "target"}.get(column, "input") for column in names],
        }
    )
    types = {column: types[column] for column in X}
    return UserTable(name, len(cells), X, y, groups, types, columns, notes + group_notes)


def _read_columns(
    cells: pd.DataFrame, target: str, categorical: set[str], request: Request
) -> tuple[dict[str, ColumnType], pd.DataFrame]:
    types, values = {}, {}
    for column, texts in cells.items():
        if column == target:
            types[column], values[column] = _read_target(texts, request)
            continue
        is_label = column in categorical
        types[column] = ColumnType("category") if is_label else infer_type(texts, request)
        otherwise = f", or give --categorical or --drop with {quote(column)}"
        values[column] = convert(texts, types[column], request, otherwise)
    frame = pd.DataFrame(values)
    inspection.refuse_totals(frame)
    if request.task == "auto" and all(column.kind == "category" for column in types.values()):
        raise TableError(
            "every column is text. Check --sep and --skip-rows or, if it is a table of "
            "categories, give --task classification."
        )
    return types, frame


def _read_target(cells: pd.Series, request: Request) -> tuple[ColumnType, pd.Series]:
    if request.task == "classification":
        numbers = to_numbers(cells, request.decimal, request.thousands)
        if numbers.count() == cells.count():  # 1 and 1.0 are one class
            cells = numbers.map("{:.15g}".format, na_action="ignore")
        is_boolean = infer_type(cells, request).kind == "boolean"
        column = ColumnType("boolean" if is_boolean else "category")
    else:
        column = (
            ColumnType("number") if request.task == "regression" else infer_type(cells, request)
        )
    if column.kind == "date":
        raise TableError(f"the target {quote(str(cells.name))} holds dates, not numbers or labels.")
    return column, convert(cells, column, request, ", or give --task classification for labels")
