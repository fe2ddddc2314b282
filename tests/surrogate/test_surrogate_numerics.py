import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime

from srfstudy._uncertainty.law import JointLaw
from srfstudy._uncertainty.reading import read_marginals
from srfstudy.surrogate import pick_freeze, product_kernel
from srfstudy.surrogate.hyperparameters import Hyperparameters
from srfstudy.surrogate.kriging import Kriging
from srfstudy.surrogate.likelihood import TrainingSet, loss_and_gradient
from srfstudy.surrogate.sampling import tail_sampler
from srfstudy.surrogate.search import flatten


def normals(size):
    marginals = read_marginals([stats.norm()] * size, range(size), None)
    return JointLaw(marginals, np.eye(size), np.arange(size))


SHAPES = [(3,), (5,), (5,), (3,), (2, 3), (), (), (), (2, 3), (), ()]  # 3 inputs, 2 projections.


def unflatten(values):
    fields = np.split(values, np.cumsum([np.prod(shape, dtype=int) for shape in SHAPES[:-1]]))
    return Hyperparameters(*map(np.reshape, fields, SHAPES))


def random_runs():
    rng = np.random.default_rng(0)
    y, zeros = rng.normal(size=15), np.zeros(3)
    runs = TrainingSet(rng.normal(size=(3, 15)), y, zeros, zeros, np.sort(y)[[0, -1]], np.ones(2))
    return runs, Hyperparameters(*(0.3 * rng.normal(size=shape) for shape in SHAPES))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 8), st.floats(0.01, 20), st.booleans())
def test_the_compiled_kernel_equals_its_formula(n_inputs, scale, rough):
    rng = np.random.default_rng(0)
    points, (rho, alpha) = scale * rng.normal(size=(n_inputs, 9)), rng.random((2, n_inputs))
    points[1:, 3:6] = points[1:, [2]]  # Such neighbours take the short cut.
    gaps = np.abs(points.T[:, None] - points.T)
    k = (1 + gaps) * np.exp(-gaps) if rough else np.exp(-(gaps**2) / 2)
    K = (1 - rho + rho * k).prod(axis=2) + k @ alpha
    assert_allclose(product_kernel.cross(points, points, rho, alpha, rough), K, atol=1e-11)
    assert_allclose(
        sum(product_kernel.lower_parts(points, rho, alpha, rough)), np.tril(K), 0, 1e-11
    )


@given(st.integers(1, 9), st.integers(1, 3), st.booleans())
def test_points_that_return_to_earlier_values_get_their_own_kernel(n_inputs, n_levels, rough):
    rng = np.random.default_rng(0)
    right, (rho, alpha) = rng.normal(size=(n_inputs, 7)), rng.random((2, n_inputs))
    left = ((rng.random((n_inputs, 60)) < 0.3).cumsum(axis=1) % n_levels).astype(float)
    one_by_one = [
        product_kernel.cross(point[:, None].copy(), right, rho, alpha, rough) for point in left.T
    ]
    assert_allclose(product_kernel.cross(left, right, rho, alpha, rough), np.vstack(one_by_one))


@pytest.mark.parametrize("rough", [False, True])
def test_the_likelihood_s_gradient_equals_its_differences(rough):
    runs, h = random_runs()
    expected = approx_fprime(
        flatten(h), lambda at: loss_and_gradient(runs, unflatten(at), rough)[0], 1e-7
    )
    assert_allclose(flatten(loss_and_gradient(runs, h, rough)[1]), expected, atol=1e-4)


def test_draws_have_the_posterior_s_covariance_at_anchors_and_its_variance_anywhere():
    model, points = Kriging(*random_runs(), False), np.random.default_rng(1).normal(size=(3, 9))
    factors = model.paths(points[:, :5], np.eye(6))(points) - model.latent_mean(points)[:, None]
    found, expected = factors @ factors.T, model.covariance(points)
    assert_allclose(found[:5], expected[:5], atol=1e-4)
    assert_allclose(found.diagonal(), expected.diagonal(), atol=1e-6)


def test_shapley_shares_a_three_way_term_equally():
    def f(X):
        return (X[:, 0] + X[:, 0] * X[:, 1] * X[:, 2])[:, None, None]

    a, b = np.hsplit(normals(8).sample(16_384, 0), 2)
    terms = pick_freeze.group_estimator(np.eye(4, dtype=bool), dependent=False)
    found = pick_freeze.integrate(terms, f, normals(4), a, b, np.ones((len(a), 1))).ravel()
    expected = np.array([[3, 0, 0, 0], [6, 3, 3, 0], [4, 1, 1, 0]]) / 6
    assert_allclose(found[:-1].reshape(3, 4) / found[-1], expected, atol=0.02)


def test_a_rare_event_with_four_ways_to_happen():
    def margin(X):
        return np.abs(X[:, :2]).max(axis=1) - stats.norm.isf(2.5e-5)

    scores, weights = tail_sampler(margin, normals(10), 0)(32_768)
    assert weights[margin(scores) > 0].sum() == pytest.approx(1e-4, rel=0.1)
