import numpy as np
from numpy.testing import assert_allclose

from srfstudy.srf.bandwidths import FACTORS, cross_validated, leave_one_out_errors
from srfstudy.srf.binned import local_linear


def naive_error(t, y, h):
    errors = []
    for i in range(len(y)):
        d, rest = np.delete(t - t[i], i), np.delete(y, i)
        line = np.polyfit(d, rest, 1, w=np.exp(-0.25 * (d / (h * t.std())) ** 2))
        errors.append((y[i] - line[1]) ** 2)
    return np.mean(errors)


def wave_and_line(n=200):
    rng = np.random.default_rng(0)
    t = rng.uniform(-1, 1, n)
    y = np.sin(6 * t) + 0.3 * rng.standard_normal(n)
    return np.array([t, y + 0.5 * rng.standard_normal(n)]), y - y.mean()


def test_the_binned_errors_are_those_of_leaving_each_row_out():
    projections, y = wave_and_line()
    expected = [[naive_error(t, y, 0.3 * factor) for t in projections] for factor in FACTORS]
    assert_allclose(leave_one_out_errors(projections, y, 0.3), expected, rtol=0.1)


def test_each_projection_gets_its_own_bandwidth():
    projections, y = wave_and_line()
    best = leave_one_out_errors(projections, y, 0.3).argmin(axis=0)
    assert best[0] < best[1]
    features = cross_validated(projections, y, 0.3)(projections)
    for t, k, feature in zip(projections[:, None], best, features, strict=True):
        assert_allclose(feature, local_linear(t, y, 0.3 * FACTORS[k])(t)[0], atol=1e-5)


def test_a_constant_projection_gives_a_zero_curve():
    projections, y = wave_and_line()
    projections[1] = 3
    assert not cross_validated(projections, y, 0.3)(projections)[1].any()
