"""The report's sentences, from the macros of ``wording.jinja``, and the form of its figures."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import jinja2
import pandas as pd

from srfstudy import study
from srfstudy.analyze.request import option, quote

_END = "\0"  # Closes an item of a list. `quote` lets no such character through.
_MOST_LISTED = 8
_DAYS = {"years": 365.25, "months": 30.44, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440}
_FEWEST_UNITS = 2.5  # Two months are said as 61 days.
_WRITTEN_OUT = (1e-7, 1e15)  # The sizes that are written without an exponent.


def say(macro: str, *arguments: Any) -> str:
    """One passage, on one line."""
    return " ".join(getattr(_MACROS, macro)(*arguments).split())


def say_each(macro: str, *arguments: Any) -> list[str]:
    """The items of a passage that is a list."""
    return [item.strip() for item in say(macro, *arguments).split(_END) if item.strip()]


def number(value: float, n_digits: int = 3) -> str:
    """Three significant digits, written out as 2,310,000 is. Under a million, whole units stay."""
    if pd.isna(value):
        return "\N{EN DASH}"
    smallest, largest = _WRITTEN_OUT
    if not smallest <= abs(value) < largest:
        return f"{value + 0.0:.{n_digits}g}"
    rounded = float(f"{value:.{n_digits}g}")
    n_decimals = max(0, n_digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{value if abs(value) < 1e6 else rounded:,.{n_decimals}f}"


def percent(share: float) -> str:
    """A share, to a tenth of a percent."""
    return "\N{EN DASH}" if pd.isna(share) else f"{share:.1%}"


def spanned(figures: Iterable[float], form: Callable[[float], str] = number) -> str:
    """A figure and the two ends of its interval."""
    value, low, high = figures
    return f"{form(value)} ({form(low)} to {form(high)})"


def cell(value: Any, other: Any = None) -> str:
    """A value of a user's column; a number with three digits of its distance from the `other`."""
    if pd.isna(value):
        return "a gap"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if not isinstance(value, float):
        return quote(str(value))
    if isinstance(other, float) and abs(other - value) > 0:
        value = round(value, max(0, 2 - math.floor(math.log10(abs(other - value)))))
    return f"{value:,.12g}" if abs(value) >= 10_000 else f"{value:.12g}"  # A year has no comma.


def _listing(words: Iterable[str]) -> str:
    items = list(words)
    if len(items) > _MOST_LISTED:
        items[_MOST_LISTED - 1 :] = [f"{len(items) - _MOST_LISTED + 1} more"]
    return study.listing(items)


def _duration(days: float) -> str:
    for unit, size in _DAYS.items():
        if days >= _FEWEST_UNITS * size:
            return f"{days / size:.0f} {unit}"
    return f"{days * 86400:.3g} seconds"


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("srfstudy.analyze", ""), undefined=jinja2.StrictUndefined
)
_ENVIRONMENT.globals.update(option=option, end=_END)
_ENVIRONMENT.tests.update(missing=pd.isna)
_ENVIRONMENT.filters.update(
    cell=cell,
    duration=_duration,
    listing=_listing,
    number=number,
    percent=percent,
    whole_percent="{:.0%}".format,
    quote=quote,
    quoted=lambda names: _listing(map(quote, names)),
    whole="{:,.0f}".format,
)
_MACROS = _ENVIRONMENT.get_template("wording.jinja").module
