"""One fit of `Surrogate` to a test simulator."""

import time
import warnings
from typing import Any

from srfstudy.study.simulators.problems import load
from srfstudy.surrogate import Surrogate


def surrogate_trial(function: str, runs_per_input: int, seed: int) -> dict[str, Any]:
    """Its true and claimed errors, its total indices, and the time of the fit and the indices."""
    simulator = load(function)
    X, y = simulator.design(runs_per_input, seed)
    start = time.thread_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = Surrogate(simulator.marginals, random_state=seed).fit(X, y)
        indices = model.sensitivity()
    return {
        "n": len(X),
        "seconds": time.thread_time() - start,
        "rmse": simulator.relative_error(model.predict),
        "claimed_rmse": model.relative_error_,
        "warned": any(issubclass(each.category, UserWarning) for each in caught),
        **{name: indices[name].tolist() for name in ("total", "total_low", "total_high")},
        **model.weights_,
    }
