"""The closed forms against the definitions of the indices, by tensor quadrature."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from srfstudy.sensitivity.expansion import fourier_features
from srfstudy.sensitivity.input_laws import LAWS
from srfstudy.sensitivity.sobol import pair_variances, sobol_indices

QUADRATURES = {
    "uniform": np.polynomial.legendre.leggauss(14),
    "gaussian": np.polynomial.hermite_e.hermegauss(26),
}
D = 4


def expansion(seed, n_inputs, *, keep=0.6, scale=1.0, count=7):
    rng = np.random.default_rng(seed)
    used = rng.random((count, n_inputs)) < keep
    used[0, 0] = True
    return scale * used * rng.uniform(-1, 1, used.shape), rng.standard_normal(2 * count)


@pytest.mark.parametrize("keep", [0.5, 1.0])
@pytest.mark.parametrize("law", LAWS)
def test_closed_forms_agree_with_tensor_quadrature(law, keep):
    W, c = expansion(1, D, keep=keep, scale=1.3)
    W[2] = 0
    if law == "uniform":
        W[1, :2] = np.pi, -np.pi  # Zeros of the characteristic function.
    nodes, weights = QUADRATURES[law]
    weights = weights / weights.sum()
    grid = np.stack(np.meshgrid(*[nodes] * D, indexing="ij"), axis=-1)
    features = fourier_features(grid.reshape(-1, D), W).reshape(*grid.shape[:-1], -1)
    f = features @ c

    def mean(values, axes=range(D)):
        for axis in sorted(axes, reverse=True):
            values = np.tensordot(values, weights, (axis, 0))
        return values

    subsets = [frozenset(u) for size in range(D + 1) for u in combinations(range(D), size)]
    everything = subsets[-1]
    explained = {u: mean((mean(f, everything - u) - mean(f)) ** 2, range(len(u))) for u in subsets}
    variance = explained[everything]
    share = {u: value / variance for u, value in explained.items()}
    first = [share[frozenset({i})] for i in range(D)]
    a, b = np.split(c, 2)
    slopes = [features @ np.concatenate([b * w, -a * w]) for w in W.T]
    expected = {
        "variance": variance,
        "first_order": first,
        "total": [1 - share[everything - {i}] for i in range(D)],
        "shapley": [
            sum((share[u | {i}] - share[u]) / comb(D - 1, len(u)) for u in subsets if i not in u)
            / D
            for i in range(D)
        ],
        "derivative": [LAWS[law].poincare * mean(slope**2) / variance for slope in slopes],
    }
    indices = sobol_indices(W, c, LAWS[law])
    for name, values in expected.items():
        assert_allclose(getattr(indices, name), values, rtol=0, atol=1e-10, err_msg=name)
    for among in ([0, 1, 2, 3], [0, 2, 3]):
        pairs = [
            [share[frozenset({i, j})] - first[i] - first[j] if i != j else 0 for j in among]
            for i in among
        ]
        found = pair_variances(W, c, LAWS[law], among=np.array(among)) / variance
        assert_allclose(found, pairs, rtol=0, atol=1e-10)


@given(st.integers(0, 999), st.integers(1, 90), st.floats(0.05, 1), st.sampled_from(list(LAWS)))
def test_shapley_effects_sum_to_one_and_the_indices_are_ordered(seed, n_inputs, keep, law):
    indices = sobol_indices(*expansion(seed, n_inputs, keep=keep), LAWS[law])
    assert indices.shapley.sum() == pytest.approx(1, abs=1e-9)
    ordered = [indices.first_order, indices.shapley, indices.total, indices.derivative]
    assert (np.diff(ordered, axis=0) > -1e-9).all()


def test_many_coefficient_vectors_give_what_each_gives_alone():
    W, c = expansion(0, 5)
    together = sobol_indices(W, np.array([c, c[::-1], 0 * c]), LAWS["uniform"])
    alone = sobol_indices(W, c[::-1], LAWS["uniform"])
    for name in ["first_order", "total", "shapley", "derivative"]:
        assert_allclose(getattr(together, name)[1], getattr(alone, name), atol=1e-13)
        assert not getattr(together, name)[2].any()
