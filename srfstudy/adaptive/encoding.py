"""From a user's table to standard scores: numbers, seasons, and indicators of labels and gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.rows import row_keys
from srfstudy._numerics.scaling import Scaling, fit_scaling
from srfstudy.adaptive.columns import DATES, Column
from srfstudy.adaptive.settings import SETTINGS

NUMBER, COSINE, SINE, GAP, LEVEL, OTHER = range(6)
CYCLES = 86400 * np.array([1, 7, 365.2425])
LARGEST_SCORE = 1e4  # Its square must leave float64 room for the other rows.


@dataclass(frozen=True)
class Encoding:
    """What the fit learnt of the columns. An input is a column of the design matrix."""

    columns: list[Column]
    sources: Vector  # Each input's column,
    kinds: Vector  # what it is,
    values: Vector  # and its filling for gaps, its period, or its level.
    scaling: Scaling
    fillings: Matrix  # Values to try in a numeric column that had no gap; NaN for the others.
    sites: Matrix  # Those that a new row may share, which is none unless the fit saw replicates.
    ranges: Matrix  # Each number's least and greatest value in the fit.

    @classmethod
    def of(cls, X: Matrix, columns: Sequence[Column], seed: int, *, recur: bool) -> Self:
        """The encoding for the sites `X`; if they `recur`, new rows are looked up among them."""
        inputs = [
            (place, kind, value)
            for place, column in enumerate(columns)
            for kind, value in _inputs(X[:, place], column)
        ]
        sources, kinds, values = map(np.array, zip(*inputs, strict=True))
        rng = np.random.default_rng(seed)
        sample = X[rng.permutation(len(X))[: SETTINGS.sampled_sites]]
        scaling = _scaling(_design(sample[:, sources], kinds, values), kinds >= LEVEL)
        levels = (np.arange(SETTINGS.n_fillings) + 0.5) / SETTINGS.n_fillings
        whole = np.setdiff1d(sources[kinds == NUMBER], sources[kinds == GAP])
        fillings = np.full((len(levels), X.shape[1]), np.nan)
        quantiles = np.quantile(sample[:, whole], levels, axis=0, method="inverted_cdf")
        fillings[:, whole] = rng.permuted(quantiles, axis=0)
        ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
        ranges, sites = _design(ends[:, sources], kinds, values), X if recur else X[:0]
        return cls(list(columns), sources, kinds, values, scaling, fillings, sites, ranges)

    @property
    def terms(self) -> Vector:
        """Each input's term. The indicators of a column's labels are one, and share a relevance."""
        return np.cumsum(np.append(False, (self.kinds[:-1] != LEVEL)))

    def design(self, X: Matrix) -> Matrix:
        """The inputs in their own units, shape (n_rows, n_inputs)."""
        return _design(X[:, self.sources], self.kinds, self.values)

    def __call__(self, X: Matrix) -> Matrix:
        """The standard scores, shape (n_rows, n_inputs)."""
        return self.scaling(self.design(X))

    def completed(self, X: Matrix) -> tuple[Matrix, Vector]:
        """The rows, each with a new gap repeated once for each filling; and where each starts."""
        is_new = np.isnan(X) & ~np.isnan(self.fillings[0])
        counts = np.where(is_new.any(axis=1), len(self.fillings), 1)
        starts, rows = np.cumsum(counts) - counts, np.repeat(np.arange(len(X)), counts)
        fillings = self.fillings[np.arange(len(rows)) - starts[rows]]
        return np.where(is_new[rows], fillings, X[rows]), starts

    def known_sites(self, X: Matrix) -> Vector:
        """Each row's index into `sites`, or -1."""
        return self._index.get_indexer(row_keys(X).astype(object))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(row_keys(self.sites).astype(object))


def _inputs(cells: Vector, column: Column) -> Iterator[tuple[int, float]]:
    present = cells[~np.isnan(cells)]
    if column.levels is None or column.is_ordered:
        yield NUMBER, float(np.median(present)) if len(present) else 0.0
        if 0 < len(present) < len(cells):
            yield GAP, 0.0
    else:
        # A gap is one more level. The rarest levels and new ones get the last indicator.
        levels, counts = np.unique(cells, return_counts=True)
        too_rare = np.sort(counts)[::-1][SETTINGS.most_levels :].max(initial=0)
        yield from ((LEVEL, level) for level in levels[counts > too_rare])
        yield OTHER, 0.0
    if column.content == DATES and column.levels is None:
        for period in CYCLES:
            if np.ptp(present) > period and np.ptp(present % period) > period / 4:
                yield from ((COSINE, period), (SINE, period))


def _design(cells: Matrix, kinds: Vector, values: Vector) -> Matrix:
    gaps = np.isnan(cells)
    design = np.where(gaps, values, cells)
    design[:, kinds == GAP] = gaps[:, kinds == GAP]
    for kind, wave in ((COSINE, np.cos), (SINE, np.sin)):
        at = kinds == kind
        design[:, at] = np.nan_to_num(wave(2 * np.pi * (cells[:, at] / values[at] % 1)))
    matches = ((cells == values) | (gaps & np.isnan(values))) & (kinds == LEVEL)
    design[:, kinds == LEVEL] = matches[:, kinds == LEVEL]
    # A column's levels lie between its last indicator and that of the column before.
    design[:, kinds == OTHER] = np.diff(matches.cumsum(axis=1)[:, kinds == OTHER], prepend=0) == 0
    return design


def _scaling(design: Matrix, is_level: Vector) -> Scaling:
    """Robust standard scores, which keep a far row far. A flag has a step of fixed height."""
    robust = fit_scaling(design, "standard", centre=True)
    low, high = design.min(axis=0), design.max(axis=0)
    is_flag = ((design == low) | (design == high)).all(axis=0) & (low < high)
    scale = np.where(is_flag, SETTINGS.flag_unit * (high - low), robust.scale)
    scale[is_level] = 1.0
    lower, upper = robust.offset + LARGEST_SCORE * np.outer([-1, 1], scale)
    return replace(robust, lower=lower, upper=upper, scale=scale)
