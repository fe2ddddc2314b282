"""The cache: what it serves, and what makes it compute again."""

import errno
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import srfstudy
from srfstudy.paths import cache_folder
from srfstudy.settings import Settings
from srfstudy.study import fingerprint, tasks
from srfstudy.study.backends import RunError
from srfstudy.study.fingerprint import code_of, describe
from srfstudy.study.metrics import mse
from srfstudy.study.paper import methods
from srfstudy.study.paper.evaluation import evaluate, sweep
from srfstudy.study.paper.problems import Simulation
from srfstudy.study.replication import replicate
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


def test_a_worker_with_other_code_or_packages_is_refused():
    modules = frozenset({"srfstudy.study.replication"})
    digest, versions = code_of(modules)
    with pytest.raises(RunError, match="other code"):
        tasks._execute(0, Task(dict, {}), modules, ("another digest", versions))
    with pytest.raises(RunError, match=r"has sklearn \S+, and the notebook 0\.1\."):
        tasks._execute(0, Task(dict, {}), modules, (digest, versions | {"sklearn": "0.1"}))


def test_a_bound_methods_object_is_part_of_the_key():
    X = np.eye(3)
    fits = [Ridge().fit(X, y) for y in ([1, 2, 3], [1, 2, 4])]
    for name, owners in [("predict", fits), ("sum", [X, 2 * X])]:
        first, second = (describe(getattr(owner, name), set()) for owner in owners)
        assert first != second
        assert first == describe(getattr(owners[0], name), set())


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


def test_an_edit_after_loading_asks_for_a_restart(monkeypatch):
    monkeypatch.setattr(srfstudy, "_LOADED_AT", 0)
    with pytest.raises(RuntimeError, match="Restart the kernel"):
        code_of(["srfstudy.study.metrics"])


@pytest.mark.parametrize(
    ("module", "changed"),
    [
        ("srf.binned", {"SRF-I"}),
        ("_numerics.scaling", {"SRF-I", "NN-1"}),
        ("baselines.networks", {"NN-1"}),
        ("study.metrics", {"SRF-I", "NN-1", "Random Forest"}),
        ("adaptive", set()),
        ("study", set()),
        ("study.paper.plots", set()),
        ("study.paper.methods", set()),
    ],
)
def test_an_edit_invalidates_what_it_can_affect(monkeypatch, module, changed):
    def digest(name):
        method, modules = methods.METHODS[name], set()
        describe([replicate, method.estimator(), method.probe, SMALL], modules)
        return code_of(modules)[0]

    def read_edited(name, *file):
        digest, imports = read(name, *file)
        edited = name == f"srfstudy.{module}" or (module == "adaptive" and module in name)
        return digest + "edited" * edited, imports

    read = fingerprint._read
    before = {name: digest(name) for name in ["SRF-I", "NN-1", "Random Forest"]}
    monkeypatch.setattr(fingerprint, "_read", read_edited)
    assert {name for name in before if digest(name) != before[name]} == changed


def test_a_digest_sees_code_but_no_comment_and_follows_a_public_name_to_its_home(tmp_path):
    def read(text):
        (tmp_path / "mine.py").write_text(text)
        return fingerprint._read.__wrapped__("mine", tmp_path / "mine.py", 0)

    assert read("x = 1") == read('"""Words."""\nx = 1  # More.') != read("x = 2")
    assert read("from srfstudy.datasets import simulate")[1] == ["srfstudy.datasets.simulations"]
