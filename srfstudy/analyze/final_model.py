"""Adaptive SRF fitted on all analysed rows, with what it needs to predict a file of new ones."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy._numerics.arrays import Matrix, Vector, chunks
from srfstudy.analyze.effects import local_effect
from srfstudy.analyze.methods import Fitted, Target
from srfstudy.analyze.preparation import require_exposure
from srfstudy.analyze.reading.new_rows import NewRows, read_new_rows
from srfstudy.analyze.request import TableError, quote
from srfstudy.analyze.series import as_numbers

COVERAGE = 0.9
_BATCH_ROWS = 5_000


@dataclass(eq=False)
class Predictor:
    """The model that ``srfstudy analyze`` saved. `load_model` returns it.

    Attributes
    ----------
    fitted : Fitted
        Its ``estimator`` is the adaptive SRF model.
    ranges : dict
        Each input's labels in training, or its least and greatest value; dates are in days.
    reading : dict
        How each column of the training file was read.
    cautions : list of str
        What the report said not to trust.
    forecast : dict
        With ``--time``: the ``reach`` in time up to which forecasts were scored, the factor of
        ``widening`` that intervals needed there, and their ``floor``.
    """

    fitted: Fitted
    ranges: dict[str, list[Any]]
    reading: Mapping[str, Any] = field(default_factory=dict)
    cautions: Sequence[str] = ()
    forecast: Mapping[str, float] = field(default_factory=dict)

    def predict(self, rows: Any, **options: Any) -> pd.DataFrame:
        """Predict new rows, in their order and in the columns of ``predictions.csv``.

        Parameters
        ----------
        rows : path or DataFrame
            A CSV, TSV, xlsx or Parquet file, or a pandas or polars frame. It needs every input,
            and the exposure if there was one. A frame's ``row`` counts from 0.
        **options
            File options of ``srfstudy predict``, such as ``sheet="May"``.

        Raises
        ------
        TableError
            With the cause and the fix, on one line.
        """
        if isinstance(rows, str | os.PathLike):
            return self.predict_rows(read_new_rows(Path(rows), self.reading, **options))
        with TemporaryDirectory() as folder:  # So that a frame is read exactly as a file is.
            file = Path(folder, "frame.parquet")
            nw.from_native(_plain(rows), eager_only=True).write_parquet(file)
            table = self.predict(file, **options)
        if len(table) != len(rows):
            raise TableError(f"{len(rows) - len(table):,} rows of the frame are empty. Drop them.")
        return table.assign(row=np.arange(len(table)))

    def predict_rows(self, new: NewRows) -> pd.DataFrame:
        """A row for each new row, with flags on those beyond the training data."""
        if self.fitted.is_counts:
            require_exposure(new, self.reading)
        X, weights = new.X, None if new.weights is None else new.weights.to_numpy()
        parts = [
            self._predict(X.iloc[batch], None if weights is None else weights[batch])
            for batch in chunks(len(X), _BATCH_ROWS)
        ]
        table = pd.concat(parts, ignore_index=True)
        outside = np.column_stack([self._is_outside(X[name]) for name in X])
        names = X.columns.to_numpy()
        table.insert(0, "row", X.index)
        table["outside_training_range"] = outside.any(axis=1)
        table["outside_columns"] = ["; ".join(names[flags]) for flags in outside]
        table["missing_inputs"] = X.isna().sum(axis=1).to_numpy()
        return table

    def remarks(self, new: NewRows, table: pd.DataFrame) -> list[str]:
        """What a reader of the predictions `table` for `new` should know, a sentence each."""
        remarks = list(new.notes)
        if n_outside := table["outside_training_range"].sum():
            column = table["outside_columns"][table["outside_training_range"]].mode()[0]
            remarks.append(
                f"Rows outside the training range: {n_outside:,}, most often in {quote(column)}."
            )
        times = np.zeros(0) if new.time is None else as_numbers(new.time)
        if n_far := (times > self.forecast.get("reach", np.inf)).sum():
            remarks.append(
                f"Rows further ahead than the forecasts that were scored: {n_far:,}. Expect larger "
                "errors there than the report gives."
            )
        if new.weights is None and self.reading.get("weights") and not self.fitted.classes:
            name = quote(self.reading["weights"][0]["name"])
            remarks.append(f"The file has no {name}, so intervals are for a row of mean weight.")
        return remarks

    def _predict(self, X: pd.DataFrame, weights: Vector | None) -> pd.DataFrame:
        predictions = self.fitted.predict(X, weights)
        if classes := self.fitted.classes:
            table = pd.DataFrame(predictions, columns=[f"probability_{label}" for label in classes])
            table.insert(0, "prediction", np.array(classes)[predictions.argmax(axis=1)])
            return table
        weights = np.full(len(X), self.fitted.weight_unit) if weights is None else weights
        lower, upper = self._widened(self.fitted.interval(X, COVERAGE, weights), predictions).T
        return pd.DataFrame({"prediction": predictions[:, 0], "lower": lower, "upper": upper})

    def _widened(self, bounds: Matrix, centre: Matrix) -> Matrix:
        if self.forecast.get("widening", 1) == 1:
            return bounds
        wide = (centre + self.forecast["widening"] * (bounds - centre)).clip(self.forecast["floor"])
        return np.column_stack([np.fmin(wide, bounds)[:, 0], np.fmax(wide, bounds)[:, 1]])

    def _is_outside(self, values: pd.Series) -> Vector:
        seen = self.ranges[str(values.name)]
        if values.dtype == object:
            return (values.notna() & ~values.isin(seen)).to_numpy()
        return (as_numbers(values) < seen[0]) | (as_numbers(values) > seen[1])


class FinalModel(Predictor):
    """An `estimator` fitted on `X` and `target`. It also takes rows of the types of `X`."""

    def __init__(self, estimator: BaseEstimator, X: pd.DataFrame, target: Target, **more: Any):
        super().__init__(target.fit(estimator, X), {name: _range(X[name]) for name in X}, **more)
        self._X, self._target = X, target

    def predict(self, rows: Any, **options: Any) -> pd.DataFrame:
        """As `Predictor.predict`; a frame that is already read keeps its index as ``row``."""
        if isinstance(rows, pd.DataFrame) and rows.dtypes.equals(self._X.dtypes):
            return self.predict_rows(NewRows(rows, None, None, []))
        return super().predict(rows, **options)

    def response(self, column: str) -> pd.DataFrame:
        """The accumulated local effect of `column`: one column, or one for each class."""
        return local_effect(self.fitted, self._X, self._target, column).curve


def _range(values: pd.Series) -> list[Any]:
    if values.dtype == object:
        return sorted(values.dropna().unique())
    return [float(np.nanmin(as_numbers(values))), float(np.nanmax(as_numbers(values)))]


def _plain(frame: Any) -> Any:
    """A pandas frame as Parquet can hold it: no index, and no column of mixed types."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    frame = frame.reset_index(drop=True).rename(columns=str)
    mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]).startswith("mixed")]
    return frame.astype(dict.fromkeys(mixed, "string"))
