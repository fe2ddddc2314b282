"""Simulators by design sizes by seeds, for both methods."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from srfstudy.datasets.functions import FUNCTIONS
from srfstudy.study.run import Run
from srfstudy.study.simulators.ours import surrogate_trial
from srfstudy.study.simulators.problems import reference_totals
from srfstudy.study.tasks import Task

STAND_INS = ["ishigami", "sobol_g"]  # This package's own, for when uqtestfuns is missing.


def benchmark(
    run: Run,
    functions: Sequence[str],
    runs_per_input: Sequence[int],
    seeds: Sequence[int],
    log2_reference_points: int,
) -> pd.DataFrame:
    """A row for each fit, with ``rmse``, ``index_error`` (the worst total's) and ``seconds``.

    ``covered`` counts the true total indices, of ``inputs``, that `Surrogate`'s intervals hold.
    Without uqtestfuns or OpenTURNS, the run says so and scores `Surrogate` alone.
    """
    if not (functions and runs_per_input and seeds):
        raise ValueError("Nothing to evaluate: give functions, runs_per_input and seeds.")
    trials = {"Surrogate": surrogate_trial}
    if not run.can_run("The standard simulators", "uqtestfuns"):
        functions = [name for name in functions if name in FUNCTIONS] or STAND_INS
    if run.can_run("OpenTURNS", "openturns") and not set(functions) <= set(FUNCTIONS):
        from srfstudy.study.simulators.chaos import chaos_trial

        trials["OpenTURNS"] = chaos_trial
    run.record(seeds=list(seeds))
    size = {"log2_points": log2_reference_points}
    references = [
        Task(reference_totals, {"function": f} | size, {"function": f}) for f in functions
    ]
    tasks = []
    for function, runs, seed, method in product(functions, runs_per_input, seeds, trials):
        case = {"function": function, "runs_per_input": runs, "seed": seed}
        if method == "Surrogate" or function not in FUNCTIONS:
            tasks.append(Task(trials[method], case, case | {"method": method}))
    fits = run.compute(tasks).merge(run.compute(references), on="function")

    truths = [np.array(values) for values in fits.pop("reference")]
    totals, lows, highs = (fits.pop(name) for name in ("total", "total_low", "total_high"))
    # An idle input's reference index is zero only up to rounding.
    covered = [
        np.sum((np.subtract(low, 1e-12) <= truth) & (truth - 1e-12 <= high))
        if np.ndim(low)
        else np.nan
        for low, high, truth in zip(lows, highs, truths, strict=True)
    ]
    return fits.assign(
        index_error=[np.abs(truth - own).max() for own, truth in zip(totals, truths, strict=True)],
        inputs=[len(truth) for truth in truths],
        covered=covered,
        widest=[np.max(np.subtract(high, low)) for low, high in zip(lows, highs, strict=True)],
    )
