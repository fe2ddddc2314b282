"""Adaptive SRF for quantities and counts."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import StrOptions

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.targets import numeric_target
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.adaptive.base import AdaptiveSRF, Table
from srfstudy.adaptive.counts import Rate
from srfstudy.adaptive.errors import Rows
from srfstudy.adaptive.likelihoods import Poisson
from srfstudy.adaptive.plot import plot_directions
from srfstudy.adaptive.process import Fit
from srfstudy.adaptive.quantities import Quantity, Units
from srfstudy.adaptive.sites import checked_weights


class AdaptiveSRFRegressor(RegressorMixin, AdaptiveSRF):
    """Regression on a table as it comes, with calibrated intervals. Needs no tuning.

    Two Gaussian processes, each the limit of a family of random ridge features, learn their
    kernels from the data and are joined by their held-out errors. Beyond `max_directions`
    distinct rows the time is linear in their number.

    Parameters
    ----------
    random_state : int, RandomState or None, default=None
        Seeds the search's batches and starting directions.
    max_directions : int, default=4096
        The most basis functions. With no more distinct rows than this, the solve is exact.
    without : tuple of str, default=()
        Names from ``srfstudy.adaptive.INGREDIENTS`` to leave out. Without ``"limits"``,
        predictions may cross zero and plateaus that the training targets never crossed.
    verbose : bool, default=False
        Show a progress bar.
    loss : {"squared_error", "poisson"}, default="squared_error"
        With ``"poisson"``, y is a count, or a rate whose exposure is `sample_weight`. The counts
        may be overdispersed.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns of labels that look numeric: by their dtype, or as names, positions or a
        mask. Text is labels in any case.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        The columns that were kept. Predictions at new sites do not depend on the others.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fit's squared mean slopes; exactly 0 outside `support_`.
    directions_ : ndarray of shape (n_leading, n_features)
        Up to ten orthonormal directions, in the standardised and warped numeric columns, along
        which the smooth process varies most.
    direction_importances_ : ndarray of shape (n_leading,)
        Their shares of its squared slopes.
    held_out_predictions_ : ndarray of shape (n_samples,)
        Each training row's prediction with its site or group left out; NaN at zero weight. They
        flatter the fit a little, since the hyperparameters saw every row.
    n_rounds_, n_directions_ : int
        The rounds of the search, and the number of basis functions.

    References
    ----------
    "Supervised Random Feature Regression via Projection Pursuit", and "Weighting Inputs by
    Sensitivity in Random Feature Expansions". ``docs/adaptive.md`` gives the model.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, noise=0.5, random_state=0)
    >>> model = AdaptiveSRFRegressor(random_state=0).fit(X[:200], y[:200])
    >>> model.support_.nonzero()[0].tolist(), model.score(X[200:], y[200:]) > 0.97
    ([0, 1, 2, 3, 4], True)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **AdaptiveSRF._parameter_constraints,
        "loss": [StrOptions({"squared_error", "poisson"})],
    }
    _target: Quantity | Rate

    def __init__(
        self,
        random_state: Any = None,
        *,
        max_directions: int = 4096,
        without: Sequence[str] = (),
        verbose: bool = False,
        loss: str = "squared_error",
        categorical_features: Any = "from_dtype",
    ) -> None:
        super().__init__(
            random_state,
            max_directions=max_directions,
            without=without,
            verbose=verbose,
            categorical_features=categorical_features,
        )
        self.loss = loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to a table and its numeric target.

        Parameters
        ----------
        X : array, or pandas or polars frame, of shape (n_samples, n_features)
            Numbers, labels, booleans, dates and durations, with gaps.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            The inverse of each row's noise variance, up to a factor; or its exposure.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label share a random effect. Predictions are then for a new group.
        """
        table = self._gather(X, y, sample_weight, groups, numeric_target)
        fits = self._fit_rate(table) if self.loss == "poisson" else self._fit_quantity(table)
        held_out = self._target.means([fit.moments for fit in fits])
        self.held_out_predictions_ = np.append(held_out, np.nan)[table.row_sites]
        self._summarise(table, self._target.stack.weights, self._target.stack.trust)
        return self

    @one_blas_thread()
    def predict(self, X: Any) -> Vector:
        """The expected target, shape (n_samples,)."""
        batches = self._batches(X)
        known, means = self._encoding.known_sites, self._target.means
        return np.concatenate([means(self._latent(rows), known(rows) >= 0) for _, rows in batches])

    @one_blas_thread()
    def predict_quantiles(
        self, X: Any, quantiles: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Matrix:
        """Quantiles of a new target, which never cross; shape (n_samples, n_quantiles).

        Parameters
        ----------
        X : array or frame
        quantiles : array-like of shape (n_quantiles,)
            Levels strictly between 0 and 1.
        sample_weight : array-like of shape (n_samples,), optional
            The new rows' weights or exposures. By default, those of a usual training row.
        """
        batches, levels = self._batches(X), np.array(quantiles, dtype=float, ndmin=1)
        if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"quantiles must lie strictly between 0 and 1, not {quantiles!r}.")
        weights = None
        if sample_weight is not None:
            weights = checked_weights(sample_weight, len(X))
            if not weights.all():
                raise ValueError("sample_weight must be positive for a row to have quantiles.")
        if self.max_directions > self.n_directions_ < self.support_.sum():
            warnings.warn(
                f"The fit uses {self.support_.sum():,} columns and only {self.n_directions_:,} "
                "distinct rows, so its intervals may be too narrow. Check them on held-out rows.",
                stacklevel=3,
            )
        encoding, parts = self._encoding, []
        for part, rows in batches:
            hidden = encoding.excess(rows) @ self._steepness
            described = Rows(
                self._latent(rows),
                encoding(rows),
                None if weights is None else weights[part],
                encoding.known_sites(rows) >= 0,
                np.minimum(hidden, 1e50) ** 2,
            )
            parts.append(self._target.quantiles(described, levels))
        return np.vstack(parts)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, sample_weight: ArrayLike | None = None
    ) -> Matrix:
        """Central bounds that hold a new target with probability `coverage`; two columns."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie strictly between 0 and 1, not {coverage!r}.")
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2], sample_weight)

    def plot_directions(self, X: Any, y: ArrayLike, n_directions: int = 3) -> Any:
        """A matplotlib figure of the targets and the fit along each leading direction."""
        positions = self.project(X)[:, :n_directions]
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(self.support_))])
        return plot_directions(
            positions, np.asarray(y), self.predict(X),
            self.directions_, self.direction_importances_, list(names),
        )  # fmt: skip

    def _fit_quantity(self, table: Table) -> list[Fit]:
        without = frozenset(self.without)
        units, likelihoods = Units.of(table.observations, without)
        fits = self._fit_processes(table, *likelihoods, with_variances=True)
        uneven = "uneven_noise" not in without
        self._target = Quantity.of(units, fits, table.training, uneven=uneven)
        return fits

    def _fit_rate(self, table: Table) -> list[Fit]:
        seen = table.observations
        counts = seen.y * seen.weights
        if (seen.y < 0).any():
            raise ValueError(f"loss='poisson' needs counts, and y is negative: {seen.y.min():g}.")
        if not counts.any():
            raise ValueError("loss='poisson' needs at least one event, and y is zero throughout.")
        if np.median(np.abs(counts - counts.round())[counts > 0]) > 0.1:
            warnings.warn(
                "y times sample_weight is not a whole number. With loss='poisson', y is a count, "
                "or a rate whose exposure is sample_weight; otherwise the intervals are wrong.",
                stacklevel=4,
            )
        likelihood = Poisson(seen, counts.sum() / seen.weights.sum())
        fits = self._fit_processes(table, likelihood, likelihood, with_variances=True)
        self._target = Rate.of(fits, table.training.groups, table.usual_weight)
        return fits

    def _latent(self, rows: Matrix) -> list[Matrix]:
        return [self._moments(process, rows)[..., 0] for process in self._processes]
