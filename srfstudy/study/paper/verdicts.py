"""The rule that turns replications into verdicts.

A comparison says that a ratio lies in a range. Its interval comes from paired, untrimmed
log-ratios, at a level corrected for the number of comparisons (Bonferroni). It holds if the
interval lies inside the range, fails if it lies outside, and is undecided otherwise.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from srfstudy._numerics.arrays import Vector
from srfstudy.study.intervals import Estimate, paired_ratio

HOLDS, FAILS, UNDECIDED, NOT_RUN = "holds", "does not hold", "undecided at this size", "not run"
ALPHA = 0.05
MOST_REPLICATIONS = 10**6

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
        if rows is None:
            return pd.DataFrame(columns=["value", "overlap"])
        chosen = ~np.isnan(rows[self.column].to_numpy())
        for column, wanted in self.where.items():
            chosen &= rows[column].isin(wanted if isinstance(wanted, list) else [wanted]).to_numpy()

        def of(column: str) -> Vector:
            return rows[column].to_numpy()[chosen]

        overlap = of("n_test") / of("n_train") if "dataset" in rows else 0.0
        values = pd.DataFrame({"value": of(self.column).clip(self.floor), "overlap": overlap})
        return values.groupby(of("replication")).mean()


@dataclass(frozen=True)
class Comparison:
    """The statement ``low < top / bottom < high``."""

    label: str
    top: Measure
    bottom: Measure
    low: float = 0.0
    high: float = 1.0

    def estimate(self, results: Results, alpha: float) -> Estimate | None:
        """The ratio with its interval; None if the two sides share no replication."""
        top, bottom = self._paired(results)
        if top.empty:
            return None
        overlap = top["overlap"].mean()
        return paired_ratio(top["value"], bottom["value"], alpha=alpha, overlap=overlap)

    def forecast(self, results: Results, alpha: float) -> tuple[int, float]:
        """The replications at hand, and how many would decide it if its estimates stayed put.

        That is infinite if a million would not, as when the overlap of a table's splits alone
        keeps the interval too wide. It is NaN if there are too few to have a spread.
        """
        top, bottom = self._paired(results)
        if len(top) < 2:
            return len(top), np.nan
        logs = np.log(top["value"] / bottom["value"])
        counts = np.unique(np.geomspace(len(logs), MOST_REPLICATIONS, 1000).round())
        errors = logs.std() * np.sqrt(1 / counts + top["overlap"].mean())
        enough = stats.t.isf(alpha / 2, counts - 1) * errors < abs(self.margin(np.exp(logs.mean())))
        return len(logs), float(counts[enough].min(initial=np.inf))

    def _paired(self, results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self.top.read(results).align(self.bottom.read(results), "inner", axis=0)

    def verdict(self, estimate: Estimate | None) -> str:
        """Where the interval lies against the stated range."""
        if estimate is None:
            return NOT_RUN
        if (self.low == 0 or estimate.low > self.low) and (
            self.high == np.inf or estimate.high < self.high
        ):
            return HOLDS
        return FAILS if estimate.low >= self.high or estimate.high <= self.low else UNDECIDED

    def margin(self, ratio: float) -> float:
        """How far inside the range a ratio is, in logarithms; negative outside."""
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

    def verdict(self, verdicts: Iterable[str]) -> str:
        """One counter-example refutes a claim about all; one example proves a claim about any."""
        decisive, otherwise = (HOLDS, FAILS) if self.any_of else (FAILS, HOLDS)
        found = set(verdicts)
        return next((v for v in (decisive, NOT_RUN, UNDECIDED) if v in found), otherwise)


def corrected_alpha(claims: Iterable[Claim]) -> tuple[float, int]:
    """The level of each interval, and the number of distinct ratios that share `ALPHA`."""
    ratios = {repr((c.top, c.bottom)) for claim in claims for c in claim.comparisons}
    return ALPHA / len(ratios), len(ratios)
