"""The record of a run's replications, from which ``srfstudy verify`` replays its notebook.

A replay gets every task's rows from the record, so the notebook must save the same tables again,
on any processor. The record itself is checked by recomputing a sample of each method's tasks.
"""

import gzip
import json
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from srfstudy.settings import MEASURED, RECORD, Sample, Settings
from srfstudy.study import intervals
from srfstudy.study.tasks import Row, Task, run_tasks

# A method that magnifies rounding is judged by the mean log-ratio of this many of its results.
SAMPLE_SIZE = 8
ALPHA = 0.001  # A run makes hundreds of these tests.
NEGLIGIBLE = math.log(1.05)
MUST_SHOW = (math.log(0.7), math.log(1.3))  # It agrees only if such a change would have failed.

Pair = tuple[list[Row], list[Row]]  # A task's rows, as stored and as recomputed.


def as_record(tasks: Sequence[Task], results: Sequence[list[Row]]) -> bytes:
    """A line for each task. Compressed parts may be joined."""
    lines = (json.dumps([_key(task), rows]) for task, rows in zip(tasks, results, strict=True))
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0)


class Replay:
    """Answers the tasks of the run `name` from its record, and notes its `findings`."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, replace(settings, fresh=True)
        self.sample = Sample(*json.loads(settings.sample))
        self.rng = np.random.default_rng([self.sample.seed, *name.encode()])
        self.findings: dict[str, Any] = {"differences": [], "unchecked": [], "recomputed": 0}
        self.n_asked = 0
        # Tasks with the same labels are answered in their order.
        self.record: dict[str, deque[tuple[int, list[Row]]]] = defaultdict(deque)
        with gzip.open(Path(settings.earlier_results, name + RECORD)) as lines:
            for position, (key, rows) in enumerate(map(json.loads, lines)):
                self.record[key].append((position, rows))

    def answer(self, tasks: Sequence[Task]) -> list[list[Row]]:
        """Each task's stored rows, or none if the run did not have it."""
        results, positions, by_method = [], [], defaultdict(list)
        for task in tasks:
            if waiting := self.record[_key(task)]:
                position, rows = waiting.popleft()
                positions.append(position)
                by_method[_method(task)].append((task, rows))
            else:
                rows = []
                self.findings.setdefault("unknown", _key(task))
            results.append(rows)
        # What follows a gap may have been planned from rows that are now missing.
        after_gap = min(positions, default=0) > self.n_asked
        self.n_asked += len(positions)
        for method, stored in by_method.items():
            for kind, text in self._check([stored[i] for i in self.rng.permutation(len(stored))]):
                if after_gap:
                    kind, text = "unchecked", "it follows an experiment that could not be repeated"
                self.findings[kind].append(f"{method[:50]}: {text}")
        return results

    def _check(self, stored: list[tuple[Task, list[Row]]]) -> Iterator[tuple[str, str]]:
        drawn = stored[: self.sample.rows]
        pairs = self._recompute(drawn)
        changes = {
            _key(task): found
            for (task, _), pair in zip(drawn, pairs, strict=True)
            if (found := list(self._changes(*pair)))
        }
        if changes and self.sample.elsewhere and any(_magnifies(task) for task, _ in drawn):
            yield from _judge(pairs + self._recompute(stored[len(drawn) : SAMPLE_SIZE]))
        else:
            yield from (("differences", f"({key}) {found[0]}") for key, found in changes.items())

    def _recompute(self, stored: Sequence[tuple[Task, list[Row]]]) -> list[Pair]:
        self.findings["recomputed"] += len(stored)
        outcomes = run_tasks([task for task, _ in stored], self.settings)
        return [(rows, new.rows) for (_, rows), new in zip(stored, outcomes, strict=True)]

    def _changes(self, stored: list[Row], fresh: list[Row]) -> Iterator[str]:
        for name, old, new in _columns(stored, fresh):
            if len(old) != len(new):
                yield f"{name} has {len(old)} values, and {len(new)} were recomputed"
            for a, b in zip(old, new, strict=False):
                if not self.sample.agree(a, b):
                    yield f"{name} is {a}, recomputed {b}"


def _judge(pairs: Sequence[Pair]) -> Iterator[tuple[str, str]]:
    """Rounding moves a result either way, so a shift of the whole sample is a difference."""
    logs, undecided = defaultdict(list), []
    for pair in pairs:
        for name, old, new in _columns(*pair):
            logs[name].append(_log_ratio(old, new))
    for name, values in logs.items():
        shift, low, high = intervals.mean(values, alpha=ALPHA)
        if low > NEGLIGIBLE or high < -NEGLIGIBLE:
            times = f"{math.exp(shift):.3g} times the recomputed one"
            yield "differences", f"over {len(values)} replications, {name} is {times}"
        elif not (high + MUST_SHOW[0] < -NEGLIGIBLE and low + MUST_SHOW[1] > NEGLIGIBLE):
            undecided.append(name)
    if undecided:
        yield "unchecked", f"rounding could hide a change of 30% in {', '.join(undecided)}"


def _log_ratio(old: list[Any], new: list[Any]) -> float:
    """The mean over a column's values; NaN if they have no ratio."""
    try:
        logs = [0 if str(a) == str(b) else math.log(a / b) for a, b in zip(old, new, strict=True)]
    except (ArithmeticError, TypeError, ValueError):
        return math.nan
    return float(np.mean(logs))


def _columns(stored: list[Row], fresh: list[Row]) -> Iterator[tuple[str, list[Any], list[Any]]]:
    """Each column that a seed fixes, with its values on both sides."""
    columns: dict[str, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((stored, fresh)):
        for name, value in _leaves(rows):
            columns[name][side].append(value)
    return ((name, *sides) for name, sides in columns.items() if not MEASURED.search(name))


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name} {key}".strip())
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


def _key(task: Task) -> str:
    return ", ".join(f"{name}={value}" for name, value in task.labels.items())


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
