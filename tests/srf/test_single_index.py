import numpy as np
import pytest
from numpy.testing import assert_allclose
from skpp import ProjectionPursuitRegressor

from srfstudy._numerics.folds import held_out_masks
from srfstudy.srf.single_index import fit_single_index, fit_validated_index

BETA = np.array([4, 2, 0, 1, -1, 0.0]) / np.sqrt(22)


@pytest.mark.parametrize("fit", [fit_single_index, fit_validated_index])
@pytest.mark.parametrize("link", [np.tanh, np.square, lambda t: t + np.sin(2 * t)])
def test_a_known_model_is_recovered(fit, link):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 6))
    y = link(X @ BETA) + 0.1 * rng.standard_normal(600)
    term = fit(X, y, held_out_masks(X, y, rng))
    assert_allclose(np.linalg.norm(term.beta), 1)
    assert term.beta @ BETA > 0.999
    index = np.linspace(-1.5, 1.5, 20)
    assert_allclose(term.link(index), link(index), atol=0.1)


def test_it_agrees_with_one_term_of_skpp():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((400, 6))
    y = X @ BETA + 0.3 * (X @ BETA) ** 2 + 0.1 * rng.standard_normal(400)
    ours = fit_single_index(X, y, held_out_masks(X, y, rng)).predict(X)
    peer = ProjectionPursuitRegressor(r=1, random_state=0).fit(X, y).predict(X)
    assert np.std(ours - peer) < 0.03 * y.std()


def test_validation_keeps_the_average_when_the_rest_is_noise():
    rng = np.random.default_rng(0)
    signal = rng.standard_normal(300)
    predictions = signal[:, None] + 0.1 * rng.standard_normal((300, 10))
    y = signal + rng.standard_normal(300)
    term = fit_validated_index(predictions, y, held_out_masks(predictions, y, rng))
    assert_allclose(term.predict(predictions), predictions.mean(axis=1))


def test_folds_partition_the_rows_and_keep_copies_together():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 3))[np.r_[0:40, 0:10]]
    masks = held_out_masks(X, rng.standard_normal(50), rng)
    assert (masks.sum(axis=0) == 1).all()
    assert (masks[:, :10] == masks[:, 40:]).all()
    levels = held_out_masks(X[np.arange(50) % 2], np.arange(50.0), rng)
    assert (levels.sum(axis=1) == 10).all()
