"""Rows gathered into sites: the distinct rows of inputs within each group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.rows import observations_of, units_of
from srfstudy.adaptive.settings import SETTINGS


@dataclass(frozen=True)
class Observations:
    """Targets and weights, each with the index of its site; the indices ascend from 0."""

    y: Vector
    weights: Vector
    sites: Vector

    @cached_property
    def counts(self) -> Vector:
        """The number of observations at each site."""
        return np.bincount(self.sites)

    @property
    def has_replicates(self) -> bool:
        """Whether any site has several observations."""
        return bool(len(self.y) > self.sites[-1] + 1)

    def sums(self, values: Vector | float = 1.0) -> Vector:
        """Weighted sums by site."""
        return np.bincount(self.sites, self.weights * values)

    def means(self, values: Vector) -> Vector:
        """Weighted means by site."""
        return self.sums(values) / self.sums()

    def take(self, sites: Vector) -> Self:
        """Those at `sites`, which ascend."""
        rows = np.flatnonzero(np.isin(self.sites, sites))
        renumbered = np.searchsorted(sites, self.sites[rows])
        return replace(self, y=self.y[rows], weights=self.weights[rows], sites=renumbered)


def gather(
    X: Matrix, y: Vector, weights: Vector, groups: Vector
) -> tuple[Vector, Vector, Observations]:
    """A row for each site, each row's site, and the observations; none depends on the rows' order.

    Copies of a row become one observation, with the sum of their weights.
    """
    keys = np.column_stack([np.nan_to_num(X, nan=-np.inf), groups])
    order = np.lexsort((weights, y, *keys.T))
    sites = units_of(keys[order])
    starts = np.unique(observations_of(sites, y[order]), return_index=True)[1]
    found = Observations(y[order][starts], np.add.reduceat(weights[order], starts), sites[starts])
    return order[np.unique(sites, return_index=True)[1]], sites[np.argsort(order)], found


def sample_sites(
    n_sites: int,
    size: int,
    rng: np.random.Generator,
    groups: Vector | None = None,
    classes: Vector | None = None,
) -> Vector:
    """Up to `size` ascending sites at random.

    They come a few at a time from each group, and each class gets its part of a fair share.
    """
    order = rng.permutation(n_sites)

    def places_within(labels: Vector) -> Vector:
        return pd.Series(order).groupby(labels[order]).cumcount().to_numpy()

    if groups is not None:
        lottery = rng.random(groups.max() + 1)[groups[order]]
        turns = places_within(groups) // SETTINGS.rows_a_group
        order = order[np.argsort(turns + lottery, kind="stable")]
    if classes is not None:
        is_surplus = places_within(classes) >= SETTINGS.fair_share * size / (classes.max() + 1)
        order = order[np.argsort(is_surplus, kind="stable")]
    return np.sort(order[:size])


def checked_weights(sample_weight: Any, n_rows: int) -> Vector:
    """One finite weight of at least 0 for each row; ones by default."""
    try:
        weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}.") from error
    if weights.shape not in {(), (n_rows,)}:
        raise ValueError(f"sample_weight has shape {weights.shape}, and X has {n_rows} rows.")
    check_array(weights.reshape(-1, 1), ensure_non_negative=True, input_name="sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be more.")
    return np.broadcast_to(weights, n_rows)


def group_codes(groups: Any, n_rows: int) -> Vector:
    """A code for each row's group. A row without one is a group of its own."""
    labels = np.zeros(n_rows) if groups is None else np.asarray(groups)
    if labels.shape not in {(n_rows,), (n_rows, 1)}:
        raise ValueError(f"groups has shape {labels.shape}, and X has {n_rows} rows.")
    codes = pd.factorize(labels.ravel(), sort=True)[0]
    return np.where(codes < 0, codes.max() + 1 + np.arange(n_rows), codes)
