"""The report's findings in a client's words, computed from its tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from srfstudy import study
from srfstudy.analyze import scores
from srfstudy.analyze.effects import Effect
from srfstudy.analyze.findings import Findings
from srfstudy.analyze.methods import ADAPTIVE, FOREST, LINEAR, MEAN, NAIVE, SEASONAL
from srfstudy.analyze.mixed_model import LEVEL
from srfstudy.analyze.request import option, quote
from srfstudy.study import number

PLAIN = {
    "SRF-II": "a model of random projections",
    "Sensitivity RFE": "a model of weighted random waves",
    FOREST: "a forest of decision trees",
    LINEAR: "a straight-line formula",
    NAIVE: "repeating the last value",
    SEASONAL: "repeating the last season",
    MEAN: "ignoring the inputs",
}
_FEW = 30


def listing(words: Iterable[str], limit: int = 8) -> str:
    """Words joined with commas and a final "and"."""
    items = list(words)
    if len(items) > limit:
        items[limit - 1 :] = [f"{len(items) - limit + 1} more"]
    return study.listing(items, "")


def cell(value: Any) -> str:
    """A value of a user's column."""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if pd.isna(value):
        return "a gap"
    return f"{value:.6g}" if isinstance(value, float) else quote(str(value))


def subject(found: Findings) -> str:
    """The rows that the scores are for."""
    if found.forecast and (time := found.table.time) is not None:
        days = found.forecast.horizon
        if time.dtype.kind != "M":
            return f"forecasts up to {days:.4g} ahead in {quote(str(time.name))}"
        units = {"years": 365.25, "months": 30.44, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440}
        unit = next((unit for unit, size in units.items() if days >= 2.5 * size), "minutes")
        return f"forecasts up to {days / units[unit]:.0f} {unit} ahead"
    if found.table.group:
        return f"the rows of a new {quote(found.table.group)}"
    is_divided = found.divides_settings(found.held_out)
    return "new repeats of known settings" if is_divided else "rows that it has not seen"


def quality(found: Findings) -> list[str]:
    """How well the saved model predicts, beside guessing and beside the other methods."""
    rows, name = found.scores.set_index("method"), quote(str(found.table.y.name))
    own, guess, opening = rows.loc[ADAPTIVE], rows.loc[MEAN], f"On {subject(found)}, the model"
    if found.target.classes:
        scale = 100 if guess["accuracy"] < 0.97 else 1000 if guess["accuracy"] < 0.997 else 10_000
        held = found.held_out
        usual = held.target.classes[held.predictions[MEAN].sum(axis=0).argmax()]
        text = [
            f"{opening} gets {name} right for {own['accuracy'] * scale:,.0f} of {scale:,}, against "
            f"{guess['accuracy'] * scale:,.0f} by always guessing {quote(usual)}."
        ]
        if own["roc_auc"] >= 0:
            text.append(
                "Given one row of a class and one of another, it tells which is which "
                f"{100 * own['roc_auc']:.0f} times in 100, where a coin would manage 50."
            )
    else:
        simple = [f"{number(guess['rmse'])} by always guessing the average"]
        simple += [
            f"{number(rows['rmse'][m])} by {PLAIN[m]}" for m in (NAIVE, SEASONAL) if m in rows.index
        ]
        text = [
            f"{opening} misses {name} by about {number(own['rmse'])}, against {listing(simple)}."
        ]
        if own["r2"] > 0.005 and own["rmse"] < guess["rmse"] and not found.forecast:
            share = "over 99%" if own["r2"] > 0.99 else f"{own['r2']:.0%}"
            text.append(f"It accounts for {share} of the variation in {name}.")
        if "new_settings_rmse" in own:
            text.append(
                f"At a new setting, it misses by {number(own['new_settings_rmse'])}"
                f", against {number(guess['new_settings_rmse'])} for the average."
            )
    if not own["behind_best"]:
        text.append(f"None of the {len(rows) - 1} other methods tried did clearly better.")
    return text


def winner(table: pd.DataFrame) -> str:
    """Which method did best, and over which its lead may be chance."""
    best, *close = table["method"][~table["behind_best"]]
    if best == MEAN:
        return "None of the methods tried did better than ignoring the inputs."
    lead = f"Of the {len(table)} methods tried, {best} did best"
    if not close:
        return f"{lead}, clearly ahead of every other."
    return f"{lead}, but its lead over {listing(close)} may be chance."


def what_matters(found: Findings) -> str:
    """The inputs that pass the test, and how surely."""
    table, name = found.importance, quote(str(found.table.y.name))
    names = table["column"][table["matters"]]
    if names.empty:
        return f"No input has a clear effect on {name}. A small one would need more data to show."
    # In a wide table, the test has already allowed for the number of inputs.
    is_wide = any(each.is_wide for each in found.regression.fits.values())
    is_weak = (names.map(found.p_values) > LEVEL / len(table)) & (not is_wide)
    part = f", of the {len(table):,} inputs" * (len(names) < len(table))
    text = f"{name} depends on {listing(map(quote, names))}{part}."
    if is_weak.any():
        text += (
            f" The evidence for {listing(map(quote, names[is_weak]))} is modest: about one input "
            "in twenty that has no effect passes the same test by chance."
        )
    return text


def size(effect: Effect, found: Findings) -> str:
    """How much the target differs between the two ends of an effect, with the interval."""
    what, name, scale, unit = quote(str(found.table.y.name)), quote(effect.input.name), 1, ""
    if effect.label:
        what, scale, unit = f"the chance of {quote(effect.label)}", 100, " percentage points"
    elif found.target.is_counts:
        what += f" per unit of {quote(found.request.exposure)}"
    sign = scale if effect.size >= 0 else -scale
    low, high = sorted([sign * effect.low, sign * effect.high])
    amount = f"{number(sign * effect.size)}{unit} (95% interval {number(low)} to {number(high)})"
    first, last = map(cell, effect.ends)
    if effect.input.name != effect.input.owner:
        text = f"There is a season: {what} is higher by {amount} for {last} than for {first}."
    elif effect.input.has_labels:
        text = f"Where {name} is {last} and not {first}, {what} is higher by {amount}."
    else:
        way = "rises" if sign > 0 else "falls"
        text = f"As {name} goes from {first} to {last}, {what} {way} by {amount}."
    if effect.is_curved:
        text += " Elsewhere in its usual range, it goes the other way."
    if effect.partners:
        text += f" That is an average: it varies with {listing(map(quote, effect.partners))}."
    elif low <= 0:
        text += " So it acts not on average, but together with other inputs or in a narrow range."
    return text


def coverage(table: pd.DataFrame, found: Findings) -> str:
    """Whether the stated levels lie within the intervals of the observed ones."""
    what = "The model's " + ("probabilities" if found.target.classes else "intervals")
    if found.forecast and not found.target.classes:
        what += " were sized on the errors of its past forecasts. On those same forecasts, they"
    faults = [
        f"{wording} at {listing(f'{level:.0%}' for level in table.loc[rows, 'stated'])}"
        for wording, rows in [
            ("too confident", table["stated"] > table["high"] + 0.01),
            ("more cautious than needed", table["stated"] < table["low"] - 0.01),
        ]
        if rows.any()
    ]
    return f"{what} were {', and '.join(faults) or 'right about as often as stated'}."


def sensitivity(found: Findings) -> str:
    """The leading input, the share of interactions, and the surrogate's error."""
    indices, is_correlated = found.sensitivity.indices, found.sensitivity.is_correlated
    top, error = indices.iloc[0], number(100 * found.sensitivity.relative_error)
    name, kind = ("Shapley effect", "shapley") if is_correlated else ("total index", "total")
    shared = f" Interactions hold {max(0.0, 1 - indices['first_order'].sum()):.0%} of the variance."
    return (
        f"{quote(top['column'])} has the largest {name}, {top[kind]:.2f} ({top[f'{kind}_low']:.2f} "
        f"to {top[f'{kind}_high']:.2f}).{'' if is_correlated else shared} The surrogate's error "
        f"on a new run is about {error}% of the output's standard deviation."
    )


def cautions(found: Findings) -> list[str]:
    """What not to trust, a sentence each."""
    texts = [*_of_rows(found), *_of_inputs(found), *_of_scores(found)]
    return texts + (found.sensitivity.doubts if found.request.sensitivity else [])


def _of_rows(found: Findings) -> Iterable[str]:
    table, target = found.table, found.target
    if table.time is not None and table.group:
        yield (
            "The scores are for later rows, of known groups too, but the model does not use a "
            f"row's group. To forecast known groups, leave out {option('group')}."
        )
    if target.is_counts and (target.values % 1).any():
        yield (
            f"{quote(str(table.y.name))} is not always whole. {option('exposure')} takes a count, "
            f"and its intervals are wrong for others. For a rate, give {option('weight')}."
        )
    if (n_units := len(np.unique(table.groups))) < _FEW:
        units = "rows" if n_units == len(table.X) else "independent groups of rows"
        yield f"There are only {n_units} {units}, so every figure is rough."


def _of_inputs(found: Findings) -> Iterable[str]:
    idle = set(found.p_values.index[found.p_values >= LEVEL])
    if found.has_setting_variance and (
        names := [n for n in found.matter_row_by_row() if n in idle]
    ):
        yield (
            "Settings differ by more than their repeats do, so inputs are tested between settings. "
            "That scatter may be a batch's, or an interaction. If every repeat was an independent "
            f"run, there is also an effect of {listing(map(quote, names))}."
        )
    related = [name for fit in found.regression.fits.values() for name in fit.related]
    if names := [name for name in dict.fromkeys(related) if name in idle]:
        yield (
            f"Taken alone, {listing(map(quote, names))} would seem to matter. The data cannot "
            "tell that from the effects of other inputs that carry the same information."
        )
    shown = [effect for effect in found.effects if effect.input.owner not in idle]
    if names := [e.input.name for e in shown if e.low * e.high > 0 and e.modelled / e.size < 0.5]:
        yield (
            f"The saved model shows less than half of the effect of {listing(map(quote, names))}. "
            "It is made to predict, and leaves out or shares out what adds little to that."
        )


def _of_scores(found: Findings) -> Iterable[str]:
    rows, held = found.scores.set_index("method"), found.held_out
    best, is_behind = rows.index[0], rows["behind_best"]
    has_skill = is_behind[MEAN] and rows.index.get_loc(ADAPTIVE) < rows.index.get_loc(MEAN)
    if best != MEAN and is_behind[ADAPTIVE]:
        yield f"The saved model does clearly worse than {PLAIN.get(best, best)}."
    elif not has_skill and scores.ranks_clearly(held):
        yield "Trust the order of the probabilities more than their size."
    elif not has_skill:
        yield "The predictions are not clearly better than ignoring the inputs."
    if found.target.classes:
        confusion = scores.confusion_table(held)
        sizes = confusion.sum(axis=1)
        hits = pd.Series(np.diag(confusion), sizes.index)[sizes > 0]
        worst, rarest = (hits / sizes).idxmin(), sizes.idxmin()
        if hits[worst] < sizes[worst] / 2:
            yield (
                f"The predicted class finds only {hits[worst]:,} of the {sizes[worst]:,} rows of "
                f"{quote(worst)}. To find more, rank rows by its probability."
            )
        if sizes[rarest] < _FEW:
            yield f"The scores rest on few rows of {quote(rarest)}: {sizes[rarest]}."
    table = scores.coverage_table(found.with_intervals)
    if (table["stated"] > table["high"] + 0.01).any():
        yield coverage(table, found)
