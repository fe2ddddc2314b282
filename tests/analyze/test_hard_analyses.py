"""Tables on which a plain analysis is confidently wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

from srfstudy.analyze import Analysis, Request, TableError, scores, sentences, series
from srfstudy.analyze.command import analyze
from srfstudy.analyze.effects import local_effect
from srfstudy.analyze.methods import ADAPTIVE, MEAN, NAIVE, SEASONAL, Fitted, Target
from srfstudy.settings import Settings
from srfstudy.study import Run


class Line(LinearRegression):
    def predict_interval(self, X, coverage):
        return self.predict(X)[:, None] + [-coverage, coverage]


class Memory(KNeighborsRegressor):
    predict_interval = Line.predict_interval


@pytest.fixture
def page(monkeypatch):
    shown = []
    for module in ("study.run", "analyze.report"):
        monkeypatch.setattr(f"srfstudy.{module}.display", shown.append)
    return lambda: "".join(output.data for output in shown if isinstance(output.data, str))


@pytest.fixture
def analyse(tmp_path, monkeypatch, page):
    """The analysis of a frame by the mean and one model: adaptive SRF, unless one stands in."""
    monkeypatch.chdir(tmp_path)

    def analyse(frame, model=None, **options):
        frame.to_csv("table.csv", index=False)
        run = Run("your_data", Settings(results="results", jobs=1), banner=False)
        analysis = Analysis(run, Request(file="table.csv", target="y", **options))
        chosen = analysis.methods[ADAPTIVE] if model is None else model
        analysis.methods = {ADAPTIVE: chosen, MEAN: analysis.methods[MEAN]}
        return analysis

    return analyse


def headline(analysis):
    analysis.show_summary()
    return analysis.run.provenance["findings"]


def design(effect):
    """A central composite design, whose three readings of a setting share its error."""
    rng = np.random.default_rng(0)
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1).T
    settings = np.vstack([corners, np.eye(3), -np.eye(3), np.zeros(3)])
    y = np.repeat(effect * settings[:, 0] + rng.normal(size=15), 3) + rng.normal(0, 0.2, 45)
    return pd.DataFrame(settings.repeat(3, axis=0), columns=list("ABC")).assign(y=y)


def test_repeats_alone_make_no_factor_matter(analyse):
    analysis = analyse(design(0), Memory(1))
    assert "At new settings" in headline(analysis)
    assert not analysis.importance["matters"].any()
    assert "to recognise repeats" in " ".join(analysis.cautions)
    analysis.show_scores()
    row = pd.read_csv("results/scores.csv", index_col="method").loc[ADAPTIVE]
    assert row["r2"] > 0.5 > 0 > row["new_settings_r2"]


def test_a_real_factor_of_a_design_still_matters(analyse):
    table = analyse(design(4)).importance
    assert list(table["column"][table["matters"]]) == ["A"]


def test_the_labels_of_one_factor_are_not_held_out(analyse):
    towns = np.resize(list("abcdef"), 60)
    y = (towns == "a") + np.random.default_rng(0).normal(0, 0.1, 60)
    analysis = analyse(pd.DataFrame({"town": towns, "y": y}), Line())
    assert analysis.at_new_settings is None
    assert analysis.importance["matters"].all()


def monthly(n=144):
    steps = np.random.default_rng(0).normal(0, 5, n)
    season = 20 * np.sin(np.arange(n) * np.pi / 6)
    months = pd.date_range("2010-01-01", periods=n, freq="MS")
    return pd.DataFrame({"month": months, "y": 300 + steps.cumsum() + season})


def test_a_series_without_time_gets_a_warning_in_the_headline(analyse):
    assert "--time 'month'" in headline(analyse(monthly(), Line()))
    assert "--time" in CliRunner().invoke(analyze, ["table.csv", "--target", "y", "--check"]).output


def test_only_a_series_looks_like_one():
    rng, y = np.random.default_rng(0), monthly()["y"]
    dates = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=144), "D")
    noise = pd.Series(rng.normal(size=144))
    assert series.likely_time(pd.DataFrame({"n": np.arange(144.0)}), y) == "n"
    assert series.likely_time(pd.DataFrame({"Year": np.arange(144.0) // 12}), y) == "Year"
    assert not series.likely_time(pd.DataFrame({"sold": dates, "id": np.arange(144.0)}), noise)
    assert not series.likely_time(pd.DataFrame({"baking time": noise}), noise)
    assert not series.likely_time(pd.DataFrame({"dose": np.linspace(0, 1, 144)}), y.sort_values())


def test_a_forecast_is_scored_honestly(analyse):
    table = monthly()
    table[120:].to_csv("next.csv", index=False)
    past = table[:120].sample(frac=1, random_state=0)
    analysis = analyse(past, time="month", predict="next.csv")
    assert sentences.duration(analysis.forecast["horizon"]) == "14 months"
    rows = analysis.scores.set_index("method")
    assert {NAIVE, SEASONAL} < set(rows.index)
    analysis.show_predictions()
    predicted, actual = pd.read_csv("results/predictions.csv"), table["y"][120:].to_numpy()
    assert (
        np.sqrt(np.mean((predicted["prediction"] - actual) ** 2)) < 2 * rows.loc[ADAPTIVE, "rmse"]
    )
    assert np.mean((predicted["lower"] <= actual) & (actual <= predicted["upper"])) >= 0.75
    assert "further ahead" in analysis.run.provenance["prediction_notes"][-1]


def test_forecasts_use_the_past_alone_and_overconfident_intervals_are_widened(analyse):
    week = np.repeat(np.arange(50.0), 2)
    table = pd.DataFrame({"week": week, "shop": ["a", "b"] * 50})
    analysis = analyse(table.assign(y=week**2 + [0, 1000] * 50), Line(), time="week")
    held, y = analysis.held_out, analysis.target.values
    for block in range(5):
        rows = held.rows[held.folds == block]
        line = LinearRegression().fit(pd.get_dummies(table)[: rows[0]], y[: rows[0]])
        expected = line.predict(pd.get_dummies(table).iloc[rows])
        np.testing.assert_allclose(held.predictions[ADAPTIVE][held.folds == block, 0], expected)
        naive = held.predictions[NAIVE][held.folds == block, 0]
        np.testing.assert_allclose(naive, np.resize(y[rows[0] - 2 : rows[0]], len(rows)))
    errors = abs(held.predictions[ADAPTIVE][:, 0] - y[held.rows])
    last = analysis.model.predict(analysis.table.X.tail(1)).iloc[0]
    assert np.mean(errors <= last["upper"] - last["prediction"] + 1e-9) == pytest.approx(
        0.92, abs=0.02
    )
    assert "times as wide" in headline(analysis)
    assert "forecasts up to 6 ahead in 'week'" in headline(analysis)


def test_the_seasonal_forecast_repeats_the_last_known_season():
    time, values = monthly(60)["month"], np.arange(60.0)[:, None]
    blocks = series.forward_blocks(time)
    forecasts = series.last_known(values, time, blocks, [series.seasons_of(time)])
    np.testing.assert_array_equal(forecasts, values[24:] - 12)


def test_too_few_times_are_refused(analyse):
    with pytest.raises(TableError, match="too few distinct times"):
        analyse(pd.DataFrame({"t": [1, 2, 3] * 10, "y": np.arange(30)}), time="t")


def visits():
    rng = np.random.default_rng(0)
    patient = np.arange(120) // 4
    table = pd.DataFrame({"id": patient, "age": rng.uniform(20, 80, 30)[patient]})
    return table.assign(
        dose=rng.random(120), y=rng.normal(size=30)[patient] + rng.normal(0, 0.2, 120)
    )


def test_repeated_identifiers_prompt_a_hint(analyse):
    assert "--group 'id'" in headline(analyse(visits(), Memory(1)))
    checked = CliRunner().invoke(analyze, ["table.csv", "--target", "y", "--check"])
    assert "--group" in checked.output


def test_groups_reach_the_model(analyse):
    analysis = analyse(visits(), group="id")
    assert analysis.scores.set_index("method").loc[ADAPTIVE, "r2"] > -0.2
    X, y = analysis.table.X, analysis.table.y
    direct = clone(analysis.methods[ADAPTIVE]).fit(X, y, groups=visits()["id"])
    np.testing.assert_allclose(analysis.model.predict(X)["prediction"], direct.predict(X))


def test_a_shared_design_does_not_chain_groups_together(analyse):
    patient, week = np.divmod(np.arange(400), 20)
    table = pd.DataFrame({"id": patient, "arm": patient % 2, "week": week, "y": np.sin(range(400))})
    assert len(set(analyse(table, group="id").table.groups)) == 20


def test_the_effect_of_a_spectrum_stays_within_the_data():
    rng = np.random.default_rng(0)
    level, detail = rng.normal(size=(2, 200))
    X = pd.DataFrame({"a": level, "b": level + 0.004 * detail, "other": rng.normal(size=200)})
    target = Target(50 + 3 * level + 4 * detail)
    effect = local_effect(target.fit(Line(), X), X, target, "a")
    assert effect.tied == ["b"]
    slope = np.polyfit(effect.curve.index, effect.curve[0], 1)[0]
    assert slope == pytest.approx(np.polyfit(level, target.values, 1)[0])
    assert target.values.min() < effect.curve[0].min() < effect.curve[0].max() < target.values.max()


def test_local_effects_never_ask_about_rows_beyond_the_data():
    class Fragile(Line):
        def predict(self, X):
            return X[:, 0] + 2 * X[:, 1] + 100 * (abs(X[:, 0] - X[:, 1]) > 0.45)

    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": (a := rng.random(400)), "b": a + rng.uniform(-0.3, 0.3, 400)})
    target = Target((X["a"] + 2 * X["b"]).to_numpy())
    curve = local_effect(target.fit(Fragile(), X), X, target, "a").curve[0]
    np.testing.assert_allclose(curve - curve.index, target.values.mean() - a.mean(), atol=0.01)


def test_a_column_with_one_value_shows_the_effect_of_its_gaps():
    X = pd.DataFrame({"ticked": [1.0, np.nan] * 10, "x": np.arange(20.0)})
    target = Target(3.0 * X["ticked"].isna().to_numpy())
    curve = local_effect(target.fit(Line(), X), X, target, "ticked").curve[0]
    np.testing.assert_allclose(curve, [0, 3], atol=1e-9)


def test_bands_cover_the_true_effect():
    hits = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"a": rng.integers(2, size=60).astype(float)})
        target, folds = Target(X["a"].to_numpy() + rng.normal(size=60)), np.arange(60) % 5
        masks = [folds != k for k in range(6)]  # The last leaves nothing out.
        *refits, model = [Fitted(Line().fit(X[m], target.values[m])) for m in masks]
        effect = local_effect(model, X, target, "a", refits)
        truth = target.values.mean() + 1 - X["a"].mean()
        hits.append(
            (
                effect.low.loc[1, 0] < truth < effect.high.loc[1, 0],
                (effect.high - effect.low).loc[1, 0],
            )
        )
    coverage, width = np.mean(hits, axis=0)
    assert coverage >= 0.85
    assert width == pytest.approx(2 * 2.78 / 60**0.5, rel=0.25)


def test_equally_good_methods_are_told_apart_in_one_table_of_twenty():
    rng, target = np.random.default_rng(0), Target(np.linspace(0, 1, 150))
    found = [
        scores.score_table(
            {name: target.truth + rng.normal(size=(150, 1)) for name in "abcd"},
            target,
            np.arange(150),
        )["behind_best"].any()
        for _ in range(250)
    ]
    assert 0.02 < np.mean(found) < 0.08


def test_a_tiny_error_is_clearly_apart_from_one_that_few_rows_cause():
    target, rough = Target(np.linspace(0, 1, 60)), np.full((60, 1), 1e-3)
    rough[0] = 0.21
    errors = {"exact": 1e-8, "rough": rough, MEAN: 0.5 - target.truth}
    table = scores.score_table(
        {k: target.truth + e for k, e in errors.items()}, target, np.arange(60)
    )
    assert list(table["rmse"][:2]) == pytest.approx([1e-8, 0.027], rel=0.01)
    assert "clearly ahead" in sentences.winner(table)


def test_class_scores_match_scikit_learn_and_name_their_convention(analyse, page):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    table = pd.DataFrame({"x": x, "y": np.where(x + rng.logistic(size=300) > 3, "rare", "usual")})
    analysis = analyse(table, LogisticRegression())
    assert "rank rows by its probability" in headline(analysis)
    analysis.show_scores()
    assert analysis.ranks_clearly
    assert "twice the usual one" in page()
    assert "probability of &#x27;rare&#x27; rises" in page()
    stated, rare = analysis.held_out.predictions[ADAPTIVE][:, 0], table["y"] == "rare"
    rows = analysis.scores.set_index("method")
    assert rows.loc[ADAPTIVE, "brier"] == pytest.approx(2 * brier_score_loss(rare, stated))
    assert rows.loc[ADAPTIVE, "log_loss"] == pytest.approx(log_loss(rare, stated))
    assert rows.loc[ADAPTIVE, "roc_auc"] == pytest.approx(roc_auc_score(rare, stated), abs=0.03)
    assert rows.loc[MEAN, "roc_auc"] == 0.5
    assert list(analysis.confusion.loc["rare"]) == [
        sum(rare & (stated > 0.5)),
        sum(rare & (stated <= 0.5)),
    ]
    bands = scores.calibration_table(analysis.held_out, analysis.scored, 0)
    assert bands["observed"] @ bands["rows"] == pytest.approx(rare.sum())


def test_weights_reach_the_fit_and_the_score(analyse):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(60), "w": rng.uniform(1, 900, 60), "y": rng.random(60)})
    analysis = analyse(table, Line(), weight="w")
    fit = sm.WLS(table["y"], sm.add_constant(table["x"]), table["w"]).fit()
    predicted = analysis.model.predict(analysis.table.X)["prediction"]
    np.testing.assert_allclose(predicted, fit.fittedvalues)
    errors = (analysis.held_out.predictions[ADAPTIVE][:, 0] - table["y"]) ** 2
    rmse = analysis.scores.set_index("method").loc[ADAPTIVE, "rmse"]
    assert rmse**2 == pytest.approx(np.average(errors, weights=table["w"]))


def test_counts_follow_their_exposure(analyse):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(100), "years": rng.uniform(0.5, 20, 100)})
    table["y"] = rng.poisson(table["years"] * np.exp(2 * table["x"] - 1))
    pd.DataFrame({"x": 0.5, "years": [1, 40]}).to_csv("new.csv", index=False)
    analysis = analyse(table, exposure="years", predict="new.csv")
    analysis.show_predictions()
    predicted = pd.read_csv("results/predictions.csv")
    assert list(predicted["prediction"]) == pytest.approx([1, 40], rel=0.15)
    assert predicted["lower"][0] == 0 < 20 < predicted["lower"][1] < 40 < predicted["upper"][1] < 65
    deviance = mean_poisson_deviance(table["y"], analysis.held_out.predictions[ADAPTIVE][:, 0])
    assert analysis.scores.set_index("method").loc[ADAPTIVE, "deviance"] == pytest.approx(deviance)
    table[["x"]].to_csv("new.csv", index=False)
    with pytest.raises(TableError, match="no column 'years'"):
        analyse(table, exposure="years", predict="new.csv")


def test_a_second_table_removes_the_first_ones_predictions(analyse, tmp_path):
    analyse(visits(), Line(), predict="table.csv").show_predictions()
    assert (tmp_path / "results" / "predictions.csv").exists()
    (tmp_path / "results" / "sensitivity.csv").write_text("mine")
    analyse(monthly(), Line()).show_predictions()
    assert not (tmp_path / "results" / "predictions.csv").exists()
    assert (tmp_path / "results" / "sensitivity.csv").read_text() == "mine"
