"""A stored table of results: finding a task's rows in it, and comparing rows with it."""

import io
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MEASURED = re.compile("seconds|gigabytes", re.IGNORECASE)  # Columns that no seed fixes.
FLOOR = 1e-9  # A difference below it is rounding around zero.
CHEAP_SECONDS, MOST_SECONDS = 2, 15
ROWS_WITHOUT_METHODS = 3
# Another processor rounds otherwise, and searches, splits and ranks magnify that. So there, these
# methods, files and columns get a wider tolerance. A trained network can end anywhere.
MAGNIFIERS = {
    "NN-": math.inf,
    "Adaptive SRF|ablation|Surrogate|Forest|Boost|LightGBM|GP-|Lasso|Maxmin|Ranmin": 0.5,
    "as_published": 0.05,  # Nearest neighbours, and ridges with almost no penalty.
}


def _text(value: Any) -> str:
    """A value as a CSV file gives it back, so that 1000, 1000.0 and "1000" are one."""
    if value is None or value != value:
        return ""
    with suppress(TypeError, ValueError):
        return str(value) if isinstance(value, bool | np.bool_) else f"{float(value):.8g}"
    return str(value)


def read_csv(text: str) -> pd.DataFrame:
    """A result file, in which only an empty cell is missing."""
    return pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""], low_memory=False)


class StoredTable:
    """The result file at `path`, which may have been computed `elsewhere`."""

    def __init__(self, path: Path, elsewhere: bool = False) -> None:
        self.magnifiers = MAGNIFIERS if elsewhere else {}
        self.name, self.frame = path.name, read_csv(path.read_text(encoding="utf-8"))
        self.rows = self.frame.to_dict("records")
        self._positions: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}

    def find(self, labels: Mapping[str, Any]) -> list[int]:
        """The positions of the rows that agree with those of the `labels` that are columns."""
        columns = tuple(name for name in labels if name in self.frame)
        if columns not in self._positions:
            positions = self._positions[columns] = defaultdict(list)
            for position, row in enumerate(self.rows):
                positions[tuple(_text(row[name]) for name in columns)].append(position)
        return self._positions[columns].get(tuple(_text(labels[name]) for name in columns), [])

    def draw(self, count: int, seed: int, absent: Sequence[str]) -> set[int]:
        """The positions of `count` random rows of each method, quick ones first.

        Rows that name something `absent`, or that took very long, are never drawn.
        """
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        rows = self.frame.iloc[rng.permutation(len(self.frame))]
        seconds = pd.to_numeric(rows.get("seconds", pd.Series(0, rows.index)), errors="coerce")
        seconds = seconds.fillna(0).clip(lower=CHEAP_SECONDS).sort_values(kind="stable")
        rows = rows.loc[seconds.index[seconds <= MOST_SECONDS]]
        rows = rows[~rows.isin(absent).any(axis=1)]
        if "method" in rows:
            return set(rows.groupby("method").head(count).index)
        return set(rows.head(ROWS_WITHOUT_METHODS * count).index)

    def differences(
        self, fresh: pd.DataFrame, keys: Sequence[str], tolerance: float
    ) -> Iterator[str]:
        """A line for each row of `fresh` that is not stored so. Equal `keys` pair off in order."""
        if not keys and len(fresh) != len(self.rows):
            yield f"{self.name} has {len(self.rows)} rows, and {len(fresh)} were recomputed"
            return
        columns = [name for name in fresh if name in self.frame and not MEASURED.search(name)]
        taken: dict[int, int] = defaultdict(int)
        for row in fresh.to_dict("records"):
            labels = {key: row.get(key) for key in keys}
            positions = self.find(labels) or [-1]
            order, taken[positions[0]] = taken[positions[0]], taken[positions[0]] + 1
            if positions == [-1] or order >= len(positions):
                yield f"{self.name} lacks a row for {named(labels)}"
                continue
            stored = self.rows[positions[order]]
            if changes := [
                f"{name} is {_text(stored[name])!r}, recomputed {_text(row[name])!r}"
                for name in columns
                if not _agree(stored[name], row[name], self._widened(tolerance, stored, name))
            ]:
                identity = named(labels or dict([next(iter(stored.items()))]))
                yield f"{self.name}, row {positions[order] + 1} ({identity}): {'; '.join(changes)}"

    def _widened(self, tolerance: float, row: Mapping[str, Any], column: str) -> float:
        subject = f"{self.name} {row.get('method')} {column}"
        wider = [value for words, value in self.magnifiers.items() if re.search(words, subject)]
        return max([tolerance, *wider])


def named(labels: Mapping[str, Any]) -> str:
    """Labels in print."""
    return ", ".join(f"{name}={_text(value)}" for name, value in labels.items() if _text(value))


def _agree(stored: Any, fresh: Any, tolerance: float) -> bool:
    if _text(stored) == _text(fresh):
        return True
    try:
        return math.isclose(float(stored), float(fresh), rel_tol=tolerance, abs_tol=FLOOR)
    except ValueError:
        return False
