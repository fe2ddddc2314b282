"""A fitted estimator that takes the user's columns, and answers in the target's units."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.analyze.blend import Blend, shifted
from srfstudy.analyze.encoding import Encoding
from srfstudy.analyze.reading.new_rows import NewRows, read_frame, read_new_rows, require_exposure
from srfstudy.analyze.request import as_parameter, quote, spelling
from srfstudy.analyze.series import Forecast, as_numbers

COVERAGE = 0.9


@dataclass(eq=False)
class Predictor:
    """A model of a user's table. ``load_model`` returns one, so a program need not make its own.

    Parameters
    ----------
    estimator : estimator
        In a saved model, adaptive SRF.
    classes : tuple of str
        Empty for a quantity.
    is_counts : bool
        Whether the rows' weights are exposures, and the estimator predicts rates.
    weight_unit : float
        The estimator sees weights divided by this.
    encoder : Encoding or None
        Turns the columns into numbers, for an estimator that takes nothing else.
    ranges : dict
        Each input's labels in training, or its least and greatest value; dates are in days.
    reading : dict
        How the training file was read.
    cautions : list of str
        What the report said not to trust.
    forecast : Forecast or None
        For a series, how far ahead it was scored, and how its intervals widen.
    blend : Blend or None
        The simple methods that the estimator's predictions are averaged with.
    """

    estimator: BaseEstimator
    classes: tuple[str, ...] = ()
    is_counts: bool = False
    weight_unit: float = 1.0
    encoder: Encoding | None = None
    ranges: dict[str, list[Any]] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    cautions: Sequence[str] = ()
    forecast: Forecast | None = None
    blend: Blend | None = None

    def predict(self, rows: Any, **options: Any) -> pd.DataFrame:
        """Predict new rows. What ``srfstudy predict`` would note of them is a ``UserWarning``.

        Parameters
        ----------
        rows : path or DataFrame
            A CSV, TSV, xlsx or Parquet file, or a pandas or polars frame. It needs every input,
            and the exposure if there was one.
        **options : dict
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


def expected(model: Predictor, X: pd.DataFrame, weights: Vector | None = None) -> Matrix:
    """The estimator's own prediction: one column, or one for each class, seen or not."""
    rows = model.encoder.transform(X) if model.encoder else X
    if is_classifier(model.estimator):
        probabilities = np.zeros((len(X), len(model.classes)))
        probabilities[:, model.estimator.classes_] = model.estimator.predict_proba(rows)
        return probabilities
    return _in_units(model, model.estimator.predict(rows)[:, None], weights)


def interval(model: Predictor, X: pd.DataFrame, coverage: float, weights: Vector | None) -> Matrix:
    """The estimator's own lower and upper bounds, for new rows of these weights."""
    if not hasattr(model.estimator, "predict_interval"):  # The mean stood in, for want of events.
        return expected(model, X, weights).repeat(2, axis=1)
    rows = model.encoder.transform(X) if model.encoder else X
    options = {}
    if weights is not None and is_adaptive(model.estimator):
        options["sample_weight"] = weights / model.weight_unit
    bounds = _in_units(model, model.estimator.predict_interval(rows, coverage, **options), weights)
    return bounds.round(9) if model.is_counts else bounds  # Whole counts, from their rates.


def rates_of(model: Predictor, rows: NewRows) -> Matrix:
    """The whole model's prediction for each of some `rows`, with an exposure of 1."""
    rates = expected(model, rows.X)
    if model.blend:
        rates = model.blend.mixed(rates, rows, np.ones(len(rates)))
    return rates


def predict_rows(model: Predictor, new: NewRows) -> tuple[pd.DataFrame, list[str]]:
    """The rows of ``predictions.csv``, and what their reader should know, a sentence each."""
    if model.is_counts:
        require_exposure(new, model.reading)
    X = new.X
    outside = np.column_stack([_is_outside(X[name], model.ranges[name]) for name in X])
    table = _predictions(model, new)
    table.insert(0, "row", X.index)
    table["outside_training_range"] = outside.any(axis=1)
    table["outside_columns"] = ["; ".join(X.columns[flags]) for flags in outside]
    table["missing_inputs"] = X.isna().sum(axis=1).to_numpy()

    notes = list(new.notes)
    if n_outside := outside.any(axis=1).sum():
        column = quote(X.columns[outside.sum(axis=0).argmax()])
        notes.append(f"Rows outside the training range: {n_outside:,}, most often in {column}.")
    if model.forecast and new.time is not None:
        table["time"] = new.time.to_numpy()
        if n_far := model.forecast.is_beyond(new.time).sum():
            notes.append(
                f"Rows further ahead than the forecasts that were scored: {n_far:,}. Expect larger "
                "errors there than the report gives."
            )
    if new.weights is None and model.reading.get("weights") and not model.classes:
        name = quote(model.reading["weights"][0]["name"])
        notes.append(f"The file has no {name}, so intervals are for a row of mean weight.")
    if new.group is None and model.reading.get("group") and model.blend:
        name = quote(model.reading["group"][0]["name"])
        notes.append(f"The file has no {name}. Expect larger errors than the report gives.")
    return table, notes


def range_of(values: pd.Series) -> list[Any]:
    """An entry of `Predictor.ranges`."""
    if values.dtype == object:
        return sorted(values.dropna().unique())
    return [float(np.nanmin(as_numbers(values))), float(np.nanmax(as_numbers(values)))]


def _predictions(model: Predictor, new: NewRows) -> pd.DataFrame:
    X = new.X
    weights = np.full(len(X), model.weight_unit) if new.weights is None else new.weights.to_numpy()
    exposures = weights if model.is_counts else np.ones(len(X))
    own = expected(model, X, weights)
    centre = model.blend.mixed(own, new, exposures) if model.blend else own
    if model.classes:
        table = pd.DataFrame(centre, columns=[f"probability_{label}" for label in model.classes])
        table.insert(0, "prediction", np.array(model.classes)[centre.argmax(axis=1)])
        return table
    bounds = interval(model, X, COVERAGE, weights)
    if model.blend:
        bounds = shifted(bounds, centre - own, model.blend.limits, exposures)
    if forecast := model.forecast:  # A row with no time is taken to lie at the scored horizon.
        times = np.full(len(X), np.nan) if new.time is None else as_numbers(new.time)
        leads = np.nan_to_num(times - forecast.reach) + forecast.horizon
        bounds = forecast.widen(bounds, centre, leads)
    if model.blend:  # The limits of a count out of trials differ by row.
        bounds = shifted(bounds, np.zeros_like(own), model.blend.limits, exposures)
    return pd.DataFrame(np.hstack([centre, bounds]), columns=["prediction", "lower", "upper"])


def _in_units(model: Predictor, values: Matrix, weights: Vector | None) -> Matrix:
    if not model.is_counts:
        return values
    return values.clip(min=0) * (1 if weights is None else weights[:, None])


def _is_outside(values: pd.Series, seen: list[Any]) -> Vector:
    if values.dtype == object:
        return (values.notna() & ~values.isin(seen)).to_numpy()
    low, high = seen
    return (as_numbers(values) < low) | (as_numbers(values) > high)
