"""The methods compared on a user's table, behind one interface for quantities and classes."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.sensitivity.regressor import SensitivityRFERegressor
from srfstudy.srf.regressor import SRFRegressor

ADAPTIVE = "Adaptive SRF"
SURROGATE = "Sensitivity RFE"
MEAN = "Mean"


def regressors(seed: int, *, sensitivity: bool = False) -> dict[str, BaseEstimator]:
    """The methods for a quantity. The surrogate behind the Sobol' indices is scored with them."""
    surrogate = {SURROGATE: SensitivityRFERegressor(random_state=seed)} if sensitivity else {}
    return {
        ADAPTIVE: AdaptiveSRFRegressor(random_state=seed),
        "SRF-II": SRFRegressor(random_state=seed),
        **surrogate,
        "Random Forest": RandomForestRegressor(random_state=seed),
        "Linear": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 6, 25))),
        MEAN: DummyRegressor(),
    }


def classifiers(seed: int) -> dict[str, BaseEstimator]:
    """The methods for classes. The mean of class indicators is the classes' shares."""
    logistic = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": np.logspace(-3, 3, 7)},
        scoring=_negative_brier_score,
        cv=KFold(3, shuffle=True, random_state=seed),
    )
    return {
        ADAPTIVE: AdaptiveSRFClassifier(random_state=seed),
        "SRF-II": IndicatorSRF(random_state=seed),
        "Random Forest": RandomForestClassifier(random_state=seed),
        "Linear": make_pipeline(StandardScaler(), logistic),
        MEAN: DummyClassifier(),
    }


@dataclass(frozen=True)
class Target:
    """A quantity, or codes of `classes`.

    Both are scored by squared distance from `truth`: the squared error, or the Brier score.
    """

    values: Vector
    classes: tuple[str, ...] = ()

    @property
    def truth(self) -> Matrix:
        """One column for a quantity; an indicator column for each class."""
        return np.eye(len(self.classes))[self.values] if self.classes else self.values[:, None]

    def __getitem__(self, rows: Vector) -> "Target":
        return Target(self.values[rows], self.classes)

    def fit(self, estimator: BaseEstimator, X: Matrix) -> BaseEstimator:
        """A fitted copy. A grouped fold may leave one class to train on, which few accept."""
        is_single_class = self.classes and len(np.unique(self.values)) == 1
        return (DummyClassifier() if is_single_class else clone(estimator)).fit(X, self.values)

    def predict(self, model: BaseEstimator, X: Matrix) -> Matrix:
        """Predictions shaped like `truth`; a class that the model never saw has probability 0."""
        if not is_classifier(model):
            return model.predict(X)[:, None]
        probabilities = np.zeros((len(X), len(self.classes)))
        probabilities[:, model.classes_] = model.predict_proba(X)
        return probabilities

    def losses(self, predictions: Matrix) -> Vector:
        """Each row's loss."""
        return ((predictions - self.truth) ** 2).sum(axis=-1)


def _negative_brier_score(model: BaseEstimator, X: Matrix, y: Vector) -> float:
    # scikit-learn's scorer fails when a fold lacks a rare class.
    truth = y[:, None] == model.classes_
    losses = ((model.predict_proba(X) - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)
    return -float(losses.mean())


class IndicatorSRF(ClassifierMixin, BaseEstimator):
    """SRF-II, which is a regressor, on each class's indicator; clipped and normalised.

    The classes share the directions, so that the cost does not grow with their number.
    """

    def __init__(self, n_directions: int = 12000, random_state: int | None = None) -> None:
        self.n_directions = n_directions
        self.random_state = random_state

    def fit(self, X: Matrix, y: Vector) -> "IndicatorSRF":
        """Fit one regressor for each class, or one for two classes."""
        self.classes_ = np.unique(y)
        fitted = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        srf = SRFRegressor(
            n_directions=self.n_directions // len(fitted), random_state=self.random_state
        )
        self.regressors_ = [clone(srf).fit(X, (y == label).astype(float)) for label in fitted]
        return self

    def predict_proba(self, X: Matrix) -> Matrix:
        """Class probabilities, shape (n_samples, n_classes)."""
        scores = np.column_stack([regressor.predict(X) for regressor in self.regressors_])
        if len(self.classes_) == 2:
            scores = np.column_stack([1 - scores, scores])
        scores = scores.clip(1e-6, 1)
        return scores / scores.sum(axis=1, keepdims=True)
