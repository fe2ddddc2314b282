"""A user's table, checked and ready to model, with an account of what was done to it."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from srfstudy._numerics.arrays import Vector
from srfstudy._numerics.rows import label_codes, units_of
from srfstudy.analyze.reading import dates, inspection, roles, values
from srfstudy.analyze.reading.cells import MAX_CELLS, MAX_ROWS, Column, ColumnType, Grid, Notes
from srfstudy.analyze.reading.files import about, read_grid
from srfstudy.analyze.reading.text import as_code, as_text, find_column, listed, tidy
from srfstudy.analyze.request import Request, TableError, option, quote

# It has a category, gaps, a name, and an input that is idle: the door number.
_DEMONSTRATION = Path(__file__).with_name("made_up_house_sales.csv")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
# The options that hold for all of a user's files. Each column keeps its own decimal mark.
_KEPT = ("sep", "encoding", "na", "not_na", "date_format")


@dataclass(frozen=True, eq=False)
class UserTable:
    """The rows and columns to model.

    They are indexed by the rows' numbers in the file, which repeat in a table of frequencies.
    """

    name: str  # The file's, without its folder.
    n_rows: int  # Of data in the file.
    X: pd.DataFrame  # Floats, times and labels, with gaps.
    y: pd.Series  # Floats, or labels for classification.
    groups: Vector  # Equal for rows that must stay in one fold.
    columns: pd.DataFrame  # The type, missing and distinct cells, and use of each in the file.
    notes: list[str]  # What was assumed, was left out or looks suspect, a sentence each.
    decisions: list[str]  # The notes on what was recognised, with the options that undo it.
    sites: Vector  # Equal for rows with the same inputs.
    group: str  # The column of groups, given or recognised; or empty.
    group_labels: Vector | None  # Equal for rows with the same value in that column.
    time: pd.Series | None  # That of a series, given or recognised.
    weights: pd.Series | None  # Or the exposure.
    failed: pd.DataFrame  # With --sensitivity, the inputs of the rows with no finite target.
    failed_y: pd.Series  # Their targets: NaN or infinite.
    reading: dict[str, Any]  # How the file was read, in plain values, for `read_new_rows`.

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
    """Read and check ``request.file``, or the demonstration table. A fault is a `TableError`."""
    path = Path(request.file) if request.file else _DEMONSTRATION
    if not request.file:
        request = replace(request, target=request.target or "price")
    with about(quote(path.name)):
        return _Draft(read_grid(path, request, [request.target])).finish(path.name)


class _Draft:
    """A table while its columns get their roles: by the options first, and then by their looks."""

    def __init__(self, grid: Grid) -> None:
        request = grid.request
        self.request, self.notes, self.decisions = request, grid.notes, Notes()
        self.columns = {name: Column(name, grid) for name in grid.table}

        def find(name: str, role: str) -> str:
            return find_column(name, grid.table.columns, f"for {option(role)}")

        self.target = find(request.target, "target")
        self.group = request.group and find(request.group, "group")
        self.time = request.time and find(request.time, "time")
        weight = request.weight or request.exposure
        self.weight = weight and find(weight, "weight" if request.weight else "exposure")
        self.categorical = {find(name, "categorical") for name in request.categorical}
        self.keep = {find(name, "keep") for name in request.keep}
        drop = {find(name, "drop") for name in request.drop}
        special = {self.group, self.time, self.weight}
        if self.target in drop | special:
            raise TableError(f"{quote(self.target)} is the target, so no other option can name it.")
        # What becomes of each column that is no input.
        self.uses = {name: f"left out: {option('drop')}" for name in self.columns if name in drop}
        self.uses |= {
            self.group: "groups",
            self.weight: "weights" if request.weight else "exposure",
        }
        self.uses.pop("", None)
        self.types: dict[str, ColumnType] = {}
        self.infinities = self._take_infinities()
        wanted = [name for name in self.columns if name not in drop - special]
        self.whole = pd.DataFrame({name: self._read(name) for name in wanted})
        self.rows = self.whole.index  # Those to model.

    @property
    def frame(self) -> pd.DataFrame:
        return self.whole.loc[self.rows]

    @property
    def X(self) -> pd.DataFrame:
        return self.frame.drop(columns=[self.target, *self.uses], errors="ignore")

    def used(self, name: str) -> pd.Series | None:
        return self.whole.loc[self.rows, name] if name else None

    def finish(self, file_name: str) -> UserTable:
        inspection.refuse_totals(self.whole)
        if self.time:
            self._join_date()
        are_cases = self._expand_frequencies()
        self._clear_codes([self.target])
        self._choose_rows()
        if not (self.group or self.time or are_cases or self.request.sensitivity):
            self._recognise_group_or_series()
        self._leave_out_identifiers()
        self._clear_codes([name for name in self.X if name != self.time])
        X, y, labels = self.X, self.used(self.target), self.used(self.group)
        if X.columns.empty:
            reasons = "; ".join(f"{quote(name)} is {use}" for name, use in [*self.uses.items()][:3])
            reasons = reasons or f"it has one column: see {option('sep')}"
            raise TableError(f"no input column is left ({reasons}).")
        if self.request.sensitivity:
            inspection.check_simulator_runs(X, y)

        groups = inspection.fold_groups(X, labels, self.notes, are_cases)
        declared = self.categorical | {self.target}
        inspection.note_doubts(self.frame[[*X, self.target]], declared, self.notes)
        met = {as_code(cell) for column in self.columns.values() for cell in column.marked}
        for mark in self.request.na:
            if as_code(tidy(mark)) not in met:
                self.notes.add(f"{option('na')} {quote(mark)} matches no cell.")
        has_failed = self.whole[self.target].isna() & self.request.sensitivity
        return UserTable(
            name=file_name,
            n_rows=len(self.whole),
            X=X,
            y=y,
            groups=groups,
            columns=self._summary(),
            notes=[*self.notes, *self.decisions],
            decisions=list(self.decisions),
            sites=units_of(X),
            group=self.group,
            group_labels=None if labels is None else label_codes(labels),
            time=self.used(self.time),
            weights=self.used(self.weight),
            failed=self.whole.loc[has_failed, list(X)],
            failed_y=self.infinities[has_failed],
            reading=self._reading(X),
        )

    def _take_infinities(self) -> pd.Series:
        """The target where a simulator's run diverged, or else NaN. Those cells become gaps."""
        column = self.columns[self.target]
        cells = column.filled if self.request.sensitivity else ()
        found = {cell: float(cell) for cell in cells if _INFINITE.fullmatch(as_text(cell))}
        for cell in found:
            del column.filled[cell]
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
        for name, read in self.whole[names].select_dtypes(float).items():
            if codes := values.far_codes(read, self.decisions, self.request.not_na):
                self.whole[name] = read.mask(read.isin(codes))

    def _decide(self, name: str, finding: str, otherwise: str = "To use it as an input") -> None:
        self.decisions.add(f"{quote(name)} {finding}. {otherwise}, give it to {option('keep')}.")

    def _join_date(self) -> None:
        """Make the time a whole date if it is a part of one, as a month is beside a year."""
        frame = self.frame.drop(columns=self.target)
        parts, times = roles.date_parts(frame), frame[self.time]
        years = [name for name in self.columns if roles.date_part(name)[0] == "year"]
        is_part = roles.date_part(self.time)[0] in {"quarter", "month"} and times.dtype == float
        if self.time in parts.values():
            *others, self.time = parts.values()
            self.whole[self.time] = dates.join({p: self.whole[name] for p, name in parts.items()})
            self.types[self.time] = ColumnType("date", parts=parts)
            self.uses |= dict.fromkeys(others, f"part of the date in {quote(self.time)}")
            self.notes.add(f"{listed([*parts.values()])} together make the date.")
        elif years and is_part and times.max() <= 12 and not times.is_unique:
            raise TableError(
                f"{quote(self.time)} starts again each year, and makes no date with "
                f"{quote(years[0])}. Write them as one column, such as 2024-01."
            )
        elif times.dtype == object:
            raise TableError(
                f"{option('time')} needs dates or numbers, and {quote(self.time)} holds labels. "
                f"If they are dates, give {option('date_format')}."
            )

    def _expand_frequencies(self) -> bool:
        """Give a table of frequencies a row for each case, and say whether it was one."""
        name = self.weight or roles.named_frequency(self.X)
        if not name or name in self.keep or self.request.exposure or self.request.sensitivity:
            return False
        counts, others = self.whole[name], self.whole.drop(columns=[self.target, name])
        if not roles.are_frequencies(counts, others, self.whole[self.target]):
            return False
        if counts.sum() > min(MAX_ROWS, MAX_CELLS / others.shape[1]):
            raise TableError(
                f"{quote(name)} counts {counts.sum():,.0f} cases, which is over the limit on rows "
                "or cells. Divide the counts by 10 or more, and round them."
            )
        self.uses |= {c: "left out: an identifier" for c in others if others[c].is_unique}
        self.rows = self.rows.repeat(counts.astype(int))
        self.uses[name], self.weight = "frequencies", ""
        finding = f"counts cases, so the table is read as {len(self.rows):,} rows, one a case"
        self._decide(name, finding, "To read each row once")
        return True

    def _choose_rows(self) -> None:
        """Leave out the rows that cannot be used, and then the columns that do not vary."""
        y, time, weights = map(self.used, [self.target, self.time, self.weight])
        self.rows = self.rows[inspection.usable_rows(y, time, weights, self.request, self.notes)]
        for name, read in self.X.items():
            if read.nunique(dropna=False) == 1:
                self.uses[name] = "left out: " + ("constant" if read.count() else "empty")

    def _recognise_group_or_series(self) -> None:
        X = self.X
        group = roles.find_group(X, self.keep)
        if not group or roles.is_long_panel(X[group]):
            self.time = roles.find_time(X, self.used(self.target), self.keep | self.categorical)
        if self.time:
            self._join_date()
            finding = "makes the table a series, so forecasts are scored, forward in it"
            self._decide(self.time, finding, "To score rows held out at random")
        elif group:
            self.group, self.uses[group] = group, "groups"
            self.whole[group] = self._read(group)  # Now as labels.
            self._decide(group, "looks like an identifier that repeats, and is taken as the group")

    def _leave_out_identifiers(self) -> None:
        X, spared = self.X, {self.time, *self.keep, *self.categorical}
        # A simulator's design, or the only input, may well count the rows.
        y = None if self.request.sensitivity or X.shape[1] == 1 else self.used(self.target)
        for name, read in X.items():
            if name not in spared and roles.is_row_identifier(read, y):
                self.uses[name] = "left out: an identifier or free text"
                self._decide(name, "looks like an identifier or free text, and is left out")

    def _reading(self, X: pd.DataFrame) -> dict[str, Any]:
        """How the file was read, as JSON holds it. A later release may add keys, with defaults."""
        types = {name: {"name": name, **asdict(how)} for name, how in self.types.items()}
        for name, read in X.items():  # What new rows are compared to.
            if read.dtype == object:
                types[name]["labels"] = sorted(read.dropna().unique())
            elif read.dtype == float and name != self.time:
                types[name]["span"] = [read.min(), read.max()]
        reading = {
            "options": {name: getattr(self.request, name) for name in _KEPT},
            "inputs": [types[name] for name in X],
            "time": [types[self.time]] if self.time else [],
            "weights": [types[self.weight]] if self.weight else [],
        }
        return json.loads(json.dumps(reading))

    def _summary(self) -> pd.DataFrame:
        rows, uses = [], self.uses | {self.target: "target"}
        for name, column in self.columns.items():
            if (read := self.whole.get(name)) is None:
                facts = ["not read", column.n_missing, len(column.filled)]
            else:
                facts = [self.types[name].kind, read.isna().sum(), read.nunique()]
            rows.append([name, *facts, uses.get(name, "input")])
        return pd.DataFrame(rows, columns=["column", "type", "missing", "distinct", "use"])
