"""The test simulators, their designs, and their reference indices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.datasets.functions import FUNCTIONS

SIXTEEN = (
    "Borehole", "Flood", "DampedOscillator", "Sulfur", "CantileverBeam2D", "UndampedOscillator",
    "RSSpeedReducerShaft", "OTLCircuit", "Piston", "WingWeight", "Ishigami", "RobotArm",
    "Friedman6D", "Welch20D", "SobolG", "BratleyD",
)  # fmt: skip
OF_ANY_DIMENSION = {"SobolG": 8, "BratleyD": 8}
MOST_RUNS, TEST_POINTS = 500, 5000


@dataclass(frozen=True)
class Simulator:
    """A function of independent inputs, whose `marginals` are uqtestfuns' or scipy's."""

    evaluate: Callable[[Matrix], Vector]
    marginals: list[Any]

    def inputs(self, uniform: Matrix) -> Matrix:
        """Points of the unit cube, through the inverse CDFs."""
        pairs = zip(self.marginals, uniform.T, strict=True)
        return np.column_stack([(getattr(m, "icdf", None) or m.ppf)(u) for m, u in pairs])

    def design(self, runs_per_input: int, seed: int) -> tuple[Matrix, Vector]:
        """Random runs and their outputs."""
        d = len(self.marginals)
        n = min(runs_per_input * d, MOST_RUNS)
        X = self.inputs(np.random.default_rng([seed, n]).random((n, d)))
        return X, self.evaluate(X)

    def relative_error(self, predict: Callable[[Matrix], Vector]) -> float:
        """The RMSE at new points, over their standard deviation."""
        X = self.inputs(np.random.default_rng(2026).random((TEST_POINTS, len(self.marginals))))
        y = self.evaluate(X)
        return float(np.sqrt(np.mean((predict(X) - y) ** 2)) / y.std())

    def totals(self, log2_points: int) -> list[float]:
        """Total indices by Jansen's estimator on the simulator itself."""
        d = len(self.marginals)
        points = stats.qmc.Sobol(2 * d, seed=0).random_base2(log2_points) + 2.0**-31
        a, b = self.inputs(points[:, :d]), self.inputs(points[:, d:])
        at_a = self.evaluate(a)
        steps = (at_a - self.evaluate(np.where(np.arange(d) == i, b, a)) for i in range(d))
        variance = np.var([at_a, self.evaluate(b)])
        return [np.mean(step**2) / 2 / variance for step in steps]


def load(function: str) -> Simulator:
    """One of this package's `FUNCTIONS`, or of uqtestfuns'."""
    if function in FUNCTIONS:
        own = FUNCTIONS[function]
        return Simulator(own.evaluate, [stats.uniform(own.low, own.high - own.low)] * own.n_inputs)
    import uqtestfuns

    if not callable(kind := getattr(uqtestfuns, function, None)):
        raise ValueError(f"{function!r} is neither in uqtestfuns nor among {list(FUNCTIONS)}.")
    size = OF_ANY_DIMENSION.get(function)
    theirs = kind(input_dimension=size) if size else kind()
    return Simulator(theirs, list(theirs.prob_input.marginals))
