"""The cache: what it serves, and what makes it compute again."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import srfstudy
from srfstudy.paths import cache_folder
from srfstudy.settings import Settings
from srfstudy.study import tasks
from srfstudy.study.fingerprint import code_of
from srfstudy.study.metrics import mse
from srfstudy.study.paper import methods
from srfstudy.study.paper.evaluation import evaluate
from srfstudy.study.paper.problems import Simulation
from srfstudy.study.run import NotRunError, Run
from srfstudy.study.tasks import Task, run_tasks

SMALL = [Simulation("c", n_inputs=6, n_train=40, n_test=20)]


@pytest.fixture
def scores(tmp_path):
    def scores(names, problems=SMALL, settings=None, **options):
        run = Run("test", Settings(results=str(tmp_path), jobs=1, **settings or {}))
        options = {"replications": 2, "seed": 0, "n_directions": 20} | options
        return evaluate(run, problems, methods=names, **options), run.provenance

    return scores


def test_only_new_work_is_computed(scores, monkeypatch):
    first, provenance = scores(["SRF-I", "Mean"])
    assert provenance["computed_tasks"] == 4
    monkeypatch.setitem(methods.METHODS, "Ridge", methods.Method(Ridge))
    second, provenance = scores(["SRF-I", "Mean", "Ridge"])
    assert (provenance["cached_tasks"], provenance["computed_tasks"]) == (4, 2)
    pd.testing.assert_frame_equal(first, second.query("method != 'Ridge'").reset_index(drop=True))
    assert scores(["SRF-I", "Mean"], n_directions=30)[1]["computed_tasks"] == 2
    assert scores(["Mean"], replications=3)[1]["computed_tasks"] == 1
    assert scores(["Mean"], seed=1)[1]["computed_tasks"] == 2
    assert scores(["Mean"], settings={"fresh": True})[1]["computed_tasks"] == 2


def test_results_do_not_depend_on_order_or_company(scores):
    alone, _ = scores(["SRF-II"])
    other = replace(SMALL[0], model="a")
    among, _ = scores(["Mean", "SRF-II"], [other, *SMALL], {"fresh": True})
    assert list(among.query("method == 'SRF-II' and model == 'c'")["mse"]) == list(alone["mse"])
    assert alone["mse"].nunique() == 2


def test_a_damaged_entry_is_computed_again(scores):
    first, _ = scores(["Mean"])
    next(cache_folder().rglob("*.json")).write_text('{"rows": [')
    second, provenance = scores(["Mean"])
    assert provenance["computed_tasks"] == 1
    assert list(first["mse"]) == list(second["mse"])


def test_a_missing_extra_is_reported_or_fails_a_strict_run(scores, monkeypatch):
    monkeypatch.setattr(methods, "find_spec", lambda name: None)
    results, provenance = scores(["NN-1", "Mean"])
    assert set(results["method"]) == {"Mean"}
    assert "`torch` extra" in provenance["not_run"]["NN-1"]
    with pytest.raises(NotRunError, match="NN-1"):
        scores(["NN-1"], settings={"strict": True})


def score(y):
    return {"mse": mse(y, 0)}


def test_changed_data_and_unwatchable_code_are_not_served():
    def outcome(function, values):
        return run_tasks([Task(function, {"y": np.array(values)})], Settings(jobs=1))[0]

    assert [outcome(score, y).cached for y in ([1.0], [1.0], [2.0])] == [False, True, False]
    for factor in (1, 2):
        assert outcome(lambda y, factor=factor: {"y": factor * y[0]}, [3]).rows == [
            {"y": 3 * factor}
        ]


def test_a_worker_with_other_code_is_refused():
    modules = frozenset({"srfstudy.study.metrics"})
    with pytest.raises(RuntimeError, match="other code"):
        tasks._execute(0, Task(dict, {}), modules, "another digest")


def test_an_edit_after_loading_asks_for_a_restart(monkeypatch):
    monkeypatch.setattr(srfstudy, "_LOADED_AT", 0)
    with pytest.raises(RuntimeError, match="Restart the kernel"):
        code_of(["srfstudy.study.metrics"])


DIGESTS = """
import json
from srfstudy.study.fingerprint import code_of
homes = {"srf": "srfstudy.srf", "nn": "srfstudy.baselines.networks", "mean": "sklearn.dummy"}
print(json.dumps({k: code_of([v, "srfstudy.study.replication"])[0] for k, v in homes.items()}))
"""


@pytest.mark.parametrize(
    ("file", "addition", "changed"),
    [
        ("srf/binned.py", "TILE = 64", {"srf"}),
        ("_numerics/scaling.py", "FENCE_WIDTHS = 2", {"srf", "nn"}),
        ("baselines/networks.py", "CHECK_EVERY = 1", {"nn"}),
        ("study/metrics.py", "mse = scaled_mse", {"srf", "nn", "mean"}),
        ("_numerics/ridge.py", "# A comment.", set()),
        ("study/paper/methods.py", "METHODS = {}", set()),
    ],
)
def test_an_edit_invalidates_what_it_can_affect(tmp_path, file, addition, changed):
    copy = tmp_path / "srfstudy"
    shutil.copytree(Path(srfstudy.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])

    def digests():
        command = [sys.executable, "-c", DIGESTS]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=os.environ))

    before = digests()
    (copy / file).write_text(f"{(copy / file).read_text()}\n{addition}\n")
    assert {name for name, digest in digests().items() if digest != before[name]} == changed
