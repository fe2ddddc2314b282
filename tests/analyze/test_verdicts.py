"""Ordinary tables on which a plain analysis is confidently wrong."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

from srfstudy.analyze import TableError, load_model, scores
from srfstudy.analyze.inference.verdicts import column_p_value
from srfstudy.analyze.methods import ADAPTIVE, MEAN, NAIVE, SEASONAL
from srfstudy.analyze.wording import say


class Trees(ExtraTreesRegressor):
    def predict_interval(self, X, coverage):
        return self.predict(X)[:, None] + [-coverage, coverage]


class Memory(KNeighborsRegressor):
    predict_interval = Trees.predict_interval


def headline(analysis):
    analysis.show_summary()
    return analysis.run.provenance["findings"]


def matters(analysis):
    return set(analysis.importance.query("matters")["column"])


def score(analysis, measure):
    return analysis.scores.set_index("method").loc[ADAPTIVE, measure]


def noise(n=80):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n, 3)), columns=list("aby")).round(3)


def test_a_trial_at_six_centres(analyse):
    table = pd.DataFrame(
        {"arm": ["control", "treated"] * 240, "centre": np.repeat([*"ABCDEF"], 80)}
    )
    chance = 0.15 + 0.6 * (table["arm"] == "treated")
    analysis = analyse(
        table.assign(y=np.where(np.random.default_rng(0).random(480) < chance, "cured", "ill"))
    )
    assert matters(analysis) == {"arm"}
    (effect,) = analysis.results.findings.effects
    assert (effect.label, effect.ends) == ("cured", ("control", "treated"))
    assert 0.45 < effect.change.low < 0.6 < effect.change.high < 0.7
    assert analysis.results.findings.in_model[effect].size == pytest.approx(
        effect.change.size, abs=0.05
    )
    right = f"right {score(analysis, 'accuracy'):.1%} of the time, against 57.3% by always guessing"
    assert right in headline(analysis)


def test_a_guess_that_changes_with_the_fold_is_not_given_one_class(analyse):
    table = noise(41).assign(y=lambda t: np.where(t["a"].rank() > 20, "yes", "no"))
    # Always guessing 'yes' would be right for 51.
    assert "by guessing the commonest class" in headline(analyse(table, LogisticRegression()))


def test_a_table_of_frequencies(analyse):
    cells = itertools.product([("control", 6), ("treated", 30)], "ABCDEF")
    rows = [
        (arm, site, y, n) for (arm, k), site in cells for y, n in [("cured", k), ("ill", 40 - k)]
    ]
    table = pd.DataFrame(rows, columns=["arm", "site", "y", "n"])
    analysis = analyse(table, LogisticRegression(), weight="n")
    assert score(analysis, "roc_auc") > 0.7
    assert matters(analysis) == {"arm"}


def test_large_categories_that_interact_are_no_batches(analyse):
    table = pd.DataFrame(list(itertools.product("abcd", "mf", "xy")) * 60, columns=[*"ABC"])
    first, female, child = table["A"] == "a", table["B"] == "f", table["C"] == "x"
    chance = 0.2 + 0.5 * (female ^ (first & child)) + 0.25 * first
    table["y"] = np.where(np.random.default_rng(0).random(len(table)) < chance, "saved", "lost")
    assert {"A", "B"} <= matters(analyse(table, LogisticRegression()))


def test_pasted_copies_add_no_evidence(analyse, line):
    once, twice = (
        analyse(pd.concat([noise()] * times), line).results.findings.p_values for times in (1, 2)
    )
    pd.testing.assert_series_equal(once, twice)


def test_a_replicated_factorial(analyse, line):
    table = pd.DataFrame(list(itertools.product(range(2), range(3))) * 10, columns=["A", "B"])
    y = 10 + 2 * table["A"] + 1.5 * table["B"] + np.random.default_rng(0).normal(size=60)
    table = table.map(["low", "high", "top"].__getitem__).assign(y=y)
    assert matters(analyse(table, line)) == {"A", "B"}
    table["y"] = table["y"].round(1)  # Replicates that tie are no copies.
    effect = next(e for e in analyse(table, line).results.findings.effects if e.name == "A")
    assert effect.change.size == pytest.approx(np.ptp(table.groupby("A")["y"].mean()))


def design(effect):
    """A central composite design, whose three readings of a setting share its error."""
    rng = np.random.default_rng(0)
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1).T
    settings = np.vstack([corners, np.eye(3), -np.eye(3), np.zeros(3)])
    y = np.repeat(effect * settings[:, 0] + rng.normal(size=15), 3) + rng.normal(0, 0.2, 45)
    return pd.DataFrame(settings.repeat(3, axis=0), columns=list("ABC")).assign(y=y)


def test_batch_noise_alone_makes_no_factor_matter(analyse):
    analysis = analyse(design(0), Memory(1))
    assert "At a new setting" in headline(analysis)
    assert not matters(analysis)
    assert "If every repeat was an independent run" in " ".join(analysis.cautions)
    assert score(analysis, "r2") > 0.5 > 0 > score(analysis, "new_settings_r2")


def test_a_real_factor_of_a_design_still_matters(analyse, line):
    assert matters(analyse(design(4), line)) == {"A"}


def test_the_labels_of_one_factor_are_not_held_out(analyse, line):
    towns = np.resize(list("abcdef"), 60)
    y = (towns == "a") + np.random.default_rng(0).normal(0, 0.1, 60)
    analysis = analyse(pd.DataFrame({"town": towns, "y": y}), line)
    assert analysis.results.comparison.at_new_settings is None
    assert matters(analysis) == {"town"}


def test_an_effect_that_only_the_model_can_see_is_found(analyse):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    table = pd.DataFrame(X, columns=list("abc")).assign(y=X[:, 0] * (3 * X[:, 1] ** 2 - 1))
    analysis = analyse(table, Trees(20, random_state=0))
    findings = analysis.results.findings
    assert column_p_value(findings.inference.cautious, "a") > 0.01 > 1e-9 > findings.p_values["a"]
    assert matters(analysis) == {"a", "b"}


def visits(seed):
    rng, names = (
        np.random.default_rng(seed),
        ["".join(p) for p in itertools.product("BKLM", "aeiou")],
    )
    dogs = pd.DataFrame({"dog": names, "age": rng.uniform(1, 12, 20).round(1)})
    dogs["weight"], dogs["arm"] = rng.normal(25, 3, 20).round(1), ["control", "treated"] * 10
    own = rng.normal(0, 2, 20).repeat(6)
    table = dogs.loc[dogs.index.repeat(6)].assign(dose=rng.uniform(0, 1, 120).round(2))
    return table.assign(y=10 + own + 2 * table["dose"] + rng.normal(size=120))


def test_visits_with_no_option_given(analyse, line, page):
    found = [matters(analysis := analyse(visits(seed), line)) for seed in range(3)]
    assert all("dose" in names for names in found)
    assert sum(map(len, found)) <= 4
    assert "the rows of a new 'dog'" in headline(analysis)
    assert "--keep" not in page()  # Options are for the analyst, at the end.
    analysis.show_table()
    assert "--keep" in page()


def test_groups_reach_the_model(analyse):
    analysis = analyse(visits(0))
    predicted = analysis.model.predict(visits(0))
    assert (predicted["upper"] - predicted["lower"]).median() > 5  # A dog's own noise needs 3.3.


def test_a_row_number_in_a_sorted_table(analyse):
    analysis = analyse(noise().sort_values("y").assign(id=range(1, 81)), Trees(10))
    assert score(analysis, "r2") < 0.1


def test_a_rare_class_in_a_long_table(analyse):
    table = noise(3000)
    table["y"] = np.where(table["b"].rank() <= 8, "fraud", np.where(table["a"] > 0, "fine", "odd"))
    analysis = analyse(table, LogisticRegression(C=1e4, max_iter=1000), max_rows=200)
    held = analysis.results.comparison.held_out
    assert len(held.rows) < 220
    assert (held.target.values == 1).sum() == 8
    assert held.predictions[MEAN][:, 1].mean() == pytest.approx(8 / 3000, rel=0.05)
    assert analysis.model.predict(table.nsmallest(1, "b"))["prediction"].item() == "fraud"


def test_a_copy_of_the_target_opens_the_report_and_stays_with_the_model(analyse):
    analysis = analyse(noise(30).assign(yearly=12 * noise(30)["y"]))
    assert headline(analysis).startswith("'yearly' is all but a copy of 'y'")
    analysis.show_predictions()
    assert "'yearly'" in load_model("results").cautions[0]


def test_a_code_among_the_targets_is_a_gap(analyse, line):
    table = noise().assign(y=lambda t: (900 + 100 * t["a"] + 10 * t["y"]).round())
    table.loc[:2, "y"] = -9999
    analysis = analyse(table, line)
    assert matters(analysis) == {"a"}
    assert score(analysis, "r2") > 0.9


def test_an_effect_that_the_saved_model_lacks_is_said_to_be_so(analyse, line):
    table = noise().assign(y=lambda t: t["y"] - t["a"])
    assert "less than half of the effect of 'a'" in headline(
        analyse(table, line.set_params(positive=True))
    )


def test_bounds_hold_for_predictions_and_are_checked(analyse):
    table = noise(40).assign(y=lambda t: 100 / (1 + np.exp(-2 * t["a"] - t["y"])))
    predicted = analyse(table, bounds=(0, 100)).model.predict(table)
    assert 0 <= predicted["lower"].min() < predicted["upper"].max() <= 100
    with pytest.raises(TableError, match=r"in row \d+, beyond --bounds"):
        analyse(table, bounds=("none", 50))


def months(n=96):
    """Monthly sales with a trend, a season and errors that persist."""
    rng, when = np.random.default_rng(0), pd.date_range("2016-01-01", periods=n, freq="MS")
    drift = signal.lfilter([15], [1, -0.9], rng.normal(size=n))
    season = 120 * np.sin(when.month.to_numpy() * np.pi / 6)
    return pd.DataFrame({"month": when, "y": (800 + 4 * np.arange(n) + season + drift).round()})


def test_a_series_is_scored_forward_however_its_months_are_written(analyse, line):
    table, dates = months(), months()["month"].dt
    expected = score(analyse(table, line, time="month"), "rmse")
    assert score(analyse(table, line), "rmse") == expected
    for written in ({"month": dates.strftime("%Y%m")}, {"year": dates.year, "month": dates.month}):
        assert score(analyse(table.assign(**written), line, time="month"), "rmse") == expected


def test_forecasts_carry_their_dates_and_widen(analyse, page):
    table = months(108)
    table[96:].to_csv("next.csv", index=False)
    analysis = analyse(table[:96].sample(frac=1, random_state=0), time="month", predict="next.csv")
    assert "There is a season: 'y' is higher by 2" in headline(analysis)
    assert {NAIVE, SEASONAL} < set(analysis.scores["method"])
    analysis.show_predictions()
    predicted, actual = pd.read_csv("results/predictions.csv"), table["y"][96:].to_numpy()
    assert list(pd.to_datetime(predicted["time"])) == list(table["month"][96:])
    assert "2024-12-01" in page()
    assert not predicted["outside_training_range"].any()
    assert np.mean((predicted["lower"] <= actual) & (actual <= predicted["upper"])) >= 0.85
    widths = (predicted["upper"] - predicted["lower"]).to_numpy()
    assert widths[-1] > 1.2 * widths[0]
    assert "further ahead" in analysis.run.provenance["prediction_notes"][-1]
    again = load_model("results").predict(table[96:107])
    np.testing.assert_allclose(again["upper"], predicted["upper"][:11])


def test_forecasts_use_the_past_alone(analyse, line):
    week = np.repeat(np.arange(50.0), 2)
    table = pd.DataFrame({"week": week, "shop": ["a", "b"] * 50})
    analysis = analyse(table.assign(y=week**2 + [0, 1000] * 50), line, time="week")
    held, y, dummies = (
        analysis.results.comparison.held_out,
        analysis.results.target.values,
        pd.get_dummies(table),
    )
    for block in range(5):
        rows = held.rows[held.folds == block]
        expected = line.fit(dummies[: rows[0]], y[: rows[0]]).predict(dummies.iloc[rows])
        np.testing.assert_allclose(held.unblended[held.folds == block, 0], expected)
        naive = held.predictions[NAIVE][held.folds == block, 0]
        np.testing.assert_allclose(naive, np.resize(y[rows[0] - 2 : rows[0]], len(rows)))
    assert "forecasts up to 6 ahead in 'week'" in headline(analysis)
    assert "too confident" not in headline(analysis)


def test_errors_are_said_to_persist_only_where_they_are_modelled_so(analyse, line):
    table = noise(60).assign(week=np.arange(60) // 3)
    assert "between times" in say("sizes_caption", analyse(table, line, time="week").results)
    assert "persist in time" in say("sizes_caption", analyse(months(), line, time="month").results)


def test_the_seasonal_forecast_repeats_the_last_known_season(analyse, line):
    held = analyse(months(60).assign(y=np.arange(60.0)), line).results.comparison.held_out
    np.testing.assert_array_equal(held.predictions[SEASONAL][:, 0], np.arange(24, 60) - 12)


def test_too_few_times_are_refused(analyse):
    with pytest.raises(TableError, match="too few distinct times"):
        analyse(pd.DataFrame({"t": [1, 2, 3] * 10, "y": np.arange(30)}), time="t")


def test_a_shared_design_does_not_chain_groups_together(analyse):
    patient, week = np.divmod(np.arange(400), 20)
    table = pd.DataFrame({"id": patient, "arm": patient % 2, "week": week, "y": np.sin(range(400))})
    assert len(set(analyse(table, group="id").table.groups)) == 20


def test_class_scores_match_scikit_learn_and_name_their_convention(analyse, page):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    table = pd.DataFrame({"x": x, "y": np.where(x + rng.logistic(size=300) > 3, "rare", "usual")})
    analysis = analyse(table, LogisticRegression())
    assert "rank rows by its probability" in headline(analysis)
    analysis.show_scores()
    assert "twice the usual one" in page()
    assert "chance of &#39;rare&#39; rises" in page()
    stated, rare = (
        analysis.results.comparison.held_out.predictions[ADAPTIVE][:, 0],
        table["y"] == "rare",
    )
    rows = analysis.scores.set_index("method")
    assert rows.loc[ADAPTIVE, "brier"] == pytest.approx(2 * brier_score_loss(rare, stated))
    assert rows.loc[ADAPTIVE, "log_loss"] == pytest.approx(log_loss(rare, stated))
    assert rows.loc[ADAPTIVE, "roc_auc"] == pytest.approx(roc_auc_score(rare, stated), abs=0.03)
    assert rows.loc[MEAN, "roc_auc"] == 0.5
    assert list(analysis.results.confusion.loc["rare"]) == [
        sum(rare & (stated > 0.5)),
        sum(rare & (stated <= 0.5)),
    ]
    bands = scores.calibration_table(analysis.results.comparison.held_out, 0)
    assert bands["observed"] @ bands["rows"] == pytest.approx(rare.sum())


def test_weights_reach_the_fit_and_the_score(analyse, line):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(60), "w": rng.uniform(1, 900, 60), "y": rng.random(60)})
    analysis = analyse(table, line, weight="w")
    fit = sm.WLS(table["y"], sm.add_constant(table["x"]), table["w"]).fit()
    predicted = analysis.model.predict(table)["prediction"]
    np.testing.assert_allclose(predicted, fit.fittedvalues)
    errors = (analysis.results.comparison.held_out.predictions[ADAPTIVE][:, 0] - table["y"]) ** 2
    rmse = analysis.scores.set_index("method").loc[ADAPTIVE, "rmse"]
    assert rmse**2 == pytest.approx(np.average(errors, weights=table["w"]))


def test_counts_follow_their_exposure(analyse):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(100), "years": rng.uniform(0.5, 20, 100)})
    table["y"] = rng.poisson(table["years"] * np.exp(2 * table["x"] - 1))
    pd.DataFrame({"x": 0.5, "years": [1, 40]}).to_csv("new.csv", index=False)
    analysis = analyse(table, exposure="years", predict="new.csv")
    assert "guessing the average rate" in headline(analysis)
    assert "of the variation" not in headline(analysis)  # The exposure alone accounts for most.
    analysis.show_predictions()
    predicted = pd.read_csv("results/predictions.csv")
    assert list(predicted["prediction"]) == pytest.approx([1, 40], rel=0.15)
    assert predicted["lower"][0] == 0 < 20 < predicted["lower"][1] < 40 < predicted["upper"][1] < 65
    deviance = mean_poisson_deviance(
        table["y"], analysis.results.comparison.held_out.predictions[ADAPTIVE][:, 0]
    )
    assert analysis.scores.set_index("method").loc[ADAPTIVE, "deviance"] == pytest.approx(deviance)
    table[["x"]].to_csv("new.csv", index=False)
    with pytest.raises(TableError, match="no column 'years'"):
        analyse(table, exposure="years", predict="new.csv")
