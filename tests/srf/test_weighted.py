import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from srfstudy import SRFRegressor, WeightedSRFRegressor
from srfstudy.datasets import simulate
from srfstudy.srf.binned import local_linear
from srfstudy.srf.blocks import fit_block
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.smoothers import SMOOTHERS, continued
from srfstudy.srf.weighting import total_variances

SMALL = {"n_directions": 1000, "n_blocks": 2, "random_state": 0}


def block_of(X, y, keep, n_directions):
    directions = draw_directions(n_directions, X.shape[1], np.random.default_rng(0), keep)
    return fit_block(
        directions, X, y, smoother=local_linear, bandwidth=1.0, ridges=np.array([1e-4])
    )


@settings(max_examples=10)
@given(st.integers(1, 9), st.floats(0.05, 1), st.sampled_from([7, 450]))
def test_total_variances_are_those_of_moving_each_input_in_turn(p, keep, n_directions):
    X = np.random.default_rng(p).standard_normal((40, p))
    block = block_of(X, X[:, 0] * X[:, -1] + X[:, 0], np.full(p, keep), n_directions)
    moved = [np.where(np.arange(p) == i, np.roll(X, 1, axis=0), X) for i in range(p)]
    naive = [np.mean((block.predict(each) - block.predict(X)) ** 2) / 2 for each in moved]
    assert_allclose(total_variances(block, X), naive, atol=1e-6)


def test_total_variances_approach_the_exact_ones():
    X = np.random.default_rng(0).standard_normal((3000, 4))
    block = block_of(X, 2 * X[:, 0] + X[:, 1] * X[:, 2], np.full(4, 0.5), 200)
    assert_allclose(total_variances(block, X), [4, 1, 1, 0], rtol=0.15, atol=0.02)


def test_directions_follow_the_slides_law_and_lie_on_the_sphere():
    keep = np.array([0.5, 0.2, 0.05])
    directions = draw_directions(20_000, 3, np.random.default_rng(0), keep)
    assert_allclose((directions != 0).mean(axis=0), keep / (1 - np.prod(1 - keep)), atol=0.01)
    assert_allclose((directions**2).sum(axis=1), 3, rtol=1e-5)


def test_a_continued_curve_is_the_same_inside_and_a_line_outside():
    seen, new = np.linspace(-1, 1, 50)[None], np.array([[-3.0, 0.3, 2.0]])
    curve = continued(local_linear, seen, 2 * seen[0], 1.0)
    assert_allclose(curve(seen), local_linear(seen, 2 * seen[0], 1.0)(seen))
    assert_allclose(curve(new), 2 * new, rtol=0.01)
    assert not continued(local_linear, 0 * seen, 2 * seen[0], 1.0)(new).any()


def test_three_active_inputs_in_a_hundred_are_found():
    X, y = simulate("c", 800, random_state=0)
    model, dense = (
        kind(**SMALL).fit(X[:300], y[:300]) for kind in (WeightedSRFRegressor, SRFRegressor)
    )
    assert dense.score(X[300:], y[300:]) < 0.1
    assert model.score(X[300:], y[300:]) > 0.98
    assert model.input_weights_[:3].min() > 10 * model.input_weights_[3:].max()
    assert model.round_errors_[model.best_round_] == model.round_errors_.min()
    assert model.ridge_functions(X[:5]).shape == model.projections(X[:5]).shape == (5, 1000)


def test_a_function_of_all_inputs_together_keeps_dense_directions():
    X = np.random.default_rng(0).standard_normal((600, 30)) + np.random.default_rng(1).normal(
        size=(600, 1)
    )
    y = np.sin(2 * X.mean(axis=1))
    model = WeightedSRFRegressor(**SMALL).fit(X[:300], y[:300])
    assert model.best_round_ == 0
    assert (model.input_weights_ == 1).all() and model.directions_.all()
    assert model.score(X[300:], y[300:]) > 0.9


@pytest.mark.parametrize(
    "option",
    [{"smoother": name, "layers": 1, "n_directions": 20} for name in SMOOTHERS]
    + [{"fit_intercept": False}, {"extrapolation": "constant"}, {"n_rounds": 0}],
    ids=str,
)
def test_every_option_learns(option):
    X, y = simulate("a", 160, n_inputs=4, random_state=0)
    model = WeightedSRFRegressor(n_directions=100, n_blocks=2, n_rounds=2, random_state=0)
    assert model.set_params(**option).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


@pytest.mark.parametrize("bad", [{"n_rounds": -1}, {"extrapolation": "cubic"}], ids=str)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        WeightedSRFRegressor(**bad).fit(np.eye(3), [1, 2, 3])
