"""Frames as they come, and a fitted estimator as plain values."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from srfstudy import AdaptiveSRFClassifier, AdaptiveSRFRegressor
from srfstudy.adaptive import from_state, to_state


def clients(n_rows, seed):
    rng = np.random.default_rng(seed)
    days, hours = rng.integers(700, size=n_rows), rng.uniform(0, 10, n_rows)
    X = pd.DataFrame(
        {
            "size": rng.standard_normal(n_rows),
            "income": np.where(rng.random(n_rows) < 0.2, np.nan, rng.standard_normal(n_rows)),
            "town": rng.choice(["Ayr", "Bath", "Cork"], n_rows),
            "store": pd.Categorical(rng.choice([10, 20, 30], n_rows)),
            "member": rng.random(n_rows) < 0.5,
            "joined": pd.Timestamp("2020-01-06") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(hours.round(), "h"),
            "idle": rng.standard_normal(n_rows),
        }
    )
    y = 2 * X["size"] + X["income"].fillna(2) + (X["town"] == "Bath") + (X["store"] == 20)
    y += X["member"] + (days % 7 > 4) + hours.round() / 5 + 0.1 * rng.standard_normal(n_rows)
    return X, y.to_numpy()


@pytest.fixture(scope="module")
def fitted():
    return AdaptiveSRFRegressor(0).fit(*clients(200, 0)), *clients(300, 1)


def test_every_kind_of_column_is_used_and_counted_once(fitted):
    model, X, y = fitted
    assert np.std(model.predict(X) - y) < 0.15
    assert model.support_[:7].all()
    assert model.feature_importances_.argmax() == 0
    assert model.feature_importances_[7] < 0.001 < model.feature_importances_[:7].min()
    assert model.project(X).shape == (300, len(model.directions_))


def test_polars_and_other_dtypes_give_the_same_answers(fitted):
    model, X, _ = fitted
    other = X.astype({"town": "category", "store": float, "member": "boolean", "income": "Float64"})
    frames = [other, X.astype(object), pl.from_pandas(X.astype({"store": int}))]
    frames.append(frames[-1].with_columns(pl.col("joined").cast(pl.Date)))
    for frame in frames:
        assert_allclose(model.predict(frame), model.predict(X))


@pytest.mark.parametrize("marks", [["store"], [3], np.arange(8) == 3])
def test_categorical_features_marks_labels_that_look_numeric(fitted, marks):
    X, y = clients(60, 0)
    frame = pl.from_pandas(X.astype({"store": int}))
    marked = AdaptiveSRFRegressor(0, categorical_features=marks).fit(frame, y)
    assert_allclose(marked.predict(frame), AdaptiveSRFRegressor(0).fit(X, y).predict(X))


@pytest.mark.parametrize("change", [{"town": "Derry"}, {"town": None}, {"size": np.nan}], ids=str)
def test_a_new_label_or_gap_gets_a_middling_prediction_and_a_wider_interval(fitted, change):
    model, X, y = fitted
    changed = X.assign(**change)
    assert abs(model.predict(changed).mean() - y.mean()) < 0.5
    lower, upper = model.predict_interval(changed).T
    assert np.mean((lower <= y) & (y <= upper)) > 0.75


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": "large"}, "'size' held numbers in the fit, and holds text"),
        ({"town": 3}, "'town' held text in the fit, and holds numbers"),
        ({"joined": 3.0}, "'joined' held dates in the fit, and holds numbers"),
        ({"size": np.inf}, "'size' contains infinity"),
    ],
)
def test_a_changed_column_is_named(fitted, change, message):
    with pytest.raises(ValueError, match=message):
        fitted[0].predict(fitted[1].assign(**change))


def test_a_missing_column_is_named(fitted):
    with pytest.raises(ValueError, match="missing:\n- town"):
        fitted[0].predict(fitted[1].drop(columns="town"))
    with pytest.raises(ValueError, match="categorical_features names 'twon'"):
        AdaptiveSRFRegressor(categorical_features=["twon"]).fit(*fitted[1:])


def is_plain(value):
    if isinstance(value, dict | list):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    is_array = isinstance(value, np.ndarray) and value.dtype != object
    return is_array or value is None or type(value) in {bool, int, float, str}


@pytest.mark.parametrize("task", ["quantity", "count", "class"])
def test_a_state_is_plain_and_predicts_the_same(task):
    X, y = clients(40, 0)
    X, y = pd.concat([X, X]), np.append(y, y + 0.5)
    if task == "class":
        model, method = AdaptiveSRFClassifier(0).fit(X, np.where(y > 2, "a", "b")), "predict_proba"
    else:
        model = AdaptiveSRFRegressor(0, loss="poisson" if task == "count" else "squared_error")
        model, method = model.fit(X, np.abs(y).round()), "predict_interval"
    state, new = to_state(model), pd.concat([X, clients(20, 1)[0]])
    assert is_plain(state)
    assert_array_equal(getattr(from_state(state), method)(new), getattr(model, method)(new))
    with pytest.raises(ValueError, match="unknown part, 'Popen'"):
        from_state({"part": "Popen", "fields": {}})


def test_mixed_labels_periods_and_numbers_as_text():
    rng = np.random.default_rng(0)
    amounts = rng.random(60)
    X = pd.DataFrame(
        {
            "children": [1, 2, "3+"] * 20,
            "month": pd.period_range("2020-01", periods=60, freq="M"),
            "amount": amounts.astype(str),
        }
    )
    y = np.arange(60) / 20 + 3 * amounts + (X["children"] == 2)
    model = AdaptiveSRFRegressor(0).fit(X[2:], y[2:])
    assert_allclose(model.predict(X[:2]), y[:2], atol=0.1)
    X.loc[5, "amount"] = "?"
    with pytest.warns(UserWarning, match=r"'amount' is read as labels, since it holds '\?'"):
        model.fit(X, y)
