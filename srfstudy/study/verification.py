"""Check a finished run, by executing its notebooks with a `Run` that computes only a sample.

That `Run` answers the other tasks from the stored rows, so that summaries and later stages come
out as they did. What the notebook saves is then compared with the stored file.
"""

import ast
import io
import json
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import pandas as pd
from joblib import Parallel, delayed

from srfstudy.settings import Settings
from srfstudy.study.backends import backend
from srfstudy.study.run import Run, as_csv, listing
from srfstudy.study.stored import StoredTable, named, read_csv
from srfstudy.study.tasks import Row, Task, compute_now

SHOWING = ("run.table", "run.figure", "run.say")
FAULTS_OF_CODE = (ImportError, NameError, AttributeError, TypeError)  # Not of absent data.


@dataclass
class Findings:
    """What checking one notebook found."""

    notebook: str
    n_recomputed: int = 0  # Replications.
    compared: list[str] = field(default_factory=list)  # Files.
    differences: list[str] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)  # What, and why.


@dataclass(frozen=True)
class Sample:
    """How many rows of each method to recompute from each file, and how closely they must agree."""

    rows: int
    seed: int
    tolerance: float
    elsewhere: Collection[str] = ()  # Notebooks run on another processor or other versions.


class _CheckingRun(Run):
    def __init__(
        self, found: Findings, tables: dict[str, StoredTable], sample: Sample, settings: Settings
    ) -> None:
        super().__init__(found.notebook, settings, banner=False)
        self.found, self.tables, self.sample = found, tables, sample
        self.data: Collection[str] = ()  # The names of the data sets that the run had.
        self.labels: dict[str, None] = {}
        self.drawn: dict[str, set[int]] = {}  # By file, the rows that are to be recomputed,
        self.recomputed: set[str] = set()  # and the files that had any.
        self.whole = True  # Every task so far got its rows, recomputed or stored.
        self.left_out = self.cut_short = False

    def compute(self, tasks: Sequence[Task]) -> pd.DataFrame:
        if self.cut_short:  # These tasks may have been chosen from the rows that are missing.
            raise LookupError("it follows an experiment that could not be repeated in full")
        self.labels |= {name: None for task in tasks for name in task.labels}
        homes = self._homes(tasks)
        chosen = [i for i, task in enumerate(tasks) if self._wanted(task, homes)]
        if not chosen:  # What a probe reads is not stored, so no stored row can stand in for it.
            probed = (i for i, task in enumerate(tasks) if task.arguments.get("probe"))
            chosen = [i for i in probed if any(home.find(tasks[i].labels) for home in homes)][:1]
        fresh = {i: compute_now(tasks[i]) for i in chosen}
        self.found.n_recomputed += len(fresh)
        rows = {i: [tasks[i].labels | row for row in found] for i, found in fresh.items()}
        # Stored rows can stand in for the others only where they lack no column.
        needed = {name for found in rows.values() for row in found for name in row}
        if sources := [table for table in homes if needed <= set(table.frame)]:
            rows = self._stored_rows(tasks, sources, rows) | rows
        else:
            self.left_out = True
        self.whole &= len(rows) == len(tasks)
        self._note_gaps(tasks, homes)
        return pd.DataFrame([row for i in sorted(rows) for row in rows[i]])

    def _homes(self, tasks: Sequence[Task]) -> list[StoredTable]:
        """The tables that hold rows of these tasks under the most of their labels."""
        labels = {name for task in tasks for name in task.labels}
        shared = {
            table: len(labels & set(table.frame))
            for table in self.tables.values()
            if any(table.find(task.labels) for task in tasks)
        }
        most = max(shared.values(), default=0)
        return [table for table in shared if shared[table] == most > len(labels) / 2]

    def _wanted(self, task: Task, homes: Sequence[StoredTable]) -> bool:
        wanted = False
        for table in homes:
            if table.name not in self.drawn:
                absent = list(self.found.unchecked)
                self.drawn[table.name] = table.draw(self.sample.rows, self.sample.seed, absent)
            if self.drawn[table.name].intersection(table.find(task.labels)):
                self.recomputed.add(table.name)
                wanted = True
        return wanted

    def _stored_rows(
        self, tasks: Sequence[Task], sources: Sequence[StoredTable], fresh: Mapping[int, list[Row]]
    ) -> dict[int, list[Row]]:
        def misfit(table: StoredTable) -> tuple[int, int]:
            """Two experiments may use the same labels: the recomputed rows tell them apart."""
            keys = [name for name in self.labels if name in table.frame]
            frames = (read_csv(as_csv(pd.DataFrame(rows))) for rows in fresh.values())
            differing = [
                d for f in frames for d in table.differences(f, keys, self.sample.tolerance)
            ]
            return sum(not table.find(task.labels) for task in tasks), len(differing)

        table = min(sources, key=misfit)
        return {
            i: [task.labels | table.rows[position] | task.labels for position in positions]
            for i, task in enumerate(tasks)
            if (positions := table.find(task.labels))
        }

    def _note_gaps(self, tasks: Sequence[Task], homes: Sequence[StoredTable]) -> None:
        """A task with no stored row is a fault, unless its method or problem was never run."""
        for task in tasks:
            if not any(table.find(task.labels) for table in homes):
                for table in homes[:1]:
                    if all(k in table.frame and table.find({k: v}) for k, v in task.labels.items()):
                        line = f"{table.name} lacks a row for {named(task.labels)}"
                        self.found.differences.append(line)

    def write(self, text: str, file_name: str) -> None:
        super().write(text, file_name)
        if file_name in self.tables:
            self._compare(
                read_csv(text) if text.strip() else pd.DataFrame(), self.tables[file_name]
            )

    def _compare(self, frame: pd.DataFrame, table: StoredTable) -> None:
        keys = [label for label in self.labels if label in table.frame]
        if not self.labels or not (table.name in self.drawn or "replication" in keys):
            if self.labels and (not self.whole or self.cut_short):
                self.found.unchecked[table.name] = "it summarises rows that were not recomputed"
                return
            keys = []
        elif frame.empty or table.name in self.drawn.keys() - self.recomputed:
            self.cut_short |= not self.left_out
            self.found.unchecked[table.name] = "no row of it was drawn; its data may be absent"
            return
        elif len(frame) < len(table.rows) and not self.left_out:
            self.cut_short = True
            what = f"{len(table.rows) - len(frame):,} rows of {table.name}"
            self.found.unchecked[what] = "their data or method is absent"
        self.found.compared.append(table.name)
        self.found.differences += table.differences(frame, keys, self.sample.tolerance)

    def record(self, **facts: Any) -> None:
        names = facts.get("data_checksums", {})
        if self.data and names and not any(name in self.data for name in names):
            raise LookupError(f"the run's tables are absent, and it had none of {listing(names)}")
        super().record(**facts)

    def not_run(self, what: str, reason: str) -> None:
        self.found.unchecked[what] = reason


def statements(notebook: Mapping[str, Any], parameters: Mapping[str, Any]) -> Iterator[ast.stmt]:
    """The notebook's code with these parameters, less the lines that only show something."""
    for cell in notebook["cells"]:
        if cell["cell_type"] != "code":
            continue
        for statement in ast.parse("".join(cell["source"])).body:
            if not ast.unparse(statement).startswith(SHOWING):
                yield statement
        if "parameters" in cell["metadata"].get("tags", []):
            yield from ast.parse("\n".join(f"{k} = {v!r}" for k, v in parameters.items())).body


def execute_with(run: Run, code: Iterator[ast.stmt]) -> list[Exception]:
    """Execute `code` with `run` as its `Run`; the errors, after each of which it went on."""
    names: dict[str, Any] = {"__name__": "__main__"}
    errors = []
    for statement in code:
        try:
            exec(compile(ast.Module([statement], []), run.name, "exec"), names)
        except Exception as error:
            errors.append(error)
        if names.get("Run") is Run:
            names["Run"] = lambda *arguments, **options: run
    return errors


def check_notebook(name: str, path: Path, entry: Row, out: Path, sample: Sample) -> Findings:
    """Check the result tables that the manifest's `entry` lists in the folder `out`."""
    found, tables = Findings(name), {}
    notebook = json.loads(path.read_bytes())
    for file in (out / file for file in entry["files"] if file.endswith(".csv")):
        try:
            tables[file.name] = StoredTable(file, name in sample.elsewhere)
        except (OSError, ValueError) as error:
            found.differences.append(f"{file.name} cannot be read ({type(error).__name__})")
    reason = notebook["metadata"].get("srfstudy", {}).get("not_verifiable")
    if tables and not reason:
        matplotlib.use("agg")
        with (
            TemporaryDirectory() as scratch,
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            settings = Settings(entry["profile"], scratch, str(out / "results"), jobs=1)
            run = _CheckingRun(found, tables, sample, settings)
            run.data = entry.get("data_checksums", {})
            errors = execute_with(run, statements(notebook, entry["parameters"]))
        reason = "the notebook did not save it"
        if run.cut_short:
            reason = "an earlier experiment could not be repeated in full"
        elif errors:
            reason = " ".join(f"the notebook met {type(errors[0]).__name__}: {errors[0]}".split())
            if run.whole and isinstance(errors[0], FAULTS_OF_CODE):
                found.differences.append(reason)
    if missed := [file for file in tables if file not in [*found.compared, *found.unchecked]]:
        found.unchecked[listing(missed)] = reason
    return found


def verify(
    out: Path, entries: Mapping[str, Row], notebooks: Mapping[str, Path], sample: Sample, jobs: int
) -> Iterator[Findings]:
    """The findings on each notebook of the manifest's `entries`, as they arrive."""
    calls = []
    for name, entry in entries.items():
        if name in notebooks:
            calls.append(delayed(check_notebook)(name, notebooks[name], entry, out, sample))
        else:
            yield Findings(name, unchecked={"its results": "there is no such notebook here"})
    with backend(jobs, ""):
        yield from Parallel(return_as="generator_unordered", batch_size=1)(calls)
