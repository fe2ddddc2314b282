import numpy as np
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.utils.estimator_checks import check_estimator

from srfstudy.baselines.gaussian_process import (
    LENGTH_BOUNDS,
    NOISE_BOUNDS,
    SIGNAL_BOUNDS,
    GPARDRegressor,
    negative_log_evidence,
)


def sample(n_rows=60):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.05 * rng.standard_normal(n_rows)


def reference(lengths, signal, noise, **options):
    kernel = Matern(lengths, nu=2.5) * ConstantKernel(signal) + WhiteKernel(noise)
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None, **options)


def test_evidence_and_gradient_match_scikit_learn():
    X, y = sample()
    theta = np.log([0.7, 2.0, 5.0, 1.1, 1.5, 0.05])
    value, gradient = negative_log_evidence(theta, X, y)
    evidence, expected = (
        reference(np.ones(4), 1, 1).fit(X, y).log_marginal_likelihood(theta, eval_gradient=True)
    )
    assert_allclose(value + len(y) * np.log(2 * np.pi) / 2, -evidence, rtol=1e-9)
    assert_allclose(gradient, -expected, rtol=1e-7)


def test_predictions_match_scikit_learn_and_idle_inputs_get_long_scales():
    X, y = sample(100)
    model = GPARDRegressor().fit(X[:80], y[:80])
    standard = (X - X[:80].mean(axis=0)) / X[:80].std(axis=0)
    other = reference(
        model.length_scales_, model.signal_variance_, model.noise_variance_, normalize_y=True
    ).fit(standard[:80], y[:80])
    assert_allclose(model.predict(X[80:]), other.predict(standard[80:]), atol=1e-6)
    assert model.length_scales_[2:].min() > 10 * model.length_scales_[0]


def test_is_a_scikit_learn_estimator():
    check_estimator(GPARDRegressor(n_steps=5))


def test_the_corner_of_the_search_is_factorisable_with_near_copies_far_out():
    X, y = sample(200)
    X[:100] = 10 + 1e-7 * X[:100]
    corner = np.log([*[LENGTH_BOUNDS[0]] * 4, SIGNAL_BOUNDS[1], NOISE_BOUNDS[0]])
    value, _ = negative_log_evidence(corner, X, y)
    evidence = reference(np.ones(4), 1, 1).fit(X, y).log_marginal_likelihood(corner)
    assert_allclose(value + len(y) * np.log(2 * np.pi) / 2, -evidence, rtol=1e-3)
