"""The timings as a figure, and as ratios beside this project's targets."""

import pandas as pd
from matplotlib.figure import Figure

from srfstudy.study import style
from srfstudy.study.run import number
from srfstudy.study.speed.timing import FLOOR, LOOP, SAMPLER

AT_MOST, AT_LEAST = "at most", "at least"
# The measure, the cases above and below the line, and the target.
RATIOS = [
    ("SRF-I over the floor", "SRF-I", FLOOR, AT_MOST, 2),
    ("The KernelReg loop over SRF-I", LOOP, "SRF-I", AT_LEAST, 4000),
    ("RBFSampler + RidgeCV over SRF-I", SAMPLER, "SRF-I", AT_LEAST, 2),
    ("SRF-II over SRF-I", "SRF-II", "SRF-I", AT_MOST, 1.5),
    ("SRF-I, auto over fixed settings", "SRF-I, auto", "SRF-I", AT_MOST, 8),
    ("SRF-II, auto over fixed settings", "SRF-II, auto", "SRF-II", AT_MOST, 8),
    ("One thread over two", "One thread", "Two threads", AT_LEAST, 1.5),
]
MOST_START_SECONDS = 1
MOST_GROWTH = 1.2  # Of the time a row.
MOST_GIGABYTES = 2


def best_seconds(timings: pd.DataFrame) -> pd.Series:
    """Each case's least time, which is the one least disturbed by other work."""
    return timings.groupby("case", sort=False)["seconds"].min()


def target_table(timings: pd.DataFrame) -> pd.DataFrame:
    """Each measure with its target, and whether it is met."""
    best = best_seconds(timings)
    rows = [(name, best[top] / best[low], side, limit) for name, top, low, side, limit in RATIOS]
    start = best["First fit"] - best["Warm fit"]
    rows.append(("Extra seconds of a process's first fit", start, AT_MOST, MOST_START_SECONDS))
    return pd.DataFrame(
        {
            "Measure": name,
            "Measured": value,
            "Target": f"{side} {limit:,}",
            "Met": "yes" if (value <= limit if side == AT_MOST else value >= limit) else "no",
        }
        for name, value, side, limit in rows
    )


def speed_sentence(timings: pd.DataFrame) -> str:
    """SRF-I against the paper's own way."""
    best = best_seconds(timings)
    return (
        f"SRF-I takes {number(best['SRF-I'])} s, where the `KernelReg` loop would take "
        f"{number(best[LOOP] / 60)} minutes: {number(best[LOOP] / best['SRF-I'])} times as long."
    )


def plot_timings(timings: pd.DataFrame) -> Figure:
    """Each case's least time, on a logarithmic axis."""
    best = best_seconds(timings).sort_values()
    figure, axes = style.figure(width=7.5, height=2.7)
    colours = [style.BLUE if case.startswith("SRF") else style.GREY for case in best.index]
    axes.scatter(best, best.index, c=colours, s=45, zorder=3)
    for case, seconds in best.items():
        offset = {"xytext": (8, 0), "textcoords": "offset points", "va": "center"}
        axes.annotate(f"{number(seconds)} s", (seconds, case), **offset)
    axes.set(xscale="log", xlabel="Seconds to fit and predict", ylim=(len(best) - 0.5, -0.5))
    axes.set_xlim(best.min() / 2, best.max() * 4)
    style.plain_log_ticks(axes.xaxis)
    return figure


def growth_table(growth: pd.DataFrame) -> pd.DataFrame:
    """Each estimator at the fewest and the most rows, and the targets that it misses."""
    rows = {}
    for estimator, sizes in growth.groupby("estimator", sort=False):
        small, large = sizes.iloc[0], sizes.iloc[-1]
        ratio = large["seconds"] / small["seconds"]
        missed = {
            "time": ratio > MOST_GROWTH * large["n_rows"] / small["n_rows"],
            "memory": large["gigabytes"] >= MOST_GIGABYTES,
            "error": large["error"] >= small["error"],
        }
        rows[estimator] = {
            "Seconds": f"{number(small['seconds'])} → {number(large['seconds'])}",
            "Ratio": ratio,
            "Peak GB": large["gigabytes"],
            "Error": f"{number(small['error'])} → {number(large['error'])}",
            "Targets missed": ", ".join(name for name, miss in missed.items() if miss) or "none",
        }
    return pd.DataFrame.from_dict(rows, orient="index")
