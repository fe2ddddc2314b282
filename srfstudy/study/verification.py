"""The record of a run's replications, from which ``srfstudy verify`` replays its notebook.

A replay gets every task's rows from the record, so the notebook must save the same tables again,
on any processor. The record itself is checked by computing some tasks afresh: at least one from
each *cell*, which is one method on one problem.
"""

import gzip
import json
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from srfstudy.settings import MEASURED, RECORD, Sample, Settings
from srfstudy.study import intervals
from srfstudy.study.tasks import SEEDS, Row, Task, run_tasks

# On another processor, a method that magnifies rounding is judged by a sample of its results: by
# a t interval for the mean log of the stored score over the recomputed one.
SAMPLE_SIZE = 8
ALPHA = 0.001  # A run makes hundreds of these tests.
NEGLIGIBLE = math.log(1.05)  # A shift is a difference only if its whole interval is beyond 5%.
# A sample agrees only if it would have shown a change of 30% either way.
FALL = math.log(0.7)
RISE = math.log(1.3)
# A result that is halfway to such a change makes its cell suspect, and so judged by itself.
SUSPECT = RISE / 2


def as_record(tasks: Sequence[Task], results: Sequence[list[Row]]) -> bytes:
    """A line for each task. Compressed parts may be joined."""
    pairs = zip(tasks, results, strict=True)
    lines = (json.dumps([_key(task.labels), rows]) for task, rows in pairs)
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0)


@dataclass
class _Replication:
    """A task with its rows: as the record has them, and as recomputed if it was drawn."""

    task: Task
    stored: list[Row]
    fresh: list[Row] | None = None


_Cell = list[_Replication]  # In a random order, so that its first ones are a sample.


class _Finding(NamedTuple):
    kind: str  # "differences" or "unchecked"
    text: str


class Replay:
    """Answers the tasks of the run `name` from its record, and notes its `findings`."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.settings = replace(settings, fresh=True)
        self.sample = Sample(*json.loads(settings.sample))
        self.rng = np.random.default_rng([self.sample.seed, *name.encode()])
        self.findings: dict[str, Any] = {"differences": [], "unchecked": [], "recomputed": 0}
        self.n_answered = 0
        # The position and the rows of each line. Tasks with the same labels come in their order.
        self.record: dict[str, deque[tuple[int, list[Row]]]] = defaultdict(deque)
        with gzip.open(Path(settings.earlier_results, name + RECORD)) as lines:
            for position, (key, rows) in enumerate(map(json.loads, lines)):
                self.record[key].append((position, rows))

    def answer(self, tasks: Sequence[Task]) -> list[list[Row]]:
        """Each task's stored rows, or none if the run did not have it."""
        results = []
        positions = []
        found = []
        for task in tasks:
            if lines := self.record[_key(task.labels)]:
                position, rows = lines.popleft()
                positions.append(position)
                found.append(_Replication(task, rows))
            else:
                rows = []
                self.findings.setdefault("unknown", _key(task.labels))
            results.append(rows)
        # What follows a gap in the record may have been planned from rows that are now missing.
        after_gap = min(positions, default=0) > self.n_answered
        self.n_answered += len(positions)

        methods = self._cells_by_method(found)
        all_cells = [cell for cells in methods.values() for cell in cells]
        self._recompute([each for cell in all_cells for each in cell[: self.sample.rows]])
        for method, cells in methods.items():
            for kind, text in self._check(cells):
                if after_gap:
                    kind = "unchecked"
                    text = "it follows an experiment that could not be repeated"
                self.findings[kind].append(f"{method[:50]}: {text}")
        return results

    def _cells_by_method(self, replications: list[_Replication]) -> dict[str, list[_Cell]]:
        methods: dict[str, dict[str, _Cell]] = defaultdict(lambda: defaultdict(list))
        for index in self.rng.permutation(len(replications)):
            each = replications[index]
            methods[_method(each.task)][self._cell_name(each.task)].append(each)
        return {method: list(methods[method].values()) for method in sorted(methods)}

    def _cell_name(self, task: Task) -> str:
        varying = (*SEEDS, self.sample.size_label)
        return _key({name: value for name, value in task.labels.items() if name not in varying})

    def _recompute(self, replications: Sequence[_Replication]) -> None:
        pending = [each for each in replications if each.fresh is None]
        self.findings["recomputed"] += len(pending)
        outcomes = run_tasks([each.task for each in pending], self.settings)
        for each, outcome in zip(pending, outcomes, strict=True):
            each.fresh = outcome.rows

    def _check(self, cells: list[_Cell]) -> Iterator[_Finding]:
        """What the replications that were drawn from one method's cells show."""
        changed = [each for each in _drawn(cells) if self._first_change(each)]
        if changed and self.sample.elsewhere and all(_magnifies(each.task) for each in changed):
            yield from self._check_as_samples(cells)
            return
        for each in changed:
            yield _Finding("differences", f"({_key(each.task.labels)}) {self._first_change(each)}")

    def _check_as_samples(self, cells: list[_Cell]) -> Iterator[_Finding]:
        """Judge each suspect cell by itself, since the others would drown it, and those as one."""
        others = []
        for cell in cells:
            if len(cells) > 1 and any(map(_is_suspect, _drawn([cell]))):
                self._recompute(cell[:SAMPLE_SIZE])
                name = self._cell_name(cell[0].task)
                yield from (_Finding(kind, f"({name}) {text}") for kind, text in _judge([cell]))
            else:
                others.append(cell)
        if any(map(self._first_change, _drawn(others))):
            spare = [each for cell in others for each in cell if each.fresh is None]
            self._recompute(spare[: max(0, SAMPLE_SIZE - len(_drawn(others)))])
            yield from _judge(others)

    def _first_change(self, replication: _Replication) -> str:
        """In words; empty if the recomputed rows agree with the stored ones."""
        for name, stored, fresh in _columns(replication):
            if len(stored) != len(fresh):
                return f"{name} has {len(stored)} values, and {len(fresh)} were recomputed"
            for old, new in zip(stored, fresh, strict=True):
                if not self.sample.agree(old, new):
                    return f"{name} is {old}, recomputed {new}"
        return ""


def _drawn(cells: list[_Cell]) -> list[_Replication]:
    return [each for cell in cells for each in cell if each.fresh is not None]


def _is_suspect(replication: _Replication) -> bool:
    return any(abs(_log_ratio(column)) > SUSPECT for column in _columns(replication))


def _judge(cells: list[_Cell]) -> Iterator[_Finding]:
    """Rounding moves a result either way, so a shift of the whole sample is a difference."""
    log_ratios = defaultdict(list)
    for replication in _drawn(cells):
        for column in _columns(replication):
            log_ratios[column.name].append(_log_ratio(column))
    undecided = []
    for name, values in log_ratios.items():
        shift, low, high = intervals.mean(values, alpha=ALPHA)
        if low > NEGLIGIBLE or high < -NEGLIGIBLE:
            times = f"{math.exp(shift):.3g} times the recomputed one"
            yield _Finding("differences", f"over {len(values)} replications, {name} is {times}")
        # Would the interval, moved by such a change either way, have counted as a difference?
        elif not (high + FALL < -NEGLIGIBLE and low + RISE > NEGLIGIBLE):
            undecided.append(name)
    if undecided:
        names = ", ".join(undecided)
        yield _Finding("unchecked", f"rounding could hide a change of 30% in {names}")


class _Column(NamedTuple):
    name: str
    stored: list[Any]
    fresh: list[Any]


def _columns(replication: _Replication) -> list[_Column]:
    """Each column that a seed fixes, with its values on both sides."""
    columns: dict[str, _Column] = {}
    for name, value in _leaves(replication.stored):
        columns.setdefault(name, _Column(name, [], [])).stored.append(value)
    for name, value in _leaves(replication.fresh):
        columns.setdefault(name, _Column(name, [], [])).fresh.append(value)
    return [column for name, column in columns.items() if not MEASURED.search(name)]


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value in nested rows, under the keys that lead to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name} {key}".strip())
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


def _log_ratio(column: _Column) -> float:
    """Of the stored values over the recomputed ones, as a mean; NaN if they have no ratio."""
    try:
        pairs = zip(column.stored, column.fresh, strict=True)
        logs = [0 if str(old) == str(new) else math.log(old / new) for old, new in pairs]
    except (ArithmeticError, TypeError, ValueError):
        return math.nan
    return float(np.mean(logs))


def _key(labels: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in labels.items())


def _method(task: Task) -> str:
    if "method" in task.labels:
        return str(task.labels["method"])
    method = task.arguments.get("estimator", getattr(task.function, "__name__", "Task"))
    return " ".join(str(method).split())


def _magnifies(task: Task) -> bool:
    parts = [task.function, *task.arguments.values()]
    for estimator in [part for part in parts if isinstance(part, BaseEstimator)]:
        parts += estimator.get_params().values()
    return any(getattr(part, "magnifies_rounding", False) is True for part in parts)
