import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime

from srfstudy.sensitivity.distributions import read_marginals
from srfstudy.surrogate import product_kernel
from srfstudy.surrogate.indices import group_shares
from srfstudy.surrogate.inputs import JointDistribution
from srfstudy.surrogate.likelihood import Hyperparameters, Likelihood
from srfstudy.surrogate.tails import tail_sample


def normals(size):
    marginals = read_marginals([stats.norm()] * size, np.zeros((1, size)), range(size), named=False)
    return JointDistribution(marginals, np.eye(size))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.floats(0.01, 20), st.booleans())
def test_the_compiled_kernel_equals_its_formula(n_inputs, scale, rough):
    rng = np.random.default_rng(0)
    points, (rho, alpha) = scale * rng.normal(size=(n_inputs, 9)), rng.random((2, n_inputs))
    gaps = np.abs(points.T[:, None] - points.T)
    k = (1 + gaps) * np.exp(-gaps) if rough else np.exp(-(gaps**2) / 2)
    K = (1 - rho + rho * k).prod(axis=2) + k @ alpha
    assert_allclose(product_kernel.cross(points, points, rho, alpha, rough), K, atol=1e-11)
    assert_allclose(
        sum(product_kernel.lower_parts(points, rho, alpha, rough)), np.tril(K), 0, 1e-11
    )


@pytest.mark.parametrize("rough", [False, True])
def test_the_likelihood_s_gradient_equals_its_differences(rough):
    rng = np.random.default_rng(0)
    y, flat = rng.normal(size=15), 0.3 * rng.normal(size=16)
    runs = Likelihood(rng.normal(size=(3, 15)), y, (y.min(), y.max()), np.zeros(3), rough)
    expected = approx_fprime(flat, lambda at: runs.cost(Hyperparameters.split(at))[0], 1e-7)
    assert_allclose(np.concatenate(runs.cost(Hyperparameters.split(flat))[1]), expected, atol=1e-4)


def test_shapley_shares_a_three_way_term_equally():
    def f(X):
        return X[:, 0] + X[:, 0] * X[:, 1] * X[:, 2]

    shares = group_shares(f, normals(4), np.eye(4, dtype=bool), 0, 1e-3)
    expected = np.array([[3, 0, 0, 0], [6, 3, 3, 0], [4, 1, 1, 0]]) / 6
    assert_allclose(shares.value.reshape(3, 4), expected, atol=0.015)


def test_a_rare_event_with_four_ways_to_happen():
    threshold = stats.norm.isf(2.5e-5)
    values, weights = tail_sample(lambda X: np.abs(X[:, :2]).max(axis=1), normals(10), threshold, 0)
    assert weights[values > threshold].sum() == pytest.approx(1e-4, rel=0.1)
