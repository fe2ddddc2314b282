"""`srfstudy verify` passes what a notebook computed, and names what was altered."""

import json

import nbformat
import pandas as pd
import pytest
from click.testing import CliRunner

from srfstudy import paths
from srfstudy.cli import main
from srfstudy.study import stored

# The second experiment is planned from the first one's results, and the last table summarises.
CODE = """
import os
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from srfstudy.study import Run, compare
from srfstudy.study.paper import Simulation

run = Run("mine")
models = os.environ.get("MODELS", "ac")
if "c" not in models:
    run.not_run("c", "It is absent.")
problems = [Simulation(model, n_inputs=5, n_train=20, n_test=9) for model in models]
first = compare(run, {"Ridge": Ridge(), "Mean": DummyRegressor()}, problems, replications, 1)
run.save(first, "first")
ridge = Ridge(round(first["mse"].mean(), 2))
run.save(compare(run, {"Chosen": ridge}, problems[:1], 2, 2), "second")
run.save(first.groupby("method", as_index=False)["mse"].mean(), "means")
"""


@pytest.fixture
def out(tmp_path, monkeypatch):
    cells = [
        nbformat.v4.new_code_cell("replications = 1", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(CODE),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "01_mine.ipynb")
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    monkeypatch.setenv("SRFSTUDY_RESULTS", str(tmp_path / "results"))
    monkeypatch.setenv("SRFSTUDY_JOBS", "1")
    exec(CODE, {"replications": 4})
    files = [f"results/{name}.csv" for name in ("first", "second", "means")]
    entry = {"profile": "paper", "parameters": {"replications": 4}, "files": files}
    manifest = {"format_version": 1, "notebooks": {"mine": entry}, "failures": {}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return tmp_path


def verify(out, *options):
    return CliRunner().invoke(main, ["verify", str(out), *options], catch_exceptions=False)


def alter(out, name, change):
    file = out / "results" / f"{name}.csv"
    change(pd.read_csv(file)).to_csv(file, index=False)


def test_a_sound_run_passes_from_a_sample_without_the_cache(out):
    for file in paths.cache_folder().rglob("*.json"):
        file.write_text(file.read_text().replace('"mse": ', '"mse": 9'))
    alter(out, "first", lambda rows: rows.assign(seconds=1.5, mse=rows["mse"] * 1.00001))
    result = verify(out)
    assert result.exit_code == 0
    assert "files compared 3, replications recomputed 3, differences 0" in result.output
    assert "relative tolerance of 0.001" in result.output
    assert "recomputed 18," in verify(out, "--rows", "99").output
    assert verify(out, "--tolerance", "1e-6").exit_code == 1


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("first", lambda rows: rows.assign(scaled_mse=rows["scaled_mse"] * 1.01), "method=Ridge"),
        ("second", lambda rows: rows.assign(mse=None), "second.csv, row"),
        ("means", lambda rows: rows.assign(mse=[0, rows["mse"][1]]), "row 1 (method=Mean): mse"),
        ("first", lambda rows: rows.drop(3), "lacks a row for model=a"),
        ("first", lambda rows: rows.assign(mse=rows["mse"] + 9 * (rows.index == 5)), "means.csv"),
        ("means", lambda rows: rows[:1], "has 1 rows"),
    ],
)
def test_altered_results_fail_and_are_named(out, name, change, words):
    alter(out, name, change)
    result = verify(out)
    assert result.exit_code == 1
    assert any("DIFFERS" in line and words in line for line in result.output.splitlines())


@pytest.mark.parametrize(
    "made", [{"hardware": {"processor": "another"}}, {"versions": {"numpy": "0.1"}}, {}]
)
@pytest.mark.parametrize(("method", "factor"), [("Mean", 1.2), ("Ridge", 1.2), ("Ridge", 3)])
def test_only_a_method_that_magnifies_rounding_may_drift_and_only_elsewhere(
    out, monkeypatch, made, method, factor
):
    monkeypatch.setitem(stored.MAGNIFIERS, "Ridge", 0.5)
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["notebooks"]["mine"] |= made
    (out / "manifest.json").write_text(json.dumps(manifest))

    def scale(rows):
        rows.loc[rows["method"] == method, "scaled_mse"] *= factor
        return rows

    alter(out, "first", scale)
    result = verify(out)
    assert (result.exit_code == 0) == (bool(made) and (method, factor) == ("Ridge", 1.2))
    assert ("another processor" in result.output) == bool(made)


def test_absent_data_and_what_follows_from_it_are_listed(out, monkeypatch):
    monkeypatch.setenv("MODELS", "a")
    result = verify(out)
    assert result.exit_code == 0
    for words in ["c: It is absent", "8 rows of first.csv", "second.csv", "means.csv"]:
        assert f"Not checked: {words}" in result.output


def test_tables_that_stand_in_for_the_runs_are_not_compared(out):
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["notebooks"]["mine"]["data_checksums"] = {"theirs": "0"}
    (out / "manifest.json").write_text(json.dumps(manifest))
    file = out / "01_mine.ipynb"
    stand_in = "run.record(data_checksums=dict(other=1)) or Ridge(1e9 + "
    file.write_text(file.read_text().replace("ridge = Ridge(", f"ridge = {stand_in}"))
    result = verify(out)
    assert result.exit_code == 0
    assert "Not checked: second.csv" in result.output
    assert "it had none of other" in result.output


def test_a_notebook_that_no_longer_runs_fails(out):
    file = out / "01_mine.ipynb"
    file.write_text(file.read_text().replace("ridge = Ridge(", "ridge = Gone("))
    assert "DIFFERS: the notebook met NameError: name 'Gone'" in verify(out).output


def test_a_missing_file_fails_and_so_does_checking_nothing(out, tmp_path_factory):
    (out / "results" / "second.csv").unlink()
    assert "DIFFERS: second.csv cannot be read" in verify(out).output
    (out / "01_mine.ipynb").unlink()
    assert "Nothing could be checked" in verify(out).output
    assert verify(tmp_path_factory.mktemp("empty")).exit_code == 2
