"""What a client should not trust in an analysis, a sentence each."""

import numpy as np
import pandas as pd

from srfstudy.analyze.methods import ADAPTIVE, MEAN, Target
from srfstudy.analyze.reading.table import UserTable
from srfstudy.analyze.request import quote
from srfstudy.analyze.sentences import listing

_FEW_UNITS = 30
_FEW_CASES = 30


def of_rows(table: UserTable, target: Target) -> list[str]:
    """Rows that may not be independent, are no counts, or are too few."""
    cautions = []
    if table.identifiers:
        cautions.append(
            f"The values of {listing(map(quote, table.identifiers))} repeat, and look like "
            "identifiers. The scores hold for those in the table, and may be far too good for new "
            f"ones. To score new ones, give --group {quote(table.identifiers[0])}."
        )
    if table.time is not None and table.group_labels is not None:
        cautions.append(
            "The scores are for later rows, of known groups too, but the model does not use a "
            "row's group. To forecast known groups, leave out --group, so that it is an input."
        )
    if target.is_counts and (target.values % 1).any():
        cautions.append(
            f"{quote(str(table.y.name))} is not always whole. --exposure takes a count, not a rate "
            "or an amount, and its intervals are wrong for others. For a rate, give --weight."
        )
    if (n_units := len(np.unique(table.groups))) < _FEW_UNITS:
        units = "rows" if n_units == len(table.X) else "independent groups of rows"
        cautions.append(f"There are only {n_units} {units}, so every figure is rough.")
    return cautions


def of_scores(scores: pd.DataFrame, *, ranks_clearly: bool) -> list[str]:
    """Whether the saved model is worse than another, or no better than none."""
    rows = scores.set_index("method")
    if scores["method"].iloc[0] != MEAN and rows.loc[ADAPTIVE, "behind_best"]:
        return [
            f"The effects and predictions are {ADAPTIVE}'s, and {rows.index[0]} is clearly better."
        ]
    if not rows.loc[MEAN, "behind_best"] or rows.index.get_loc(MEAN) < rows.index.get_loc(ADAPTIVE):
        if ranks_clearly:
            return ["Trust the order of the probabilities more than their size."]
        return ["The predictions are not clearly better than ignoring the inputs."]
    return []


def of_repeats(known: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    """The inputs whose importance at known settings does not carry over to new ones."""
    names = known["column"][known["matters"] & ~known["column"].isin(new["column"][new["matters"]])]
    if names.empty:
        return []
    return [
        f"The model uses {listing(map(quote, names))} to recognise repeats of a setting, with no "
        "clear gain at new settings. Repeats that share a batch or a sample agree even where no "
        "input has an effect."
    ]


def of_classes(confusion: pd.DataFrame) -> list[str]:
    """The class that is most often missed, and the rarest."""
    sizes = confusion.sum(axis=1)
    found = pd.Series(np.diag(confusion), sizes.index)[sizes > 0]
    worst, rarest = (found / sizes).idxmin(), sizes.idxmin()
    cautions = []
    if found[worst] < sizes[worst] / 2:
        cautions.append(
            f"The predicted class finds only {found[worst]:,} of the {sizes[worst]:,} rows of "
            f"{quote(worst)}. To find more, rank rows by its probability."
        )
    if sizes[rarest] < _FEW_CASES:
        cautions.append(f"The scores rest on few rows of {quote(rarest)}: {sizes[rarest]}.")
    return cautions
