"""Read what a user says of the inputs: their distributions, correlation and groups."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._uncertainty.law import SCORES, Marginal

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


def is_salib_problem(distributions: Any) -> bool:
    """Whether this is a SALib problem, and not a dict of distributions by name."""
    return isinstance(distributions, Mapping) and isinstance(
        distributions.get("bounds"), Sequence | np.ndarray
    )


def default_names(distributions: Any, size: int) -> Vector:
    """A SALib problem's names, or x0, x1..."""
    if is_salib_problem(distributions) and len(distributions.get("names", ())) == size:
        return np.array(list(distributions["names"]), dtype=object)
    return np.array([f"x{i}" for i in range(size)], dtype=object)


def salib_groups(distributions: Any, names: Vector) -> dict[str, list[str]]:
    """The inputs of each group of a SALib problem, if it is one and has any."""
    groups = distributions.get("groups") if is_salib_problem(distributions) else None
    if groups is None or not len(groups):
        return {}
    members = np.array(distributions.get("names", names), dtype=object)
    return {label: list(members[mask]) for label, mask in read_groups(groups, members).items()}


def read_marginals(given: list[Any], names: Iterable[str], X: Matrix | None) -> list[Marginal]:
    """A marginal for each of the distributions `in_column_order`, checked against any runs."""
    columns = np.empty((len(given), 0)) if X is None else X.T
    return [
        Marginal.of_sample(column) if own is None else _tabulate(own, column, name)
        for own, column, name in zip(given, columns, names, strict=True)
    ]


def listed_values(given: Any) -> dict[Any, Any] | None:
    """A list of labels, or a dict of probabilities by value, as that dict; else None."""
    if isinstance(given, list | tuple) and given and all(isinstance(v, str) for v in given):
        return {label: given.count(label) / len(given) for label in given}
    return dict(given) if isinstance(given, Mapping) else None


def in_column_order(distributions: Any, names: Sequence[str]) -> list[Any]:
    """The distribution of each input, or None where the sample's is to be used."""
    if distributions is None:
        return [None] * len(names)
    if is_salib_problem(distributions):
        listed, labels = _from_salib(distributions), distributions.get("names")
        distributions = listed if labels is None else dict(zip(labels, listed, strict=True))
    if isinstance(distributions, Mapping):
        if unknown := [name for name in distributions if name not in names]:
            raise ValueError(f"distributions names {unknown[0]!r}, but X has the inputs {names}.")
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
    names = range(size) if problem.get("names") is None else problem["names"]
    kinds = ["unif"] * size if problem.get("dists") is None else problem["dists"]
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


def _tabulate(given: Any, column: Vector, name: str) -> Marginal:
    chances = listed_values(given)
    labels = tuple(chances) if chances and any(isinstance(v, str) for v in chances) else ()
    try:
        if chances is not None:
            taken = range(len(labels)) if labels else list(chances)
            given = stats.rv_discrete(values=(taken, list(chances.values())))
        quantile = given.ppf if hasattr(given, "ppf") else given.icdf
        values = np.asarray(quantile(ndtr(SCORES)), dtype=float)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f"The distribution of input {name!r} must be a frozen scipy.stats distribution of one "
            "variable, such as norm(0, 1), a list of labels, or a dict of probabilities with sum "
            f"1; got {given!r}."
        ) from None
    if values.shape != SCORES.shape or not np.isfinite(values).all():
        raise ValueError(f"The distribution of input {name!r} has invalid parameters.")

    central = slice(1500, 2600, 50)  # Only a discrete CDF overshoots at its own quantiles.
    overshoot = np.median(given.cdf(values[central]) - ndtr(SCORES[central]))
    if discrete := overshoot > 1e-6 and hasattr(given, "pmf"):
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
    scores = ndtri(np.minimum(given.cdf(values), 1)) if discrete else SCORES
    return Marginal(values, scores, bool(discrete), labels=labels)


def read_correlation(correlation: Any, names: Vector) -> Matrix:
    """The checked matrix, in the order of `names`; a labelled data frame is aligned to them."""
    if correlation is None:
        return np.eye(len(names))
    if isinstance(correlation, pd.DataFrame) and correlation.columns.inferred_type == "string":
        labels = list(correlation.columns)
        if odd := sorted(set(labels) ^ set(names)):
            raise ValueError(f"correlation and X must name the same inputs; only one has {odd}.")
        if set(correlation.index) != set(labels):
            correlation = correlation.set_axis(labels)
        correlation = correlation.loc[list(names), list(names)]
    matrix = np.array(correlation, dtype=float)
    if matrix.shape != (len(names),) * 2:
        raise ValueError(
            f"correlation must be {len(names)} by {len(names)}, for the inputs {list(names)}; "
            f"got shape {matrix.shape}."
        )
    faults = {
        "is not between -1 and 1": ~(np.abs(matrix) <= 1 + 1e-6),
        "must be 1": np.diag(np.abs(np.diag(matrix) - 1) > 1e-6),
        "differs from its mirror image: it must be symmetric": np.abs(matrix - matrix.T) > 1e-6,
    }
    for fault, where in faults.items():
        for i, j in np.argwhere(where):
            raise ValueError(
                f"The correlation of {names[i]!r} with {names[j]!r}, {matrix[i, j]:g}, {fault}."
            )
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < 1e-10:
        involved = names[np.abs(vectors[:, 0]) > 0.2 * np.abs(vectors[:, 0]).max()]
        raise ValueError(
            f"correlation is not positive definite: its entries for {list(involved)} contradict "
            "each other, or make one input a function of the others."
        )
    return matrix


def read_groups(groups: Any, names: Vector) -> dict[str, Vector]:
    """A mask of inputs for each group. An input that is in no group stands alone."""
    position = {name: i for i, name in enumerate(names)}
    masks: dict[str, Vector] = {}
    free = np.ones(len(names), dtype=bool)
    for label, members in _labelled(groups, names):
        mask = np.zeros(len(names), dtype=bool)
        for member in [members] if isinstance(members, str | Integral) else members:
            i = int(member) if isinstance(member, Integral) else position.get(member, -1)
            if not 0 <= i < len(names):
                raise ValueError(f"groups names {member!r}, not among the inputs {list(names)}.")
            if not free[i]:
                raise ValueError(f"Input {names[i]!r} is in groups twice.")
            mask[i], free[i] = True, False
        if not mask.any():
            raise ValueError(f"The group {label!r} is empty.")
        masks[" + ".join(names[mask]) if label is None else label] = mask
    for i in np.flatnonzero(free).tolist():
        if names[i] in masks:
            raise ValueError(f"The group {names[i]!r} has the name of an input outside it.")
        masks[names[i]] = np.arange(len(names)) == i
    return masks


def _labelled(groups: Any, names: Vector) -> Iterable[tuple[Any, Any]]:
    if groups is None or isinstance(groups, Mapping):
        return (groups or {}).items()
    if isinstance(groups, Iterable) and not isinstance(groups, str):
        listed = list(groups)
        if not all(isinstance(entry, str | Integral) for entry in listed):
            return [(None, members) for members in listed]
        if len(listed) == len(names):
            return [
                (label, [i for i, own in enumerate(listed) if own == label])
                for label in dict.fromkeys(listed)
            ]
    raise ValueError(
        "groups must be a dict from a group's name to its inputs, a list of lists of inputs, or "
        f"a label for each of the {len(names)} inputs; got {groups!r}."
    )
