"""Tables in time: the signs of a series, splits that look forward, and naive forecasts."""

import re

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS
from srfstudy.analyze.request import TableError, quote

# The earliest rows only train. More of them would leave shorter forecasts to score.
_UNSCORED_SHARE = 0.4
_MIN_TRAINING_ROWS = 8
_MIN_BLOCKS = 3
_TIME_NAME = re.compile(
    r"(^|[\W_])(t|yr|year|quarter|month|week|day|hour|date|time(stamp)?|period)($|[\W_])",
    re.IGNORECASE,
)
# The usual step in days, and the part of a date that then repeats.
_SEASONS = ((1 / 24, "%H"), (1, "%w"), (7, "%V"), (30.4, "%m"), (91.3, "%m"))


def forward_blocks(time: pd.Series) -> Vector:
    """Each row's stretch of time, from 0; the earliest rows have -1. Equal times stay together."""
    earlier = time.rank(method="min").to_numpy() - 1
    start = max(_UNSCORED_SHARE * len(time), _MIN_TRAINING_ROWS)
    blocks = np.floor(N_FOLDS * (earlier - start) / (len(time) - start)).clip(min=-1)
    blocks = np.unique(blocks, return_inverse=True)[1] - 1
    if blocks.max() + 1 < _MIN_BLOCKS:
        raise TableError(
            f"{quote(str(time.name))} has too few distinct times for --time: {_MIN_BLOCKS} must "
            f"follow the first {_UNSCORED_SHARE:.0%} of the rows. Give it to --group instead."
        )
    return blocks


def as_numbers(values: pd.Series) -> Vector:
    """Floats; dates become days."""
    if values.dtype.kind == "M":
        return ((values - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(dtype=float)
    return values.to_numpy(dtype=float)


def horizon(time: pd.Series, blocks: Vector) -> float:
    """How far past its training rows a typical block reaches, in the units of `as_numbers`."""
    return float(pd.Series(as_numbers(time)).groupby(blocks).max().diff().median())


def series_of(X: pd.DataFrame, time: pd.Series, groups: Vector | None) -> Vector:
    """Each row's series in a panel: its group, or the columns that tell apart rows of one time."""
    if groups is not None:
        return groups
    labels = [name for name in X.select_dtypes(object) if name != time.name]
    whole = [name for name in X.select_dtypes(float) if (X[name] % 1 == 0).all()]
    for names in filter(None, [*([name] for name in labels + whole), labels]):
        key = X.groupby(names, dropna=False).ngroup()
        is_unique = not pd.DataFrame({"key": key, "time": time}).duplicated().any()
        if is_unique and key.nunique() <= len(X) / 3 and not time.is_unique:
            return key.to_numpy()
    return np.zeros(len(X), dtype=int)


def seasons_of(time: pd.Series) -> Vector | None:
    """Each row's hour, weekday, week or month, if the dates come at such steps."""
    if time.dtype.kind != "M":
        return None
    step = np.median(np.diff(np.unique(as_numbers(time))))
    for usual, part in _SEASONS:
        if abs(step / usual - 1) < 0.1:
            seasons = pd.factorize(time.dt.strftime(part))[0]
            return seasons if time.nunique() >= 2 * (seasons.max() + 1) else None
    return None


def last_known(values: Matrix, time: pd.Series, blocks: Vector, keys: list[Vector]) -> Matrix:
    """For each scored row, the latest value before its block among rows with the same `keys`.

    A row with no such predecessor drops its last key, and tries again.
    """
    frame, forecasts = pd.DataFrame(values), np.full(values.shape, np.nan)
    for depth in range(len(keys) + 1):
        key = frame.groupby([np.zeros(len(frame)), *keys[:depth]]).ngroup().to_numpy()
        for block in range(blocks.max() + 1):
            past, now = blocks < block, np.flatnonzero(blocks == block)
            means = frame[past].groupby([key[past], as_numbers(time)[past]]).mean()
            latest = means.groupby(level=0).last().reindex(key[now]).to_numpy()
            forecasts[now] = np.where(np.isnan(latest), forecasts[now], latest)
    return forecasts[blocks >= 0]


def likely_time(X: pd.DataFrame, y: pd.Series) -> str | None:
    """The input along which the table looks like a series, if there is one.

    It holds dates, or runs in order and is named like a time or counts the rows; and either the
    dates come at a regular step, or neighbouring targets are alike.
    """
    target = (y if y.dtype == float else y == y.mode().iloc[0]).rank()
    for name in [*X.select_dtypes("datetime"), *X.select_dtypes(float)]:
        times = pd.Series(as_numbers(X[name]), index=X.index).dropna()
        steps, gaps = np.diff(times), np.diff(np.unique(times))
        if len(gaps) < 4:
            continue
        is_date = X[name].dtype.kind == "M"
        is_ordered = abs(np.sign(steps[steps != 0]).mean()) > 0.6
        is_regular = times.is_unique and np.mean(gaps < 1.15 * gaps.min()) > 0.75
        is_counter = is_regular and gaps.min() == 1
        if is_date and is_regular:
            return name
        if is_date or (is_ordered and (is_counter or _TIME_NAME.search(name))):
            orders = [target.groupby(times).mean(), *([target] if is_ordered else [])]
            if any(map(_is_autocorrelated, orders)):
                return name
    return None


def _is_autocorrelated(values: pd.Series) -> bool:
    """Whether the lag-1 autocorrelation is sizeable, and three standard errors from 0."""
    centred = (values - values.mean()).to_numpy()
    return centred[1:] @ centred[:-1] > max(0.2, 3 / np.sqrt(len(values))) * (centred @ centred)
