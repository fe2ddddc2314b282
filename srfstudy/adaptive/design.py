"""The design matrix: numbers, the seasons of dates, and indicators of labels and gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.columns import DATES, Column
from srfstudy.adaptive.settings import SETTINGS

NUMBER, COSINE, SINE, GAP, LEVEL, OTHER = range(6)
CYCLES = 86400 * np.array([1, 7, 365.2425])


@dataclass(frozen=True)
class Design:
    """A row of these arrays for each input, which is a column of the design matrix.

    Attributes
    ----------
    columns : ndarray of int
        The user's column that the input comes from.
    kinds, values : ndarray
        What it is, and its filling for gaps, its period, or its level.
    terms : ndarray of int
        The indicators of one column of labels are one term, and share a relevance.
    """

    columns: Vector
    kinds: Vector
    values: Vector
    terms: Vector

    @classmethod
    def of(cls, X: Matrix, columns: Sequence[Column]) -> Self:
        """The inputs for the table `X`, as `as_matrix` gives it."""
        rows = [
            (place, kind, value)
            for place, column in enumerate(columns)
            for kind, value in _inputs(X[:, place], column)
        ]
        places, kinds, values = map(np.array, zip(*rows, strict=True))
        starts = (kinds < LEVEL) | (np.diff(places, prepend=-1) > 0)
        return cls(places, kinds, values.astype(float), np.cumsum(starts) - 1)

    def __call__(self, X: Matrix) -> Matrix:
        """The design matrix, shape (n_rows, n_inputs)."""
        cells = X[:, self.columns]
        gaps, is_level = np.isnan(cells), self.kinds >= LEVEL
        design = np.where(gaps, self.values, cells)
        design[:, self.kinds == GAP] = gaps[:, self.kinds == GAP]
        for kind, wave in ((COSINE, np.cos), (SINE, np.sin)):
            at = self.kinds == kind
            design[:, at] = np.nan_to_num(wave(2 * np.pi * (cells[:, at] / self.values[at] % 1)))
        matches = (cells == self.values) | (gaps & np.isnan(self.values))
        design[:, is_level] = matches[:, is_level]
        for other in np.flatnonzero(self.kinds == OTHER):
            levels = (self.terms == self.terms[other]) & (self.kinds == LEVEL)
            design[:, other] = ~matches[:, levels].any(axis=1)
        return design


def _inputs(cells: Vector, column: Column) -> Iterator[tuple[int, float]]:
    if column.levels is not None:
        # A gap is one more level. Levels that were never seen get the last indicator.
        levels, counts = np.unique(cells, return_counts=True)
        commonest = np.sort(np.argsort(-counts, kind="stable")[: SETTINGS.most_levels])
        yield from ((LEVEL, level) for level in levels[commonest])
        yield OTHER, 0.0
        return
    present = cells[~np.isnan(cells)]
    yield NUMBER, float(np.median(present)) if len(present) else 0.0
    if 0 < len(present) < len(cells):
        yield GAP, 0.0
    for period in CYCLES if column.content == DATES else ():
        if np.ptp(present) > period and np.ptp(present % period) > period / 4:
            yield from ((COSINE, period), (SINE, period))
