"""A user's columns as a matrix, for the methods that take only numbers."""

import re

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from srfstudy._numerics.arrays import Matrix
from srfstudy.analyze.reading.inspection import MAX_LEVELS


class Encoder:
    """Fills gaps with the median and marks them, one-hot encodes labels, and expands dates.

    Parameters
    ----------
    X : DataFrame
        The training rows.

    Attributes
    ----------
    owners : ndarray of int
        For each column of the matrix, the position in `X` of the column that it came from.
    """

    def __init__(self, X: pd.DataFrame) -> None:
        X = _anonymous(X)
        one_hot = OneHotEncoder(
            max_categories=MAX_LEVELS, handle_unknown="infrequent_if_exist", sparse_output=False
        )
        steps = [
            ("numbers", _imputer(), [name for name in X if X[name].dtype == float]),
            ("labels", one_hot, [name for name in X if X[name].dtype == object]),
        ]
        for name in X.select_dtypes("datetime"):
            from skrub import DatetimeEncoder  # Seconds to import, and most tables have no date.

            steps.append((name, make_pipeline(DatetimeEncoder(add_weekday=True), _imputer()), name))
        self._transformer = ColumnTransformer(steps).fit(X)
        names = self._transformer.get_feature_names_out()
        self.owners = np.array([int(re.findall(r"column(\d+)", name)[0]) for name in names])

    def __call__(self, X: pd.DataFrame) -> Matrix:
        """The encoded rows."""
        return np.asarray(self._transformer.transform(_anonymous(X)), dtype=float)


def _imputer() -> SimpleImputer:
    return SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)


def _anonymous(X: pd.DataFrame) -> pd.DataFrame:
    """Names that can be traced through the transformers, whatever the user's hold."""
    return X.set_axis([f"column{position}" for position in range(X.shape[1])], axis="columns")
