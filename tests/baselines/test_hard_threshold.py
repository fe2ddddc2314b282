import numpy as np
import pytest
from numpy.testing import assert_allclose

from srfstudy.baselines.hard_threshold import SUPPORTS, HardThresholdRegressor, hard_ridge_pursuit


def test_pursuit_recovers_a_sparse_vector():
    A = np.random.default_rng(0).standard_normal((80, 300)) / 80**0.5
    sparse = np.zeros(300)
    sparse[[3, 50, 51, 299]] = 1, -2, 0.05, 0.5
    assert_allclose(hard_ridge_pursuit(A, A @ sparse, 4, 1e-12), sparse, atol=1e-8)


@pytest.mark.parametrize("supports", SUPPORTS)
def test_a_sparse_expansion_learns_an_interaction(supports):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 5))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    model = HardThresholdRegressor(200, supports, random_state=0).fit(X[:120], y[:120])
    assert model.score(X[120:], y[120:]) > 0.95
    assert np.count_nonzero(model.coef_) <= 40


def test_unknown_supports_are_refused():
    with pytest.raises(ValueError, match="supports"):
        HardThresholdRegressor(supports="all").fit(np.eye(3), np.ones(3))
