import numpy as np
import pytest

from srfstudy.sensitivity.index_checks import dependent_inputs


@pytest.mark.parametrize("shape", [(8, 3), (40, 300), (300, 20), (20_000, 4), (50, 1)])
def test_independent_inputs_pass(shape):
    assert dependent_inputs(np.random.default_rng(0).lognormal(size=shape)) is None


@pytest.mark.parametrize("link", [np.negative, np.square])
def test_a_dependent_pair_is_named(link):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    X[:, 4] = link(X[:, 1]) + 0.3 * X[:, 4]
    assert dependent_inputs(X) == (1, 4)


def test_shares_of_a_whole_are_dependent_though_no_pair_is_clearly_so():
    assert dependent_inputs(np.random.default_rng(0).dirichlet(np.ones(15), 500))
