"""Supervised random features: SRF-I and SRF-II."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfstudy._numerics.arguments import check_choice, check_number
from srfstudy._numerics.arrays import Matrix
from srfstudy.srf.smoothers import SMOOTHERS, Smoother, uncentred
from srfstudy.srf.tuning import BANDWIDTHS
from srfstudy.srf.two_layer import TwoLayerRegressor


class SRFRegressor(TwoLayerRegressor):
    """Regression on ridge functions that are learnt along random directions.

    A fit costs O(n N min(n, N / K)) for n rows, N directions and K blocks. The method is that of
    "Supervised Random Feature Regression via Projection Pursuit". In more than a few dozen
    independent inputs it finds little but a linear trend; use `WeightedSRFRegressor` there.

    Parameters
    ----------
    layers : {1, 2}, default=2
        1 is SRF-I, one ridge regression on all features. 2 is SRF-II, a ridge regression in each
        block and a projection-pursuit term over their predictions.
    n_directions : int or "auto", default=12000
        The number of directions, N. The default is the paper's. ``"auto"`` is ours: it takes
        blocks of 1,200 directions, at most `n_blocks` of them, until the held-out squared error is
        within 2% of what infinitely many would give.
    n_blocks : int, default=10
        The number of blocks in SRF-II, K. At most 1,000 with ``n_directions="auto"``.
    smoother : {"kernel", "kernel_cv", "knn", "statsmodels"}, default="kernel"
        Binned Gaussian local-linear regression, nearest neighbours, or a slow loop over
        statsmodels' ``KernelReg``. Each holds its last value beyond the training range.
        ``"kernel_cv"`` is the first with a bandwidth for each direction, chosen by leave-one-out
        from half to 16 times `bandwidth`.
    bandwidth : float or "auto", default="auto"
        In standard deviations of the projection, at least 0.01. ``"knn"`` averages as many rows
        as a window of that width holds at the centre of a Gaussian projection.
    ridge : float or "auto", default="auto"
        The penalty is ``N * ridge / p * |alpha|^2`` beside the mean squared error, so `ridge` is
        in squared units of y. ``"auto"`` settings are chosen on rows the smoothers did not see.
    scaling : {"standard", "minmax", "none"} or None, default="standard"
        How the columns are scaled, which decides which directions are likely. Far outliers are
        clipped first.
    random_state : int, RandomState or None, default=None
        Seeds the directions and the folds.
    stacking : {"auto", "cross_fitted", "in_sample"}, default="auto"
        The block predictions that train the second layer: of held-out rows, or of the training
        rows as in the paper. If `bandwidth` or `ridge` is ``"auto"``, ``"auto"`` reuses the
        search's held-out predictions. Beyond 1,200 directions those are of the leading blocks
        alone, so it learns the link and leaves beta equal. Otherwise it is ``"in_sample"``.
    verbose : bool, default=False
        Show a progress bar.
    fit_intercept : bool, default=True
        Give each ridge regression a free intercept, so that a large `ridge` predicts the mean.
        False is the paper's equation 5 as printed, where it predicts zero.

    Attributes
    ----------
    n_directions_ : int
        The number of directions that the model holds.
    directions_ : ndarray of shape (n_directions, n_features)
        The directions theta, on the scaled inputs.
    weights_ : ndarray of shape (n_directions,)
        The ridge coefficients alpha.
    block_weights_ : ndarray of shape (n_blocks,)
        The unit-norm weights beta; a single 1 in SRF-I.
    direction_blocks_ : ndarray of shape (n_directions,)
        Each direction's block.
    bandwidth_, ridge_ : float
        The settings used.
    search_ : Search or None
        The ``bandwidths`` and ``ridges`` tried, with their held-out ``errors``. The bandwidths
        race, and one that dropped out has NaN there; ``fold_errors`` has each fold's errors.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, n_features=5, random_state=0)
    >>> model = SRFRegressor(n_directions=1000, random_state=0).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.9
    True
    """

    _ignores_origin_and_unit = True

    def __init__(
        self,
        layers: int = 2,
        n_directions: int | str = 12000,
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
    ) -> None:
        self.layers = layers
        self.n_directions = n_directions
        self.n_blocks = n_blocks
        self.smoother = smoother
        self.bandwidth = bandwidth
        self.ridge = ridge
        self.scaling = scaling
        self.random_state = random_state
        self.stacking = stacking
        self.verbose = verbose
        self.fit_intercept = fit_intercept

    def projections(self, X: ArrayLike) -> Matrix:
        """Project the scaled rows on each direction.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            The values ``theta . x``.
        """
        inputs = self._checked(X)
        return self._scale(inputs) @ self.directions_.T

    def ridge_functions(self, X: ArrayLike) -> Matrix:
        """Compute the features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            Each direction's curve at each row, plus the mean of y.
        """
        inputs = self._checked(X)
        scaled = self._scale(inputs)
        return self._level + np.vstack([block.features(scaled) for block in self._blocks]).T

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("smoother", self.smoother, SMOOTHERS)
        if self.bandwidth != "auto":
            check_number("bandwidth", self.bandwidth, least=0.01)

    def _feature_rule(self) -> tuple[Smoother, Smoother, Sequence[float]]:
        # The binned smoother computes what KernelReg does, so it can tune for it.
        stand_in = "kernel" if self.smoother == "statsmodels" else self.smoother
        bandwidths = BANDWIDTHS if isinstance(self.bandwidth, str) else [float(self.bandwidth)]
        final = self._adapted(SMOOTHERS[self.smoother])
        tuning = self._adapted(SMOOTHERS[stand_in])
        return final, tuning, bandwidths

    def _adapted(self, smoother: Smoother) -> Smoother:
        """The smoother under this model's intercept."""
        return smoother if self.fit_intercept else partial(uncentred, smoother)
