"""The report as a client reads it, and the model that is saved with it."""

import re
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression

from srfstudy.analyze import Request, load_model, plots, tables
from srfstudy.analyze.blend import best_weights
from srfstudy.analyze.inference.effects import Change
from srfstudy.analyze.methods import LINEAR, fit, formula_of, methods_for
from srfstudy.analyze.predictor import expected
from srfstudy.analyze.reading.new_rows import NewRows
from srfstudy.analyze.target import Target
from srfstudy.analyze.wording import number, say

SECTIONS = ("summary", "inputs", "scores", "coverage", "predictions")


class Product(RegressorMixin, BaseEstimator):
    """The product of the inputs, with an interval of plus or minus the coverage."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.prod(np.asarray(X, dtype=float), axis=1)

    def predict_interval(self, X, coverage):
        return self.predict(X)[:, None] + [-coverage, coverage]


def shown(analysis, page):
    for section in SECTIONS:
        getattr(analysis, f"show_{section}")()
    return page()


def revenue(n=50):
    y = 2.3e6 + 2e4 * np.arange(n) + np.random.default_rng(0).normal(0, 5e4, n)
    return pd.DataFrame({"month": pd.date_range("2020-05-01", periods=n, freq="MS"), "y": y})


@pytest.mark.parametrize(
    ("value", "text"),
    [(2_312_345, "2,310,000"), (-12_345.6, "-12,346"), (99.96, "100"), (0.5, "0.500"), (0, "0")],
)
def test_numbers_are_written_out(value, text):
    assert number(value) == text


def test_a_report_on_millions_has_no_exponent_and_no_option(analyse, line, page):
    revenue(56)[50:].to_csv("next.csv", index=False)
    analysis = analyse(revenue(), line, predict="next.csv")
    assert not re.search(r"\de[-+]\d|--[a-z]|R²|held-out|projections", shown(analysis, page))
    rows = pd.DataFrame({"time": [0], "block": 0, "prediction": 3e6, "lower": 2e6, "upper": 4e6})
    figure = plots.forecasts(pd.Series([0.0], name="t"), pd.Series([3e6], name="y"), rows)
    figure.draw_without_rendering()
    assert "3,000,000" in [text.get_text() for text in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize("n_months", range(48, 52))
def test_as_many_months_as_were_scored_are_not_further_ahead(analyse, line, n_months):
    model = analyse(revenue(n_months), line).model
    is_beyond = model.forecast.is_beyond(revenue(n_months + 7)["month"][n_months:])
    assert list(is_beyond) == [False] * 6 + [True]


def test_a_worse_score_that_is_not_clearly_behind_gets_its_reason():
    table = pd.DataFrame({"method": list("abc"), "rmse": [300.0, 360, 445], "r2": -8.0})
    table = table.assign(rmse_low=1.0, rmse_high=900.0, behind_best=[False, True, False])
    results = SimpleNamespace(target=Target(np.ones(3)), comparison=SimpleNamespace(forecast=None))
    last = tables.scores(table, results).iloc[-1]
    assert last["Against the best"] == "behind, but too erratic to be sure"
    assert last["Accounts for"] == "none"
    assert "a few bad spells" in say("winner", table)


def test_sentences_and_tables_give_a_chance_in_one_form(analyse, page):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    table = pd.DataFrame({"x": x, "y": np.where(2 * x + rng.logistic(size=100) > 1, "Yes", "No")})
    analysis = analyse(table, LogisticRegression())
    text = shown(analysis, page)
    (points,) = re.findall(r"chance of &#39;Yes&#39; rises by (\S+) percentage points", text)
    (right,) = re.findall(r"right (\S+) of the time", text)
    assert f"<td>{points} (" in text
    assert f"<td>{right} (" in text


def test_a_change_that_may_be_zero_is_given_no_direction(analyse, line):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30)})
    results = analyse(table.assign(y=np.arange(30) % 7 - 9 * table["x"]), line).results
    (effect,) = results.findings.effects
    clear = say("difference", effect, Change(-2, -3, -1), results)
    assert "falls by 2.00 (95% interval 1.00 to 3.00)" in clear
    unclear = say("difference", effect, Change(-2, -5, 1), results)
    assert "changes by -2.00 (95% interval -5.00 to 1.00)" in unclear


def test_the_model_is_not_blamed_for_the_rows_that_were_averaged(analyse):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    # The rows that are averaged hide the mean effect of a, which the model knows exactly.
    averaged = np.random.default_rng(0).permutation(1000)[:200]
    table["b"] += 0.1 - table["b"].mean()
    table.loc[averaged, "b"] -= table.loc[averaged, "b"].mean()
    table["y"] = table["a"] * table["b"] + rng.normal(0, 0.05, 1000)
    findings = analyse(table, Product()).results.findings
    (effect,) = [effect for effect in findings.effects if effect.name == "a"]
    assert effect.change.is_clear
    assert findings.in_model[effect].size < effect.change.size / 2
    assert "a" not in findings.unmodelled


def test_a_check_on_few_rows_is_called_rough(analyse, line):
    x, noise = np.random.default_rng(0).normal(size=(2, 20))
    results = analyse(pd.DataFrame({"x": x, "y": x + 0.6 * noise}), line).results
    assert "too few for a close check" in say("coverage", results)


def test_a_users_plot_settings_do_not_reach_the_report(analyse, line, page):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["wall_depth", "y"])
    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 1e6}):
        assert "wall_depth" in shown(analyse(table, line), page)
        assert matplotlib.rcParams["text.usetex"]


def test_a_notebook_names_the_folder_that_its_predictions_went_to(analyse, line, page):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("xzy"))
    analyse(table, line, predict="table.csv").show_predictions()
    analyse(table, line, target="z", predict="table.csv", flags=False).show_predictions()
    assert f"{Path('results/table-z/predictions.csv')} holds" in page()


def test_a_formula_that_is_clearly_better_is_what_is_saved(analyse, page):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=30), "kind": list("abc") * 10})
    table["y"] = 3 * table["x"] + (table["kind"] == "b")
    analysis = analyse(table)
    analysis.methods[LINEAR] = methods_for(Request(), Target(np.ones(3)))[LINEAR]
    analysis.methods["Adaptive SRF"].set_params(max_directions=4)
    assert "comes from a straight-line formula" in shown(analysis, page)
    assert not analysis.scores.set_index("method").loc["Adaptive SRF", "behind_best"]
    predicted = load_model("results").predict(table)["prediction"]
    np.testing.assert_allclose(predicted, table["y"], atol=1e-3)


def test_a_panel_is_forecast_from_each_groups_own_last_value(analyse):
    rng, (week, shop) = np.random.default_rng(0), np.divmod(np.arange(120), 4)
    table = pd.DataFrame({"week": week, "shop": shop, "y": 100 * shop + rng.normal(size=120)})
    analyse(table, group="shop", time="week").show_predictions()
    new = pd.DataFrame({"week": 30, "shop": [3, 0]})
    assert list(load_model("results").predict(new)["prediction"]) == pytest.approx([300, 0], abs=5)
    with pytest.warns(UserWarning, match="no 'shop'"):
        load_model("results").predict(new[["week"]])


@pytest.mark.parametrize("kind", ["quantity", "counts", "ab", "abc"])
def test_a_formula_predicts_as_the_linear_model_that_it_came_from(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "town": pd.Series(list("pqr") * 20, dtype=object)})
    y = np.digitize(X["x"] + rng.normal(size=60), [-0.5, 0.5])
    target = Target(y % len(kind), tuple(kind)) if "b" in kind else Target(1.0 * y)
    if kind == "counts":
        target = Target(1.0 * y, (), rng.uniform(1, 2, 60), is_counts=True)
    model = fit(methods_for(Request(), target)[LINEAR], X, target)
    found = formula_of(model).predict(NewRows(X, None, None, None, []))
    np.testing.assert_allclose(found, expected(model, X))


@given(st.integers(0, 1000))
def test_a_blend_is_no_worse_than_any_of_its_methods(seed):
    rng = np.random.default_rng(seed)
    errors = (rng.normal(size=(20, 4)) + rng.normal(size=(20, 1))) * 10.0 ** rng.uniform(-4, 4, 4)
    weights = best_weights(errors)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert np.linalg.norm(errors @ weights) <= np.linalg.norm(errors, axis=0).min() * (1 + 1e-9)
