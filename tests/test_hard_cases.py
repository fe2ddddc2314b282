"""Awkward inputs that every regressor must handle."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from threadpoolctl import threadpool_info, threadpool_limits

import srfstudy

REGRESSORS = {
    "srf1": ("SRFRegressor", {"layers": 1, "n_directions": 200}),
    "srf2": ("SRFRegressor", {"n_directions": 200, "n_blocks": 2}),
    "weighted": ("WeightedSRFRegressor", {"n_directions": 200, "n_blocks": 2, "n_rounds": 3}),
    "sensitivity": ("SensitivityRFERegressor", {"n_frequencies": 60, "n_rounds": 2}),
    "adaptive": ("AdaptiveSRFRegressor", {}),
}
N_TRAIN = 150


@pytest.fixture(params=REGRESSORS)
def model(request):
    name, settings = REGRESSORS[request.param]
    return getattr(srfstudy, name)(random_state=0, **settings)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N_TRAIN + 500, 4))
    return X, np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.standard_normal(len(X))


def error_of(model, X, y):
    predicted = clone(model).fit(X[:N_TRAIN], y[:N_TRAIN]).predict(X[N_TRAIN:])
    assert np.isfinite(predicted).all()
    return np.mean((predicted - y[N_TRAIN:]) ** 2)


def with_quirk(X, quirk):
    X = X.copy()
    if quirk == "constant":
        X[:, 3] = 0.1
    elif quirk == "duplicate":
        X[:, 3] = X[:, 0]
    elif quirk == "constant in training":
        X[:N_TRAIN, 3] = 0.1
    elif quirk == "mostly one value":
        X[np.arange(len(X)) % 20 > 0, 3] = 0
    elif quirk == "idle outlier":
        X[0, 3] = 1e3
    elif quirk == "active outlier":
        X[0, 0] = 1e3
    elif quirk == "units":
        X *= [1e9, 1e-9, 1, 1]
    return X


def test_a_column_quirk_costs_no_more_than_noise(model, data):
    X, y = data
    if isinstance(model, srfstudy.WeightedSRFRegressor):
        # With only 200 directions, an active outlier can double its error.
        model.set_params(n_directions=2400, n_rounds=5)
    clean = error_of(model, X, y)
    assert clean < 0.2 * y.var()
    quirks = ["constant", "duplicate", "constant in training", "mostly one value"]
    quirks += ["idle outlier", "active outlier", "units"]
    errors = {quirk: error_of(model, with_quirk(X, quirk), y) for quirk in quirks}
    assert max(errors.values()) < 1.3 * clean, (clean, errors)


def test_constant_inputs_give_the_mean(model, data):
    X, y = data
    assert_allclose(model.fit(np.full((50, 4), 0.1), y[:50]).predict(X[:5]), y[:50].mean())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_target_is_returned(model, data, dtype):
    X, y = data[0][:50].astype(dtype), np.full(50, 0.1, dtype=dtype)
    assert_allclose(model.fit(X, y).predict(X + 1), y, rtol=1e-7)


def test_integers_equal_their_float_copies(model, data):
    X, y = ((10 * part[:60]).astype(int) for part in data)
    as_floats = clone(model).fit(X.astype(float), y.astype(float)).predict(X.astype(float))
    assert_allclose(model.fit(X, y).predict(X), as_floats)


def test_pure_noise_is_not_fitted(model):
    ratios = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((N_TRAIN + 1000, 5)), rng.standard_normal(N_TRAIN + 1000)
        ratios.append(error_of(model, X, y) / np.mean((y[N_TRAIN:] - y[:N_TRAIN].mean()) ** 2))
    assert np.mean(ratios) < 1.05, ratios


def test_a_prediction_depends_on_its_own_row_alone(model, data):
    X, y = data
    together = model.fit(X[:80], y[:80]).predict(X[80:90])
    assert_allclose([model.predict(row[None])[0] for row in X[80:90]], together, atol=1e-7)
    assert_allclose(model.predict(np.vstack([X[80:90], 1e6 * X[:1]]))[:-1], together, atol=1e-7)
    assert np.isfinite([model.predict(100 * X), model.predict(1e6 * X)]).all()


def test_refitting_equals_a_fresh_estimator(model, data):
    X, y = data
    model.fit(X[:40, :2], y[:40]).set_params(random_state=1).fit(X[:60], y[:60])
    assert_allclose(model.predict(X), clone(model).fit(X[:60], y[:60]).predict(X))


def test_bad_input_is_named(model, data):
    X, y = pd.DataFrame(data[0][:40], columns=list("abcd")), data[1][:40]
    model.fit(X, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[list("dcba")])
    with pytest.raises(ValueError, match="missing:\n- d"):
        model.predict(X[list("abc")])
    for value, word in [(np.nan, "NaN"), (np.inf, "infinity")]:
        with pytest.raises(ValueError, match=word):
            clone(model).fit(X, np.append(y[1:], value))
        if word == "NaN" and get_tags(model).input_tags.allow_nan:
            continue
        with pytest.raises(ValueError, match=word):
            model.predict(X.assign(a=value))
        with pytest.raises(ValueError, match=word):
            clone(model).fit(X.assign(a=value), y)
    with pytest.raises(ValueError, match="random_state"):
        model.set_params(random_state="one").fit(X, y)


def peak_bytes(action):
    tracemalloc.start()
    try:
        assert np.isfinite(action()).all()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_wide_table_needs_no_square_array(model):
    X = np.random.default_rng(0).standard_normal((30, 5000))
    assert peak_bytes(lambda: model.fit(X, X[:, 0]).predict(X)) < 4 * 5000**2


@pytest.mark.parametrize("shape", [(5, 3), (60, 1)])
def test_tiny_tables_are_learnt(model, shape):
    X = np.random.default_rng(0).standard_normal(shape)
    assert model.fit(X, X[:, 0]).score(X, X[:, 0]) > (0.95 if len(X) > 5 else -0.01)


def test_prediction_memory_follows_the_batch(model, data):
    X, y = data
    model.fit(X[:40, :2], y[:40])
    many = np.resize(X[:, :2], (100_000, 2))
    few = peak_bytes(lambda: model.predict(many[:25_000]))
    assert peak_bytes(lambda: model.predict(many)) < few + 75_000 * 8 * 10


def fit_and_predict(model, X, y):
    return clone(model).fit(X[:50], y[:50]).predict(X[50:60])


def test_threads_and_forks_agree(model, data):
    expected = fit_and_predict(model, *data)
    with ThreadPoolExecutor(2) as threads:
        jobs = [threads.submit(fit_and_predict, model, *data) for _ in range(2)]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        forked = pool.apply_async(fit_and_predict, (model, *data)).get(timeout=120)
    assert_allclose([*(job.result() for job in jobs), forked], [expected] * 3, atol=1e-7)


def test_it_works_in_a_search_and_a_pickle(model, data):
    X, y = data
    grid = {f"{type(model).__name__.lower()}__random_state": [0, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2).fit(X[:80], y[:80])
    assert search.score(X[80:], y[80:]) > 0.6
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_fit_holds_blas_to_one_thread_and_gives_the_rest_back(model, data):
    seen = []

    class Watched:
        def __array__(self, dtype=None, copy=None):
            seen.append(blas_threads())
            return data[0][:30]

    with threadpool_limits(2):
        model.fit(Watched(), data[1][:30])
        assert blas_threads() == {2}
    assert seen[0] == {1}, "Decorate fit with @one_blas_thread(), from srfstudy._numerics.threads."
