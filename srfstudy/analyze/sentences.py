"""The report's findings in plain text, computed from its tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from srfstudy import study
from srfstudy.analyze.effects import Effect
from srfstudy.analyze.methods import ADAPTIVE, LINEAR, MEAN, NAIVE, SEASONAL
from srfstudy.analyze.request import quote
from srfstudy.study import number

_SIMPLE = {
    NAIVE: "repeating the last value",
    SEASONAL: "repeating the last season",
    LINEAR: "a linear model",
    MEAN: "ignoring the inputs",
}


def listing(names: Iterable[str], limit: int = 8) -> str:
    """Names joined with commas and a final "and"."""
    items = list(names)
    if len(items) > limit:
        items[limit - 1 :] = [f"{len(items) - limit + 1} more"]
    return study.listing(items, "")


def quality(scores: pd.DataFrame, subject: str) -> str:
    """Adaptive SRF's error on the held-out `subject`, beside that of the simple methods."""
    rows, measure = scores.set_index("method"), "rmse" if "rmse" in scores else "brier"
    own = rows.loc[ADAPTIVE]
    simple = listing(
        f"{number(rows.loc[name, measure])} for {words}"
        for name, words in _SIMPLE.items()
        if name in rows.index
    )
    name = "a typical error (RMSE)"
    if measure == "brier":
        name = "a Brier score, summed over the classes,"
        more = (
            f" It gets {own['accuracy']:.1%} of rows right, and ignoring the inputs "
            f"{rows.loc[MEAN, 'accuracy']:.1%}."
        )
        more += f" Its ROC AUC is {own['roc_auc']:.2f}." if own["roc_auc"] >= 0 else ""
    elif (base := rows.loc[MEAN, "r2"]) > 0.01:  # Exposures alone explain some of the counts.
        more = f" Its R² is {own['r2']:.2f}, and {base:.2f} without the inputs."
    else:
        more = "" if np.isnan(own["r2"]) else f" Its R² is {own['r2']:.3f}."
    return (
        f"On {subject}, {ADAPTIVE} has {name} of {number(own[measure])} (95% interval "
        f"{number(own[f'{measure}_low'])} to {number(own[f'{measure}_high'])}), against {simple}."
        + more
    )


def at_new_settings(scores: pd.DataFrame) -> str:
    """Adaptive SRF's error where all repeats of a setting are held out."""
    rows = scores.set_index("method")
    name, measure = ("RMSE", "rmse") if "rmse" in scores else ("Brier score", "brier")
    own, mean = map(number, rows.loc[[ADAPTIVE, MEAN], measure])
    r2 = f" (R² {rows.loc[ADAPTIVE, 'r2']:.2f})" if "r2" in rows else ""
    return f"At new settings, its {name} is {own}{r2}, against {mean} for ignoring the inputs."


def duration(days: float) -> str:
    """A length of time in a unit that suits it."""
    units = {"years": 365.25, "months": 30.44, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440}
    unit = next((unit for unit, size in units.items() if days >= 2.5 * size), None)
    return f"{days / units[unit]:.0f} {unit}" if unit else f"{days * 86400:.3g} seconds"


def direction(column: str, effect: Effect, subject: str, shown: Any) -> str:
    """How the `subject`, which is column `shown` of the curve, changes along an input."""
    curve = effect.curve[shown]
    form = "{:.0%}".format if isinstance(shown, str) else _precise(np.ptp(curve))
    (first, last), low, high = curve.iloc[[0, -1]], curve.min(), curve.max()
    name = quote(column)
    if effect.tied:
        name += f" (and {len(effect.tied):,} more that it moves with)"
    if low == high:
        return f"{name} has no effect on {subject} on average: it acts with other inputs."
    place = _precise(np.ptp(curve.index)) if curve.index.dtype.kind == "f" else _cell
    is_steady = abs(last - first) > 0.75 * (high - low)
    is_trend = abs(np.corrcoef(curve, range(len(curve)))[0, 1]) > 0.9
    if effect.has_labels or not (is_steady or is_trend):
        at = "for" if effect.has_labels else "near"
        return (
            f"By {name}, {subject} is highest {at} {place(curve.idxmax())} ({form(high)}) and "
            f"lowest {at} {place(curve.idxmin())} ({form(low)})."
        )
    return (
        f"As {name} goes from {place(curve.index[0])} to {place(curve.index[-1])}, {subject} "
        f"{'rises' if last > first else 'falls'} from {form(first)} to {form(last)}."
    )


def _precise(spread: float) -> Any:
    """A format that shows two digits of `spread`, however far the values are from 0."""
    decimals = max(0, 1 - int(np.floor(np.log10(spread or 1))))
    return lambda value: (
        f"{value:,.{decimals}f}" if decimals < 7 and spread < 1e12 else f"{value:.4g}"
    )


def _cell(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return "a gap" if pd.isna(value) else quote(str(value))


def winner(scores: pd.DataFrame, *, ranks_clearly: bool = False) -> str:
    """Which method is best, and whether the data can tell it from the others."""
    best, others = scores["method"].iloc[0], scores.iloc[1:]
    close = list(others.loc[~others["behind_best"], "method"])
    if MEAN in [best, *close] and ranks_clearly:
        return (
            f"{ADAPTIVE} ranks the rows clearly better than chance, although no method's Brier "
            "score is clearly below that of ignoring the inputs."
        )
    if MEAN in [best, *close]:
        return "No method clearly beats ignoring the inputs and predicting the mean."
    if close:
        return f"{best} predicts best, but the data cannot tell it from {listing(close)}."
    return f"{best} predicts best, clearly ahead of every other method."


def inputs_that_matter(importance: pd.DataFrame) -> str:
    """The inputs on which adaptive SRF's held-out predictions clearly depend."""
    names = importance.loc[importance["matters"], "column"]
    if names.empty:
        return f"No input clearly helps {ADAPTIVE} to predict."
    part = f"{len(names)} of the {len(importance):,} inputs: " * (len(names) < len(importance))
    return f"{ADAPTIVE} clearly relies on {part}{listing(map(quote, names))}."


def coverage(table: pd.DataFrame, *, is_classification: bool) -> str:
    """Whether the stated levels lie within the intervals of the observed ones."""
    subject = "probabilities" if is_classification else "intervals"
    findings = [
        f"{wording} at {listing(f'{level:.0%}' for level in table.loc[rows, 'stated'])}"
        for wording, rows in [
            ("too confident", table["stated"] > table["high"]),
            ("too cautious", table["stated"] < table["low"]),
        ]
        if rows.any()
    ]
    if not findings:
        return f"{ADAPTIVE}'s {subject} were right as often as stated, within sampling error."
    return f"{ADAPTIVE}'s {subject} are {', and '.join(findings)}."


def sensitivity(indices: pd.DataFrame, relative_error: float, *, is_correlated: bool) -> str:
    """The leading input, the share of interactions, and the surrogate's error."""
    top = indices.iloc[0]
    name, kind = ("Shapley effect", "shapley") if is_correlated else ("total index", "total")
    shared = f" Interactions hold {max(0.0, 1 - indices['first_order'].sum()):.0%} of the variance."
    return (
        f"{quote(top['column'])} has the largest {name}, {top[kind]:.2f} ({top[f'{kind}_low']:.2f} "
        f"to {top[f'{kind}_high']:.2f}).{'' if is_correlated else shared} The surrogate's error "
        f"on a new run is about {number(100 * relative_error)}% of the output's standard deviation."
    )
