from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from srfstudy import SRFRegressor
from srfstudy._numerics.folds import held_out_masks
from srfstudy.srf.binned import local_linear
from srfstudy.srf.blocks import fit_block
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.tuning import BANDWIDTHS, cross_fit, search


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([30, 130, 260]), st.sampled_from([0.0, 1.0, 6.0]))
def test_every_error_of_the_race_is_that_of_plain_cross_fitting(seed, n, frequency):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 2))
    y = np.sin(frequency * X[:, 0]) + 0.2 * rng.standard_normal(n)
    blocks, folds = np.split(draw_directions(40, 2, rng), 2), held_out_masks(X, y, rng)
    found, unseen = search(
        blocks, X, y, folds, smoother=local_linear, bandwidths=BANDWIDTHS, ridge=None
    )

    def plain(bandwidth, ridge):
        fit = partial(fit_block, smoother=local_linear, bandwidth=bandwidth, ridges=np.r_[ridge])
        return cross_fit(fit, blocks, X, y, folds)

    assert_allclose(unseen, plain(*found.best), atol=1e-3)
    for i, bandwidth in enumerate(BANDWIDTHS):
        squares = (plain(bandwidth, found.ridges[i, 10]).mean(axis=1) - y) ** 2
        reported = np.append(found.fold_errors[:, i, 10], found.errors[i, 10])
        expected = np.array([*(squares[out].mean() for out in folds), squares.mean()])
        measured = np.isfinite(reported)
        assert measured[0]
        assert measured[-1] == measured[:-1].all()
        assert_allclose(reported[measured], expected[measured], rtol=1e-3)


def test_a_fast_wave_that_wide_bandwidths_all_miss_is_found():
    X = np.random.default_rng(0).uniform(-1, 1, (500, 1))
    y = np.sin(20 * X[:, 0])
    model = SRFRegressor(n_directions=100, random_state=0).fit(X[:300], y[:300])
    assert model.bandwidth_ == min(BANDWIDTHS)
    assert np.isfinite(model.search_.errors[-1]).all()


@pytest.mark.parametrize("n", [200, 1000])
def test_the_leading_blocks_give_the_link_that_all_would(n, monkeypatch):
    monkeypatch.setattr("srfstudy.srf.tuning.TUNING_DIRECTIONS", 100)
    X = np.random.default_rng(0).standard_normal((n + 500, 20))
    y = np.tanh(X.sum(axis=1))
    one, few, every = (
        1 - SRFRegressor(n_directions=400, n_blocks=4, random_state=0, **option)
        .fit(X[:n], y[:n])
        .score(X[n:], y[n:])
        for option in ({"layers": 1}, {"stacking": "auto"}, {"stacking": "cross_fitted"})
    )  # fmt: skip
    assert few < 0.7 * one
    assert few < 1.1 * every


def test_the_link_sees_every_site_when_one_fold_is_enough_for_the_search():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.uniform(-1, 1, (20, 2)), 160, axis=0)
    y = X @ [1, 2] + 0.1 * rng.standard_normal(len(X))
    model = SRFRegressor(n_directions=40, n_blocks=2, random_state=0).fit(X, y)
    new = rng.uniform(-0.8, 0.8, (200, 2))
    assert model.score(new, new @ [1, 2]) > 0.98
