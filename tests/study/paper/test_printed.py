import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from srfstudy import SRFRegressor
from srfstudy.baselines import ReLURegressor
from srfstudy.datasets import Dataset
from srfstudy.study.paper import PrintedSimulation, PrintedTable, RidgeSweep, Simulation, printed
from srfstudy.study.replication import mse, replicate, scaled_mse

UNTUNED = {"n_blocks": 3, "scaling": "none", "fit_intercept": False}


@pytest.mark.parametrize(
    "model",
    [
        SRFRegressor(n_directions=30, bandwidth=0.4, **UNTUNED),
        SRFRegressor(n_directions=300, smoother="knn", bandwidth=0.2, **UNTUNED),
        SRFRegressor(n_directions=90, n_blocks=3, bandwidth=0.4),
        ReLURegressor(n_directions=90, **UNTUNED),
    ],
    ids=str,
)
def test_a_sweep_scores_as_the_separate_fits_do(model):
    problem = PrintedSimulation(Simulation("c", n_inputs=4, n_train=60), "test", "none")
    rows = replicate(RidgeSweep(model, [0.01, 10.0]), problem, 0, 0)
    assert len({(row["layers"], row["ridge"]) for row in rows}) == 4
    for row in rows:
        alone = clone(model).set_params(layers=row["layers"], ridge=row["ridge"])
        assert_allclose(row["mse"], replicate(alone, problem, 0, 0)[0]["mse"], rtol=2e-3)


def test_trimming_drops_the_worst_sets_or_rows():
    y, predicted = np.random.default_rng(0).standard_normal((2, 20, 100))
    for name, metric in {"mse": mse, "scaled_mse": scaled_mse}.items():
        by_set = sorted(map(metric, y, predicted))
        kept = [
            np.argsort(list(map(metric, *pair)))[:95]
            for pair in zip(y[..., None], predicted[..., None], strict=True)
        ]
        by_row = [metric(a[rows], b[rows]) for a, b, rows in zip(y, predicted, kept, strict=True)]
        for trimming, errors in {
            "none": by_set,
            "10% of sets": by_set[:18],
            "5% of rows": by_row,
        }.items():
            assert_allclose(printed.trimmed_scores(y, predicted, trimming)[name], np.mean(errors))


def test_a_table_is_split_and_scaled_as_its_reading_says(monkeypatch):
    whole = pd.DataFrame({"x": np.arange(2000.0), "y": np.arange(2000.0)})
    monkeypatch.setattr(printed, "find_table", lambda name: (whole, ""))
    data = Dataset("wine", whole[["x"]][::2], whole["y"][::2], np.arange(1000), "", "")

    def draw(*reading):
        return PrintedTable(data, "test", *reading).draw(np.random.default_rng(0))

    first = draw("first", "file", "printed")
    assert list(first.y_test) == list(range(800, 1000))
    assert_allclose([first.X_train.max(), first.X_test.max()], [1, 999 / 799])
    sample = draw("sample", "shuffled", "z-scores")
    assert sorted([*sample.y_train, *sample.y_test]) == list(data.y)
    assert sample.y_test.min() < 100
    assert_allclose([sample.X_train.mean(), sample.X_train.std()], [0, 1], atol=1e-12)
    with pytest.raises(ValueError, match="order must be one of"):
        draw("first", "sorted", "printed")


def test_a_table_carries_its_rows_to_the_worker(monkeypatch):
    whole = pd.DataFrame({"x": np.arange(2000.0), "y": np.arange(2000.0)})
    data = Dataset("wine", whole[["x"]][::2], whole["y"][::2], np.arange(1000), "", "")
    monkeypatch.setattr(printed, "find_table", lambda name: (whole, ""))
    sent = pickle.dumps(PrintedTable(data, "test", "first", "file", "printed"))
    monkeypatch.delattr(printed, "find_table")
    assert list(pickle.loads(sent).draw(np.random.default_rng(0)).y_train) == list(range(800))
