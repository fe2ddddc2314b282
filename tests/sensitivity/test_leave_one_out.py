import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from srfstudy.sensitivity.leave_one_out import RidgePath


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
