"""Tables for the adaptive benchmark: any folder of clean CSV files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_wine

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.datasets.sources import checksum

FEWEST_ROWS = 20


@dataclass(frozen=True, eq=False)
class Table:
    """Unscaled inputs `X`, and a target `y` that is a quantity or codes of classes from 0."""

    name: str
    X: Matrix
    y: Vector

    @property
    def checksum(self) -> str:
        """The SHA-256 of the values, row by row."""
        return checksum(np.column_stack([self.X, self.y]))


def read_tables(folder: str | Path, *, classes: bool = False) -> list[Table]:
    """Every ``*.csv`` in `folder`, by name: a header row, numeric inputs, and the target last.

    With `classes` the target holds labels, which may be text. A `ValueError` names any fault.
    """
    files = sorted(Path(folder).expanduser().glob("*.csv"))
    if not files:
        raise ValueError(f"There is no .csv file in {folder}.")
    return [_read(file, classes) for file in files]


def bundled_class_tables() -> list[Table]:
    """Two classification tables that ship in scikit-learn."""
    loaders = {"breast_cancer": load_breast_cancer, "wine_cultivars": load_wine}
    return [Table(name, *load(return_X_y=True)) for name, load in loaders.items()]


def _read(file: Path, classes: bool) -> Table:
    try:
        frame = pd.read_csv(file, encoding="utf-8-sig", index_col=False)
    except ValueError as error:
        raise ValueError(f"{file.name} cannot be read as CSV: {error}") from error
    if frame.shape[1] < 2 or len(frame) < FEWEST_ROWS:
        raise ValueError(
            f"{file.name} has {len(frame)} rows and {frame.shape[1]} comma-separated columns; "
            f"at least {FEWEST_ROWS} and 2 are needed."
        )
    target = frame.columns[-1]
    if classes:
        codes, _ = pd.factorize(frame[target], sort=True)
        frame[target] = np.where(codes < 0, np.nan, codes)
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float64)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"{file.name}: column {frame.columns[column]!r} is missing or not a finite number in "
            f"data row {row + 1}. `srfstudy analyze` takes tables that are not clean."
        )
    if np.ptp(values[:, -1]) == 0:
        raise ValueError(f"{file.name}: the target, {target!r}, is constant.")
    return Table(file.stem, values[:, :-1], values[:, -1].astype(int if classes else float))
