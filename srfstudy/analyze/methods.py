"""The methods that are compared on a user's table, and its columns as numbers for them."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.analyze.reading.inspection import MAX_LEVELS
from srfstudy.analyze.request import Request
from srfstudy.analyze.series import as_numbers
from srfstudy.sensitivity import SensitivityRFERegressor
from srfstudy.srf import SRFRegressor

ADAPTIVE, FOREST, LINEAR, MEAN = "Adaptive SRF", "Random Forest", "Linear", "Mean"
NAIVE, SEASONAL = "Naive", "Seasonal naive"


def methods_for(request: Request, *, has_classes: bool) -> dict[str, BaseEstimator]:
    """The estimators by name. Those for counts are fitted to the rate."""
    seed, folds = request.seed, KFold(3, shuffle=True, random_state=request.seed)
    if has_classes:
        grid, logistic = {"C": np.logspace(-3, 3, 7)}, LogisticRegression(max_iter=1000)
        search = GridSearchCV(logistic, grid, scoring=_negative_brier_score, cv=folds)
        return {
            ADAPTIVE: AdaptiveSRFClassifier(random_state=seed),
            "SRF-II": IndicatorSRF(random_state=seed),
            FOREST: RandomForestClassifier(random_state=seed),
            LINEAR: make_pipeline(StandardScaler(), search),
            MEAN: DummyClassifier(),
        }
    methods = {
        ADAPTIVE: AdaptiveSRFRegressor(random_state=seed),
        "SRF-II": SRFRegressor(random_state=seed),
        FOREST: RandomForestRegressor(random_state=seed),
        LINEAR: make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 6, 25))),
        MEAN: DummyRegressor(),
    }
    if request.bounds:
        methods[ADAPTIVE].set_params(bounds=request.bounds)
    if request.sensitivity:
        methods["Sensitivity RFE"] = SensitivityRFERegressor(random_state=seed)
    if request.exposure:
        grid, poisson = {"alpha": np.logspace(-6, 2, 9)}, PoissonRegressor(solver="newton-cholesky")
        search = GridSearchCV(poisson, grid, scoring="neg_mean_poisson_deviance", cv=folds)
        methods[LINEAR] = make_pipeline(StandardScaler(), search)
        methods[ADAPTIVE].set_params(loss="poisson")
        methods[FOREST].set_params(min_samples_leaf=5)  # One row would predict a rate of 0.
    return methods


def make_encoder() -> Pipeline:
    """Expands dates, fills gaps with the median and marks them, and one-hot encodes labels."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        max_categories=MAX_LEVELS, handle_unknown="infrequent_if_exist", sparse_output=False
    )
    columns = make_column_transformer(
        (imputer, make_column_selector(dtype_include="number")),
        (one_hot, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(FunctionTransformer(_expand_dates), columns)


def _expand_dates(X: pd.DataFrame) -> pd.DataFrame:
    parts = [X.select_dtypes(exclude="datetime")]
    for _, dates in X.select_dtypes("datetime").items():
        parts += [dates.dt.year, dates.dt.month, dates.dt.day, dates.dt.day_of_week, dates.dt.hour]
        parts.append(pd.Series(as_numbers(dates), X.index))
    return pd.concat(parts, axis=1, ignore_index=True).rename(columns=str)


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
