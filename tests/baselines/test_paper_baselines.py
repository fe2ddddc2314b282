import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from srfstudy.baselines.networks import NetworkRegressor
from srfstudy.baselines.relu import ReLURegressor
from srfstudy.datasets.simulations import simulate

X, y = simulate("c", 400, n_inputs=4, random_state=0)


def test_relu_i_is_equation_2():
    model = ReLURegressor(1, 200, ridge=1e-3, scaling="none", random_state=0).fit(
        X[:100] + 1, y[:100]
    )
    features = np.maximum((X + 1) @ model.directions_.T, 0)
    direct = Ridge(100 * 200 * 1e-3 / 4).fit(features[:100], y[:100])
    assert_allclose(model.predict(X + 1), direct.predict(features), atol=1e-3)


@pytest.mark.parametrize("hidden_layers", [1, 2])
def test_a_network_learns_a_signal_and_stops_early_on_noise(hidden_layers):
    model = NetworkRegressor(hidden_layers, max_steps=150, patience=30, random_state=0)
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9
    assert model.fit(X[:300], y[100:]).n_steps_ < 30
