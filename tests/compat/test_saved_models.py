"""Models that 4c264aa saved predict as they did then.

Between them they use every kernel, warp, likelihood, link, loss and type of column. Each
``NAME.json.gz`` holds a `to_state`, new rows, and the answers of that release.
"""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from srfstudy.adaptive import from_state, to_state
from srfstudy.analyze import load_model

SAVED = Path(__file__).with_name("models_1")


def as_array(node):
    if "array" not in node:
        return node
    return np.array(node["array"], dtype=node["dtype"]).reshape(node["shape"])


def typed(rows, zone):
    if "town" not in rows:
        return rows
    return rows.assign(
        store=rows["store"].astype("category"),
        joined=pd.Timestamp("2020-01-06", tz=zone) + pd.to_timedelta(rows["joined"], "h"),
        wait=pd.to_timedelta(rows["wait"], "h"),
        amount=rows["amount"].map(str, na_action="ignore"),
    )


def answers(model, X):
    found = {"project": model.project(X), "importances": model.feature_importances_}
    if hasattr(model, "classes_"):
        return found | {"probabilities": model.predict_proba(X)}
    return found | {
        "means": model.predict(X),
        "intervals": model.predict_interval(X),
        "quantiles": model.predict_quantiles(X, [0.001, 0.3, 0.5, 0.99], 1.0 + np.arange(len(X))),
    }


@pytest.mark.parametrize("file", sorted(SAVED.glob("*.json.gz")), ids=lambda file: file.name)
def test_a_released_state_predicts_the_same_and_can_be_saved_again(file):
    saved = json.loads(gzip.decompress(file.read_bytes()), object_hook=as_array)
    X = typed(pd.read_csv(io.StringIO(saved["rows"])), saved["zone"])
    model = from_state(saved["state"])
    for loaded in (model, from_state(to_state(model))):
        found = answers(loaded, X)
        for name, expected in saved["answers"].items():
            assert_allclose(found[name], expected, rtol=1e-6, atol=1e-8, err_msg=name)
    assert clone(model).random_state == 0


@pytest.mark.filterwarnings("ignore:Rows")
@pytest.mark.parametrize("name", ["prices", "grades", "claims", "sales"])
def test_a_released_model_file_predicts_the_same(name):
    found = load_model(SAVED / f"{name}.skops").predict(SAVED / f"{name}_rows.csv")
    expected = pd.read_csv(SAVED / f"{name}_predictions.csv").filter(regex="^(pr|lower|upper)")
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=1e-5)
