"""Tables 1 and 2 in one figure: each method's error beside that of predicting the mean."""

from matplotlib.figure import Figure

from srfstudy.datasets.real import DATASETS
from srfstudy.datasets.simulations import MODELS
from srfstudy.study import style
from srfstudy.study.paper.claims import ratios
from srfstudy.study.paper.methods import OURS
from srfstudy.study.paper.published import title_of
from srfstudy.study.paper.verdicts import ALPHA, Results

LOOKS = {
    "Relu-I": (style.GREY, "v"),
    "NN-2": (style.PURPLE, "D"),
    "Random Forest": (style.ORANGE, "^"),
    "SRF-II": (style.BLUE, "s"),
    OURS: (style.GREEN, "o"),
}


def against_the_mean(results: Results) -> Figure:
    """The geometric mean of MSE over the mean's, for the problems and methods that were run."""
    figure, axes = style.figure(height=3.3)
    problems = [*MODELS, *DATASETS]
    for order, (method, (colour, marker)) in enumerate(LOOKS.items()):
        found = {
            place + 0.13 * (order - len(LOOKS) // 2): estimate.value
            for place, ratio in enumerate(ratios(problems, [(method, "Mean")], ["mse"]))
            if (estimate := ratio.estimate(results, ALPHA))
        }
        axes.plot(list(found), list(found.values()), marker, color=colour, ms=7, label=method)
    axes.axhline(1, color=style.INK, linewidth=0.8, zorder=1)
    axes.set_xticks(range(len(problems)), map(title_of, problems))
    axes.set_xticks([place - 0.5 for place in range(1, len(problems))], minor=True)
    axes.grid(False, axis="x")
    axes.grid(True, axis="x", which="minor")
    axes.tick_params(axis="x", which="both", length=0)
    axes.set(yscale="log", ylabel="Test MSE over the mean's", xlim=(-0.5, len(problems) - 0.5))
    style.plain_log_ticks(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=len(LOOKS))
    return figure
