"""Accumulated local effects (Apley and Zhu), with jackknife bands.

A row is moved only across its own narrow bin of an input, and the changes in its prediction are
added up from bin to bin. So the model is asked only about rows like those that it has seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.analyze.methods import Fitted, Target
from srfstudy.analyze.series import as_numbers
from srfstudy.study import intervals

MAX_LEVELS = 20
_BINS = 20
_DATE_BINS = 150  # Fewer would alias the seasons.
_ROWS = 300
_TRIMMED = 0.01
# An input this close to another cannot cross even one bin alone without leaving the data.
_TIED = 0.97

Curve = Callable[[Fitted], Matrix]


@dataclass(frozen=True)
class Effect:
    """The prediction along one input, centred on the target's mean.

    Attributes
    ----------
    curve, low, high : DataFrame
        Indexed by the input's values or labels, with one column, or one for each class.
    tied : list of str
        The near copies of the input, which moved with it.
    """

    curve: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame
    tied: list[str]

    @property
    def has_labels(self) -> bool:
        """Whether the index has no order."""
        return self.curve.index.dtype.kind not in "fM"

    def table(self, column: str) -> pd.DataFrame:
        """The rows of ``effects.csv``."""
        parts = {"effect": self.curve, "low": self.low, "high": self.high}
        return pd.concat(
            pd.DataFrame(
                {"column": column, "value": self.curve.index.astype(object)}
                | ({"class": name} if isinstance(name, str) else {})
                | {title: part[name].to_numpy() for title, part in parts.items()}
            )
            for name in self.curve
        )


def local_effect(
    model: Fitted, X: pd.DataFrame, target: Target, column: str, refits: Sequence[Fitted] = ()
) -> Effect:
    """The effect of `column` in `model`, within the range of the target.

    The 95% band is the jackknife's, from `refits` that each left out one fold.
    """
    X = X.reset_index(drop=True)
    has_labels = X[column].dtype == object or X[column].nunique() == 1  # One value, and gaps.
    tied = [] if has_labels else tied_inputs(X, column)
    index, shares, evaluate = _levels(X, column) if has_labels else _bins(X, column, tied)
    rates = target.truth / target.exposures[:, None]
    curves = np.array([evaluate(each) for each in (model, *refits)])
    curves -= np.average(curves, axis=1, weights=shares, keepdims=True)
    margin = np.zeros_like(curves[0])
    if refits:
        pseudovalues = (len(refits) - 1) * (curves[1:] - curves[1:].mean(axis=0))
        margin = np.apply_along_axis(lambda values: intervals.mean(values).high, 0, pseudovalues)
        # So few refits can agree by chance at a point, where the band would pinch.
        margin = np.maximum(margin, np.median(margin, axis=0))
    curve = curves[0] + np.average(rates, axis=0, weights=target.weights)
    middle, low, high = (
        pd.DataFrame(values.clip(rates.min(), rates.max()), index, target.classes or None)
        for values in (curve, curve - margin, curve + margin)
    )
    return Effect(middle, low, high, tied)


def tied_inputs(X: pd.DataFrame, column: str) -> list[str]:
    """The inputs that a chain of near-perfect correlations links to `column`."""
    numbers = X.select_dtypes(exclude=object).apply(as_numbers)
    scores = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    linked = fresh = np.asarray(numbers.columns == column)
    while fresh.any():
        correlations = scores[:, fresh].T @ scores / (len(X) - 1)
        fresh = (abs(correlations) > _TIED).any(axis=0) & ~linked
        linked = linked | fresh
    return [name for name in numbers.columns[linked] if name != column]


def _bins(X: pd.DataFrame, column: str, tied: list[str]) -> tuple[pd.Index, Vector, Curve]:
    """The bins' edges, their shares of the rows, and the accumulated effect at each."""
    values = X[column].dropna()
    if values.nunique() <= _BINS:
        edges = values.drop_duplicates().sort_values()
    else:
        levels = np.linspace(0, 1, 1 + (_DATE_BINS if values.dtype.kind == "M" else _BINS))
        edges = values.quantile(levels.clip(_TRIMMED, 1 - _TRIMMED), interpolation="nearest")
        edges = edges.drop_duplicates() if edges.nunique() > 1 else values.agg(["min", "max"])
    index = pd.Index(edges.to_numpy())
    values = values[values.between(index[0], index[-1])]
    bins = pd.Series(index.searchsorted(values).clip(min=1) - 1, index=values.index)
    counts = np.bincount(bins)
    bins = _some_of_each(bins)
    moved = X.loc[np.tile(bins.index, 2)].reset_index(drop=True)
    ends = pd.Series(index[np.concatenate([bins, bins + 1])])
    steps = as_numbers(ends) - as_numbers(moved[column])
    for name in tied:
        pair = X[[column, name]].apply(as_numbers).dropna()
        shift = steps * pair.cov().iloc[0, 1] / pair[column].var()
        moved[name] += pd.to_timedelta(shift, "D") if X[name].dtype.kind == "M" else shift
    moved[column] = ends

    def evaluate(model: Fitted) -> Matrix:
        lower, upper = np.split(model.predict(moved), 2)
        local = pd.DataFrame(upper - lower).groupby(bins.to_numpy()).mean().to_numpy()
        return np.vstack([np.zeros_like(local[:1]), local.cumsum(axis=0)])

    nearest = np.bincount(index.get_indexer(values, method="nearest"), minlength=len(counts) + 1)
    return index, nearest, evaluate


def _levels(X: pd.DataFrame, column: str) -> tuple[pd.Index, Vector, Curve]:
    """The commonest labels, their counts, and their effects.

    Labels have no neighbours, so each pair is compared on the rows of those two alone.
    """
    counts = X[column].value_counts(dropna=False).head(MAX_LEVELS)
    levels, sizes = counts.index.astype(object), counts.to_numpy()
    own = pd.Series(levels.get_indexer(X[column]))
    own = _some_of_each(own[own >= 0])
    moved = X.loc[own.index.repeat(len(levels))].reset_index(drop=True)
    moved[column] = pd.Series(np.tile(levels, len(own)), dtype=object).astype(X[column].dtype)

    def evaluate(model: Fitted) -> Matrix:
        predictions = model.predict(moved).reshape(len(own), len(levels), -1)
        # means[a, b]: the rows of label a, given label b.
        means = np.array([predictions[own == a].mean(axis=0) for a in range(len(levels))])
        gains = sizes[:, None, None] * (means - means.diagonal().T[:, None])
        pairs = (gains - gains.swapaxes(0, 1)) / (sizes[:, None] + sizes)[..., None]
        return np.average(pairs, axis=0, weights=sizes)

    return levels, sizes, evaluate


def _some_of_each(codes: pd.Series) -> pd.Series:
    """A sample that bounds the work, with rows of every code."""
    shuffled = codes.sample(frac=1, random_state=0)
    return shuffled.groupby(shuffled).head(max(2, _ROWS // codes.nunique()))
