"""The cache: what it serves, and what makes it compute again."""

import errno
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from srfstudy.paths import cache_folder
from srfstudy.settings import Settings
from srfstudy.study import tasks
from srfstudy.study.backends import RunError
from srfstudy.study.fingerprint import code_of
from srfstudy.study.paper import methods
from srfstudy.study.paper.evaluation import evaluate, sweep
from srfstudy.study.paper.problems import Simulation
from srfstudy.study.replication import mse
from srfstudy.study.run import Run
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


def test_another_processors_results_are_not_served(scores, monkeypatch):
    scores(["Mean"])
    other = tasks.processor() | {"blas": "other kernels"}
    monkeypatch.setattr(tasks, "processor", lambda: other)
    assert scores(["Mean"])[1]["computed_tasks"] == 2
    assert scores(["Mean"])[1]["computed_tasks"] == 0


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
    monkeypatch.setattr("srfstudy.study.run.find_spec", lambda name: None)
    results, provenance = scores(["NN-1", "Mean"])
    assert set(results["method"]) == {"Mean"}
    assert "`torch` extra" in provenance["not_run"]["NN-1"]
    with pytest.raises(RunError, match="NN-1"):
        scores(["NN-1"], settings={"strict": True})


def score(y):
    return {"mse": mse(y, 0)}


def test_changed_data_and_closures_are_not_served():
    def outcome(function, values):
        return run_tasks([Task(function, {"y": np.array(values)})], Settings(jobs=1))[0]

    assert [outcome(score, y).cached for y in ([1.0], [1.0], [2.0])] == [False, True, False]
    for factor in (1, 2):
        assert outcome(lambda y, factor=factor: {"y": factor * y[0]}, [3]).rows == [
            {"y": 3 * factor}
        ]


MEMOISED = """
import functools, numba

@{}
def inner(x):
    return SCALE * x

@{}
def outer(x):
    return inner(x)

def work():
    return dict(value=outer(1.0))
"""


def notebook_with(decorator):
    names = {"__name__": "__main__", "SCALE": 2.0}
    exec(MEMOISED.format(decorator, decorator), names)
    return names


@pytest.mark.parametrize("decorator", ["functools.cache", "numba.njit"])
def test_a_memoised_function_follows_an_edited_global(decorator):
    names = notebook_with(decorator)
    assert names["work"]() == {"value": 2.0}
    for scale in (3.0, 4.0):
        names["SCALE"] = scale
        (outcome,) = run_tasks([Task(names["work"], {})], Settings(jobs=1))
        assert outcome.rows == [{"value": scale}]


def test_a_workers_old_machine_code_stores_nothing(monkeypatch):
    def value():
        return run_tasks([Task(names["work"], {})], Settings(jobs=2))[0].rows[0]["value"]

    monkeypatch.setattr(tasks, "map_unordered", lambda f, calls, *_: (f(*call) for call in calls))
    names = notebook_with("numba.njit")
    assert value() == 2
    names["SCALE"] = 3.0
    with pytest.raises(RunError, match=r"numba compiled inner .* Run the cell"):
        value()
    exec(MEMOISED.format("numba.njit", "numba.njit"), names)
    assert value() == 3


def test_a_worker_with_other_code_or_packages_is_refused():
    modules = {"srfstudy.study.replication"}
    for package in ("srfstudy.study", "sklearn"):
        with pytest.raises(RunError, match=rf"has {package} .+, and the notebook 0\.1\."):
            tasks._work(0, b"", modules, code_of(modules) | {package: "0.1"})


def test_a_task_that_cannot_be_pickled_runs_uncached():
    task = Task(lambda lock: {"locked": lock.locked()}, {"lock": threading.Lock()})
    with pytest.warns(UserWarning, match="cannot be cached: cannot pickle"):
        assert run_tasks([task], Settings(jobs=1))[0].rows == [{"locked": False}]


def test_a_misspelt_setting_is_refused(scores):
    with pytest.raises(ValueError, match=r"'n_direction'. Did you mean 'n_directions'"):
        scores(["SRF-I"], n_direction=5)
    with pytest.raises(ValueError, match="None of Lasso has the setting 'bandwidth'"):
        sweep(None, "bandwidth", [1.0], SMALL, ["Lasso"], replications=1, seed=0)


def test_an_unwritable_cache_and_a_full_disk_are_one_line(scores, tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").touch()
    monkeypatch.setenv("SRFSTUDY_CACHE", str(tmp_path / "file"))
    with pytest.raises(RunError, match=r"Cannot write to the cache in .*file: ") as caught:
        scores(["Mean"])
    assert caught.value._render_traceback_() == [f"RunError: {caught.value}"]
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(RunError, match=r"Cannot write .*: No space left on device"):
        scores(["Mean"])


@pytest.mark.parametrize(("text", "strict"), [("yes", 1), ("On", 1), ("no", 0), ("", 0)])
def test_a_flag_in_the_environment_reads_as_on_the_command_line(monkeypatch, text, strict):
    monkeypatch.setenv("SRFSTUDY_STRICT", text)
    assert Settings.from_environment().strict == strict
    monkeypatch.setenv("SRFSTUDY_STRICT", "perhaps")
    with pytest.raises(ValueError, match="SRFSTUDY_STRICT: 'perhaps'"):
        Settings.from_environment()
