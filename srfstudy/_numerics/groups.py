"""Labels for rows that must stay on one side of a split."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from srfstudy._numerics.arrays import Vector


def equal_rows(frame: pd.DataFrame) -> Vector:
    """Labels from 0, in order of appearance, shared by equal rows; missing equals missing."""
    return frame.groupby(list(frame.columns), dropna=False, sort=False).ngroup().to_numpy()


def merge_groups(first: Vector, second: Vector) -> Vector:
    """The finest labels under which no group of `first` and none of `second` is divided."""
    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, offset + second)), shape=(size, size))
    return connected_components(links, directed=False)[1][first].astype(np.int64)
