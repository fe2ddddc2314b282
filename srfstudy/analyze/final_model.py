"""Adaptive SRF fitted on all analysed rows: its response along an input, and its predictions."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from srfstudy._numerics.arrays import chunks
from srfstudy.analyze.encoding import Encoder
from srfstudy.analyze.methods import Target

COVERAGE = 0.9
_GRID_POINTS = 25
_LABELS_SHOWN = 8
_BACKGROUND_ROWS = 80
_BATCH_ROWS = 10_000


class FinalModel:
    """An `estimator` fitted on `X` and `target`, that takes rows as the user wrote them."""

    def __init__(self, estimator: BaseEstimator, X: pd.DataFrame, target: Target) -> None:
        self._X, self._target, self._encoder = X, target, Encoder(X)
        self._model = target.fit(estimator, self._encoder(X))

    def response(self, column: str) -> pd.DataFrame:
        """Partial dependence: the mean prediction with `column` set to each value of the index.

        There is one column, or one for each class.
        """
        values = self._X[column].dropna()
        if values.dtype == object:
            grid = self._X[column].value_counts(dropna=False).index[:_LABELS_SHOWN]
        else:
            levels = np.linspace(0.02, 0.98, _GRID_POINTS)
            grid = values.quantile(levels, interpolation="nearest").unique()
        background = self._X.sample(min(len(self._X), _BACKGROUND_ROWS), random_state=0)
        rows = pd.concat([background] * len(grid), ignore_index=True)
        rows[column] = (
            pd.Series(grid, dtype=values.dtype).repeat(len(background)).set_axis(rows.index)
        )
        predictions = self._target.predict(self._model, self._encoder(rows))
        means = predictions.reshape(len(grid), len(background), -1).mean(axis=1)
        return pd.DataFrame(means, index=grid, columns=self._target.classes or None)

    def predict(self, new: pd.DataFrame) -> pd.DataFrame:
        """A row for each new row, in order, with flags on those beyond the training data."""
        parts = [self._predict(new.iloc[batch]) for batch in chunks(len(new), _BATCH_ROWS)]
        table = pd.concat(parts, ignore_index=True)
        outside = outside_range(self._X, new).to_numpy()
        table.insert(0, "row", new.index)
        table["outside_training_range"] = outside.any(axis=1)
        table["outside_columns"] = ["; ".join(new.columns[flags]) for flags in outside]
        table["missing_inputs"] = new.isna().sum(axis=1).to_numpy()
        return table

    def _predict(self, new: pd.DataFrame) -> pd.DataFrame:
        encoded = self._encoder(new)
        predictions = self._target.predict(self._model, encoded)
        if classes := self._target.classes:
            table = pd.DataFrame(predictions, columns=[f"probability_{label}" for label in classes])
            table.insert(0, "prediction", np.array(classes)[predictions.argmax(axis=1)])
            return table
        lower, upper = self._model.predict_interval(encoded, coverage=COVERAGE).T
        return pd.DataFrame({"prediction": predictions[:, 0], "lower": lower, "upper": upper})


def outside_range(X: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """For each cell of `new`, whether it lies beyond the range of `X` or is a label not in it."""

    def outside(seen: pd.Series, values: pd.Series) -> pd.Series:
        if seen.dtype == object:
            return values.notna() & ~values.isin(seen)
        return (values < seen.min()) | (values > seen.max())

    return pd.DataFrame({name: outside(X[name], new[name]) for name in X})
