from math import cos, exp, sin

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srfstudy.datasets.simulations import correlation_matrix, simulate


def test_the_functions_are_the_printed_ones():
    X, _ = simulate("a", 1, n_inputs=10, random_state=0)
    x1, x2, x3, x4, x5, x6, x7, x8, x9, x10 = X[0]
    inside = x1 + cos(x1) + x2**2 + exp(x2 / 3) + x5 * x3 * x4 + cos(x5) + 2 * x6 + x7**2
    expected = {
        "a": 2 * x1 + x2 + 3 * x3,
        "b": cos(inside + x8 * x9 + x10),
        "c": (x1 + x2 + x3) ** 2 + 1,
        "d": cos(x1 + 2 * x1 * x2 + x3**2 + sin(x4) + exp(x5))
        + exp(x6 + x7)
        + cos(x8 + x9 + x10**2)
        + sin(x1 + x5) ** 2,
    }
    for model, value in expected.items():
        assert_allclose(simulate(model, 1, n_inputs=10, noise_sd=0, random_state=0)[1], value)


@pytest.mark.parametrize("covariance", ["I", "II", "III"])
def test_inputs_and_noise_follow_their_laws(covariance):
    X, y = simulate("a", 50_000, n_inputs=6, covariance=covariance, random_state=0)
    target = correlation_matrix(covariance, 6, np.random.default_rng(0))
    assert_allclose(np.diag(target), 1)
    assert_allclose(np.cov(X.T), target, atol=0.03)
    assert_allclose(np.std(y - X[:, :3] @ [2, 1, 3]), 0.1, rtol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "e"}, "model 'e'"), ({"covariance": "IV"}, "'IV'"), ({"n_inputs": 5}, "10 inputs")],
)
def test_a_bad_choice_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"model": "d", "n_samples": 5} | options)
