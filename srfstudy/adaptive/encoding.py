"""From a user's table to standard scores, at the fit and afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.columns import Column
from srfstudy.adaptive.design import GAP, LEVEL, NUMBER, Design
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.warps import Scaler


@dataclass(frozen=True)
class Encoding:
    """What the fit learnt of the columns, before it looked at the target.

    Attributes
    ----------
    fillings : ndarray of shape (n_fillings, n_columns)
        Values to try in a gap of a numeric column that had none in the fit; NaN for the others.
    sites : ndarray of shape (n_sites, n_columns)
        The sites that a new row may share, which is none unless the fit saw replicates.
    order : ndarray of int
        Sorts `sites` by their bytes.
    """

    columns: list[Column]
    design: Design
    scaler: Scaler
    fillings: Matrix
    sites: Matrix
    order: Vector

    @classmethod
    def of(
        cls, X: Matrix, columns: Sequence[Column], rng: np.random.Generator, *, recur: bool
    ) -> Self:
        """The encoding for the sites `X`; if they `recur`, new rows are looked up among them."""
        design = Design.of(X, columns)
        sample = X[rng.permutation(len(X))[: SETTINGS.scaling_rows]]
        scaler = Scaler.of(design(sample), design.kinds >= LEVEL)
        levels = (np.arange(SETTINGS.n_fillings) + 0.5) / SETTINGS.n_fillings
        numbers, gappy = (design.columns[design.kinds == kind] for kind in (NUMBER, GAP))
        whole = np.setdiff1d(numbers, gappy)
        fillings = np.full((len(levels), X.shape[1]), np.nan)
        fillings[:, whole] = rng.permuted(np.quantile(sample[:, whole], levels, axis=0), axis=0)
        sites = X if recur else X[:0]
        return cls(list(columns), design, scaler, fillings, sites, np.argsort(_keys(sites)))

    def __call__(self, X: Matrix) -> Matrix:
        """The standard scores, shape (n_rows, n_inputs)."""
        return self.scaler(self.design(X))

    def completed(self, X: Matrix) -> tuple[Matrix, Vector]:
        """The rows, each with a new gap repeated once for each filling; and where each starts."""
        is_new = np.isnan(X) & ~np.isnan(self.fillings[0])
        counts = np.where(is_new.any(axis=1), len(self.fillings), 1)
        starts, rows = np.cumsum(counts) - counts, np.repeat(np.arange(len(X)), counts)
        fillings = self.fillings[np.arange(len(rows)) - starts[rows]]
        return np.where(is_new[rows], fillings, X[rows]), starts

    def excess(self, X: Matrix) -> Matrix:
        """How far each standard score may be off, for lying outside the training range."""
        return self.scaler.excess(self.design(X))

    def known_sites(self, X: Matrix) -> Vector:
        """Each row's index into `sites`, or -1."""
        if not len(self.sites):
            return np.full(len(X), -1)
        known, keys = _keys(self.sites), _keys(X)
        nearest = self.order[np.searchsorted(known, keys, sorter=self.order) % len(known)]
        return np.where(known[nearest] == keys, nearest, -1)


def _keys(X: Matrix) -> Vector:
    """Each row as bytes that are equal if its values are: all gaps alike, and no minus zero."""
    tidy = np.ascontiguousarray(np.where(np.isnan(X), np.inf, X + 0.0), dtype="<f8")
    return tidy.view(f"S{8 * X.shape[1]}")[:, 0]
