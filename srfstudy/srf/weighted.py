"""Weighted SRF: the paper's method on directions that the slides' weighting draws."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from srfstudy._numerics.arguments import check_choice, check_count
from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.folds import held_out_masks
from srfstudy.srf.binned import local_linear
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.regressor import SRFRegressor
from srfstudy.srf.smoothers import Smoother, continued
from srfstudy.srf.tuning import tuning_rows
from srfstudy.srf.weighting import weighting_rounds


class WeightedSRFRegressor(SRFRegressor):
    """SRF on sparse directions, which hold each input as often as the fit is sensitive to it.

    This is our join of the two sources. A direction holds input i with probability rho_i, as in
    "Weighting Inputs by Sensitivity in Random Feature Expansions". Rounds of a small SRF-I, on four
    fifths of the rows, set rho from their own total Sobol' indices. The round with the least error
    on the other rows gives the law of the directions, and the paper's dense law is among them.

    It has the methods and attributes of `SRFRegressor`.

    Parameters
    ----------
    layers, n_directions, n_blocks, smoother, bandwidth, ridge, scaling, random_state
        As in `SRFRegressor`. The rounds always use the kernel smoother, and tune it themselves.
    stacking, verbose, fit_intercept
        As in `SRFRegressor`.
    n_rounds : int, default=5
        The rounds after the dense one. With 0, the directions are dense.
    extrapolation : {"linear", "constant"}, default="linear"
        Beyond the training range a ridge function goes on as a line, or keeps its last value as
        in `SRFRegressor`. Inputs that are far outside their range are clipped first.

    Attributes
    ----------
    input_weights_ : ndarray of shape (n_features,)
        The weights rho that drew `directions_`. All ones are the dense law.
    round_weights_ : ndarray of shape (n_rounds + 1, n_features)
        Each round's weights. Round 0 is dense, and round 1 is sparse with equal weights.
    round_errors_ : ndarray of shape (n_rounds + 1,)
        Each round's mean squared error on the held-out rows. Those rows also chose its bandwidth
        and ridge, so it ranks the rounds and is no estimate of the final error.
    best_round_ : int
        The round whose weights were used.

    Examples
    --------
    >>> from srfstudy.datasets import simulate
    >>> X, y = simulate("c", 400, n_inputs=100, random_state=0)
    >>> model = WeightedSRFRegressor(n_directions=1000, random_state=0).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.95
    True
    """

    magnifies_rounding = True  # Close rounds can change places.

    def __init__(
        self,
        layers: int = 2,
        n_directions: int = 12000,
        n_blocks: int = 10,
        smoother: str = "kernel",
        bandwidth: float | str = "auto",
        ridge: float | str = "auto",
        scaling: str | None = "standard",
        random_state: Any = None,
        *,
        stacking: str = "auto",
        verbose: bool = False,
        fit_intercept: bool = True,
        n_rounds: int = 5,
        extrapolation: str = "linear",
    ) -> None:
        super().__init__(
            layers, n_directions, n_blocks, smoother, bandwidth, ridge, scaling, random_state,
            stacking=stacking, verbose=verbose, fit_intercept=fit_intercept,
        )  # fmt: skip
        self.n_rounds = n_rounds
        self.extrapolation = extrapolation

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_count("n_rounds", self.n_rounds, least=0)
        check_choice("extrapolation", self.extrapolation, ["linear", "constant"])

    def _directions(self, X: Matrix, y: Vector, rng: np.random.Generator) -> Matrix:
        rows = tuning_rows(len(y), rng)
        X, y = X[rows], y[rows] - y[rows].mean()
        out = held_out_masks(X, y, rng)[0]
        self.round_weights_, self.round_errors_ = weighting_rounds(
            X, y, out, self._extended(local_linear), self.n_rounds, rng
        )
        self.best_round_ = int(np.argmin(self.round_errors_))
        self.input_weights_ = self.round_weights_[self.best_round_]
        return draw_directions(self.n_directions, X.shape[1], rng, self.input_weights_)

    def _feature_rule(self) -> tuple[Smoother, Smoother, Sequence[float]]:
        final, tuning, bandwidths = super()._feature_rule()
        return self._extended(final), self._extended(tuning), bandwidths

    def _extended(self, smoother: Smoother) -> Smoother:
        return partial(continued, smoother) if self.extrapolation == "linear" else smoother
