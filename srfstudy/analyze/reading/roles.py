"""The columns that are no ordinary inputs: row identifiers, frequencies, a group and a time."""

import re
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from srfstudy._numerics.rows import units_of
from srfstudy.analyze.reading import dates
from srfstudy.analyze.reading.text import words
from srfstudy.analyze.request import TableError, option, quote

_UNITS = (
    "patient|subject|subj|participant|respondent|person|individual|customer|client|user|student"
    "|pupil|employee|household|family|animal|dog|rat|mouse|cow|chick|litter|site|school|batch|lot"
    "|cluster|specimen"
)
# Patterns for the `words` of a name.
_IDENTIFIER = re.compile(
    rf"(.* )?id( .*)?|.+ (no|nr)|({_UNITS}) ?(id|code|name|no|number|num|#)?|unnamed( 0)?"
)
_COUNTER = re.compile(
    r"(.* )?(#|no|nr|num|number)|(row|obs|observation|case|record|entry|sample|serial)( .*)?"
    r"|index|idx|run|order|rank|key"
)
_TIME = re.compile(r"\b(t|yr|year|quarter|month|week|day|hour|date|time|timestamp|period)\b")
_FREQUENCY = re.compile(r"n|counts?|freq|frequency|number|cases")
_DATE_PARTS = ["year month day hour", "year month day", "year month", "year week", "year quarter"]
_SHORT = {"yr": "year", "mon": "month", "mo": "month", "qtr": "quarter", "wk": "week"}
_FEW_GROUPS = 5  # With fewer, the variance between groups cannot be estimated.
_GROUPS = 8  # Fewer serve well as the levels of an input, unless they have traits of their own.
_MANY = 20


def is_row_identifier(column: pd.Series, y: pd.Series | None) -> bool:
    """Whether a column only tells the rows apart, and so could only leak their order.

    Raises `TableError` for one that may as well be a quantity, if the choice matters.
    Without `y`, a column of numbers is judged by its name alone.
    """
    values, name = column.dropna(), words(str(column.name))
    if values.dtype == object:
        return values.nunique() > max(len(values) / 2, 5)
    if not _is_whole(values) or values.nunique() <= 0.9 * len(values):
        return False
    if _IDENTIFIER.fullmatch(name) or (_COUNTER.fullmatch(name) and _is_dense(values)):
        return True
    is_counter = _is_dense(values) and values.is_monotonic_increasing
    if y is None or _TIME.search(name) or not is_counter:
        return False
    ranks = y if y.dtype == float else pd.Series(pd.factorize(y)[0])
    if ranks.is_monotonic_increasing or ranks.is_monotonic_decreasing:
        raise TableError(
            f"{quote(str(column.name))} counts the rows, which are sorted by the target. Give it "
            f"to {option('drop')} if it only numbers them, or else to {option('keep')}."
        )
    return values.iloc[0] in {0, 1} and not _is_autocorrelated(y)


def named_frequency(X: pd.DataFrame) -> str:
    """The column whose name says that it counts cases, if there is one."""
    return next((name for name in X if _FREQUENCY.fullmatch(words(name))), "")


def are_frequencies(counts: pd.Series, X: pd.DataFrame, y: pd.Series) -> bool:
    """Whether the rows are the cells of a contingency table: a setting has one for each outcome."""
    if counts.hasnans or not _is_whole(counts) or counts.min() < 0:
        return False
    settings = units_of(X.loc[:, X.nunique() < len(X)])
    are_cells = not pd.DataFrame({"setting": settings, "y": y.to_numpy()}).duplicated().any()
    return are_cells and settings.max() + 1 <= 0.75 * len(y) and 2 * y.nunique() <= len(y)


def find_group(X: pd.DataFrame, keep: set[str]) -> str:
    """The column that names the patient, site or batch that several rows belong to, if any.

    Of nested ones it is the finest. Raises `TableError` for two that cross.
    """
    levels = X.nunique()
    repeats = levels.between(_FEW_GROUPS, 0.9 * X.count()) & ~X.columns.isin(keep)
    candidates = [n for n in X.columns[repeats] if X[n].dtype == object or _is_whole(X[n])]
    named = [name for name in candidates if _IDENTIFIER.fullmatch(words(name))]
    named = [name for name in named if levels[name] >= _GROUPS or _constants(X, name)]
    units = [name for name in candidates if name not in named and _is_unit(X, name, levels)]
    finest = max(named or units, key=levels.get, default="")
    if not finest or X.shape[1] == 1:
        return ""
    if crossed := [name for name in named if name not in {finest, *_constants(X[named], finest)}]:
        raise TableError(
            f"{quote(finest)} and {quote(crossed[0])} both look like identifiers that repeat. Give "
            f"{option('group')} the one whose new values to predict, or both to {option('keep')}."
        )
    return max([finest, *(n for n in units if finest in _constants(X, n))], key=levels.get)


def find_time(X: pd.DataFrame, y: pd.Series, keep: set[str]) -> str:
    """The column along which the table is a series, if there is one.

    Dates or years at a regular step are enough. Other times must be in the file's order, with
    neighbouring targets alike. Numbers that repeat are settings of an experiment, unless many.
    """
    if parts := date_parts(X):
        joined = dates.join({part: X[name] for part, name in parts.items()})
        X = X.drop(columns=[*parts.values()])
        if keep.isdisjoint(parts.values()):
            X.insert(0, [*parts.values()][-1], joined)
    named = [name for name in X.select_dtypes(float) if _TIME.search(words(name))]
    candidates = [name for name in [*X.select_dtypes("datetime"), *named] if name not in keep]
    return next((name for name in candidates if _is_series(X[name], y)), "")


def _is_series(times: pd.Series, y: pd.Series) -> bool:
    is_date = times.dtype.kind == "M"
    most_repeats = max(1, len(y) / (10 if is_date else _MANY))
    if times.count() < 0.9 * len(y) or times.value_counts().max() > most_repeats:
        return False
    times, y = times.dropna(), y[times.notna()]
    gaps, steps = np.diff(np.unique(times)), np.sign(np.diff(times.rank()))
    is_regular = np.mean(gaps < 1.15 * gaps.min()) > 0.75
    is_smooth = _is_autocorrelated(_as_ranks(y).groupby(times.to_numpy()).mean())
    if is_regular and (is_date or times.between(1800, 2200).all()):
        return times.is_unique or is_smooth
    is_in_order = abs(steps[steps != 0].mean()) > 0.6
    return (is_date or is_regular) and is_in_order and is_smooth


def is_long_panel(groups: pd.Series) -> bool:
    """Whether groups have rows enough to be series, and not just subjects with a few visits."""
    return groups.value_counts().median() >= _MANY


def date_parts(X: pd.DataFrame) -> dict[str, str]:
    """The columns that make a date together, such as YrSold and MoSold, by their part."""
    stems: dict[str, dict[str, str]] = defaultdict(dict)
    for name in X:
        part, stem = date_part(name)
        if part and (_is_whole(X[name]) or (part == "month" and X[name].dtype == object)):
            stems[stem][part] = name
    for found, choice in product(stems.values(), _DATE_PARTS):
        parts = {part: X[found[part]] for part in choice.split() if part in found}
        if len(parts) == len(choice.split()) and parts["year"].min() >= 1700:
            is_filled = pd.DataFrame(parts).notna().all(axis=1)
            if dates.join(parts)[is_filled].notna().all():
                return {part: found[part] for part in parts}
    return {}


def date_part(name: str) -> tuple[str, str]:
    """The part of a date that a name mentions, if any, and the name's other words."""
    said = [_SHORT.get(word, word) for word in words(name).split()]
    part = next((word for word in said if word in " ".join(_DATE_PARTS).split()), "")
    return part, " ".join(word for word in said if word != part)


def _is_unit(X: pd.DataFrame, name: str, levels: pd.Series) -> bool:
    """Whether a column with a name that tells nothing has many levels with traits of their own."""
    values = X[name].dropna()
    if levels[name] < _GROUPS or _TIME.search(words(name)):
        return False
    if values.dtype == float:  # Numbered in turn, and neither years nor a count in any order.
        in_runs = (values != values.shift()).sum() == levels[name]
        in_turn = _is_dense(values) and (in_runs or values.value_counts().nunique() == 1)
        is_numbering = in_turn or (in_runs and levels[name] >= _MANY)
        if not is_numbering or values.between(1800, 2200).all():
            return False
    elif levels[name] >= _MANY and values.str.fullmatch(r"\D+\d+").all():
        return True
    traits = X[_constants(X, name)].groupby(X[name]).first()
    # Another name or number for each level is no trait, and nor is what one level alone has.
    return any(
        trait.value_counts().iloc[1:].sum() > 1
        and not (trait.is_unique and (trait.dtype == object or _is_dense(trait)))
        for _, trait in traits.items()
    )


def _constants(X: pd.DataFrame, name: str) -> list[str]:
    """The columns that have one value for each value of `name`."""
    others = X.drop(columns=name)
    for n_rows in (200, len(X)):  # The first rows rule out most, at little cost.
        most = others.iloc[:n_rows].groupby(X[name].to_numpy()[:n_rows]).nunique().max()
        others = others.loc[:, ~(most > 1)]
    return list(others)


def _is_whole(values: pd.Series) -> bool:
    return values.dtype == float and not (values.to_numpy() % 1 > 0).any()


def _is_dense(values: pd.Series) -> bool:
    """Whether whole numbers follow one another, but for a few."""
    return _is_whole(values) and values.max() - values.min() < 1.2 * values.nunique()


def _as_ranks(y: pd.Series) -> pd.Series:
    return (y if y.dtype == float else y == y.mode().iloc[0]).rank()


def _is_autocorrelated(y: pd.Series) -> bool:
    """Whether the ranks' lag-1 autocorrelation is sizeable, and 2.5 standard errors from 0."""
    centred = _as_ranks(y).to_numpy() - (len(y) + 1) / 2
    return centred[1:] @ centred[:-1] > max(0.2, 2.5 / np.sqrt(len(y))) * (centred @ centred)
