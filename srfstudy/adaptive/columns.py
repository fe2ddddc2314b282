"""A user's columns as numbers: any frame or array in, one float column for each out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from srfstudy._numerics.arrays import Matrix, Vector

NUMBERS, DATES, DURATIONS, TEXT, EMPTY = "numbers", "dates", "durations", "text", "nothing"
_INFERRED = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "boolean"], NUMBERS),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], DATES),
    **dict.fromkeys(["timedelta64", "timedelta"], DURATIONS),
}


@dataclass(frozen=True)
class Cells:
    """One column as it came, with what its frame says of it. `order` lists ordered labels."""

    name: str
    values: Vector
    is_categorical: bool = False
    order: list[str] | None = None
    zone: str | None = None

    @classmethod
    def of(cls, series: Any) -> Self:
        """The cells of a frame's column, as narwhals gives it."""
        name, values = str(series.name), series.to_numpy()
        if series.dtype not in (nw.Categorical, nw.Enum):
            return cls(name, values, zone=getattr(series.dtype, "time_zone", None))
        # Arrow's dictionaries give a label in place of a null.
        values = np.where(series.is_null().to_numpy(), np.array(None), values)
        # Of polars' types only an enum has an order that its user chose.
        is_polars = series.implementation.is_polars()
        if not (series.dtype == nw.Enum if is_polars else nw.is_ordered_categorical(series)):
            return cls(name, values, True)
        return cls(name, values, True, list(map(_spelling, series.cat.get_categories())))

    @property
    def has_zone(self) -> bool:
        """Whether its times have a zone."""
        times = self.values[~pd.isna(self.values)] if self.values.dtype == object else ()
        found = {getattr(time, "tzinfo", None) is not None for time in times}
        if len(found) > 1:
            raise ValueError(f"Column {self.name!r} mixes times with and without a zone.")
        return self.zone is not None or True in found

    @property
    def content(self) -> str:
        """What the cells that are not missing hold."""
        present = self.values[~pd.isna(self.values)]
        inferred = pd.api.types.infer_dtype(present)
        if not len(present) or inferred in _INFERRED:
            return _INFERRED[inferred] if len(present) else EMPTY
        for value in present if inferred != "string" else ():
            if isinstance(value, dict | list | set | np.ndarray):
                raise TypeError(
                    f"Column {self.name!r} holds a {type(value).__name__}: each cell of the "
                    "argument must be a string, a number, a date or a duration."
                )
        return TEXT

    def labels(self) -> tuple[Vector, list[str]]:
        """Each cell's index into the distinct labels, or -1 for a gap. 1 and 1.0 are one label."""
        codes, distinct = pd.factorize(self.values)
        return codes, [_spelling(value) for value in distinct]

    def numbers(self, content: str) -> Vector:
        """Floats, in seconds for dates and durations, with NaN for a gap."""
        is_present, values = ~pd.isna(self.values), np.full(len(self.values), np.nan)
        cells: Any = self.values[is_present]
        if content == DATES:
            cells = pd.Index(cells)
            cells = cells.to_timestamp() if isinstance(cells, pd.PeriodIndex) else cells
            cells = pd.to_datetime(cells, utc=True).tz_localize(None) - np.datetime64(0, "s")
        if content in {DATES, DURATIONS}:
            cells = pd.to_timedelta(cells).total_seconds()
        try:
            values[is_present] = cells.astype(float)
        except ValueError as error:
            raise ValueError(f"Column {self.name!r} must hold numbers: {error}.") from error
        if np.isinf(values).any():
            raise ValueError(f"Column {self.name!r} contains infinity.")
        return values


def _spelling(value: Any) -> str:
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole or isinstance(value, bool | np.bool_) else value)


def read_cells(X: Any) -> list[Cells]:
    """The columns of a pandas or polars frame, or of anything that numpy can read."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and all(frame.shape):
        return [Cells.of(series) for series in frame.iter_columns()]
    # As objects, or one label in a list of rows would turn its numbers into text.
    array = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
    return [Cells(f"x{place}", values) for place, values in enumerate(array.T)]


def marked_as_labels(cells: Sequence[Cells], categorical_features: Any) -> Vector:
    """The mask that `categorical_features` describes, by names, positions or a mask."""
    if isinstance(categorical_features, str):
        if categorical_features != "from_dtype":
            raise ValueError(f"categorical_features must be a list: [{categorical_features!r}].")
        return np.array([column.is_categorical for column in cells])
    given = list(() if categorical_features is None else categorical_features)
    if given and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != len(cells):
            raise ValueError(
                f"categorical_features has {len(given)} entries, and X has {len(cells)} columns."
            )
        return np.array(given)
    places: dict[Any, int] = {column.name: place for place, column in enumerate(cells)}
    places |= {place: place for place in range(len(cells))}
    if unknown := [item for item in given if item not in places]:
        raise ValueError(f"categorical_features names {unknown[0]!r}, which is no column of X.")
    return np.isin(np.arange(len(cells)), [places[item] for item in given])


@dataclass(frozen=True)
class Column:
    """How a column was read in the fit: its `content`, and for labels their `levels`."""

    content: str
    levels: list[str] | None = None
    is_ordered: bool = False
    has_zone: bool | None = None

    @classmethod
    def of(cls, cells: Cells, is_marked: bool, y: Vector) -> Self:
        """Text is labels, unless it spells a different number in most rows."""
        content = cells.content
        if cells.order and content != EMPTY:
            return cls(content, cells.order, is_ordered=True)
        if content != TEXT and not is_marked:
            return cls(content, has_zone=cells.has_zone if content == DATES else None)
        codes, labels = cells.labels()
        # The levels' order steers the search's random draws, so their names must not set it.
        by_level = pd.Series(y).groupby(np.array([*labels, None])[codes], sort=False)
        levels = list(by_level.agg(["size", "mean"]).sort_values(["size", "mean"]).index)
        words = np.array(levels)[pd.to_numeric(pd.Series(levels), errors="coerce").isna()]
        if not is_marked and 2 * (len(levels) - len(words)) > np.sum(codes >= 0):
            if not len(words):
                return cls(content)
            warnings.warn(
                f"Column {cells.name!r} is read as labels, since it holds {str(words[0])!r} among "
                "its numbers. Make that a missing value, or name it in categorical_features.",
                stacklevel=2,
            )
        return cls(content, levels)

    def __call__(self, cells: Cells) -> Vector:
        """Numbers, or indices into `levels`; NaN for a gap, and -1 for a new unordered label."""
        content = cells.content
        if EMPTY in (content, self.content):
            return np.full(len(cells.values), np.nan)
        if content == DATES and self.has_zone is (not cells.has_zone):
            raise ValueError(
                f"Column {cells.name!r} held times {'with' if self.has_zone else 'without'} a zone "
                "in the fit, and does not now. Localise them, or drop the zone, in both."
            )
        if self.levels is None:
            if self.content == content or (self.content, content) == (TEXT, NUMBERS):
                return cells.numbers(content)
        else:
            codes, labels = cells.labels()
            # Some rows of a column such as 1, 2, "3+" hold numbers alone.
            if self.content == content or set(labels) & set(self.levels):
                places = np.append(pd.Index(self.levels).get_indexer(labels), np.nan)[codes]
                return np.where(self.is_ordered & (places < 0), np.nan, places)
        raise ValueError(
            f"Column {cells.name!r} held {self.content} in the fit, and holds {content} now."
        )


def as_matrix(columns: Sequence[Column], cells: Sequence[Cells]) -> Matrix:
    """The table as floats, shape (n_rows, n_columns)."""
    return np.column_stack([column(each) for column, each in zip(columns, cells, strict=True)])
