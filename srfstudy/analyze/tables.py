"""The report's tables: the CSV files at full precision, and the same figures as a reader sees them.

A figure has one form in sentences and tables alike. Probabilities are percentages.
"""

import numpy as np
import pandas as pd

from srfstudy.analyze.inference.effects import Change, Effect
from srfstudy.analyze.reading.table import UserTable
from srfstudy.analyze.results import Results
from srfstudy.analyze.wording import cell, number, percent, spanned

_MOST_ROWS = 40
_MOST_PREDICTIONS = 10
_SMALLEST_P_VALUE = 0.001


def importance_file(results: Results) -> pd.DataFrame:
    """``importance.csv``: a row for each column but the target."""
    columns = results.table.columns[["column", "use"]]
    unused = columns[~columns["use"].isin(["input", "target"])]
    unused = unused.assign(importance=0.0, low=0.0, high=0.0, matters=False)
    return pd.concat([results.findings.importance.assign(use="input"), unused])


def effects_file(results: Results) -> pd.DataFrame:
    """``effects.csv``: the curves."""
    curves = pd.concat(effect.curves for effect in results.findings.effects)
    return curves if results.target.classes else curves.drop(columns="class")


def sizes_file(results: Results) -> pd.DataFrame:
    """``effect_sizes.csv``."""
    findings = results.findings
    p_values = findings.p_values
    table = pd.DataFrame(
        {
            "column": effect.name,
            "class": effect.label,
            "from": effect.ends[0],
            "to": effect.ends[1],
            **effect.change._asdict(),
            "in_model": findings.in_model[effect].size,
            "p_value": p_values[effect.variable.column],
        }
        for effect in findings.effects
    )
    return table if results.target.classes else table.drop(columns="class")


def sizes(results: Results) -> pd.DataFrame:
    """Each effect, beside the same change in the saved model."""
    findings = results.findings
    p_values = findings.p_values
    rows = []
    for effect in findings.effects[:_MOST_ROWS]:
        p_value = p_values[effect.variable.column]
        row = _effect_row(effect, {}, effect.change)
        row["In the saved model"] = number(_scale(effect) * findings.in_model[effect].size)
        is_tiny = p_value < _SMALLEST_P_VALUE
        row["P-value"] = f"under {_SMALLEST_P_VALUE}" if is_tiny else f"{p_value:.2g}"
        rows.append(row)
    return pd.DataFrame(rows)


def interactions(results: Results) -> pd.DataFrame:
    """Each effect that depends on another input, at that input's values."""
    rows = [
        _effect_row(each.effect, {"Where": f"{each.partner.name} is {cell(value)}"}, change)
        for each in results.findings.interactions
        for value, change in each.changes.items()
    ]
    return pd.DataFrame(rows[:_MOST_ROWS])


def scores(table: pd.DataFrame, results: Results) -> pd.DataFrame:
    """A `table` of scores, with each method's standing in words."""

    def spans(name: str) -> np.ndarray:
        return table[[name, f"{name}_low", f"{name}_high"]].to_numpy()

    shown = pd.DataFrame({"Method": table["method"]})
    if results.target.classes:
        shown["Right"] = [spanned(row, form=percent) for row in spans("accuracy")]
        shown["Brier score"] = [spanned(row) for row in spans("brier")]
        shown["ROC AUC"] = table["roc_auc"].map(percent)
        shown["Log loss"] = table["log_loss"].map(number)
    else:
        shown["Typical miss"] = [spanned(row) for row in spans("rmse")]
        if results.target.is_counts:
            shown["Deviance"] = table["deviance"].map(number)
        elif not results.comparison.forecast:  # A trend or an exposure alone would earn a share.
            shown["Accounts for"] = [percent(r2) if r2 > 0 else "none" for r2 in table["r2"]]
    is_behind = table["behind_best"]
    follows_one_behind = is_behind.cummax() & ~is_behind
    standing = np.where(is_behind, "clearly behind", "not clearly behind").astype(object)
    standing[follows_one_behind] = "behind, but too erratic to be sure"
    standing[0] = "best"
    return shown.assign(**{"Against the best": standing})


def confusion(results: Results) -> pd.DataFrame:
    """The held-out rows by their class and the model's, with the share of each that it found."""
    counts = results.confusion
    found = np.diag(counts) / counts.sum(axis=1).clip(lower=1)
    shown = counts.rename(columns="Predicted {}".format).rename_axis("Observed")
    return shown.assign(Found=found.map(percent))


def coverage(results: Results) -> pd.DataFrame:
    """How often the model was right, against how often it said that it would be."""
    table = results.coverage
    observed = table[["observed", "low", "high"]].to_numpy()
    return pd.DataFrame(
        {
            "Stated": table["stated"].map("{:.0%}".format),
            "Observed": [spanned(row, form=percent) for row in observed],
            "Rows": table["rows"].map("{:,}".format),
        }
    )


def output(summary: pd.Series) -> pd.DataFrame:
    """A simulator's mean, spread and quantiles, in one row."""
    shown = summary.drop(["variance", "skewness", "kurtosis"]).rename({"std": "sd"})
    return pd.DataFrame([shown.map(number).to_dict()])


def predictions(table: pd.DataFrame) -> pd.DataFrame:
    """The first predictions, without the columns that say nothing."""
    shown = table.head(_MOST_ROWS if "time" in table else _MOST_PREDICTIONS)
    shown = shown.drop(columns=["outside_training_range", "missing_inputs"])
    if "time" in shown:
        shown.insert(0, "time", shown.pop("time").map(cell))
    for name in shown.select_dtypes(float):
        shown[name] = shown[name].map(percent if name.startswith("probability_") else number)
    shown = shown.loc[:, (shown != "").any()]
    return shown.rename(columns=_heading)


def columns(table: UserTable) -> pd.DataFrame:
    """The file's columns; of many, those that are no inputs first."""
    shown = table.columns
    if len(shown) > _MOST_ROWS:
        shown = shown.sort_values("use", key=lambda use: use == "input", kind="stable")
    return shown.head(_MOST_ROWS).reset_index(drop=True).rename(columns=str.capitalize)


def _heading(name: str) -> str:
    if name.startswith("probability_"):
        return f"Chance of {name.removeprefix('probability_')}"
    return name.replace("_", " ").capitalize()


def _scale(effect: Effect) -> int:
    return 100 if effect.label else 1


def _from_expected(distance: float) -> str:
    return f"{number(abs(distance))} {'below' if distance < 0 else 'above'} expected"


def _effect_row(effect: Effect, condition: dict[str, str], change: Change) -> dict[str, str]:
    first, last = effect.ends
    row = {"Input": effect.title, "From": cell(first, last), "To": cell(last, first), **condition}
    if effect.origin is not None:
        row["From"] = _from_expected(first - effect.origin)
        row["To"] = _from_expected(last - effect.origin)
    text = spanned(_scale(effect) * each for each in change)
    if effect.label:
        return row | {"Chance of": effect.label, "Change, in percentage points": text}
    return row | {"Change": text}
