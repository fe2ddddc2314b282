"""Relu-I and Relu-II: the layers of SRF on fixed ReLU features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.srf.smoothers import Curves, Smoother
from srfstudy.srf.two_layer import TwoLayerRegressor


def _rectify(projections: Matrix) -> Matrix:
    return np.maximum(projections, 0).astype(np.float64, copy=False)


def _fixed_relu(projections: Matrix, y: Vector, bandwidth: float) -> Curves:
    return _rectify


class ReLURegressor(TwoLayerRegressor):
    """Ridge regression on ``max(0, theta . x)``, the paper's equation 2, in one or two layers.

    The parameters are those of `srfstudy.SRFRegressor`, tuned in the same way. As in the paper,
    a feature has no bias term.
    """

    _ignores_origin_and_unit = False

    def __init__(
        self,
        layers: int = 2,
        n_directions: int = 12000,
        *,
        n_blocks: int = 10,
        ridge: float | str = "auto",
        scaling: str | None = "standard",
        stacking: str = "auto",
        random_state: Any = None,
        verbose: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.layers = layers
        self.n_directions = n_directions
        self.n_blocks = n_blocks
        self.ridge = ridge
        self.scaling = scaling
        self.stacking = stacking
        self.random_state = random_state
        self.verbose = verbose
        self.fit_intercept = fit_intercept

    def _feature_rule(self) -> tuple[Smoother, Smoother, Sequence[float]]:
        return _fixed_relu, _fixed_relu, [np.nan]
