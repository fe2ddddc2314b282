"""Adaptive SRF for classes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.threads import one_blas_thread
from srfstudy.adaptive.base import AdaptiveSRF, Task
from srfstudy.adaptive.likelihoods import Indicators, Probit
from srfstudy.adaptive.probabilities import Probabilities
from srfstudy.adaptive.sites import Observations


class AdaptiveSRFClassifier(ClassifierMixin, AdaptiveSRF):
    """Adaptive SRF for classes, with calibrated probabilities. Needs no tuning.

    The parameters and attributes are those of `AdaptiveSRFRegressor`, without `loss`, `bounds`
    and `held_out_predictions_`, and with `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AdaptiveSRFClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    @one_blas_thread()
    def predict_proba(self, X: Any) -> Matrix:
        """Probabilities, calibrated on held-out rows; a column for each class."""
        return np.vstack([self._target(rows) for _, rows in self._batches(X)])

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

    def _task(self, seen: Observations) -> Task:
        seen = replace(seen, weights=seen.weights / seen.weights.mean())
        shares = np.bincount(seen.y, seen.weights) / len(seen.y)
        likelihoods = Probit(seen, shares), Indicators(seen, shares)
        return likelihoods, partial(Probabilities.of, *likelihoods)
