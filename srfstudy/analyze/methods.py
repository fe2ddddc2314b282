"""The methods compared on a user's table, behind one interface for quantities and classes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.analyze.encoding import Encoder
from srfstudy.sensitivity.regressor import SensitivityRFERegressor
from srfstudy.srf.regressor import SRFRegressor

ADAPTIVE = "Adaptive SRF"
SURROGATE = "Sensitivity RFE"
LINEAR = "Linear"
MEAN = "Mean"
NAIVE, SEASONAL = "Naive", "Seasonal naive"


def regressors(seed: int, *, sensitivity: bool = False) -> dict[str, BaseEstimator]:
    """The methods for a quantity. Simulator runs add the slides' weighted features."""
    surrogate = {SURROGATE: SensitivityRFERegressor(random_state=seed)} if sensitivity else {}
    return {
        ADAPTIVE: AdaptiveSRFRegressor(random_state=seed),
        "SRF-II": SRFRegressor(random_state=seed),
        **surrogate,
        "Random Forest": RandomForestRegressor(random_state=seed),
        LINEAR: make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 6, 25))),
        MEAN: DummyRegressor(),
    }


def counters(seed: int) -> dict[str, BaseEstimator]:
    """The methods for counts with an exposure. Each is fitted to the rate."""
    glm = GridSearchCV(
        PoissonRegressor(solver="newton-cholesky"),
        {"alpha": np.logspace(-6, 2, 9)},
        scoring="neg_mean_poisson_deviance",
        cv=KFold(3, shuffle=True, random_state=seed),
    )
    return regressors(seed) | {
        ADAPTIVE: AdaptiveSRFRegressor(loss="poisson", random_state=seed),
        # A leaf of one row would predict a rate of 0.
        "Random Forest": RandomForestRegressor(min_samples_leaf=5, random_state=seed),
        LINEAR: make_pipeline(StandardScaler(), glm),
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
        LINEAR: make_pipeline(StandardScaler(), logistic),
        MEAN: DummyClassifier(),
    }


def is_adaptive(estimator: BaseEstimator) -> bool:
    """Whether it takes frames and groups as they come, and can be saved."""
    return isinstance(estimator, AdaptiveSRFRegressor | AdaptiveSRFClassifier)


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator that takes the user's columns, and answers in the target's units.

    Weights are relative: the estimator sees them divided by `weight_unit`. With `is_counts` they
    are exposures, and a row without one has an exposure of 1.
    """

    estimator: BaseEstimator
    classes: tuple[str, ...] = ()
    is_counts: bool = False
    weight_unit: float = 1.0
    encoder: Encoder | None = None

    def predict(self, X: pd.DataFrame, weights: Vector | None = None) -> Matrix:
        """One column, or one for each class; a class that was never seen has probability 0."""
        rows = self.encoder(X) if self.encoder else X
        if is_classifier(self.estimator):
            probabilities = np.zeros((len(X), len(self.classes)))
            probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(rows)
            return probabilities
        return self._in_units(self.estimator.predict(rows)[:, None], weights)

    def interval(self, X: pd.DataFrame, coverage: float, weights: Vector | None = None) -> Matrix:
        """The lower and upper bounds for new rows of these weights."""
        if isinstance(self.estimator, DummyRegressor):  # It stood in, for want of any event.
            return self.predict(X, weights).repeat(2, axis=1)
        rows, options = self.encoder(X) if self.encoder else X, {}
        if weights is not None and is_adaptive(self.estimator):
            options["sample_weight"] = weights / self.weight_unit
        bounds = self.estimator.predict_interval(rows, coverage=coverage, **options)
        bounds = self._in_units(bounds, weights)
        return bounds.round(9) if self.is_counts else bounds  # Whole counts, from their rates.

    def _in_units(self, values: Matrix, weights: Vector | None) -> Matrix:
        if not self.is_counts:
            return values
        return values.clip(min=0) * (1 if weights is None else weights[:, None])


@dataclass(frozen=True)
class Target:
    """A quantity, or codes of `classes`, with the rows' `weights` and the `groups` of ``--group``.

    Both are scored by squared distance from `truth`: the squared error, or the Brier score. With
    `is_counts`, the values are counts and the weights their exposures.
    """

    values: Vector
    classes: tuple[str, ...] = ()
    weights: Vector | None = None
    is_counts: bool = False
    groups: Vector | None = None

    @property
    def truth(self) -> Matrix:
        """One column for a quantity; an indicator column for each class."""
        return np.eye(len(self.classes))[self.values] if self.classes else self.values[:, None]

    @property
    def exposures(self) -> Vector:
        """What turns each row's rate into its count; 1 for other targets."""
        return self.weights if self.is_counts and self.weights is not None else np.ones(len(self))

    @property
    def score_weights(self) -> Vector:
        """Each row's part in a score. A count already grows with its exposure."""
        return np.ones(len(self)) if self.is_counts or self.weights is None else self.weights

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Vector) -> "Target":
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, values=self.values[rows], weights=weights, groups=groups)

    def fit(self, estimator: BaseEstimator, X: pd.DataFrame) -> Fitted:
        """A fitted copy, with the weights and groups if it takes them."""
        y = self.values / self.exposures if self.is_counts else self.values
        model, options = clone(estimator), {}
        # A fold may leave one class, or no event, to train on, which few estimators accept.
        if self.classes and len(np.unique(y)) == 1:
            model = DummyClassifier()
        elif self.is_counts and not y.any():
            model = DummyRegressor()
        unit = float(np.mean(self.score_weights))
        if self.weights is not None and (argument := _weight_argument(model)):
            options[argument] = self.weights / unit
        if self.groups is not None and is_adaptive(model):
            options["groups"] = self.groups
        if is_adaptive(model) and isinstance(X, pd.DataFrame):  # Codes such as 101 are labels too.
            model.set_params(categorical_features=[X[name].dtype == object for name in X])
        encoder = Encoder(X) if isinstance(X, pd.DataFrame) and not is_adaptive(model) else None
        model.fit(encoder(X) if encoder else X, y, **options)
        return Fitted(model, self.classes, self.is_counts, unit, encoder)

    def predict(self, model: Fitted, X: pd.DataFrame) -> Matrix:
        """Predictions for these rows, shaped like `truth`."""
        return model.predict(X, self.weights)

    def losses(self, predictions: Matrix) -> Vector:
        """Each row's loss."""
        return ((predictions - self.truth) ** 2).sum(axis=-1)


def _weight_argument(model: BaseEstimator) -> str:
    """The name under which `fit` takes weights, if it does."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (argument := _weight_argument(last)) and f"{name}__{argument}"
    if isinstance(model, GridSearchCV):
        return _weight_argument(model.estimator)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else ""


def _negative_brier_score(
    model: BaseEstimator, X: Matrix, y: Vector, sample_weight: Vector | None = None
) -> float:
    # scikit-learn's scorer fails when a fold lacks a rare class.
    truth = y[:, None] == model.classes_
    losses = ((model.predict_proba(X) - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)
    return -float(np.average(losses, weights=sample_weight))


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
