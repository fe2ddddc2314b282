"""An input as the terms of a regression: its line or labels, its curves and its seasons."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.analyze.series import as_numbers, seasons

MAX_SHOWN_LEVELS = 20
_MAX_LEVELS = 100
_MAX_PAIR_COLUMNS = 40
_PIECES = (1, 4, 8, 24)
_GRID = np.linspace(0, 1, 21).clip(0.01, 0.99)


@dataclass(eq=False)
class Input:
    """A column, or a season of the dates in the column `owner`.

    Its matrices have a row for each row of the table, and then one for each point of `grid`.
    """

    name: str
    owner: str
    values: pd.Series

    @cached_property
    def has_labels(self) -> bool:
        """Whether its values have no order. One value among gaps has none."""
        return self.values.dtype.kind not in "fM" or self.values.nunique() < 2

    @cached_property
    def grid(self) -> pd.Index:
        """The commonest labels, or values from the 1st to the 99th percentile."""
        if self.has_labels:
            counts = self.values.value_counts(dropna=False)
            return counts[counts > 0].head(MAX_SHOWN_LEVELS).sort_index().index.astype(object)
        points = self.values.quantile(_GRID, interpolation="nearest")
        is_few = self.values.nunique() < len(_GRID) or points.nunique() < 2
        points = np.unique((self.values if is_few else points).dropna())
        return pd.Index(points[np.unique(np.linspace(0, len(points) - 1, len(_GRID)).astype(int))])

    @cached_property
    def line(self) -> Matrix:
        """The labels' indicators, or the standardised number and an indicator of its gaps."""
        n = len(self.values)
        if self.has_labels:
            both = np.concatenate([self.values.to_numpy(object), self.grid])
            codes = pd.factorize(both, use_na_sentinel=False)[0]
            columns = codes[:, None] == np.argsort(-np.bincount(codes))[:_MAX_LEVELS]
        else:
            numbers = np.concatenate([as_numbers(self.values), as_numbers(self.grid.to_series())])
            scores = (numbers - np.nanmean(numbers[:n])) / np.nanstd(numbers[:n])
            columns = np.column_stack([np.nan_to_num(scores), np.isnan(scores)])
            columns = columns[:, : 1 + self.values.hasnans]
        return columns - columns[:n].mean(axis=0)

    def curves(self, units: Vector | None) -> list[Matrix]:
        """A parabola with ever more hinges, and the means of the `units`, all less their line."""
        if self.has_labels:
            return []
        n, x = len(self.values), self.line[:, :1]
        knots = [np.quantile(x[:n], np.arange(1, k) / k) for k in _PIECES if k <= max(1, n / 5)]
        curves = [np.hstack([x**2, np.maximum(x - each, 0)]) for each in knots]
        line = np.column_stack([np.ones(len(x)), self.line])
        curves = [each - line @ np.linalg.lstsq(line[:n], each[:n])[0] for each in curves]
        if units is not None:  # Mundlak's term: the slope between units may not be that within.
            curves.append(np.vstack([pd.DataFrame(x[:n]).groupby(units).transform("mean"), x[n:]]))
        return curves

    def ends(self, means: Vector, root: Matrix) -> tuple[int, int, bool]:
        """The two points of the grid to compare, and whether the curve of `means` turns.

        They are the labels that differ most clearly, for the `root` of the means' covariance; or
        the 10th and 90th percentiles; or, if the curve turns, its extremes between those.
        """
        if self.has_labels:
            errors = np.linalg.norm(root[:, :, None] - root[:, None], axis=0)
            scores = means - means[:, None] - 2 * errors
            np.fill_diagonal(scores, -np.inf)
            return *divmod(int(scores.argmax()), len(means)), False
        low, high = self.grid.searchsorted(self.values.quantile([0.1, 0.9], "nearest"))
        low, high = (low, min(high, len(means) - 1)) if low < high else (0, len(means) - 1)
        usual = means[low : high + 1]
        if abs(usual[-1] - usual[0]) >= 0.75 * np.ptp(usual):
            return low, high, False
        first, last = sorted([low + int(usual.argmin()), low + int(usual.argmax())])
        return first, last, True


@dataclass(eq=False)
class Term:
    """Some columns of the design: a matrix of one input, or the products of two inputs'.

    `rivals` is the number of terms of its `kind` that were tried for an input. `rotation` leaves
    out what earlier terms hold.
    """

    kind: str
    parts: dict[Input, Matrix]
    rivals: int = 1
    rotation: Matrix | None = None

    @cached_property
    def width(self) -> int:
        """The number of its columns."""
        return self.columns().shape[1]

    def concerns(self, column: str) -> bool:
        """Whether it is made from this column of the table."""
        return any(each.owner == column for each in self.parts)

    def columns(self, along: Input | None = None) -> Matrix:
        """The table's rows or, at each point of the grid of `along`, their mean."""
        if along and along not in self.parts:
            return self.columns().mean(axis=0)[None].repeat(len(along.grid), axis=0)
        product = np.ones((1, 1))
        for each, matrix in self.parts.items():
            rows, grid = np.split(matrix, [len(each.values)])
            part = rows if along is None else grid if each is along else rows.mean(axis=0)[None]
            product = product[:, :, None] * part[:, None, :]
            product = product.reshape(len(product), -1)
        return product if self.rotation is None else product @ self.rotation


def further_terms(inputs: list[Input], units: Vector | None) -> list[Term]:
    """The candidates beyond the inputs' lines: curves, the seasons of dates, and pairs."""
    terms = []
    for each in inputs:
        parts = [{each: curve} for curve in each.curves(units)]
        for name, labels in seasons(each.values).items():
            season = Input(f"{each.name} (by {name})", each.name, labels)
            is_smooth = name == "month" and each.values.dt.day.nunique() > 4
            parts.append({season: _yearly_waves(each, season) if is_smooth else season.line})
        terms += [Term("curve", part, len(parts)) for part in parts]
    for one, other in combinations(inputs, 2):
        if one.line.shape[1] * other.line.shape[1] <= _MAX_PAIR_COLUMNS:
            terms.append(Term("pair", {one: one.line, other: other.line}, len(inputs) - 1))
    return terms


def _yearly_waves(dates: Input, months: Input) -> Matrix:
    """A season without steps, for dates within the months. The grid is at their middles."""
    middles = (months.values.cat.categories.get_indexer(months.grid) + 0.5) / 12
    years = np.concatenate(
        [dates.values.dt.day_of_year / 365.25, np.where(middles < 0, np.nan, middles)]
    )
    angles = 2 * np.pi * np.outer(years, range(1, 5))
    return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
