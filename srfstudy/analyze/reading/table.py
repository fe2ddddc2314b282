"""A user's table, checked and ready to model, with an account of what was done to it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.rows import label_codes, units_of
from srfstudy.analyze.reading import dates, inspection, roles, values
from srfstudy.analyze.reading.cells import MAX_CELLS, MAX_ROWS, Grid, find_column, to_cells
from srfstudy.analyze.reading.column import ColumnType, Notes, columns_of
from srfstudy.analyze.reading.files import about, read_grid
from srfstudy.analyze.reading.new_rows import describe
from srfstudy.analyze.reading.rows import choose_rows, fold_groups
from srfstudy.analyze.reading.text import as_code, as_text, listed
from srfstudy.analyze.request import Request, TableError, option, quote

# It has a category, gaps, a name, and an input that is idle: the door number.
_DEMONSTRATION = Path(__file__).with_name("made_up_house_sales.csv")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class UserTable:
    """The rows and columns to model.

    Attributes
    ----------
    name : str
        The file's name, without its folder.
    n_rows : int
        The data rows in the file.
    X : DataFrame
        Floats, times and labels, with gaps, indexed by the rows' numbers in the file. A table of
        frequencies has a row for each case, so its numbers repeat.
    y : Series
        Floats, or labels for classification.
    groups : ndarray of int
        Equal for rows that must stay in one fold.
    columns : DataFrame
        A row for each column of the file: column, type, missing, distinct, use.
    notes : list of str
        What was assumed, was left out or looks suspect, a sentence each.
    decisions : list of str
        The notes on what was recognised unasked, each with the option that undoes it.
    sites : ndarray of int
        Equal for rows with the same inputs.
    group : str
        The column of groups, given or recognised; or empty.
    group_labels : ndarray of int or None
        Equal for rows with the same value in that column.
    time, weights : Series or None
        The time of a series, given or recognised, and the weights or the exposure.
    failed : DataFrame
        With ``--sensitivity``, the inputs of the rows that have no finite target.
    failed_y : Series
        Their targets: NaN or infinite.
    reading : dict
        How the file was read, in plain values, for `read_new_rows`.
    """

    name: str
    n_rows: int
    X: pd.DataFrame
    y: pd.Series
    groups: Vector
    columns: pd.DataFrame
    notes: list[str]
    decisions: list[str]
    sites: Vector
    group: str
    group_labels: Vector | None
    time: pd.Series | None
    weights: pd.Series | None
    failed: pd.DataFrame
    failed_y: pd.Series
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
    path = Path(request.file) if request.file else _DEMONSTRATION
    if not request.file:
        request = replace(request, target=request.target or "price")
    with about(quote(path.name)):
        return _Draft(read_grid(path, request, [request.target]), request).finish(path.name)


class _Draft:
    """A table while its columns get their roles: by the options first, and then by their looks."""

    def __init__(self, grid: Grid, request: Request) -> None:
        cells = to_cells(grid, request, [request.target])
        self.request, self.grid, self.assumed = request, grid, Notes()
        self.columns = columns_of(cells, grid, request, self.assumed)
        self.target = self._find(request.target, "target")
        self.group, self.time, self.weight, exposure = (
            getattr(request, role) and self._find(getattr(request, role), role)
            for role in ("group", "time", "weight", "exposure")
        )
        drop, self.categorical, self.keep = (
            {self._find(name, role) for name in getattr(request, role)}
            for role in ("drop", "categorical", "keep")
        )
        self.weight = self.weight or exposure
        special = {self.group, self.time, self.weight}
        if self.target in drop | special:
            raise TableError(f"{quote(self.target)} is the target, so no other option can name it.")
        self.uses = {name: f"left out: {option('drop')}" for name in self.columns if name in drop}
        self.uses |= {self.group: "groups", self.weight: "exposure" if exposure else "weights"}
        self.uses.pop("", None)
        self.notes: list[str] = []
        self.decisions: list[str] = []
        self.types: dict[str, ColumnType] = {}
        self.infinities = self._take_infinities()
        wanted = [name for name in self.columns if name not in drop - special]
        self.whole = self.frame = pd.DataFrame({name: self._read(name) for name in wanted})
        inspection.refuse_totals(self.whole)

    @property
    def X(self) -> pd.DataFrame:
        return self.frame.drop(columns=[self.target, *self.uses], errors="ignore")

    def finish(self, file_name: str) -> UserTable:
        if self.time:
            self._join_date()
        are_cases = self._expand_frequencies()
        self._clear_codes([self.target])
        self._choose_rows()
        if not (self.group or self.time or are_cases or self.request.sensitivity):
            self._recognise_group_or_series()
        self._leave_out_identifiers()
        self._clear_codes([name for name in self.X if name != self.time])
        X, y, labels = self.X, self.frame[self.target], self.frame.get(self.group)
        if X.columns.empty:
            reasons = "; ".join(f"{quote(name)} is {use}" for name, use in [*self.uses.items()][:3])
            reasons = reasons or f"it has one column: see {option('sep')}"
            raise TableError(f"no input column is left ({reasons}).")
        if self.request.sensitivity:
            inspection.check_simulator_runs(X, y)

        groups, notes = fold_groups(X, labels, are_cases=are_cases)
        notes += inspection.doubts(self.frame[[*X, self.target]], self.categorical | {self.target})
        types = {name: self._described(read) for name, read in X.items()}
        time, weights = ({n: self.types[n]} if n else {} for n in (self.time, self.weight))
        met = {mark for column in self.columns.values() for mark in column.marked.values()}
        notes += [
            f"{option('na')} {quote(m)} matches no cell." for m in self.request.na if m not in met
        ]
        has_failed = self.whole[self.target].isna() & self.request.sensitivity
        return UserTable(
            name=file_name,
            n_rows=len(self.whole),
            X=X,
            y=y,
            groups=groups,
            columns=self._summary(),
            notes=self.grid.notes + self.assumed.sentences() + self.decisions + self.notes + notes,
            decisions=self.decisions,
            sites=units_of(X),
            group=self.group,
            group_labels=None if labels is None else label_codes(labels),
            time=self.frame.get(self.time),
            weights=self.frame.get(self.weight),
            failed=self.whole.loc[has_failed, list(X)],
            failed_y=self.infinities[has_failed],
            reading=describe(self.request, types, time, weights),
        )

    def _find(self, name: str, role: str) -> str:
        return find_column(name, [*self.columns], f"for {option(role)}")

    def _take_infinities(self) -> pd.Series:
        """The target where a simulator's run diverged, or else NaN. Those cells become empty."""
        column = self.columns[self.target]
        cells = column.cells if self.request.sensitivity else []
        found = {cell: float(cell) for cell in cells if _INFINITE.fullmatch(as_text(cell))}
        emptied = ["" if cell in found else cell for cell in column.cells]
        self.columns[self.target] = replace(column, cells=emptied)
        return column.series(found, float)

    def _read(self, name: str) -> pd.Series:
        if name == self.target:
            return self._read_target(name)
        column = self.columns[name]
        is_declared = name in {self.group, *self.categorical} and name != self.time
        kind = "category" if is_declared else values.infer(column, is_quantity=name in self.keep)
        kind = "number" if name == self.weight else kind
        otherwise = f", or give {option('categorical')} or {option('drop')} with {quote(name)}"
        self.types[name], read = values.read(column, kind, otherwise, is_declared=is_declared)
        return read

    def _read_target(self, name: str) -> pd.Series:
        column, task, is_declared = self.columns[name], self.request.task, name in self.categorical
        found = "number" if task == "regression" else values.infer(column, is_quantity=True)
        if found == "date" and task == "auto":
            raise TableError(f"the target {quote(name)} holds dates, not numbers or labels.")
        kind = "category" if task == "classification" and found != "boolean" else found
        otherwise = f", or give {option('task')} classification for labels"
        self.types[name], read = values.read(column, kind, otherwise, is_declared=is_declared)
        if found == "number" != kind:  # 1 and 1.00 are one class.
            return read.map(lambda label: as_text(as_code(label)), "ignore").astype(object)
        return read

    def _clear_codes(self, names: list[str]) -> None:
        notes, kept, whole = Notes(), self.request.not_na, self.whole[names].select_dtypes(float)
        cleared = {name: values.without_codes(read, notes, kept) for name, read in whole.items()}
        if notes.sentences():
            self.whole, self.frame = self.whole.assign(**cleared), self.frame.assign(**cleared)
            self.decisions += notes.sentences()

    def _decide(self, name: str, finding: str, otherwise: str = "To use it as an input") -> None:
        self.decisions.append(f"{quote(name)} {finding}. {otherwise}, give it to {option('keep')}.")

    def _join_date(self) -> None:
        """Make the time a whole date if it is a part of one, as a month is beside a year."""
        parts = roles.date_parts(self.frame.drop(columns=self.target))
        if self.time in parts.values():
            *others, self.time = parts.values()
            times = dates.join({part: self.frame[name] for part, name in parts.items()})
            self.frame = self.frame.assign(**{self.time: times})
            self.types[self.time] = ColumnType("date", parts=parts)
            self.uses |= dict.fromkeys(others, f"part of the date in {quote(self.time)}")
            self.notes.append(f"{listed([*parts.values()])} together make the date.")
        times = self.frame[self.time]
        years = [name for name in self.columns if roles.date_part(name)[0] == "year"]
        is_part = roles.date_part(self.time)[0] in {"quarter", "month"} and times.dtype == float
        if years and is_part and times.max() <= 12 and not times.is_unique:
            raise TableError(
                f"{quote(self.time)} starts again each year, and makes no date with "
                f"{quote(years[0])}. Write them as one column, such as 2024-01."
            )
        if times.dtype == object:
            raise TableError(
                f"{option('time')} needs dates or numbers, and {quote(self.time)} holds labels. "
                f"If they are dates, give {option('date_format')}."
            )

    def _expand_frequencies(self) -> bool:
        """Give a table of frequencies a row for each case, and say whether it was one."""
        name = self.weight or roles.named_frequency(self.X)
        if not name or name in self.keep or self.request.exposure or self.request.sensitivity:
            return False
        others, y = self.frame.drop(columns=[self.target, name]), self.frame[self.target]
        counts = self.frame[name]
        if not roles.are_frequencies(counts, others, y):
            return False
        if counts.sum() > min(MAX_ROWS, MAX_CELLS / others.shape[1]):
            raise TableError(
                f"{quote(name)} counts {counts.sum():,.0f} cases, which is over the limit on rows "
                "or cells. Divide the counts by 10 or more, and round them."
            )
        self.uses |= {c: "left out: an identifier" for c in others if others[c].is_unique}
        self.frame = self.frame.loc[counts.index.repeat(counts.astype(int))]
        self.uses[name], self.weight = "frequencies", ""
        finding = f"counts cases, so the table is read as {len(self.frame):,} rows, one a case"
        self._decide(name, finding, "To read each row once")
        return True

    def _choose_rows(self) -> None:
        """Leave out the rows that cannot be used, and then the columns that do not vary."""
        time, weights = self.frame.get(self.time), self.frame.get(self.weight)
        is_used, notes = choose_rows(self.frame[self.target], time, weights, self.request)
        self.frame, self.notes = self.frame[is_used], self.notes + notes
        for name, read in self.X.items():
            if read.nunique(dropna=False) == 1:
                self.uses[name] = "left out: " + ("constant" if read.count() else "empty")

    def _recognise_group_or_series(self) -> None:
        X = self.X
        group = roles.find_group(X, self.keep)
        if not group or roles.is_long_panel(X[group]):
            self.time = roles.find_time(X, self.frame[self.target], self.keep | self.categorical)
        if self.time:
            self._join_date()
            finding = "makes the table a series, so forecasts are scored, forward in it"
            self._decide(self.time, finding, "To score rows held out at random")
        elif group:
            self.group, self.uses[group] = group, "groups"
            self.frame = self.frame.assign(**{group: self._read(group)[X.index]})
            self._decide(group, "looks like an identifier that repeats, and is taken as the group")

    def _leave_out_identifiers(self) -> None:
        X, spared = self.X, {self.time, *self.keep, *self.categorical}
        # A simulator's design, or the only input, may well count the rows.
        y = None if self.request.sensitivity or X.shape[1] == 1 else self.frame[self.target]
        for name, read in X.items():
            if name not in spared and roles.is_row_identifier(read, y):
                self.uses[name] = "left out: an identifier or free text"
                self._decide(name, "looks like an identifier or free text, and is left out")

    def _described(self, read: pd.Series) -> ColumnType:
        """A column's type, with what new rows are compared to."""
        how = self.types[str(read.name)]
        if read.dtype == float and read.name != self.time:
            return replace(how, span=[float(read.min()), float(read.max())])
        return replace(how, labels=sorted(read.dropna().unique()) if read.dtype == object else [])

    def _summary(self) -> pd.DataFrame:
        rows, uses = [], self.uses | {self.target: "target"}
        for name, column in self.columns.items():
            if (read := self.whole.get(name)) is None:
                facts = ["not read", column.n_missing, len(column.filled)]
            else:
                facts = [self.types[name].kind, read.isna().sum(), read.nunique()]
            rows.append([name, *facts, uses.get(name, "input")])
        return pd.DataFrame(rows, columns=["column", "type", "missing", "distinct", "use"])
