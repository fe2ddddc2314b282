import numpy as np
import pytest

from srfstudy._uncertainty import designs
from srfstudy._uncertainty.law import sample_copula


def dependent_inputs(X):
    return designs.dependent_inputs(X, np.eye(X.shape[1]))


@pytest.mark.parametrize("shape", [(8, 3), (40, 300), (300, 20), (20_000, 4), (50, 1)])
def test_independent_inputs_pass(shape):
    X = np.random.default_rng(0).lognormal(size=shape)
    assert dependent_inputs(X) is None
    assert (sample_copula(X, np.ones(shape[1], dtype=bool)) == np.eye(shape[1])).all()


def test_the_copula_of_a_flag_and_a_skewed_input_is_recovered():
    R = np.array([[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]])
    a, b, c = np.random.default_rng(0).multivariate_normal(np.zeros(3), R, 2000).T
    assert sample_copula(np.c_[a > 0.5, np.exp(b), c], np.ones(3, bool)) == pytest.approx(
        R, abs=0.04
    )


@pytest.mark.parametrize("link", [np.negative, np.square])
def test_a_dependent_pair_is_named(link):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    X[:, 4] = link(X[:, 1]) + 0.3 * X[:, 4]
    assert dependent_inputs(X) == (1, 4)


def test_shares_of_a_whole_are_dependent_though_no_pair_is_clearly_so():
    assert dependent_inputs(np.random.default_rng(0).dirichlet(np.ones(15), 500))
