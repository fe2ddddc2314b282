import numpy as np
import pytest
from numpy.testing import assert_allclose

from srfstudy._numerics.decay import decay_in_place


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 2e-14), (np.float32, 2e-7)])
@pytest.mark.parametrize("order", "CF")
def test_it_is_numpy_s_exp(dtype, tolerance, order):
    s = np.r_[0, np.geomspace(1e-12, 1e4, 9999)].astype(dtype).reshape(50, -1).copy(order)
    expected = np.exp(-s.astype(float))
    assert decay_in_place(s) is s
    assert_allclose(s, expected, rtol=0, atol=tolerance)
