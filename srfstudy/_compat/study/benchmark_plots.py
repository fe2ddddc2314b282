"""The benchmark's figures."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from srfstudy._compat.study import benchmark_scores as scores
from srfstudy._compat.study.benchmark_suites import CONFIRMATION
from srfstudy.adaptive import AdaptiveSRFRegressor
from srfstudy.study import style
from srfstudy.study.benchmark.entrants import OURS, REFERENCE
from srfstudy.study.benchmark.problems import Simulated

LOOKS = {
    OURS: (style.GREEN, "o"),
    REFERENCE: (style.BLUE, "s"),
    "Ridge": (style.GREY, "v"),
    "Forest": (style.ORANGE, "^"),
    "LightGBM": (style.PURPLE, "D"),
    "CatBoost": (style.RED, "P"),
}
WORST_SHOWN = 4


def table_ratios(trials: pd.DataFrame) -> Figure:
    """Each method's RMSE over the best peer's, a row a table."""
    errors = scores.rmse(trials)
    ratios = errors.div(errors.drop(columns=OURS).min(axis=1), axis=0).sort_values(OURS)
    figure, axes = style.figure(height=1.2 + 0.25 * len(ratios))
    places = np.arange(len(ratios))
    axes.axvline(1, color=style.INK, linewidth=0.8)
    for method in ratios:
        (colour, marker), is_ours = LOOKS[method], method == OURS
        axes.plot(
            ratios[method].clip(upper=WORST_SHOWN), places, marker, color=colour, label=method,
            ms=7.5 if is_ours else 5, alpha=1 if is_ours else 0.7, zorder=3 + is_ours,
        )  # fmt: skip
    names = [f"{name}{' *' * (name in CONFIRMATION)}" for name in ratios.index]
    axes.set_yticks(places, names, parse_math=False)
    axes.set(xscale="log", xlabel="RMSE over the best peer's", ylim=(len(names) - 0.4, -0.6))
    style.plain_log_ticks(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=len(ratios.columns))
    return figure


def error_against_time(trials: pd.DataFrame) -> Figure:
    """A point a method: its geometric-mean RMSE over the reference's, and its mean fit time."""
    errors, seconds = scores.rmse(trials), scores.pivot(trials, "seconds").mean()
    figure, axes = style.figure(width=6.5, height=3.4)
    for method in errors:
        colour, marker = LOOKS[method]
        point = seconds[method], scores.geometric_mean(errors[method] / errors[REFERENCE])
        axes.plot(*point, marker, color=colour, ms=8, label=method)
    axes.set(xscale="log", xlabel="Processor seconds a fit", ylabel=f"RMSE over {REFERENCE}'s")
    axes.margins(0.1)
    style.plain_log_ticks(axes.xaxis, dense=False)
    figure.legend(loc="outside right center")
    return figure


def leading_directions(problem: Simulated, seed: int) -> Figure:
    """Fit one draw of `problem`, and plot its test rows along the leading directions."""
    split = problem.draw(np.random.default_rng(seed))
    X, y, n = np.vstack(split[::2]), np.concatenate(split[1::2]), len(split.y_train)
    table = pd.DataFrame(X, columns=[f"x{i + 1}" for i in range(X.shape[1])])
    model = AdaptiveSRFRegressor(random_state=seed).fit(table[:n], y[:n])
    figure = model.plot_directions(table[n:], y[n:])
    figure.set_dpi(style.DPI)
    pyplot.close(figure)  # Otherwise the notebook shows it twice.
    return figure
