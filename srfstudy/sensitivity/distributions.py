"""Each input's distribution, from scipy, a SALib problem or the sample, as a table of quantiles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from srfstudy._numerics.arrays import Matrix, Vector

SCORES = np.linspace(-6, 6, 4097)  # Normal scores: 1e-9 of the mass lies beyond each end.
ROUNDING = 0.01  # In interquartile ranges: runs and bounds may have been rounded differently.

# What SALib's `dists` mean by an input's `bounds`.
SALIB: dict[str, Callable[..., Any]] = {
    "unif": lambda low, high: stats.uniform(low, high - low),
    "logunif": stats.loguniform,
    "norm": lambda mean, sd: stats.norm(mean, sd),
    "lognorm": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
    "truncnorm": lambda low, high, mean, sd: stats.truncnorm(
        (low - mean) / sd, (high - mean) / sd, mean, sd
    ),
    "triang": lambda *b: (
        stats.triang(b[1], 0, b[0]) if len(b) == 2 else stats.triang(b[2], b[0], b[1] - b[0])
    ),
    "weibull": lambda shape, scale, start=0: stats.weibull_min(shape, start, scale),
}


@dataclass(frozen=True)
class Marginal:
    """One input's distribution, as an increasing function of a standard normal score.

    A continuous input has `values` at `scores`. A discrete one takes each of `values` up to that
    one's score. An `estimated` distribution is the sample's.
    """

    values: Vector
    scores: Vector
    discrete: bool
    estimated: bool = False

    def __call__(self, scores: Vector) -> Vector:
        """The input's values at these normal scores."""
        if self.discrete:
            return self.values[np.searchsorted(self.scores[:-1], scores)]
        return np.interp(scores, self.scores, self.values)

    def quadrature(self) -> tuple[Vector, Vector]:
        """Nodes and weights that integrate under the distribution."""
        if self.discrete and len(self.values) <= 512:
            return self.values, np.diff(ndtr(self.scores[:-1]), prepend=0, append=1)
        scores = SCORES[::16]  # The trapezoidal rule converges geometrically on the whole line.
        weights = np.exp(-(scores**2) / 2)
        return self(scores), weights / weights.sum()


def is_salib_problem(distributions: Any) -> bool:
    """Whether this is a SALib problem, and not a dict of distributions by name."""
    return isinstance(distributions, Mapping) and isinstance(
        distributions.get("bounds"), Sequence | np.ndarray
    )


def input_names(estimator: Any, distributions: Any) -> tuple[Vector, bool]:
    """The inputs' names, and whether X gave them. Else they are a SALib problem's, or x0, x1..."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_, True
    names = [f"x{i}" for i in range(estimator.n_features_in_)]
    if is_salib_problem(distributions) and len(distributions.get("names", ())) == len(names):
        names = list(distributions["names"])
    return np.array(names, dtype=object), False


def read_marginals(distributions: Any, X: Matrix, names: Vector, *, named: bool) -> list[Marginal]:
    """A marginal for each column of `X`; `named` says that the `names` are the user's own."""
    listed = in_column_order(distributions, list(names), named=named)
    return [
        _of_sample(column) if given is None else _tabulate(given, column, name)
        for given, column, name in zip(listed, X.T, names, strict=True)
    ]


def in_column_order(distributions: Any, names: list[str], *, named: bool) -> list[Any]:
    """The distribution of each input, or None where the sample's is to be used."""
    if distributions is None:
        return [None] * len(names)
    if is_salib_problem(distributions):
        listed, labels = _from_salib(distributions), distributions.get("names")
        by_name = named and labels is not None
        distributions = dict(zip(labels, listed, strict=True)) if by_name else listed
    if isinstance(distributions, Mapping):
        if unknown := [name for name in distributions if name not in names]:
            hint = "" if named else " X has no column names: give a data frame, or a list."
            raise ValueError(
                f"distributions names {unknown[0]!r}, which is not among the inputs {names}.{hint}"
            )
        if missing := [name for name in names if name not in distributions]:
            raise ValueError(f"distributions has none for {missing}. None stands for the sample's.")
        return [distributions[name] for name in names]
    if isinstance(distributions, str) or not isinstance(distributions, Sequence | np.ndarray):
        raise ValueError(
            "distributions must be a list with one for each input, a dict by column name or a "
            f"SALib problem; got {type(distributions).__name__}."
        )
    if len(distributions) != len(names):
        raise ValueError(
            f"There are {len(distributions)} distributions for the {len(names)} inputs {names}."
        )
    return list(distributions)


def _from_salib(problem: Mapping[str, Any]) -> list[Any]:
    size = len(problem["bounds"])
    names, kinds = (problem.get(key) for key in ("names", "dists"))
    names = range(size) if names is None else names
    kinds = ["unif"] * size if kinds is None else kinds
    if not len(set(names)) == len(names) == len(kinds) == size:
        raise ValueError(
            f"The SALib problem has {size} bounds, {len(set(names))} distinct names and "
            f"{len(kinds)} dists."
        )
    listed = []
    for name, kind, bounds in zip(names, kinds, problem["bounds"], strict=True):
        if kind not in SALIB:
            raise ValueError(f"Input {name!r} has the dist {kind!r}, not one of {list(SALIB)}.")
        try:
            listed.append(SALIB[kind](*map(float, bounds)))
        except (TypeError, ValueError, IndexError, ZeroDivisionError):
            raise ValueError(f"Input {name!r}: {bounds!r} are not bounds of {kind!r}.") from None
    return listed


def _of_sample(column: Vector) -> Marginal:
    values, counts = np.unique(column, return_counts=True)
    return Marginal(values, ndtri(np.cumsum(counts) / len(column)), discrete=True, estimated=True)


def _tabulate(given: Any, column: Vector, name: str) -> Marginal:
    try:
        quantile = given.ppf if hasattr(given, "ppf") else given.icdf
        values = np.asarray(quantile(ndtr(SCORES)), dtype=float)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f"The distribution of input {name!r} must be a frozen scipy.stats distribution of one "
            f"variable, such as norm(0, 1); got {given!r}."
        ) from None
    if values.shape != SCORES.shape or not np.isfinite(values).all():
        raise ValueError(f"The distribution of input {name!r} has invalid parameters.")

    discrete = hasattr(given, "pmf") and bool(given.pmf(values[len(values) // 2]) > 0)
    if discrete:
        values = np.unique(values)
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, column)]
        outside = ~(given.pmf(column) > 0) & ~np.isclose(column, nearest, rtol=1e-6, atol=1e-12)
        support = "the values that its discrete distribution takes"
    else:
        low, high = quantile(np.array([0.0, 1.0]))
        slack = ROUNDING * np.ptp(quantile(np.array([0.25, 0.75])))
        outside = (column < low - slack) | (column > high + slack)
        support = f"its distribution's support, {low:g} to {high:g}"
    if outside.any():
        raise ValueError(
            f"In {outside.sum()} of {len(column)} runs, input {name!r} lies outside {support}. "
            f"The first has {column[outside][0]:g}."
        )
    return Marginal(values, ndtri(given.cdf(values)) if discrete else SCORES, discrete)
