"""A fitted estimator that takes the user's columns, and answers in the target's units."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.analyze.methods import make_encoder
from srfstudy.analyze.preparation import require_exposure
from srfstudy.analyze.reading.new_rows import NewRows, read_frame, read_new_rows
from srfstudy.analyze.request import as_parameter, quote, spelling
from srfstudy.analyze.series import Forecast, as_numbers
from srfstudy.analyze.target import Target

COVERAGE = 0.9


@dataclass(eq=False)
class Predictor:
    """A model of a user's table, such as the one that ``load_model`` returns.

    Attributes
    ----------
    estimator : estimator
        In a saved model, adaptive SRF.
    classes : tuple of str
        Empty for a quantity.
    cautions : list of str
        What the report said not to trust.
    ranges : dict
        Each input's labels in training, or its least and greatest value; dates are in days.
    """

    estimator: BaseEstimator
    classes: tuple[str, ...] = ()
    is_counts: bool = False  # Weights are then exposures, and the estimator predicts rates.
    weight_unit: float = 1.0  # The estimator sees weights divided by it.
    encoder: Pipeline | None = None
    ranges: dict[str, list[Any]] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    cautions: Sequence[str] = ()
    forecast: Forecast | None = None

    def predict(self, rows: Any, **options: Any) -> pd.DataFrame:
        """Predict new rows. What ``srfstudy predict`` would note of them is a ``UserWarning``.

        Parameters
        ----------
        rows : path or DataFrame
            A CSV, TSV, xlsx or Parquet file, or a pandas or polars frame. It needs every input,
            and the exposure if there was one.
        **options
            File options of ``srfstudy predict``, such as ``sheet="May"``.

        Returns
        -------
        DataFrame
            The columns of ``predictions.csv``, in the rows' order. A frame's rows count from 0.

        Raises
        ------
        TableError
            With the cause and the fix, on one line.
        """
        with spelling(as_parameter):
            read = read_new_rows if isinstance(rows, str | os.PathLike) else read_frame
            table, notes = predict_rows(self, read(rows, self.reading, **options))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return table


def is_adaptive(estimator: BaseEstimator) -> bool:
    """Whether it takes frames and groups as they come, and can be saved."""
    return isinstance(estimator, AdaptiveSRFRegressor | AdaptiveSRFClassifier)


def fit(estimator: BaseEstimator, X: pd.DataFrame, target: Target, once: bool = True) -> Predictor:
    """A fitted copy. Adaptive SRF searches only `once` if the caller's folds will calibrate it."""
    y = target.values / target.exposures if target.is_counts else target.values
    model, options, encoder = clone(estimator), {}, None
    # A fold may leave one class, or no event, to train on, which few estimators accept.
    if target.classes and len(np.unique(y)) == 1:
        model = DummyClassifier()
    elif target.is_counts and not y.any():
        model = DummyRegressor()
    unit = 1.0 if target.is_counts or target.weights is None else float(target.weights.mean())
    if target.weights is not None and (argument := _weight_argument(model)):
        options[argument] = target.weights / unit
    if is_adaptive(model):  # Codes such as 101 are labels too.
        model.set_params(categorical_features=[X[name].dtype == object for name in X])
        (model.fit_once if once else model.fit)(X, y, groups=target.groups, **options)
    else:
        encoder = make_encoder()
        model.fit(encoder.fit_transform(X), y, **options)
    return Predictor(model, target.classes, target.is_counts, unit, encoder)


def expected(model: Predictor, X: pd.DataFrame, weights: Vector | None = None) -> Matrix:
    """One column, or one for each class; a class that was never seen has probability 0."""
    rows = model.encoder.transform(X) if model.encoder else X
    if is_classifier(model.estimator):
        probabilities = np.zeros((len(X), len(model.classes)))
        probabilities[:, model.estimator.classes_] = model.estimator.predict_proba(rows)
        return probabilities
    return _in_units(model, model.estimator.predict(rows)[:, None], weights)


def interval(model: Predictor, X: pd.DataFrame, coverage: float, weights: Vector | None) -> Matrix:
    """The lower and upper bounds for new rows of these weights."""
    if isinstance(model.estimator, DummyRegressor):  # It stood in, for want of any event.
        return expected(model, X, weights).repeat(2, axis=1)
    rows, options = model.encoder.transform(X) if model.encoder else X, {}
    if weights is not None and is_adaptive(model.estimator):
        options["sample_weight"] = weights / model.weight_unit
    bounds = _in_units(model, model.estimator.predict_interval(rows, coverage, **options), weights)
    return bounds.round(9) if model.is_counts else bounds  # Whole counts, from their rates.


def predict_rows(model: Predictor, new: NewRows) -> tuple[pd.DataFrame, list[str]]:
    """The rows of ``predictions.csv``, and what their reader should know, a sentence each."""
    require_exposure(new, model.reading, is_counts=model.is_counts)
    X, notes, table = new.X, list(new.notes), _predictions(model, new)
    outside = np.column_stack([_is_outside(X[name], model.ranges[name]) for name in X])
    table.insert(0, "row", X.index)
    table["outside_training_range"] = outside.any(axis=1)
    table["outside_columns"] = ["; ".join(X.columns[flags]) for flags in outside]
    table["missing_inputs"] = X.isna().sum(axis=1).to_numpy()
    if n_outside := outside.any(axis=1).sum():
        column = quote(X.columns[outside.sum(axis=0).argmax()])
        notes.append(f"Rows outside the training range: {n_outside:,}, most often in {column}.")
    if model.forecast and new.time is not None:
        table["time"] = new.time.to_numpy()
        if n_far := (as_numbers(new.time) > model.forecast.reach).sum():
            notes.append(
                f"Rows further ahead than the forecasts that were scored: {n_far:,}. Expect larger "
                "errors there than the report gives."
            )
    if new.weights is None and model.reading.get("weights") and not model.classes:
        name = quote(model.reading["weights"][0]["name"])
        notes.append(f"The file has no {name}, so intervals are for a row of mean weight.")
    return table, notes


def range_of(values: pd.Series) -> list[Any]:
    """An entry of `Predictor.ranges`."""
    if values.dtype == object:
        return sorted(values.dropna().unique())
    return [float(np.nanmin(as_numbers(values))), float(np.nanmax(as_numbers(values)))]


def _predictions(model: Predictor, new: NewRows) -> pd.DataFrame:
    X = new.X
    weights = np.full(len(X), model.weight_unit) if new.weights is None else new.weights.to_numpy()
    centre = expected(model, X, weights)
    if model.classes:
        table = pd.DataFrame(centre, columns=[f"probability_{label}" for label in model.classes])
        table.insert(0, "prediction", np.array(model.classes)[centre.argmax(axis=1)])
        return table
    bounds = interval(model, X, COVERAGE, weights)
    if forecast := model.forecast:  # A row with no time is taken to lie at the scored horizon.
        times = np.full(len(X), np.nan) if new.time is None else as_numbers(new.time)
        leads = np.nan_to_num(times - forecast.reach) + forecast.horizon
        bounds = forecast.widen(bounds, centre, leads)
    return pd.DataFrame(np.hstack([centre, bounds]), columns=["prediction", "lower", "upper"])


def _in_units(model: Predictor, values: Matrix, weights: Vector | None) -> Matrix:
    if not model.is_counts:
        return values
    return values.clip(min=0) * (1 if weights is None else weights[:, None])


def _is_outside(values: pd.Series, seen: list[Any]) -> Vector:
    if values.dtype == object:
        return (values.notna() & ~values.isin(seen)).to_numpy()
    return (as_numbers(values) < seen[0]) | (as_numbers(values) > seen[1])


def _weight_argument(model: BaseEstimator) -> str:
    """The name under which `fit` takes weights, if it does."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (argument := _weight_argument(last)) and f"{name}__{argument}"
    if isinstance(model, GridSearchCV):
        return _weight_argument(model.estimator)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else ""
