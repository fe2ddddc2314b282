"""The findings in words, computed from a run's results."""

from collections.abc import Iterable

import pandas as pd

from srfstudy._compat.study import slides_tables as tables
from srfstudy._compat.study.slides_tables import ADVERSARY, medians, title
from srfstudy.study.slides.experiments import BY_INPUT, PLAIN, SALIB, WEIGHTED

TIE = 1.1  # Medians of a few replications that are closer than this ratio say nothing.


def _listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{'; '.join(first)}; and {last}" if len(first) > 1 else " and ".join([*first, last])


def comparison(results: pd.DataFrame, method: str, other: str, subject: str, against: str) -> str:
    """Where `method`, called `subject`, has a lower, similar or higher error than `other`."""
    errors = medians(results)
    ratios = errors[method] / errors[other]
    sides = {
        "Lower": ratios[ratios < 1 / TIE],
        "Within 10%": ratios[ratios.between(1 / TIE, TIE)],
        "Higher": ratios[ratios > TIE],
    }
    parts = [
        f"{side} on {_listed(f'{title(f)} ({_ratio(r)})' for f, r in found.items())}."
        for side, found in sides.items()
        if len(found)
    ]
    return f"**The error with {subject}, against {against}.** {' '.join(parts)}"


def _ratio(ratio: float) -> str:
    if ratio < 0.1:
        return f"1/{1 / ratio:,.0f}"
    return f"{ratio:.2f} times" if ratio < 10 else f"{ratio:,.0f} times"


def convergence(results: pd.DataFrame) -> str:
    """On how many functions the weighted errors fall faster than the plain ones."""
    slopes = tables.slopes(results)
    steeper = slopes.lt(slopes[PLAIN] - 0.1, axis=0).sum()
    return (
        f"The slope is steeper than plain features' by more than 0.1 on {steeper[BY_INPUT]} of "
        f"{len(slopes)} functions with input weights only, and on {steeper[WEIGHTED]} with the "
        "default. These slopes describe this range of K at a fixed number of points. They are "
        "not asymptotic rates."
    )


def adversary(benchmark: pd.DataFrame) -> str:
    """What weighting does to the diagonal wave, and what choosing the round saves."""
    fits = benchmark[(benchmark["function"] == ADVERSARY) & (benchmark["method"] == WEIGHTED)]
    by_round = pd.DataFrame(list(fits["round_errors"])).median()
    errors = medians(benchmark).loc[ADVERSARY]
    return (
        f"The error is {by_round.iloc[0]:.3f} in round 0 and {by_round.iloc[-1]:.3f} in the last. "
        f"The held-out rows chose round 0 in {(fits['best_round'] == 0).sum()} of {len(fits)} "
        f"fits, and the estimator ends at {errors[WEIGHTED]:.3f}, against {errors[PLAIN]:.3f} for "
        "plain features."
    )


def indices(results: pd.DataFrame) -> str:
    """The surrogate's largest index errors beside SALib's, and its intervals' coverage."""
    judged = tables.index_errors(results)
    errors, covered = medians(judged), judged.groupby(["function", "method"])["covered"].mean()
    parts = []
    for function, error in errors.iterrows():
        peer = f", against SALib's {error[SALIB]:.2g}" if SALIB in error else ""
        warned = judged.loc[
            (judged["function"] == function) & (judged["method"] == WEIGHTED), "warned"
        ]
        parts.append(
            f"On {title(function)} the surrogate's largest error is {error[WEIGHTED]:.2g}{peer}, "
            f"and its intervals cover {covered[function, WEIGHTED]:.0%} of the exact indices. "
            f"It warns that it is poor in {warned.sum()} of {len(warned)} fits."
        )
    return " ".join(parts)
