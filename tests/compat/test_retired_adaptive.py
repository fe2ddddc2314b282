"""The closed forms and their gradients, against dense algebra and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from srfstudy._compat.adaptive import evidence
from srfstudy._compat.adaptive.censoring import StandIns
from srfstudy._compat.adaptive.drawing import Sampler
from srfstudy._compat.adaptive.law import prior_gradient
from srfstudy._compat.adaptive.objective import Objective
from srfstudy._compat.adaptive.posterior import solve_dual
from srfstudy._compat.adaptive.streaming import solve_streaming
from srfstudy._compat.adaptive.warping import InputViews, Link


@pytest.fixture(autouse=True)
def double_precision(monkeypatch):
    monkeypatch.setattr(evidence, "SINGLE_CONDITION", 0)


def jittered_objective(n_rows):
    rng = np.random.default_rng(0)
    X = rng.gamma(2, size=(n_rows, 3))
    y = stats.zscore(np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.standard_normal(n_rows))
    objective = Objective(InputViews.of(X)(X), y, StandIns.start(np.zeros(n_rows)))
    start = objective.parameters | {"directions": np.zeros((3, 2))}
    objective.parameters = {
        name: np.array(value + 0.3 * rng.standard_normal(np.shape(value)))
        for name, value in start.items()
    }
    return objective


def expected_gram(objective):
    law, (inputs, _, _) = objective.law, objective.problem()
    (smooth, rough), plain = law.coordinates(inputs), law.plain(inputs)
    waves = np.exp(-cdist(smooth, smooth, "sqeuclidean") / 2), np.exp(-cdist(rough, rough))
    return plain @ plain.T + np.tensordot(law.amplitudes**2, waves, 1)


def log_likelihood(objective):
    covariance = expected_gram(objective) + objective.law.noise * np.eye(len(objective.y))
    latent, slopes = objective.link.to_latent(objective.y), objective.link.log_slope(objective.y)
    return stats.multivariate_normal(cov=covariance).logpdf(latent) + slopes.sum()


def test_every_gradient_matches_a_finite_difference():
    objective, step = jittered_objective(evidence.STRIP + 14), 1e-3
    start, rng = objective.parameters, np.random.default_rng(1)
    gradient = objective.gradient(np.arange(len(objective.y)))
    prior = prior_gradient(start, 3 / len(objective.y))
    for name, value in start.items():
        along, ends = rng.standard_normal(value.shape), []
        for sign in (1, -1):
            objective.parameters = start | {name: value + sign * step * along}
            ends.append(log_likelihood(objective))
        slope = np.sum((gradient[name] - prior[name]) * along)
        assert slope == pytest.approx((ends[0] - ends[1]) / (2 * step), rel=5e-3, abs=5e-3), name


@pytest.mark.parametrize("by_leverage", [False, True])
def test_drawn_features_have_the_expected_gram_matrix(by_leverage):
    objective = jittered_objective(25)
    features = Sampler(objective, np.random.default_rng(0), by_leverage=by_leverage)(30_000)
    design = features(objective.views)
    waves = np.sum(objective.law.amplitudes**2)
    assert np.abs(design @ design.T - expected_gram(objective)).max() < 0.04 * waves


def few_features(objective):
    return Sampler(objective, np.random.default_rng(0), by_leverage=False)(20)


def test_left_out_moments_equal_refits_and_draws_give_the_posterior_variance():
    objective = jittered_objective(40)
    features, y, rng = few_features(objective), objective.y, np.random.default_rng(0)
    ridge, held_out = solve_dual(features, objective.views, y, objective.stand_ins, rng, sweeps=1)
    design = features(objective.views)
    covariance = design @ design.T + ridge.noise * np.eye(40)
    weights = np.linalg.solve(covariance[1:, 1:], covariance[0, 1:])
    assert_allclose(
        held_out[:, 0], [weights @ y[1:], covariance[0, 0] - weights @ covariance[0, 1:]]
    )

    posterior = np.linalg.inv(design.T @ design / ridge.noise + np.eye(features.width))
    means, variances = ridge.moments(design)
    assert_allclose(means, design @ posterior @ design.T @ y / ridge.noise, atol=1e-8)
    exact = np.einsum("ij,jk,ik->i", design, posterior, design)
    assert np.mean((variances - ridge.noise) / exact) == pytest.approx(1, abs=0.15)


def test_the_streamed_ridge_equals_a_direct_solve():
    features, large = few_features(jittered_objective(40)), jittered_objective(2500)
    ridge, held_out = solve_streaming(
        features, lambda rows: large.views[:, rows], large.y, np.zeros(2500),
        np.random.default_rng(0), advance=float,
    )  # fmt: skip
    design = features(large.views)
    gram = design.T @ design + ridge.noise * np.eye(features.width)
    assert_allclose(ridge.coefficients[:, 0], np.linalg.solve(gram, design.T @ large.y), atol=1e-6)
    assert np.nanmean((held_out[0] - large.y) ** 2) < 0.1


@given(st.floats(-3, 3), st.floats(0.1, 5), st.sampled_from([-1.0, 1.0]))
def test_a_stand_in_gives_the_moments_of_the_truncated_prediction(z, variance, side):
    stand_ins, deviation = StandIns.start(np.array([side])), np.sqrt(variance)
    stand_ins.update(np.array([0]), np.array([z * deviation]), np.array([variance]), step=1.0)
    ends = (-z, np.inf) if side > 0 else (-np.inf, -z)
    truncated = stats.truncnorm(*ends, loc=z * deviation, scale=deviation)
    precision = 1 / variance + stand_ins.precisions[0]
    assert 1 / precision == pytest.approx(truncated.var())
    assert (z / deviation + stand_ins.pulls[0]) / precision == pytest.approx(truncated.mean())


@given(st.floats(-2, 2), st.floats(-4, 4))
def test_the_link_is_undone_exactly(centre, log_width):
    y = np.linspace(-2, 3, 9)
    link = Link.of(y, np.array([centre, log_width]))
    assert_allclose(link.to_target(link.to_latent(y)), y, atol=1e-8)


@pytest.mark.parametrize("centre", [0, 3000])
@pytest.mark.parametrize(("spread", "noise"), [(1e-5, 1e-8), (1e-3, 1e-3), (0, 1e-8)])
def test_near_copies_leave_the_covariance_positive_definite(centre, spread, noise):
    rng = np.random.default_rng(0)
    points = centre + rng.standard_normal((2, 2)).repeat(60, axis=0)
    points += spread * rng.standard_normal(points.shape)
    ones = np.ones(len(points))
    covariance = [points] * 2, np.ones(2), ones[:, None], noise * ones
    _, volume = evidence.misfit_and_volume(*covariance, ones)
    assert volume >= len(points) * np.log(noise)
