"""Choose between adaptive SRF and weighted features on held-out runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFRegressor
from srfstudy.sensitivity import SensitivityRFERegressor


@dataclass(frozen=True)
class Ensemble:
    """The fitted members, their weights, and the root mean square error at new points."""

    members: dict[str, Any]
    weights: dict[str, float]
    error: float

    def predict(self, X: Matrix) -> Vector:
        """The weighted mean of the members."""
        parts = (w * self.members[name].predict(X) for name, w in self.weights.items() if w)
        return sum(parts, np.zeros(len(X)))

    def interval(self, X: Matrix, coverage: float) -> Matrix:
        """Lower and upper bounds, shape (n_rows, 2)."""
        adaptive = self.members["adaptive SRF"]
        return (
            adaptive.predict_interval(X, coverage)
            + (self.predict(X) - adaptive.predict(X))[:, None]
        )


def fit_ensemble(X: Matrix, y: Vector, units: Vector, new: Matrix, seed: int) -> Ensemble:
    """Fit to the runs; `units` are held out whole, and `new` are draws of the inputs."""
    members: dict[str, Any] = {
        "adaptive SRF": AdaptiveSRFRegressor(random_state=seed),
        "weighted features": SensitivityRFERegressor(random_state=seed),
    }
    held = np.random.default_rng(seed).permutation(units.max() + 1)[units] % 5 == 0
    errors = {
        name: np.sqrt(np.mean((model.fit(X[~held], y[~held]).predict(X[held]) - y[held]) ** 2))
        for name, model in members.items()
    }
    best = min(errors, key=errors.__getitem__)
    fitted = {name: model.fit(X, y) for name, model in members.items()}
    return Ensemble(fitted, {name: float(name == best) for name in members}, float(errors[best]))
