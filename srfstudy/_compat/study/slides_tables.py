"""Medians over replications, and the goals that the method is held to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from srfstudy.datasets.functions import FUNCTIONS
from srfstudy.study.run import Markup, number
from srfstudy.study.slides.experiments import GP, PLAIN, WEIGHTED

ERROR_GOALS = {
    "griewank": 0.001,
    "dixon_price": 0.15,
    "dixon_price_printed": 0.30,
    "sobol_g": 0.45,
    "friedman_1": 0.001,
    "ishigami": 0.001,
}
ADVERSARY, ADVERSARY_GOAL = "diagonal_wave", 1.05
INDEX_GOALS = {"sobol_g": 0.07, "ishigami": 0.002}
TIMED_INPUTS = 50


def title(function: str) -> str:
    """A test function's name in print."""
    return FUNCTIONS[function].title


def medians(results: pd.DataFrame, value: str = "error") -> pd.DataFrame:
    """A row a function and a column a method, both in the order of the results."""
    return results.pivot_table(value, "function", "method", aggfunc="median", sort=False)


def error_table(results: pd.DataFrame, methods: Sequence[str] | dict[str, str]) -> pd.DataFrame:
    """Median errors with their ranges, the least in bold. A dictionary also renames methods."""
    names = methods if isinstance(methods, dict) else {method: method for method in methods}
    errors = results.groupby(["function", "method"])["error"].agg(["median", "min", "max", "size"])
    rows = {}
    for function, middle in medians(results)[list(names)].iterrows():
        cells = {}
        for method, name in names.items():
            found = errors.loc[function, method]
            text = _plain(found["median"])
            text = f"<b>{text}</b>" if method == middle.idxmin() else text
            if found["size"] > 1:
                text += f"<br><small>{_plain(found['min'])} to {_plain(found['max'])}</small>"
            cells[name] = Markup(text)
        rows[f"{title(function)} (d = {FUNCTIONS[function].n_inputs})"] = cells
    return pd.DataFrame.from_dict(rows, orient="index")


def _plain(value: float) -> str:
    """Two significant digits below 0.1 and three above, with no exponent."""
    return f"{value:.{1 - int(np.floor(np.log10(value)))}f}" if 0 < value < 0.1 else number(value)


def slopes(convergence: pd.DataFrame) -> pd.DataFrame:
    """The least-squares slope of the log median error in log K."""
    curves = convergence.pivot_table(
        "error", ["function", "method"], "n_frequencies", aggfunc="median", sort=False
    )
    fitted = np.polyfit(np.log(curves.columns.astype(float)), np.log(curves.T), 1)[0]
    return medians(curves.index.to_frame(index=False).assign(slope=fitted), "slope")


def index_errors(indices: pd.DataFrame) -> pd.DataFrame:
    """A row a replication: the largest error of a total index, and how the intervals did."""
    judged = indices.assign(
        error=(indices["total"] - indices["exact"]).abs(),
        covered=indices["exact"].between(indices["low"] - 1e-12, indices["high"] + 1e-12),
        width=indices["high"] - indices["low"],
    )
    summary = {"error": "max", "covered": "mean", "width": "max", "runs": "max", "warned": "max"}
    keys = ["function", "method", "replication"]
    return judged.groupby(keys, sort=False).agg(summary).reset_index()


def index_table(indices: pd.DataFrame) -> pd.DataFrame:
    """The replications of `index_errors`, summarised."""
    groups = index_errors(indices).groupby(["function", "method"], sort=False)
    table = pd.DataFrame(
        {
            "Runs": groups["runs"].max(),
            "Largest error": groups["error"].median().map(_plain),
            "Widest interval": groups["width"].median().map(_plain),
            "Intervals that cover": groups["covered"].mean().map("{:.0%}".format),
        }
    )
    return table.set_axis([f"{title(function)}, {method}" for function, method in table.index])


def goals(benchmark: pd.DataFrame, indices: pd.DataFrame) -> pd.DataFrame:
    """Each goal's ``case``, the ``measured`` median, the ``goal`` and whether it is ``met``."""
    errors, seconds = medians(benchmark), medians(benchmark, "seconds")
    largest = medians(index_errors(indices))[WEIGHTED]
    rows = [(f"Error on {title(f)}", errors.at[f, WEIGHTED], g) for f, g in ERROR_GOALS.items()]
    ratio = errors.at[ADVERSARY, WEIGHTED] / errors.at[ADVERSARY, PLAIN]
    rows.append((f"Error on {title(ADVERSARY)}, over plain features'", ratio, ADVERSARY_GOAL))
    rows += [(f"Total-index error on {title(f)}", largest[f], g) for f, g in INDEX_GOALS.items()]
    rows += [
        (f"Time of a fit on {title(f)}, over {GP}'s", times[WEIGHTED] / times[GP], 1.0)
        for f, times in seconds.iterrows()
        if FUNCTIONS[f].n_inputs == TIMED_INPUTS
    ]
    table = pd.DataFrame(rows, columns=["case", "measured", "goal"])
    return table.assign(met=table["measured"] <= table["goal"])


def goal_table(measured: pd.DataFrame, *, judged: bool) -> pd.DataFrame:
    """`goals` for print. A run at another size than the goals' is not `judged`."""
    verdicts = measured["met"].map({True: "met", False: Markup("<b>missed</b>")})
    table = {
        "Measured": measured["measured"].map(_plain),
        "At most": measured["goal"].map("{:g}".format),
        "Verdict": verdicts if judged else "not judged at this size",
    }
    return pd.DataFrame(table).set_axis(list(measured["case"]))
