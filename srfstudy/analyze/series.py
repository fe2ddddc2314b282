"""Tables in time: splits that look forward, seasons, naive forecasts, and intervals ahead."""

from calendar import day_name, month_name
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import N_FOLDS
from srfstudy.analyze.request import TableError, option, quote

# The earliest rows only train. More of them would leave shorter forecasts to score.
_UNSCORED_SHARE = 0.4
_MIN_TRAINING_ROWS = 8
_MIN_BLOCKS = 3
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
            f"{quote(str(time.name))} has too few distinct times: {_MIN_BLOCKS} must follow the "
            f"first {_UNSCORED_SHARE:.0%} of the rows. Give it to {option('group')} instead."
        )
    return blocks


def as_numbers(values: pd.Series) -> Vector:
    """Floats; dates become days."""
    if values.dtype.kind == "M":
        return ((values - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(dtype=float)
    return values.to_numpy(dtype=float)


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


def cycle_of(time: pd.Series) -> Vector | None:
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
    return forecasts


def seasons(dates: pd.Series) -> dict[str, pd.Series]:
    """The month, weekday and hour of each date, of those that vary and come round about twice."""
    if dates.dtype.kind != "M" or dates.nunique() < 2:
        return {}
    days = np.unique(as_numbers(dates.dropna()))
    step, span = np.median(np.diff(days)), np.ptp(days)
    parts = {
        "month": (365, dates.dt.month - 1, month_name[1:]),
        "weekday": (7, dates.dt.day_of_week, day_name[:]),
        "hour": (1, dates.dt.hour, [f"{hour:02}:00" for hour in range(24)]),
    }
    return {
        name: pd.Series(pd.Categorical.from_codes(codes.fillna(-1).astype(int), labels))
        for name, (period, codes, labels) in parts.items()
        if 2 * step < period < span / 1.5 and codes.nunique() > 1
    }


def predecessors(time: pd.Series, series: Vector) -> Vector:
    """The position of each row's latest earlier row in its series, or -1."""
    order = pd.Series(np.argsort(as_numbers(time), kind="stable"))
    previous = np.empty(len(time), dtype=int)
    previous[order] = order.groupby(series[order]).shift(fill_value=-1)
    return previous


@dataclass(frozen=True)
class Forecast:
    """How far forecasts were scored, and how their intervals widen. Times are `as_numbers`.

    Attributes
    ----------
    horizon, reach : float
        How far ahead forecasts were scored, and the time that lies so far beyond the table.
    widening, growth : float
        At a lead of h horizons, intervals are ``sqrt(widening**2 + growth * h)`` times as wide.
    floor, ceiling : float
        Limits that no interval is widened beyond.
    """

    horizon: float
    reach: float
    widening: float = 1.0
    growth: float = 0.0
    floor: float = -np.inf
    ceiling: float = np.inf

    def calibrated(
        self, y: Vector, centre: Vector, bounds: Matrix, leads: Vector, coverage: float
    ) -> "Forecast":
        """With the widening under which these past forecasts would have had their `coverage`.

        Errors that persist add up, as a random walk's do: one horizon doubles their variance.
        """
        reach = np.where(y > centre, bounds[:, 1] - centre, centre - bounds[:, 0])
        reach *= np.sqrt(1 + leads / self.horizon)
        needed = abs(y - centre)[reach > 0] / reach[reach > 0]
        factor = float(np.quantile(needed, coverage, method="higher")) if len(needed) else 1.0
        return replace(self, widening=factor, growth=factor**2)

    def widen(self, bounds: Matrix, centre: Matrix, leads: Vector) -> Matrix:
        """The model's own `bounds`, for forecasts at these `leads` after its last row."""
        factors = np.sqrt(self.widening**2 + self.growth * leads.clip(min=0) / self.horizon)
        wide = centre + factors[:, None] * (bounds - centre)
        return wide.clip(np.fmin(bounds[:, :1], self.floor), np.fmax(bounds[:, 1:], self.ceiling))
