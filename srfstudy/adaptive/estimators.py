"""Adaptive SRF: random ridge features whose law is learnt from the data."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.adaptive.base import AdaptiveSRF
from srfstudy.adaptive.calibration import (
    class_scores,
    fit_sharpness,
    residual_scores,
    score_quantile,
)
from srfstudy.adaptive.expectation import NORMAL_NODES, Bands
from srfstudy.adaptive.plot import plot_directions
from srfstudy.adaptive.warping import plateau_sides, spread, target_limits

BAND_ROWS = 20_000


class AdaptiveSRFRegressor(RegressorMixin, AdaptiveSRF):
    """Regression on random ridge features that are steered towards the signal. Needs no tuning.

    The features' law is learnt on at most 1,500 rows, in seconds; beyond 3,000 rows the time is
    linear in their number. Inputs are clipped far outside the training range, and predictions
    stay within three ranges of the targets seen.

    Parameters
    ----------
    random_state : int, RandomState or None, default=None
        Seeds the batches and the directions.
    max_directions : int, default=4096
        The most directions to draw. Beyond 3,000 rows a quarter of them are drawn.
    without : tuple of str, default=()
        Ingredients to leave out, for ablations: ``"relevance"``, ``"directions"``,
        ``"pairs"``, ``"pruning"``, ``"principal_axes"``, ``"rough"``, ``"axis"``, ``"warp"``,
        ``"link"``, ``"plateaus"`` and ``"leverage"``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        The inputs that were kept. Predictions do not depend on the others.
    feature_importances_ : ndarray of shape (n_features,)
        Each input's share of the fit's squared slopes; exactly 0 outside `support_`.
    directions_ : ndarray of shape (n_leading, n_features)
        Up to ten orthonormal directions, in the standardised and warped inputs, along which the
        fit varies most.
    direction_importances_ : ndarray of shape (n_leading,)
        Their shares of the squared slopes.
    n_rounds_, n_directions_ : int
        The rounds of steering that were taken, and the random directions that were drawn.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, noise=0.5, random_state=0)
    >>> model = AdaptiveSRFRegressor(random_state=0).fit(X[:200], y[:200])
    >>> model.support_.nonzero()[0].tolist(), model.score(X[200:], y[200:]) > 0.97
    ([0, 1, 2, 3, 4], True)
    """

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to inputs X, shape (n_samples, n_features), and the numeric target y."""
        self._validate_params()
        inputs, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        target = target.astype(np.float64)
        self._level = target.mean() if np.ptp(target) > 0 else target[0]
        self._unit = float(spread(target))
        standard = self._standardise(target)
        sides = plateau_sides(standard) * ("plateaus" not in self.without)
        self._limits = target_limits(target, sides)
        (held_out,) = self._fit_responses(inputs, [(standard, sides)])
        self._scores = residual_scores(self._responses[0].link.to_latent(standard), sides, held_out)
        known = np.flatnonzero(np.isfinite(held_out[0]))
        rows = known[:: 1 + len(known) // BAND_ROWS]
        quantiles = self._quantiles(held_out[:, rows], NORMAL_NODES)
        self._bands = Bands.fit(self._standardise(quantiles), standard[rows])
        return self

    @one_blas_thread()
    def predict(self, X: ArrayLike) -> Vector:
        """The expected target, shape (n_samples,); the mean of y if no input was kept."""
        inputs = self._checked(X)
        if not self.support_.any():
            return np.full(len(inputs), self._level)
        batches = self._batched_quantiles(inputs, NORMAL_NODES)
        means = np.concatenate([self._bands.mean(self._standardise(batch)) for batch in batches])
        return np.clip(self._level + self._unit * means, *self._limits)

    @one_blas_thread()
    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Matrix:
        """Lower and upper bounds that hold a new target with probability `coverage`.

        The width follows the ridge's uncertainty at each row, times a quantile of the
        standardised residuals of rows that the ridge did not see. Shape (n_samples, 2).
        """
        inputs = self._checked(X)
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie strictly between 0 and 1, not {coverage!r}.")
        reach = self._responses[0].optimism * score_quantile(self._scores, coverage)
        return np.vstack(list(self._batched_quantiles(inputs, np.array([-reach, reach]))))

    def plot_directions(self, X: ArrayLike, y: ArrayLike, n_directions: int = 3) -> Any:
        """A matplotlib figure of the targets and the fit along each leading direction."""
        positions = self.project(X)[:, :n_directions]
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(self.support_))])
        return plot_directions(
            positions, np.asarray(y), self.predict(X),
            self.directions_, self.direction_importances_, list(names),
        )  # fmt: skip

    def _standardise(self, targets: Matrix) -> Matrix:
        return (targets - self._level) / self._unit

    def _batched_quantiles(self, X: Matrix, deviations: Vector) -> Iterator[Matrix]:
        return (self._quantiles(moments, deviations) for moments in self._responses[0].batches(X))

    def _quantiles(self, moments: Matrix, deviations: Vector) -> Matrix:
        means, variances = moments[:, :, None]
        standard = self._responses[0].link.to_target(means + np.sqrt(variances) * deviations)
        return np.clip(self._level + self._unit * standard, *self._limits)


class AdaptiveSRFClassifier(ClassifierMixin, AdaptiveSRF):
    """Adaptive SRF for classes: a label says on which side of zero a latent response lies.

    Two classes need one response; more need one each, and as many times the time. The
    parameters and attributes are those of `AdaptiveSRFRegressor`, with `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AdaptiveSRFClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to inputs X, shape (n_samples, n_features), and the labels y."""
        self._validate_params()
        inputs, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}; at least 2 are needed.")
        fitted = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        bounds = np.zeros(len(codes))
        held_out = self._fit_responses(
            inputs, [(bounds, np.where(codes == code, 1.0, -1.0)) for code in fitted]
        )
        self._sharpness = fit_sharpness(class_scores(held_out), codes)
        return self

    @one_blas_thread()
    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Probabilities, calibrated on rows the ridges did not see; a column for each class."""
        inputs = self._checked(X)
        moments = [np.hstack(list(response.batches(inputs))) for response in self._responses]
        return softmax(self._sharpness * class_scores(moments), axis=1)

    def predict(self, X: ArrayLike) -> Vector:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]
