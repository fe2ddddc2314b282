"""The paper's checkable claims in our own words, and the checks that it omits."""

from collections.abc import Iterable
from itertools import product
from math import inf

from srfstudy.datasets.catalogue import CATALOGUE
from srfstudy.datasets.real import DATASETS
from srfstudy.study.paper.methods import PAPER_METHODS
from srfstudy.study.paper.probes import N_RANKS
from srfstudy.study.paper.published import (
    METRICS,
    named_variables,
    published_errors,
    stated_percent,
    title_of,
)
from srfstudy.study.paper.tables import listing
from srfstudy.study.paper.verdicts import Claim, Comparison, Measure

OUR_CHECK = "Our check"
CLEAR = 0.95  # A gain is clear, or significant, from 5%.
ALIKE = (0.8, 1.25)
SHARE_OF_STATED_GAIN = 0.75  # No interval could show that a true figure is exceeded.

SRF = ["SRF-I", "SRF-II"]
BASELINES = [method for method in PAPER_METHODS if method not in SRF]
LAYERS = [("Relu-II", "Relu-I"), ("SRF-II", "SRF-I"), ("NN-2", "NN-1")]
SRF_II_FIRST = [("SRF-II", method) for method in PAPER_METHODS if method != "SRF-II"]
MSE, SCALED = ["mse"], ["scaled_mse"]

TUNING = (
    "The paper states no ridge, bandwidth or network. We tune each for MSE on held-out rows; "
    "shrinking predictions towards zero would favour a method on Scaled-MSE."
)
ROWS = "The paper's rows and its split are unknown, and its methods may be tuned otherwise."
REPAIR = "Covariance III is not positive definite as printed; our repair weakens its correlations."
INDICES = "The paper defines its indices and rankings loosely; ours is one reading."


def error(problem: str, method: str, metric: str) -> Measure:
    """A method's error on a model, a covariance of model (c), or a real data set."""
    if problem in DATASETS:
        return Measure("real_data", metric, {"dataset": problem, "split": "random"}).but(
            method=method
        )
    if problem in {"II", "III"}:
        return Measure("correlated_inputs", metric, {"covariance": problem, "method": method})
    return Measure("simulations", metric, {"model": problem, "method": method})


def ratios(
    problems: Iterable[str],
    pairs: Iterable[tuple[str, str]],
    metrics: Iterable[str] = METRICS,
    within: tuple[float, float] = (0, 1),
) -> list[Comparison]:
    """For each problem, pair and metric: the first method's error over the second's."""
    return [
        Comparison(
            f"{top} / {bottom}, {METRICS[metric]}, "
            + (f"covariance {problem}" if problem in {"II", "III"} else title_of(problem)),
            error(problem, top, metric),
            error(problem, bottom, metric),
            *within,
        )
        for problem, (top, bottom), metric in product(problems, pairs, metrics)
    ]


def _directions(covariance: str, more: int, fewer: int, *within: float) -> Comparison:
    scaled = Measure("number_of_directions", "scaled_mse", {"covariance": covariance})
    label = f"N = {more:,} / {fewer:,}, Scaled-MSE, covariance {covariance}"
    return Comparison(label, scaled.but(n_directions=more), scaled.but(n_directions=fewer), *within)


def _indices(tops: list[str], bottom: str, gain: float = 0, p: int = 100) -> list[Comparison]:
    def share(index: str) -> Measure:
        where = {"method": "SRF-II", "n_inputs": p}
        return Measure("interpretability", index, where, floor=0.5 / N_RANKS)

    least = 1 + SHARE_OF_STATED_GAIN * gain / 100
    return [
        Comparison(f"{t} / {bottom}, p = {p}", share(t), share(bottom), least, inf) for t in tops
    ]


def _variables(dataset: str) -> list[Comparison]:
    """Named inputs against the rest; if none is named, each input against all."""
    weight = Measure("variable_rankings", "direction_weight", {"dataset": dataset})
    named, inputs = named_variables(dataset), list(CATALOGUE[dataset].columns)[:-1]
    rest = weight.but(variable=[name for name in inputs if name not in named])
    label, within = ("the others", (1, inf)) if named else ("the average", ALIKE)
    return [
        Comparison(f"{name} / {label}, direction weight", weight.but(variable=name), rest, *within)
        for name in named or inputs
    ]


# fmt: off
def _simulation_claims() -> list[Claim]:
    text = "Section 3, Table 1"
    return [
        Claim("linear_layers", text, "On (a), a second layer brings no clear gain.",
              ratios("a", LAYERS, within=(CLEAR, inf)), caveat=TUNING),
        Claim("linear_mse", text, "On (a), Relu-II and the forest have a smaller MSE than SRF.",
              ratios("a", product(["Relu-II", "Random Forest"], SRF), MSE), caveat=TUNING),
        *(Claim(f"best_{model}", text,
                f"On ({model}), SRF-I and SRF-II beat the five baselines on both measures.",
                ratios(model, product(SRF, BASELINES)), caveat=TUNING, headline=model == "c")
          for model in "bc"),
        Claim("layers_b", text, "On (b), each two-layer method beats its one-layer form on "
              "Scaled-MSE.", ratios("b", LAYERS, SCALED), caveat=TUNING),
        Claim("relu_d", text, "On (d), SRF beats the ReLU features on Scaled-MSE.",
              ratios("d", product(SRF, ["Relu-I", "Relu-II"]), SCALED), caveat=TUNING),
        Claim("layers_d", text, "On (d), two layers of random features beat one on Scaled-MSE.",
              ratios("d", LAYERS[:2], SCALED), caveat=TUNING),
        Claim("networks_d", "Table 1", "On (d), NN-1 and NN-2 are alike on Scaled-MSE.",
              ratios("d", LAYERS[2:], SCALED, ALIKE), caveat=TUNING),
        Claim("best_scaled", "Figure 1", "SRF-II has the least Scaled-MSE on (b), (c) and (d).",
              ratios("bcd", SRF_II_FIRST, SCALED), caveat=TUNING, headline=True),
        Claim("best_correlated", "Section 3, Figure 5", "SRF-II is best under covariances II "
              "and III.", ratios(["II", "III"], SRF_II_FIRST), caveat=REPAIR),
        Claim("correlation_hurts", "Section 3, Figure 5", "Correlation raises both of SRF-II's "
              "errors.",
              [Comparison(f"covariance {c} / I, {METRICS[metric]}", error(c, "SRF-II", metric),
                          error("c", "SRF-II", metric), 1, inf)
               for c, metric in product(["II", "III"], METRICS)], caveat=REPAIR),
        Claim("plateau", "Section 3, Figure 4", "More than 12,000 directions, or 24,000 with "
              "correlated inputs, bring no clear gain.",
              [_directions("I", 18000, 12000, CLEAR, inf),
               _directions("III", 36000, 24000, CLEAR, inf)], caveat=REPAIR, headline=True),
        Claim("correlated_need_more", "Section 3, Figure 4", "Correlated inputs gain clearly from "
              "24,000 directions over 12,000.", [_directions("III", 24000, 12000, 0, CLEAR)],
              caveat=REPAIR),
    ]


def _interpretability_claims() -> list[Claim]:
    text, positions = "Section 3, Figure 2", ["Fixpos", "Ranpos"]
    position, maxmin = stated_percent("position_improvement"), stated_percent("maxmin_improvement")
    return [
        Claim("positions", text, "Fixpos and Ranpos exceed Ranran.",
              _indices(positions, "Ranran"), caveat=INDICES),
        Claim("positions_size", text, f"Fixpos or Ranpos exceeds Ranran by {position}%.",
              _indices(positions, "Ranran", position), any_of=True,
              published=f"{1 + position / 100:.2f}", caveat=INDICES),
        Claim("maxmin", text, "Maxmin exceeds Ranmin.", _indices(["Maxmin"], "Ranmin"),
              caveat=INDICES),
        Claim("maxmin_size", text, f"Maxmin exceeds Ranmin by {maxmin}%.",
              _indices(["Maxmin"], "Ranmin", maxmin), published=f"{1 + maxmin / 100:.2f}",
              caveat=INDICES, headline=True),
    ]


def _real_data_claims() -> list[Claim]:
    text = "Section 4, Table 2"
    reductions = {metric: [stated_percent(f"{metric}_reduction_{end}") for end in ("least", "most")]
                  for metric in ("scaled_mse", "mse")}
    return [
        Claim("best_real", text, "SRF-II is best on all five data sets, on both measures.",
              ratios(DATASETS, SRF_II_FIRST), caveat=ROWS, headline=True),
        Claim("best_three", "Table 2", "SRF-II beats the five baselines on Boston, MPG and Song, "
              "on Scaled-MSE.",
              ratios(["boston", "mpg", "song"], product(["SRF-II"], BASELINES), SCALED),
              caveat=ROWS),
        *(Claim(f"reduction_{metric}", "Sections 4 and 5",
                f"On each data set, SRF-II cuts Relu-I's {METRICS[metric]} by {least} to {most}%.",
                ratios(DATASETS, [("SRF-II", "Relu-I")], [metric], (0, 1 - least / 100)),
                caveat=ROWS, headline=metric == "scaled_mse")
          for metric, (least, most) in reductions.items()),
        Claim("abalone_alike", text, "On Abalone, the four random-feature methods are alike.",
              ratios(["abalone"], [*LAYERS[:2], ("SRF-I", "Relu-I"), ("SRF-II", "Relu-II")],
                     within=ALIKE), caveat=ROWS),
        Claim("layers_real", text, "On the other four sets, two layers of random features beat "
              "one.", ratios(DATASETS[1:], LAYERS[:2]), caveat=ROWS),
        *(Claim(f"variables_{name}", "Section 4, Figure 3",
                f"In {title_of(name)}, {listing(named_variables(name), 'no inputs')} stand out.",
                _variables(name), caveat=INDICES)
          for name in DATASETS),
    ]


def _omitted_checks() -> list[Claim]:
    over_mean = [(method, "Mean") for method in SRF]
    forest, mean = (error("song", method, "mse") for method in ("Random Forest", "Mean"))
    song = published_errors("mse").loc["Random Forest", "song"]
    return [
        *(Claim(f"mean_{problem}", OUR_CHECK,
                f"On {title_of(problem)}, SRF clearly beats predicting the mean.",
                ratios([problem], over_mean, MSE, (0, CLEAR)), headline=problem in {"a", "c"})
          for problem in [*"abcd", *DATASETS]),
        Claim("zero", OUR_CHECK, "On (b) and (c), Scaled-MSE prefers predicting zero to SRF-II.",
              ratios("bc", [("Zero", "SRF-II")], SCALED), headline=True),
        Claim("duplicates", OUR_CHECK, f"Duplicate songs explain the forest's {song:.2f}.",
              [Comparison("Random Forest / Mean, MSE, Song", forest, mean, 0, CLEAR),
               Comparison("Random Forest / Mean, MSE, grouped Song", forest.but(split="grouped"),
                          mean.but(split="grouped"), ALIKE[0], inf)], headline=True),
        Claim("control", OUR_CHECK, "With 10 inputs, the indices do find the active ones.",
              _indices(["Fixpos", "Ranpos"], "Ranran", p=10)
              + _indices(["Maxmin"], "Ranmin", p=10)),
    ]
# fmt: on


def all_claims() -> list[Claim]:
    """Every claim, in the paper's order, then our own checks."""
    return (
        _simulation_claims() + _interpretability_claims() + _real_data_claims() + _omitted_checks()
    )
