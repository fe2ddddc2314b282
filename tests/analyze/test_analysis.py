"""The analysis of a user's table, with quick stand-ins for the study's own estimators."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from statsmodels.stats.proportion import proportion_confint

from srfstudy.analyze import plots, scores, sentences, spreadsheet
from srfstudy.analyze.encoding import Encoder
from srfstudy.analyze.final_model import FinalModel
from srfstudy.analyze.methods import ADAPTIVE, MEAN, IndicatorSRF, Target, classifiers
from srfstudy.analyze.report import Analysis
from srfstudy.analyze.request import Request
from srfstudy.analyze.validation import assign_folds, cross_validate
from srfstudy.settings import Settings
from srfstudy.study.run import Run


class Line(LinearRegression):
    """Least squares, with an interval of plus or minus the coverage."""

    def predict_interval(self, X, coverage):
        return self.predict(X)[:, None] + [-coverage, coverage]


def sales(n=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "idle": rng.random(n),
            "town": pd.Series(rng.choice(["a", "b", "c"], n), dtype=object),
            "area": rng.random(n),
        }
    )
    return X, (10 * X["area"] + 3 * (X["town"] == "b") + rng.uniform(-1, 1, n)).to_numpy()


def test_held_out_results_match_scikit_learn_and_the_truth():
    X, y = sales()
    target, groups = Target(y), np.arange(len(y))
    held = cross_validate(X, target, groups, {ADAPTIVE: Line(), MEAN: DummyRegressor()}, seed=0)
    expected = cross_val_predict(Line(), pd.get_dummies(X), y, cv=PredefinedSplit(held.folds))
    np.testing.assert_allclose(held.predictions[ADAPTIVE][:, 0], expected)

    table = scores.score_table(held.predictions, target, groups)
    assert table.loc[0, "rmse"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))
    assert table.loc[0, "rmse_low"] < 3**-0.5 < table.loc[0, "rmse_high"]
    assert "clearly ahead" in sentences.winner(table)

    importance = scores.importance_table(held, target, groups, list(X))
    assert list(importance["column"]) == ["area", "town", "idle"]
    assert list(importance["matters"]) == [True, True, False]

    coverage = scores.coverage_table(held, target, groups)
    assert list(coverage["observed"]) == [
        np.mean(abs(expected - y) <= c) for c in coverage["stated"]
    ]
    overstated = coverage.assign(stated=0.999).head(1)
    assert "too confident" in sentences.coverage(overstated, is_classification=False)


def test_copies_of_noise_do_not_reward_memorising():
    X, _ = sales(60)
    noise = np.random.default_rng(1).normal(size=60)
    target, groups = Target(np.tile(noise, 2)), np.tile(np.arange(60), 2)
    methods = {ADAPTIVE: Line(), "memory": KNeighborsRegressor(1), MEAN: DummyRegressor()}
    held = cross_validate(pd.concat([X, X]), target, groups, methods, seed=0)
    table = scores.score_table(held.predictions, target, groups)
    assert table["method"].iloc[-1] == "memory"
    assert sentences.winner(table).startswith("No method clearly beats")


@given(st.lists(st.integers(0, 9), min_size=20, max_size=40).filter(lambda g: len(set(g)) > 2))
def test_no_group_is_divided(groups):
    codes = np.arange(len(groups)) % 2
    for target in (Target(codes.astype(float)), Target(codes, ("a", "b"))):
        folds = pd.Series(assign_folds(target, np.array(groups), seed=0))
        assert folds.groupby(groups).nunique().max() == 1 < folds.nunique()


def test_intervals_match_statsmodels():
    rng = np.random.default_rng(0)
    groups = rng.integers(8, size=50)
    values = rng.normal(size=50) + groups
    fit = sm.OLS(values, np.ones(50)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    (mean,), (margin,) = scores.mean_and_margin(values[:, None], groups)
    np.testing.assert_allclose([mean - margin, mean + margin], fit.conf_int()[0])
    # Ten rows that are copied five times are still ten.
    low, high = scores.share(np.ones(50, bool), np.arange(50) % 10)[1:]
    assert (low, high) == pytest.approx(proportion_confint(10, 10, method="wilson"))


def test_the_encoder_learns_from_training_rows_only():
    train = pd.DataFrame(
        {
            "column2": [1.0, 3.0, np.nan, 8.0],
            "b": pd.Series(["column0", np.nan, "y", "y"], dtype=object),
            "c": pd.to_datetime(["2024-01-01", "2024-02-03", None, "2025-03-09"]),
        }
    )
    encoder = Encoder(train)
    new = train.head(2).assign(column2=[np.nan, 1e6], b=pd.Series(["new", "y"], dtype=object))
    encoded = encoder(new)
    assert np.isfinite(encoded).all()
    assert encoded[0, encoder.owners == 0].tolist() == [3, 1]
    assert encoded[:, encoder.owners == 1].sum(axis=1).tolist() == [0, 1]
    assert 2024 in encoded[0, encoder.owners == 2]


def test_responses_and_predictions_follow_a_known_model():
    X, _ = sales()
    model = FinalModel(Line(), X, Target((10 * X["area"] + 3 * (X["town"] == "b")).to_numpy()))
    along_area, by_town = model.response("area")[0], model.response("town")[0]
    assert np.polyfit(along_area.index, along_area, 1)[0] == pytest.approx(10)
    assert by_town["b"] - by_town["a"] == pytest.approx(3)

    new = pd.DataFrame({"idle": 0.5, "town": ["b", "z", "a"], "area": [0.5, 2, np.nan]})
    table = model.predict(new.astype({"town": object}).set_axis([2, 3, 5]))
    assert table.iloc[0, :4].tolist() == pytest.approx([2, 8, 7.1, 8.9])
    assert list(table["outside_training_range"]) == [False, True, False]
    assert list(table["outside_columns"]) == ["", "town; area", ""]
    assert list(table["missing_inputs"]) == [0, 0, 1]


@pytest.mark.parametrize("present", [[2], [0, 2], [0, 1, 3]])
def test_probabilities_land_in_their_classes_columns(present):
    codes = np.resize(present, 45)
    X = codes[:, None] + np.random.default_rng(0).normal(0, 0.05, (45, 2))
    target = Target(codes, tuple("abcd"))
    for estimator in (IndicatorSRF(120, random_state=0), classifiers(0)["Linear"]):
        probabilities = target.predict(target.fit(estimator, X), X)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert list(probabilities.argmax(axis=1)) == list(codes)


def test_a_spreadsheet_sees_no_formula():
    frame = pd.DataFrame({"=a": ["=1+1", "@é", "-1", "-x"], "b": -1.5})
    text = spreadsheet.to_csv(frame)
    rows = list(csv.reader(io.StringIO(text)))
    assert [row[0] for row in rows] == ["\ufeff'=a", "'=1+1", "'@é", "-1", "'-x"]
    assert rows[1][1] == "-1.5"


def test_dollars_do_not_start_a_formula_in_a_plot():
    names = pd.Series([r"$\nosuch$", r"a\$ and $b_$"])
    figure = plots.intervals(names, np.ones((2, 3)), [True, False], "x")
    figure.draw_without_rendering()
    drawn = [text._preprocess_math(text.get_text()) for text in figure.axes[0].get_yticklabels()]
    assert drawn == [(name, False) for name in names]


def test_a_classification_report_keeps_the_users_text_as_text(tmp_path, monkeypatch):
    X, y = sales()
    X = X.rename(columns={"area": "<b>$a_$"})
    X.assign(kind=np.where(y > 6, "=high", "<i>low")).to_csv(tmp_path / "a.csv", index=False)
    shown = []
    for module in ("study.run", "analyze.report"):
        monkeypatch.setattr(f"srfstudy.{module}.display", shown.append)
    file = str(tmp_path / "a.csv")
    run = Run("your_data", Settings(results=str(tmp_path), jobs=1), banner=False)
    analysis = Analysis(run, Request(file=file, target="kind", predict=file))
    trees = ExtraTreesClassifier(5, random_state=0)
    analysis.methods = {ADAPTIVE: trees, "Trees": trees, MEAN: DummyClassifier()}
    for section in ("summary", "table", "scores", "inputs", "coverage", "predictions"):
        getattr(analysis, f"show_{section}")()

    page = "".join(output.data for output in shown if isinstance(output.data, str))
    assert "&lt;b&gt;$a_$" in page
    assert "<b>" not in page
    assert "<i>" not in page
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert list(predictions["prediction"]) == list(np.where(y > 6, "'=high", "<i>low"))
    assert pd.read_csv(tmp_path / "importance.csv").loc[0, "column"] == "<b>$a_$"
