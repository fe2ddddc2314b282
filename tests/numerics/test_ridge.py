from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from srfstudy._numerics.ridge import RidgePath, dual_ridge, primal_ridge
from srfstudy.srf import blocks
from srfstudy.srf.binned import local_linear
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.tuning import Search, cross_fit


@given(st.integers(2, 30), st.integers(1, 30), st.sampled_from([[0.3], [1e-4, 1.0, 1e4]]))
def test_both_sides_agree_with_scikit_learn(n, n_features, penalties):
    rng = np.random.default_rng(n)
    F, y = rng.standard_normal((n_features, n)) + 2, rng.standard_normal(n) + 5
    penalties = np.array(penalties)
    halves = [slice(0, n // 2), slice(n // 2, n)]
    expected = [Ridge(penalty, solver="svd").fit(F.T, y) for penalty in penalties]
    for coef, intercepts in [
        dual_ridge(lambda: np.array_split(F, min(2, n_features)), y, penalties),
        primal_ridge([(rows, F[:, rows]) for rows in halves], n_features, y, penalties),
    ]:
        assert_allclose(coef.T, [fit.coef_ for fit in expected], atol=1e-6)
        assert_allclose(intercepts, [fit.intercept_ for fit in expected], atol=1e-5)


def problem(n, n_directions):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3))
    y = X[:, 0] ** 2
    return draw_directions(n_directions, 3, rng), X, y - y.mean()


@pytest.mark.parametrize("n_directions", [20, 90])
def test_small_slabs_change_nothing(n_directions, monkeypatch):
    directions, X, y = problem(50, n_directions)
    settings = {"smoother": local_linear, "bandwidth": 0.5, "ridges": np.array([1e-2])}
    expected = blocks.fit_block(directions, X, y, **settings).predict(X)
    for name, size in {"SLAB_DIRECTIONS": 7, "SLAB_ROWS": 11, "KEPT_VALUES": 0}.items():
        monkeypatch.setattr(blocks, name, size)
    fitted = np.empty((50, 1))
    blocks.fit_block(directions, X, y, **settings, fitted=fitted)
    assert_allclose(fitted, expected, atol=1e-4)


def test_cross_fitting_is_explicit_leave_one_out_at_a_tiny_ridge():
    directions, X, y = problem(25, 60)
    ridges = np.array([1e-9])
    fit = partial(blocks.fit_block, smoother=local_linear, bandwidth=0.5, ridges=ridges)
    folds = np.eye(25, dtype=bool)
    fast = cross_fit(fit, [directions], X, y, folds)[:, 0]
    for row, out in enumerate(folds):
        curves = local_linear(directions @ X[~out].T, y[~out] - y[~out].mean(), 0.5)
        F = curves(directions @ X.T).T
        slow = Ridge(24 * 60 * ridges[0] / 3, solver="svd").fit(F[~out], y[~out]).predict(F[out])
        assert_allclose(fast[row], slow[0], atol=1e-3)


def test_a_nan_never_wins_a_search():
    errors = np.array([[np.nan, 3.0], [2.0, np.nan]])
    assert Search(np.array([1.0, 0.5]), np.array([[4, 5], [6, 7]]), errors[None], errors).best == (
        0.5,
        6,
    )


@pytest.mark.parametrize("ridge", [1e-10, 0.1])
@pytest.mark.parametrize("n_features", [6, 19, 40])
def test_residuals_are_those_of_refitting_without_each_row(n_features, ridge):
    F = np.random.default_rng(0).standard_normal((20, n_features)) + 3
    y = np.sin(F[:, 0]) + F[:, 1]
    fit = RidgePath(np.array, F, batch_rows=7).best_fit(y, np.array([ridge]))
    naive = Ridge(fit.penalty, solver="svd")
    left_out = [
        naive.fit(np.delete(F, i, axis=0), np.delete(y, i)).predict(F[[i]])[0] for i in range(20)
    ]
    assert_allclose(fit.residuals, y - left_out, atol=1e-6)
    assert_allclose(fit.coefficients, naive.fit(F, y).coef_, atol=1e-8)
    assert fit.intercept == pytest.approx(naive.intercept_)


def test_a_nan_score_never_wins():
    F = np.random.default_rng(0).standard_normal((20, 3))
    path = RidgePath(np.array, F)
    assert path.best_fit(F[:, 0], np.array([1.0, np.nan])).penalty == path.unit
