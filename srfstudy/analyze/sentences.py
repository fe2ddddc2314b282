"""The report's findings in plain text, computed from its tables."""

from collections.abc import Iterable

import pandas as pd

from srfstudy.analyze.methods import ADAPTIVE, MEAN
from srfstudy.analyze.request import quote
from srfstudy.study.run import number


def listing(names: Iterable[str], limit: int = 8) -> str:
    """Names joined with commas and a final "and"."""
    items = list(names)
    if len(items) > limit:
        items[limit - 1 :] = [f"{len(items) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def winner(scores: pd.DataFrame) -> str:
    """Which method is best, and whether the data can tell it from the others."""
    best, others = scores.iloc[0], scores.iloc[1:]
    close = list(others.loc[~others["behind_best"], "method"])
    if MEAN in [best["method"], *close]:
        return "No method clearly beats ignoring the inputs and predicting the mean."
    baseline = scores.set_index("method").loc[MEAN]
    if "rmse" in scores:
        result = (
            f"an RMSE of {number(best['rmse'])} against {number(baseline['rmse'])} for the mean"
        )
    else:
        result = (
            f"a Brier score of {number(best['brier'])} against {number(baseline['brier'])} for "
            f"the classes' shares, and {best['accuracy']:.1%} of rows right"
        )
    verdict = (
        f"The data cannot tell it from {listing(close)}."
        if close
        else "It is clearly ahead of every other method."
    )
    return f"{best['method']} predicts best, with {result}. {verdict}"


def inputs_that_matter(importance: pd.DataFrame) -> str:
    """The inputs on which adaptive SRF's held-out predictions clearly depend."""
    names = importance.loc[importance["matters"], "column"]
    if names.empty:
        return f"No input clearly helps {ADAPTIVE} to predict."
    return (
        f"{ADAPTIVE} clearly relies on {len(names)} of the {len(importance):,} inputs: "
        f"{listing(map(quote, names))}."
    )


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


def sensitivity(indices: pd.DataFrame, r2: float) -> str:
    """The leading input, the share of interactions, and how far the surrogate can be trusted."""
    top = indices.iloc[0]
    trust = "" if r2 >= 0.9 else " That is too low to trust the indices as the simulator's."
    return (
        f"{quote(top['column'])} has the largest total index, {top['total']:.2f}. Interactions "
        f"hold {max(0.0, 1 - indices['first_order'].sum()):.0%} of the surrogate's variance. "
        f"The surrogate explains {max(0.0, r2):.1%} of the variance of held-out runs.{trust}"
    )
