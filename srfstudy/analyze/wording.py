"""The report's sentences, from the macros of ``wording.jinja``."""

import math
from collections.abc import Iterable
from typing import Any

import jinja2
import pandas as pd

from srfstudy import study
from srfstudy.analyze.request import option, quote

_END = "\0"  # `quote` lets no such character through.
_MOST_LISTED = 8


def say(macro: str, *arguments: Any) -> str:
    """One passage, on one line."""
    return " ".join(getattr(_MACROS, macro)(*arguments).split())


def say_each(macro: str, *arguments: Any) -> list[str]:
    """The items of a passage that is a list."""
    return [item.strip() for item in say(macro, *arguments).split(_END) if item.strip()]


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
    return f"{value:.12g}"


def _listing(words: Iterable[str]) -> str:
    items = list(words)
    if len(items) > _MOST_LISTED:
        items[_MOST_LISTED - 1 :] = [f"{len(items) - _MOST_LISTED + 1} more"]
    return study.listing(items)


def _duration(days: float) -> str:
    units = {"years": 365.25, "months": 30.44, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440}
    unit = next((unit for unit, size in units.items() if days >= 2.5 * size), None)
    return f"{days / units[unit]:.0f} {unit}" if unit else f"{days * 86400:.3g} seconds"


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("srfstudy.analyze", ""), undefined=jinja2.StrictUndefined
)
_ENVIRONMENT.globals.update(option=option, end=_END)
_ENVIRONMENT.filters.update(
    cell=cell,
    duration=_duration,
    listing=_listing,
    number=study.number,
    percent="{:.0%}".format,
    quote=quote,
    quoted=lambda names: _listing(map(quote, names)),
    whole="{:,.0f}".format,
)
_MACROS = _ENVIRONMENT.get_template("wording.jinja").module
