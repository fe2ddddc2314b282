import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from srfstudy.adaptive.expectation import NORMAL_NODES, Bands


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
