"""The rule that turns replications into verdicts.

A comparison says that a ratio lies in a range. It holds if the ratio's 95% interval lies inside
the range, fails if it lies outside, and is undecided otherwise. A claim that needs all its ratios
holds on those intervals as they are (an intersection-union test). One ratio can refute it, so
that ratio's interval is corrected for the claim's number of ratios (Bonferroni). A claim that
needs any one ratio is the mirror image. Either way a wrong verdict has a chance of at most 2.5%.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from srfstudy.study.intervals import Estimate, paired_ratio
from srfstudy.study.replication import METRICS

HOLDS, FAILS, UNDECIDED, NOT_RUN = "holds", "does not hold", "undecided at this size", "not run"
# Two more outcomes under the printed protocol, whose unstated settings come from a search.
NOT_RECOVERED, UNCONFIRMED = "cells not recovered", "not confirmed by other readings"
ALPHA = 0.05

Results = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Measure:
    """A column of a results file, on the rows that match `where` (a list matches any item).

    Values are raised to `floor`, so that a count of zero has a logarithm.
    """

    file: str
    column: str
    where: dict[str, Any] = field(default_factory=dict)
    floor: float = 1e-300

    def but(self, **where: Any) -> "Measure":
        """The same measure on other rows."""
        return replace(self, where=self.where | where)

    def read(self, results: Results) -> pd.DataFrame:
        """By replication: the mean ``value``, and the ``overlap`` of a real table's splits."""
        rows = results.get(self.file)
        if rows is None or self.column not in rows:
            return pd.DataFrame(columns=["value", "overlap"], dtype=float)
        chosen = rows[self.column].notna().to_numpy(copy=True)
        for column, wanted in self.where.items():
            chosen &= rows[column].isin(wanted if isinstance(wanted, list) else [wanted]).to_numpy()
        rows = rows[chosen]
        # Only a test error is meant to speak for rows beyond the table.
        tested = "dataset" in rows and self.column in METRICS
        overlap = rows["n_test"] / rows["n_train"] if tested else 0.0
        values = pd.DataFrame({"value": rows[self.column].clip(self.floor), "overlap": overlap})
        return values.groupby(rows["replication"]).mean()


@dataclass(frozen=True)
class Comparison:
    """The statement ``low < top / bottom < high``."""

    label: str
    top: Measure
    bottom: Measure
    low: float = 0.0
    high: float = 1.0

    def estimate(self, results: Results, alpha: float) -> Estimate | None:
        """The ratio with its interval; None if the two sides share no replication.

        A share of runs over its chance has an exact binomial interval. Any other ratio is the
        geometric mean over paired replications, with a t interval.
        """
        top, bottom = self.top.read(results).align(self.bottom.read(results), "inner", axis=0)
        if top.empty:
            return None
        if self.bottom.column == "chance":
            runs = stats.binomtest(round(top["value"].sum()), len(top))
            shares = np.array([runs.statistic, *runs.proportion_ci(1 - alpha)])
            return Estimate(*shares / bottom["value"].mean())
        overlap = top["overlap"].mean()
        return paired_ratio(top["value"], bottom["value"], alpha=alpha, overlap=overlap)

    def verdict(self, estimate: Estimate | None) -> str:
        """Where the interval lies against the stated range."""
        if estimate is None:
            return NOT_RUN
        if (self.low == 0 or estimate.low > self.low) and (
            self.high == np.inf or estimate.high < self.high
        ):
            return HOLDS
        below = self.low > 0 and estimate.high <= self.low
        return FAILS if below or estimate.low >= self.high else UNDECIDED

    def margin(self, ratio: float) -> float:
        """How far inside the range a ratio is, in logarithms; negative outside."""
        ratio = max(ratio, Measure.floor)
        return float(np.log(min(self.high / ratio, ratio / self.low if self.low else np.inf)))


@dataclass(frozen=True)
class Claim:
    """A statement that needs all of its comparisons, or with `any_of` just one."""

    key: str
    where: str
    statement: str
    comparisons: list[Comparison]
    any_of: bool = False
    published: str = ""
    caveat: str = ""
    headline: bool = False

    def about(self, other: Callable[[Measure], Measure]) -> "Claim":
        """The same claim, with each of its measures exchanged for ``other(measure)``."""
        comparisons = [
            replace(c, top=other(c.top), bottom=other(c.bottom)) for c in self.comparisons
        ]
        return replace(self, comparisons=comparisons)

    def estimate(self, comparison: Comparison, results: Results) -> Estimate | None:
        """One of its ratios. The interval is corrected if it would settle the claim alone."""
        estimate = comparison.estimate(results, ALPHA)
        if comparison.verdict(estimate) == (HOLDS if self.any_of else FAILS):
            return comparison.estimate(results, corrected_alpha([self])[0])
        return estimate

    def verdict(self, verdicts: Iterable[str]) -> str:
        """One counter-example refutes a claim about all; one example proves a claim about any."""
        decisive, otherwise = (HOLDS, FAILS) if self.any_of else (FAILS, HOLDS)
        found, order = set(verdicts), (decisive, NOT_RUN, NOT_RECOVERED, UNCONFIRMED, UNDECIDED)
        return next((verdict for verdict in order if verdict in found), otherwise)


def corrected_alpha(claims: Iterable[Claim]) -> tuple[float, int]:
    """The level at which the claims' distinct ratios share a 5% error, and their number."""
    ratios = {repr((c.top, c.bottom)) for claim in claims for c in claim.comparisons}
    return ALPHA / len(ratios), len(ratios)
