"""The test of what matters and the effects' sizes, against statsmodels and the truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal, stats

from srfstudy._numerics.rows import units_of
from srfstudy.analyze.effects import Effects
from srfstudy.analyze.mixed_model import Errors, MixedModel
from srfstudy.analyze.target import Target


def regress(X, y, groups=None):
    X = pd.DataFrame(X).rename(columns=str)
    target = Target(y * 1, ("no", "yes")) if y.dtype == bool else Target(np.asarray(y))
    errors = Errors(np.ones(len(X)), units_of(X) if groups is None else groups)
    return Effects(X, target, errors, may_pool=groups is None)


def passing(effects):
    return {name for name in effects.inputs if effects.p_value(name) < 0.05}


def effect_of(name, *data):
    effects = regress(*data)
    return effects.effect(effects.inputs[name])


def test_a_random_intercept_matches_statsmodels():
    rng = np.random.default_rng(0)
    groups = np.unique(rng.integers(15, size=90), return_inverse=True)[1]
    design = sm.add_constant(rng.normal(size=(90, 2)))
    y = design.sum(axis=1) + rng.normal(size=15)[groups] + rng.normal(size=90)
    ours = MixedModel(design, y, Errors(np.ones(90), groups))
    theirs = sm.MixedLM(y, design, groups).fit()
    np.testing.assert_allclose(ours.coefficients, theirs.fe_params, rtol=2e-3)
    assert ours.odds * ours.variance == pytest.approx(theirs.cov_re[0, 0], rel=0.03)


def test_a_contrast_between_balanced_groups_is_the_t_test_of_their_means():
    rng, groups = np.random.default_rng(1), np.arange(60) // 5
    y = 2 * rng.normal(size=12)[groups] + groups % 2 + rng.normal(size=60)
    model = MixedModel(sm.add_constant(groups % 2.0), y, Errors(np.ones(60), groups))
    means = y.reshape(12, 5).mean(axis=1)
    expected = stats.ttest_ind(means[::2], means[1::2]).pvalue
    assert model.p_value(np.array([1])) == pytest.approx(expected, rel=0.02)


def test_persistent_errors_match_generalised_least_squares():
    rng, steps = np.random.default_rng(0), np.arange(80)
    design, y = sm.add_constant(rng.normal(size=80)), rng.normal(size=80).cumsum()
    model = MixedModel(design, y, Errors(np.ones(80), steps, steps - 1))
    r = model.odds / (1 + model.odds)
    theirs = sm.GLS(y, design, r ** abs(steps - steps[:, None])).fit()
    assert r > 0.8
    np.testing.assert_allclose(model.coefficients, theirs.params)


def test_two_labels_differ_as_in_least_squares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": pd.Series(["a", "b"] * 30, dtype=object), "x": rng.normal(size=60)})
    y = 2 * (X["arm"] == "b") + X["x"] + rng.normal(size=60)
    fit = sm.OLS(y, sm.add_constant(X.assign(arm=1.0 * (X["arm"] == "b")))).fit()
    effect = effect_of("arm", X, y)
    assert effect.ends == ("a", "b")
    assert effect.size == pytest.approx(fit.params["arm"])
    assert effect.high - effect.size == pytest.approx(2 * fit.bse["arm"], rel=0.11)


def independent(rng):
    X = 0.7 * rng.normal(size=(40, 4)) + 0.7 * rng.normal(size=(40, 1))
    return X, 0.55 * X[:, 0] + rng.normal(size=40), None


def two_classes(rng):
    X = rng.normal(size=(80, 4))
    return X, 0.7 * X[:, 0] + rng.logistic(size=80) > 0, None


def factorial(rng, batch=0.0):
    X = np.array(list(itertools.product([-1.0, 1], repeat=4))).repeat(3, axis=0)
    scatter = batch * rng.normal(size=16).repeat(3) + rng.normal(size=48)
    return X, (0.4 + batch / 2) * X[:, 0] + scatter, None


def batches(rng):
    return factorial(rng, batch=1.5)


def grouped(rng):
    groups = np.arange(80) // 4
    X = np.column_stack([rng.normal(size=80), rng.normal(size=(20, 3))[groups]])
    return X, 0.35 * X[:, 0] + rng.normal(size=20)[groups] + rng.normal(size=80), groups


@pytest.mark.parametrize("draw", [independent, two_classes, factorial, batches, grouped])
def test_idle_inputs_seldom_pass_and_a_real_one_mostly_does(draw):
    found = [passing(regress(*draw(np.random.default_rng(seed)))) for seed in range(50)]
    assert np.mean([len(names - {"0"}) / 3 for names in found]) <= 0.09
    assert np.mean(["0" in names for names in found]) >= 0.5


def test_curves_and_pure_interactions_are_found_and_their_bystander_is_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    X[:, 3] = 0.8 * X[:, 0] + 0.6 * X[:, 3]
    y = X[:, 0] ** 2 + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, 200)
    assert passing(regress(X, y)) == {"0", "1", "2"}
    assert effect_of("1", X, y).partners == ["2"]
    bowl = effect_of("0", X, y)
    assert bowl.is_curved
    assert bowl.low < bowl.ends[1] ** 2 - bowl.ends[0] ** 2 < bowl.high


def test_a_trait_of_the_group_is_found_from_noisy_readings():
    rng, groups = np.random.default_rng(0), np.arange(160) // 4
    trait = rng.normal(size=40)[groups]
    X = np.column_stack([trait + rng.normal(0, 0.7, 160), rng.normal(size=160)])
    assert passing(regress(X, trait > 0, groups)) == {"0"}


def test_a_wide_table_names_its_few_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 400))
    assert passing(regress(X, 2 * X[:, 70] - 2 * X[:, 300] + rng.normal(size=50))) == {"70", "300"}


def test_copies_do_not_hide_each_other_and_their_difference_stays_within_the_data():
    rng = np.random.default_rng(0)
    level, detail = rng.normal(size=(2, 200))
    assert len(passing(regress(np.column_stack([level, 2.54 * level]), level + detail))) == 1
    X = np.column_stack([level, level + 0.004 * detail])
    y = 3 * level + 4 * detail + rng.normal(size=200)
    assert passing(regress(X, y)) == {"0", "1"}
    assert 0 < effect_of("1", X, y).size < np.ptp(y)


@pytest.mark.parametrize("is_skewed", [False, True])
def test_intervals_cover_the_true_size(is_skewed):
    hits = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, 2))
        y = 0.6 * X[:, 0] + rng.normal(0, 0.7, 80)
        effect = effect_of("0", X, np.exp(y) if is_skewed else y)
        ends = 0.6 * np.array(effect.ends)
        hits.append(effect.low < np.ptp(np.exp(ends + 0.245) if is_skewed else ends) < effect.high)
    assert np.mean(hits) >= 0.85


def test_a_column_with_one_value_shows_the_effect_of_its_gaps():
    X = pd.DataFrame({"ticked": [1.0, np.nan] * 10, "x": np.arange(20.0)})
    assert effect_of("ticked", X, 3.0 * X["ticked"].isna()).size == pytest.approx(3)


def test_a_weekly_series_has_its_trend_and_its_whole_season():
    dates = pd.Series(pd.date_range("2015-01-01", periods=300, freq="W"))
    noise = signal.lfilter([0.3], [1, -0.6], np.random.default_rng(0).normal(size=300))
    y = np.arange(300) / 30 + 3 * np.sin(dates.dt.day_of_year.to_numpy() * np.pi / 182.6) + noise
    errors = Errors(np.ones(300), np.arange(300), np.arange(300) - 1)
    effects = Effects(dates.to_frame("day"), Target(y), errors, may_pool=False)
    trend, season = map(effects.effect, [effects.inputs["day"], *effects.seasons("day")])
    assert trend.low < 8 < trend.high
    assert season.size == pytest.approx(5.8, abs=0.4)


def test_many_inputs_that_are_alike_give_the_few_that_count():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 60)) + 0.6 * rng.normal(size=(300, 60))
    assert passing(regress(X, X[:, 7] + X[:, 40] + rng.normal(size=300))) == {"7", "40"}
