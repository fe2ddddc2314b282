"""The registered methods on the paper's problems."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from srfstudy._numerics.arguments import check_choice
from srfstudy.datasets import Dataset, DatasetUnavailable, load_dataset
from srfstudy.study.paper.methods import METHODS, Method
from srfstudy.study.paper.problems import Z_SCORED, TableSplits
from srfstudy.study.replication import Entrant, Problem, compare
from srfstudy.study.run import Run, listing


def evaluate(
    run: Run,
    problems: Sequence[Problem],
    *,
    replications: int,
    seed: int,
    methods: Iterable[str] | None = None,
    variants: Sequence[dict[str, Any]] = ({},),
    details: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Score methods on problems; a row for each method, variant, problem and replication.

    Parameters
    ----------
    run : Run
        Computes, caches, and reports the methods that cannot run.
    problems : sequence of Problem
        In one replication of a problem, all methods see the same data.
    replications, seed : int
        A longer run extends a shorter one with the same seed.
    methods : iterable of str, optional
        Names in `METHODS`; all by default.
    variants : sequence of dict
        Estimator parameters to compare, which also become columns.
    details : bool
        Keep the column of what each method's probe read.
    **settings
        Estimator parameters, such as ``n_directions``, for each method that has them.
    """
    _check_settings([*settings, *(key for variant in variants for key in variant)], METHODS)
    chosen = {name: _method(name) for name in methods or METHODS}
    runnable = {k: m for k, m in chosen.items() if not m.needs or run.can_run(k, m.needs, m.needs)}
    entrants = [
        Entrant({"method": name, **values}, method.estimator(**values), method.probe)
        for values in (settings | variant for variant in variants)
        for name, method in runnable.items()
    ]
    results = compare(run, entrants, problems, replications, seed)
    results = results.sort_values("replication", kind="stable", ignore_index=True)
    read = results.pop("details") if "details" in results else [None] * len(results)
    if details:
        results["details"] = [found if isinstance(found, dict) else {} for found in read]
    return results


def _method(name: str) -> Method:
    check_choice("A method", name, METHODS)
    return METHODS[name]


def _check_settings(settings: Iterable[str], methods: Iterable[str]) -> None:
    """A method ignores the settings that it lacks, so a misspelt one would go unnoticed."""
    known = {key for name in methods for key in _method(name).build().get_params()}
    for setting in settings:
        if setting not in known:
            hint = "".join(f" Did you mean {k!r}?" for k in get_close_matches(setting, known, 1))
            raise ValueError(f"None of {listing(methods)} has the setting {setting!r}.{hint}")


def sweep(
    run: Run,
    setting: str,
    values: Sequence[Any],
    problems: Sequence[Problem],
    methods: Sequence[str],
    **options: Any,
) -> pd.DataFrame:
    """`evaluate` at each value of an estimator's `setting`, with the mean for scale."""
    _check_settings([setting], methods or METHODS)
    variants = [{setting: value} for value in dict.fromkeys(values)]
    swept = evaluate(run, problems, methods=methods, variants=variants, **options)
    return pd.concat([swept, evaluate(run, problems, methods=["Mean"], **options)])


def available_datasets(run: Run, names: Iterable[str]) -> dict[str, Dataset]:
    """The real data sets that can be had. The others are reported as not run."""
    found = {}
    for name in names:
        try:
            found[name] = load_dataset(name)
        except DatasetUnavailable as error:
            run.not_run(name, str(error))
    run.record(data_checksums={name: data.checksum for name, data in found.items()})
    return found


def splits_of(
    datasets: dict[str, Dataset], *, grouped: Iterable[str] = (), max_rows: int = 0
) -> list[TableSplits]:
    """Random splits of each set, scaled as in the paper, and grouped splits of those named.

    A positive `max_rows` keeps about that many rows, as whole groups of duplicates.
    """
    problems = []
    chosen = [(name, False) for name in datasets] + [(n, True) for n in grouped if n in datasets]
    for name, by_group in chosen:
        data = datasets[name]
        lottery = np.random.default_rng(0).permutation(data.groups.max() + 1)[data.groups]
        rows = np.sort(np.argsort(lottery, kind="stable")[: max_rows or None])
        X, y, groups = data.X.to_numpy()[rows], data.y.to_numpy()[rows], data.groups[rows]
        problems.append(TableSplits(name, X, y, name in Z_SCORED, groups if by_group else None))
    return problems
