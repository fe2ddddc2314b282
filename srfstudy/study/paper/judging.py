"""Each claim set against a run's results, and against the paper's own tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from srfstudy.paths import COMMITTED_RESULTS
from srfstudy.settings import Settings
from srfstudy.study.intervals import Estimate
from srfstudy.study.paper.methods import IN_SAMPLE
from srfstudy.study.paper.published import METRICS, published_errors
from srfstudy.study.paper.verdicts import (
    FAILS,
    HOLDS,
    NOT_RUN,
    UNDECIDED,
    Claim,
    Comparison,
    Measure,
    Results,
    corrected_alpha,
)

FILES = (
    "simulations",
    "simulations_variance",
    "correlated_inputs",
    "number_of_directions",
    "interpretability",
    "real_data",
    "variable_rankings",
)
AS_PUBLISHED = "as_published_"  # Before a file's name: the same experiment, with nothing tuned.
ROUNDING = 0.005  # The paper prints two decimals.
NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


def _in_sample(measure: Measure) -> Measure:
    return measure.but(method=IN_SAMPLE) if measure.where.get("method") == "SRF-II" else measure


def _variance(measure: Measure) -> Measure:
    on_b = measure.file == "simulations" and measure.where.get("model") == "b"
    return replace(measure, file="simulations_variance") if on_b else measure


# Other ways to read the paper. Each gives a second opinion on the claims that it touches.
READINGS: dict[str, Callable[[Measure], Measure]] = {
    "in_sample_verdict": _in_sample,
    "variance_verdict": _variance,
}


def as_published(claim: Claim) -> Claim:
    """The same claim, about the results of the paper's printed protocol."""

    def untuned(measure: Measure) -> Measure:
        where = {key: value for key, value in measure.where.items() if key != "split"}
        return replace(measure, file=AS_PUBLISHED + measure.file, where=where)

    return _reworded(claim, untuned)


def find_results(chosen: str, settings: Settings, also: Sequence[str] = ()) -> tuple[Results, str]:
    """The results in the `chosen` folder, else this run's, else the committed run's; and which.

    They are the tuned contest's files, and those whose names match a pattern in `also`.
    """
    folders = {
        "this run": Path(settings.earlier_results or settings.results),
        "the committed full-size run": COMMITTED_RESULTS,
    }
    if chosen:
        folders = {f"the folder {chosen}": Path(chosen)}
    for origin, folder in folders.items():
        files = [file for pattern in (*FILES, *also) for file in folder.glob(f"{pattern}.csv")]
        if results := {file.stem: pd.read_csv(file) for file in files}:
            return results, origin
    raise FileNotFoundError(
        f"There are no results such as simulations.csv in {' or '.join(folders)}. "
        "Run `srfstudy reproduce` first."
    )


_printed_tables = cache(published_errors)


def _printed(measure: Measure) -> float:
    problem = measure.where.get("model") or measure.where.get("dataset")
    if measure.column not in METRICS or problem is None:
        return np.nan
    return _printed_tables(measure.column)[problem].get(measure.where["method"], np.nan)


def _own_tables(comparison: Comparison) -> tuple[float, bool | None]:
    """The published ratio, and whether it could lie in the range, given the paper's rounding."""
    top, bottom = _printed(comparison.top), _printed(comparison.bottom)
    if np.isnan(top + bottom):
        return np.nan, None
    least, most = (top - ROUNDING) / (bottom + ROUNDING), (top + ROUNDING) / (bottom - ROUNDING)
    return top / bottom, bool(least < comparison.high and most > comparison.low)


def judge(claims: Sequence[Claim], results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each claim, with the comparison that decides it; and a row for each comparison.

    The claims share one 5% chance of a wrong verdict.
    """
    alpha, _ = corrected_alpha(claims)
    summaries, details = [], []
    for claim in claims:
        rows = pd.DataFrame([_compare(c, results, alpha) for c in claim.comparisons])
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
                **{name: _reread(claim, way, results, alpha) for name, way in READINGS.items()},
                "caveat": claim.caveat,
                "headline": claim.headline,
                **_outlook(claim, rows, results, alpha),
            }
        )
        details.append(rows.drop(columns="margin").assign(claim=claim.key))
    return pd.DataFrame(summaries), pd.concat(details, ignore_index=True)


def _compare(comparison: Comparison, results: Results, alpha: float) -> dict[str, object]:
    estimate = comparison.estimate(results, alpha)
    ratio, low, high = estimate or NO_ESTIMATE
    published, agree = _own_tables(comparison)
    return {
        "comparison": comparison.label,
        "needs_above": comparison.low,
        "needs_below": comparison.high,
        "published": published,
        "own_tables_agree": agree,
        "ratio": ratio,
        "low": low,
        "high": high,
        "verdict": comparison.verdict(estimate),
        "margin": comparison.margin(ratio),
    }


def _outlook(claim: Claim, rows: pd.DataFrame, results: Results, alpha: float) -> dict[str, object]:
    """For an undecided claim: the replications that would decide it, and which way it leans.

    One ratio is enough if it leans the decisive way; otherwise all must be decided.
    """
    outlook = {"replications": np.nan, "replications_needed": np.nan, "leans": ""}
    if claim.verdict(rows["verdict"]) != UNDECIDED:
        return outlook
    leanings = np.where(rows["margin"] > 0, HOLDS, FAILS)
    leans = claim.verdict(leanings)
    forecasts = [
        comparison.forecast(results, alpha)
        for comparison, leaning in zip(claim.comparisons, leanings, strict=True)
        if leaning == leans
    ]
    choose = min if (leans == HOLDS) == claim.any_of else max
    return dict(zip(outlook, (*choose(forecasts, key=lambda pair: pair[1]), leans), strict=True))


def _reworded(claim: Claim, way: Callable[[Measure], Measure]) -> Claim:
    comparisons = [replace(c, top=way(c.top), bottom=way(c.bottom)) for c in claim.comparisons]
    return replace(claim, comparisons=comparisons)


def _reread(claim: Claim, way: Callable[[Measure], Measure], results: Results, alpha: float) -> str:
    reread = _reworded(claim, way).comparisons
    if reread == claim.comparisons:
        return ""
    verdict = claim.verdict(c.verdict(c.estimate(results, alpha)) for c in reread)
    return "" if verdict == NOT_RUN else verdict
