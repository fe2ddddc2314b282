"""Weights, the frequencies drawn by them, and the kernel that those approximate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge

from srfstudy.sensitivity import WeightedANOVAKernel, targeting
from srfstudy.sensitivity.expansion import fit_expansion, fourier_features
from srfstudy.sensitivity.frequencies import (
    WEIGHTINGS,
    draw_frequencies,
    draw_supports,
    input_weights,
)
from srfstudy.sensitivity.input_laws import LAWS
from srfstudy.sensitivity.sobol import sobol_indices

WEIGHTS = np.array([0.6, 0.3, 0.05, 0.2])
X = np.random.default_rng(0).uniform(-1, 1, (15, 4))


def gram_error(kernel, count, seed=0):
    rng = np.random.default_rng(seed)
    features = fourier_features(
        X, 2 * draw_frequencies(rng, count, WEIGHTS, weighting=kernel.weighting)
    )
    return np.abs(features @ features.T / count - kernel(X)).max()


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_gram_matrix_converges_to_the_kernel_and_to_no_other_variance(weighting):
    assert gram_error(WeightedANOVAKernel(WEIGHTS, 2, weighting), 100_000) < 0.01
    for factor in (0.5, 2):
        assert gram_error(WeightedANOVAKernel(WEIGHTS, 2 * factor**0.5, weighting), 20_000) > 0.08


def test_the_gram_error_falls_as_the_root_of_the_count():
    kernel = WeightedANOVAKernel(WEIGHTS, 2)
    few, many = (np.mean([gram_error(kernel, k, s) for s in range(10)]) for k in (50, 5000))
    assert 7 < few / many < 14


def test_the_kernel_is_the_product_formula():
    empty = np.prod(1 - WEIGHTS)
    k = np.exp(-((X[:, None] - X) ** 2) * (1 - empty) / WEIGHTS.sum() / 2)
    expected = ((1 - WEIGHTS + WEIGHTS * k).prod(axis=2) - empty) / (1 - empty)
    assert_allclose(WeightedANOVAKernel(WEIGHTS)(X), expected)


def test_kernel_ridge_takes_the_kernel_as_a_callable_or_precomputed():
    kernel, y = WeightedANOVAKernel(WEIGHTS), X[:10, 0]
    called = KernelRidge(0.01, kernel=kernel).fit(X[:10], y).predict(X)
    given = KernelRidge(0.01, kernel="precomputed").fit(kernel(X[:10]), y)
    assert_allclose(called, given.predict(kernel(X, X[:10])))


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (([0, 0],), "weights"),
        (([0.5, 2],), "weights"),
        ((WEIGHTS, 0), "scale"),
        ((WEIGHTS, 1, "dense"), "weighting"),
        (([0.5, 0.5],), "2 weights"),
    ],
)
def test_a_bad_kernel_is_refused(arguments, word):
    with pytest.raises(ValueError, match=word):
        WeightedANOVAKernel(*arguments)(X)


def test_supports_have_the_law_of_redrawing_the_empty_ones():
    rng = np.random.default_rng(0)
    naive = rng.random((200_000, 4)) < WEIGHTS
    laws = [
        np.bincount(masks @ 2 ** np.arange(4), minlength=16) / len(masks)
        for masks in (draw_supports(rng, 200_000, WEIGHTS), naive[naive.any(axis=1)])
    ]
    assert laws[0][0] == 0
    assert_allclose(*laws, atol=0.005)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_frequencies_have_unit_mean_square_length(weighting):
    drawn = draw_frequencies(np.random.default_rng(0), 50_000, WEIGHTS, weighting=weighting)
    assert (drawn**2).sum(axis=1).mean() == pytest.approx(1, abs=0.02)


def test_the_rules_for_weights():
    total = np.array([0.9, 0.4, 0.0, 0.0])
    assert_allclose(input_weights(total, 1.3), [0.78, 0.52, 0.025, 0.025])
    assert_allclose(input_weights(total, 1.3, floored=False), [0.78, 0.52, 0, 0], atol=1e-9)
    assert_allclose(input_weights(total, 1.3, rule="plain"), total, atol=1e-9)
    assert_allclose(input_weights(total, 1.3, rule="printed"), 1 - total)
    assert_allclose(input_weights(0 * total, 0), 0.25)


def test_residuals_point_to_the_input_and_the_pair_that_they_hold():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (1000, 30))
    residuals = inputs[:, 4] ** 2 + inputs[:, 7] * inputs[:, 20] + 0.3 * rng.standard_normal(1000)
    mean = fit_expansion(inputs, residuals, np.zeros((1, 30)), starts=(0,), walk=False)
    indices = sobol_indices(mean.frequencies, mean.fit.coefficients, LAWS["uniform"])
    groups = targeting.find_groups(inputs, mean, indices, LAWS["uniform"], 0)
    assert groups[4,] == pytest.approx(4 / 45, rel=0.3)
    assert groups[7, 20] == pytest.approx(1 / 9, rel=0.3)
    assert len(groups) <= 6


def test_every_group_gets_frequencies_and_the_larger_gets_more():
    drawn = targeting.draw_targeted(np.random.default_rng(0), {(0,): 1, (1, 3): 0.01}, 12, 4)
    assert list(np.count_nonzero(drawn, axis=0)) == [9, 3, 0, 3]
    assert set(np.sign(drawn[:, 1] * drawn[:, 3])) == {-1, 0, 1}
