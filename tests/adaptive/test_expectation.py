import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from srfstudy.adaptive.expectation import NORMAL_NODES, Bands
from srfstudy.adaptive.link import Link
from srfstudy.adaptive.quantities import Mean, Units


def forecasts(seed, n):
    """Log-normal forecasts, and targets that follow them."""
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal(n)
    noise = 0.5 * rng.standard_normal(n)
    return np.exp(centres[:, None] + 0.5 * NORMAL_NODES), np.exp(centres + noise)


def test_unbiased_forecasts_keep_their_means():
    quantiles, _ = forecasts(0, 100)
    quantiles = np.repeat(quantiles, 2, axis=0)
    y = quantiles.mean(axis=1) + np.tile([-0.3, 0.3], 100)
    assert_allclose(Bands.fit(quantiles, y).mean(quantiles), quantiles.mean(axis=1), atol=1e-12)


def test_a_ceiling_that_the_forecasts_miss_is_learnt():
    quantiles, y = forecasts(0, 5000)
    learnt = Bands.fit(quantiles, np.minimum(y, 3)).mean(quantiles)
    assert_allclose(learnt, np.minimum(quantiles, 3).mean(axis=1), rtol=0.1, atol=0.03)


@given(seed=st.integers(0, 1000), n=st.integers(2, 200), slope=st.sampled_from([-1, 0, 0.2, 3]))
def test_the_map_rises_and_never_fits_worse(seed, n, slope):
    quantiles, y = forecasts(seed, n)
    bands = Bands.fit(quantiles, slope * y)
    assert np.diff(bands.mean(np.linspace(-50, 50, 999)[:, None])).min() > -1e-9
    before, after = (
        np.sum((slope * y - p) ** 2) for p in (quantiles.mean(1), bands.mean(quantiles))
    )
    assert after <= before * (1 + 1e-9)


def test_a_band_that_held_out_rows_reject_is_not_predicted_even_beyond_the_data():
    link = Link.of(np.linspace(0, 1, 50), np.array([0.0, -2.0]))
    bands = Bands(np.array([-np.inf, 1, np.inf]), np.array([1.0, 0.0]), 0.0)
    mean = Mean(Units(0.0, 1.0, 1.0, np.array([-np.inf, np.inf])), link, 0.01, bands)
    moments = np.array([link.to_latent(np.array([0.2, 5.0])), [0, 0]])
    assert mean.parts([moments])[0] == pytest.approx([0.2, 1], abs=0.01)
