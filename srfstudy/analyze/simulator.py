"""A simulator's runs: the ``--inputs`` file, and the surrogate's account of them."""

import math
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from srfstudy._uncertainty.reading import read_correlation, read_marginals
from srfstudy.analyze.reading.table import UserTable
from srfstudy.analyze.request import TableError, option, quote
from srfstudy.sensitivity import SensitivityRFERegressor
from srfstudy.surrogate import Surrogate
from srfstudy.surrogate.runs import coded, labels_of


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """A surrogate's account of a simulator's runs.

    Attributes
    ----------
    indices : DataFrame
        The rows of ``sensitivity.csv``, the largest first.
    output : Series
        The output's moments and quantiles.
    doubts : list of str
        The surrogate's warnings.
    relative_error : float
        Its error on a new run, over the output's standard deviation.
    is_correlated : bool
        Whether the inputs are.
    """

    indices: pd.DataFrame
    output: pd.Series
    doubts: list[str]
    relative_error: float
    is_correlated: bool


def sensitivity_of(
    table: UserTable, distributions: Any, correlation: Any, seed: int
) -> Sensitivity:
    """Fit a `Surrogate` to the runs, the failed ones too."""
    failed = table.failed.dropna()
    runs = pd.concat([table.X, failed])
    y = [*table.y, *table.failed_y[failed.index]]
    # The warnings belong in the report, not on the terminal.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = Surrogate(distributions, correlation, seed).fit(runs, y)
        indices = model.sensitivity()
        output = model.output_summary()
        doubts = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
        indices.insert(3, "derivative", np.nan)
        is_correlated = bool(model.correlation_.ne(0).sum().max() > 1)
        # A label has no slope, and the index of slopes holds only for independent inputs.
        if all(table.X.dtypes == "float64") and not is_correlated:
            features = SensitivityRFERegressor(distributions=distributions, random_state=seed)
            indices["derivative"] = features.fit(table.X, table.y).sensitivity()["derivative"]
    indices = indices.sort_values("shapley" if is_correlated else "total", ascending=False)
    return Sensitivity(
        indices=indices.reset_index(names="column"),
        output=output,
        doubts=[each.replace("Give distributions", f"Give {option('inputs')}") for each in doubts],
        relative_error=model.relative_error_,
        is_correlated=is_correlated,
    )


def _lognormal(mean: float, sd: float) -> Any:
    """By the variable's own mean and sd. A negative sd keeps its sign, so that it is refused."""
    variance = math.log1p((sd / mean) ** 2)
    return stats.lognorm(math.copysign(variance**0.5, sd), scale=mean * math.exp(-variance / 2))


def _discrete(values: list, probabilities: list[float] | None = None) -> Any:
    chances = probabilities or [1 / len(values)] * len(values)
    if any(isinstance(value, str) for value in values):
        return dict(zip(values, chances, strict=True))
    return stats.rv_discrete(values=(values, chances))()


# In an engineer's terms. Any other name is one of scipy.stats, with its own parameters.
_FAMILIES: dict[str, tuple[Callable[..., Any], str]] = {
    "uniform": (lambda low, high: stats.uniform(low, high - low), "low < high"),
    "normal": (lambda mean, sd: stats.norm(mean, sd), "mean and sd > 0"),
    "lognormal": (_lognormal, "mean > 0 and sd > 0"),
    "triangular": (
        lambda low, mode, high: stats.triang((mode - low) / (high - low), low, high - low),
        "low <= mode <= high",
    ),
    "discrete": (_discrete, "values and, unless they are equally likely, probabilities"),
}


def read_inputs(file: str, table: UserTable) -> tuple[dict[str, Any], pd.DataFrame | None]:
    """Each input's distribution, or None for the sample's, and their correlations if any."""
    path = Path(file)
    names = list(table.X)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        given = content.get("inputs")
        if not isinstance(given, dict) or set(content) - {"inputs", "correlations"}:
            raise ValueError("it needs an [inputs] table and, beside it, only [correlations].")
        _check_names(list(given), names)
        given = {name: _distribution(name, entry) for name, entry in given.items()}
        correlation = _correlation(content.get("correlations"), names)
        runs = pd.concat([table.X, table.failed]).dropna()
        stated = [*given.values()]
        labels = list(map(labels_of, (runs[name] for name in given), stated, given))
        values = coded(runs[list(given)], labels, list(given)).to_numpy()
        read_marginals(stated, list(given), values)
        read_correlation(correlation, np.array(names, dtype=object))
    except OSError as error:
        raise TableError(f"{path.name}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise TableError(f"{path.name}: {option('inputs')} needs TOML. {error}.") from error
    except ValueError as error:
        raise TableError(f"{path.name}: {error}") from error
    return dict.fromkeys(names) | given, correlation


def _check_names(given: list[str], names: list[str]) -> None:
    if unknown := [name for name in given if name not in names]:
        known = ", ".join(map(quote, names[:10])) + (", ..." if len(names) > 10 else "")
        raise ValueError(f"{quote(unknown[0])} is not among the inputs: {known}.")


def _distribution(name: str, entry: Any) -> Any:
    parameters = dict(entry) if isinstance(entry, dict) else {}
    family = str(parameters.pop("distribution", ""))
    if family in _FAMILIES:
        make, needs = _FAMILIES[family]
    elif isinstance(make := getattr(stats, family, str), stats.rv_continuous | stats.rv_discrete):
        needs = f"valid values of scipy's {make.shapes or 'loc and scale'}"
    else:
        raise ValueError(
            f"{quote(name)} needs a distribution: {', '.join(_FAMILIES)}, or a name in scipy.stats."
        )
    try:
        with np.errstate(all="ignore"):
            made = make(**parameters)
            if isinstance(made, dict) or math.isfinite(made.ppf(0.5)):
                return made
    except (TypeError, ValueError, ArithmeticError):
        pass
    raise ValueError(f"{quote(name)} is {family}, which needs {needs}.")


def _correlation(pairs: Any, names: list[str]) -> pd.DataFrame | None:
    if not pairs:
        return None
    if not isinstance(pairs, dict) or not all(isinstance(row, dict) for row in pairs.values()):
        raise ValueError("a line of [correlations] must read like: load.span = 0.5")
    matrix = pd.DataFrame(np.eye(len(names)), names, names)
    for first, row in pairs.items():
        _check_names([first, *row], names)
        for second, value in row.items():
            if not isinstance(value, int | float) or matrix.loc[first, second] not in (0, value):
                raise ValueError(
                    f"the correlation of {quote(first)} with {quote(second)} must be one number."
                )
            matrix.loc[first, second] = matrix.loc[second, first] = value
    return matrix
