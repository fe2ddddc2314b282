"""Adaptive SRF for classes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.adaptive.base import AdaptiveSRF
from srfstudy.adaptive.likelihoods import Indicators, Probit
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.stacking import minimum

LOGITS_PER_PROBIT = 1.7  # The logistic curve's heavier tails forgive a confident mistake.
SOFTNESS, FLOOR = 0.05, 0.003  # Of the positive part of a predicted indicator.


class AdaptiveSRFClassifier(ClassifierMixin, AdaptiveSRF):
    """Adaptive SRF for classes, with calibrated probabilities. Needs no tuning.

    The parameters and attributes are those of `AdaptiveSRFRegressor`, without `loss` and
    `held_out_predictions_`, and with `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AdaptiveSRFClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to a table X and the labels y; the rest is as in `AdaptiveSRFRegressor.fit`."""
        table = self._gather(X, y, sample_weight, groups, self._encode)
        seen = table.observations
        seen = replace(seen, weights=seen.weights / seen.weights.mean())
        shares = np.bincount(seen.y, seen.weights) / len(seen.y)
        probit, indicators = Probit(seen, shares), Indicators(seen, shares)
        fits = self._fit_processes(table, probit, indicators, with_variances=True)
        self._levels, self._shares, self._unit = probit.levels, shares, indicators.unit

        held_out = [fit.held_out + np.reshape([0, fit.process.effects], (2, 1, 1)) for fit in fits]
        counts = np.column_stack([seen.sums(seen.y == code) for code in range(len(shares))])
        counts /= np.maximum(seen.counts, 1)[:, None]
        self._calibrate(held_out, counts)
        self._summarise(table, self._weights)
        return self

    @one_blas_thread()
    def predict_proba(self, X: Any) -> Matrix:
        """Probabilities, calibrated on held-out rows; a column for each class."""
        batches = self._batches(X)
        moments = ([self._moments(p, rows) for p in self._processes] for _, rows in batches)
        return np.vstack([softmax(self._mix(self._logs(each)), axis=1) for each in moments])

    def predict(self, X: Any) -> Vector:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def _encode(self, labels: Vector) -> Vector:
        if pd.isna(labels).any():
            raise ValueError("y contains a missing label (None or NaN). Drop those rows.")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}; at least 2 are needed.")
        return codes

    def _logs(self, moments: list[Matrix]) -> Matrix:
        means, variances = moments[0]
        w = SETTINGS.probit_width
        margins = (means + w * self._levels) / np.sqrt(variances + w**2)
        margins = np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins
        logs = [log_softmax(log_expit(LOGITS_PER_PROBIT * margins), axis=1)]
        if len(moments) > 1:
            logs.append(self._from_indicators(self._curve, moments[1][0]))
        return np.array(logs)

    def _from_indicators(self, t: Vector, means: Matrix) -> Matrix:
        means = np.hstack([-means, means]) if means.shape[1] == 1 else means
        p = self._shares + self._unit * means
        return log_softmax(
            t[0] * p + t[1] * np.log(SOFTNESS * np.logaddexp(0, p / SOFTNESS) + FLOOR) + t[2:],
            axis=1,
        )

    def _mix(self, logs: Matrix) -> Matrix:
        return self._sharpness * np.tensordot(self._weights, logs, 1)

    def _calibrate(self, held_out: list[Matrix], counts: Matrix) -> None:
        k = counts.shape[1]
        if len(held_out) > 1:
            self._curve = minimum(
                lambda t: (
                    -(counts * self._from_indicators(t, held_out[1][0])).sum()
                    + ((t[0] - 2) / 3) ** 2 / 2
                    + ((t[1] - 0.5) / 0.5) ** 2 / 2
                    + t[2:] @ t[2:] / 2
                ),
                np.r_[2, 0.5, np.zeros(k)],
            )
        logs = self._logs(held_out)

        def loss(t: Vector) -> float:
            self._sharpness, self._weights = np.exp(t[0]), softmax(t[1:])
            misfit = (t[0] / SETTINGS.sharpness_deviation) ** 2 / 2 - (
                counts * log_softmax(self._mix(logs), axis=1)
            ).sum()
            return misfit / SETTINGS.class_temper + t[1:] @ t[1:] / 2

        loss(minimum(loss, np.zeros(1 + len(logs))))
