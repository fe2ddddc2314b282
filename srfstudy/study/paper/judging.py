"""Each claim set against a run's results, and against the paper's own tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from srfstudy.study.paper import verdicts
from srfstudy.study.paper.published import published_errors
from srfstudy.study.paper.results import AS_PUBLISHED, with_derived_columns
from srfstudy.study.paper.verdicts import FAILS, HOLDS, Claim, Comparison, Measure, Results
from srfstudy.study.replication import METRICS

ROUNDING = 0.005  # The paper prints two decimals.
_printed_tables = cache(published_errors)


def as_published(claim: Claim) -> Claim:
    """The same claim, about the best reading of the paper's printed protocol."""

    def untuned(measure: Measure) -> Measure:
        if measure.column == "seconds":  # Of the ridge regressions as printed, under no reading.
            return Measure(AS_PUBLISHED + "solvers", "seconds", {"method": measure.where["method"]})
        where = {key: value for key, value in measure.where.items() if key != "split"}
        return replace(measure, file=AS_PUBLISHED + measure.file, where=where | {"reading": 1})

    return claim.about(untuned)


def judge(claims: Sequence[Claim], results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each claim, with the comparison that decides it; and a row for each comparison."""
    results = with_derived_columns(results)
    summaries, details = [], []
    for claim in claims:
        rows = pd.DataFrame([_compare(claim, c, results) for c in claim.comparisons])
        verdict = claim.verdict(rows["verdict"])
        alike = rows[rows["verdict"] == verdict]
        deciding = alike.sort_values("margin", ascending=not claim.any_of).iloc[0]
        supported = rows["own_tables_agree"].dropna()
        against = len(supported) - int(supported.sum())
        own = f"contradict it in {against} of {len(supported)}" if against else "support it"
        summaries.append(
            {
                "claim": claim.key,
                "where": claim.where,
                "statement": claim.statement,
                "own_tables": own if len(supported) else "",
                **deciding.drop(["margin", "own_tables_agree"]),
                **({"published": float(claim.published)} if claim.published else {}),
                "n_alike": len(alike),
                "n_comparisons": len(rows),
                "caveat": claim.caveat,
                "headline": claim.headline,
            }
        )
        details.append(rows.drop(columns="margin").assign(claim=claim.key))
    return pd.DataFrame(summaries), pd.concat(details, ignore_index=True)


def _compare(claim: Claim, comparison: Comparison, results: Results) -> dict[str, object]:
    estimate = claim.estimate(comparison, results)
    ratio, low, high = estimate or (np.nan, np.nan, np.nan)
    verdict = comparison.verdict(estimate)
    if estimate and "reading" in comparison.top.where and AS_PUBLISHED + "cells" in results:
        verdict = _after_search(comparison, verdict, results)
    top, bottom = _printed(comparison.top), _printed(comparison.bottom)
    least, most = (top - ROUNDING) / (bottom + ROUNDING), (top + ROUNDING) / (bottom - ROUNDING)
    agree = least < comparison.high and most > comparison.low
    return {
        "comparison": comparison.label,
        "needs_above": comparison.low,
        "needs_below": comparison.high,
        "published": top / bottom,
        "own_tables_agree": None if np.isnan(top / bottom) else bool(agree),
        "ratio": ratio,
        "low": low,
        "high": high,
        "verdict": verdict,
        "margin": comparison.margin(ratio),
    }


def _after_search(comparison: Comparison, verdict: str, results: Results) -> str:
    """A verdict needs the printed cells behind it, and each other reading's ratio on its side."""
    top, bottom, cells = comparison.top, comparison.bottom, results[AS_PUBLISHED + "cells"]
    recovered = cells[cells["recovered"]].set_index(["problem", "method", "metric"]).index
    if _cell(top) not in recovered or _cell(bottom) not in recovered:
        return verdicts.NOT_RECOVERED
    sides = set()
    for reading in set(results[top.file]["reading"]) - {1}:
        other = Comparison("", top.but(reading=reading), bottom.but(reading=reading))
        if estimate := other.estimate(results, verdicts.ALPHA):
            sides.add(HOLDS if comparison.margin(estimate.value) > 0 else FAILS)
    return verdicts.UNCONFIRMED if verdict in {HOLDS, FAILS} and sides != {verdict} else verdict


def _in_a_table(measure: Measure) -> bool:
    file, grouped = measure.file.removeprefix(AS_PUBLISHED), measure.where.get("split") == "grouped"
    return file in {"simulations", "real_data"} and measure.column in METRICS and not grouped


def _cell(measure: Measure) -> tuple[str, str, str]:
    """The printed cell behind a measure. Behind a figure is the MSE of its method and problem."""
    problem = measure.where.get("model") or measure.where["dataset"]
    return problem, measure.where["method"], measure.column if _in_a_table(measure) else "mse"


def _printed(measure: Measure) -> float:
    if not (_in_a_table(measure) and measure.where.keys() & {"model", "dataset"}):
        return np.nan
    problem, method, metric = _cell(measure)
    return _printed_tables(metric)[problem].get(method, np.nan)
