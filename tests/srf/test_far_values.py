"""A large valid value is data, and a wrong one or a long tail does little harm."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srfstudy import SRFRegressor, WeightedSRFRegressor
from srfstudy.datasets import simulate
from srfstudy.srf.far_values import believed, truncated

BOTH = [WeightedSRFRegressor, SRFRegressor]


def over_the_mean(model, X, y, X_new, y_new):
    error = np.mean((model.fit(X, y).predict(X_new) - y_new) ** 2)
    return error / np.mean((y.mean() - y_new) ** 2)


@pytest.mark.parametrize("kind", BOTH)
def test_one_large_valid_row_is_data(kind):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(200, 3))
    X[0, 0] = 500
    y = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=200)
    assert kind(random_state=0).fit(X, y).predict([[40, 1, 1]]) == pytest.approx(41, rel=0.25)


def test_a_line_on_skewed_inputs_goes_on():
    errors = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = np.exp(1.5 * rng.normal(size=(400, 8)))
        y = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=400)
        model = WeightedSRFRegressor(random_state=seed)
        errors.append(over_the_mean(model, X[:100], y[:100], X[100:], y[100:]))
    assert max(errors) < 1
    assert np.median(errors) < 0.05


@pytest.mark.parametrize("kind", BOTH)
def test_one_wrong_target_leaves_a_fit_better_than_the_mean(kind):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 8))
        y = 5 + X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=400)
        y[0] *= 100
        assert over_the_mean(kind(random_state=seed), X[:100], y[:100], X[100:], y[100:]) < 1


def test_a_long_tailed_target_is_not_shrunk_to_its_bulk():
    errors = []
    for seed in range(500, 512):
        X, y = simulate("d", 2300, random_state=seed)
        model = SRFRegressor(n_directions=1200, n_blocks=1, random_state=seed)
        errors.append(over_the_mean(model, X[:300], y[:300], X[300:], y[300:]))
    # Folds that never hold out a far target favour the mean, and give 0.85.
    assert np.mean(errors) < 0.81


def test_long_tails_do_not_carry_a_bounded_target_away():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.standard_t(2, size=(600, 8))
        y = np.tanh(X[:, 0]) + np.sin(X[:, 1]) + 0.1 * rng.normal(size=600)
        model = WeightedSRFRegressor(random_state=seed)
        assert over_the_mean(model, X[:100], y[:100], X[100:], y[100:]) < 1


def test_a_rare_flag_keeps_its_large_effect():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(200) < 3, rng.normal(size=(200, 3))])
    y = 100 * X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=200)
    model = WeightedSRFRegressor(random_state=0).fit(X, y)
    assert model.predict([[1, 0, 0, 0], [0, 0, 0, 0]]) == pytest.approx([100, 0], abs=10)


@settings(max_examples=30)
@given(st.integers(2, 3000), st.floats(0.1, 4))
def test_truncation_pulls_in_fewer_than_log_n_targets_to_hubers_limit(n, spread):
    y = np.random.default_rng(n).lognormal(sigma=spread, size=n)
    pulled = truncated(y)
    moved = pulled != y
    assert moved.sum() < np.log(n)
    assert (np.abs(pulled - np.median(y)) <= np.abs(y - np.median(y))).all()
    if moved.any():
        limit = np.abs(pulled[moved][0] - np.median(y))
        shares = np.minimum(np.abs(y - np.median(y)) / limit, 1)
        assert np.sum(shares**2) == pytest.approx(np.log(n))


def test_a_far_target_is_believed_if_it_is_foreseen():
    y = np.append(np.random.default_rng(0).normal(size=99), 500)
    assert believed(y, lambda row: 300.0)[-1] == 500
    assert believed(y, lambda row: -300.0)[-1] == believed(y, lambda row: 1.0)[-1] < 10
