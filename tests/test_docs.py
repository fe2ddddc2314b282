"""The docs' examples run, their links lead somewhere, and the README quotes the committed run."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import ensemble

from srfstudy import AdaptiveSRFRegressor
from srfstudy.adaptive import from_state, kernels, recipes, to_state
from srfstudy.datasets import catalogue
from srfstudy.paths import COMMITTED_RESULTS
from srfstudy.settings import Settings
from srfstudy.study.paper import Simulation, methods, tables
from srfstudy.study.paper.evaluation import available_datasets, evaluate, splits_of
from srfstudy.study.run import Run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["docs/srf", "docs/sensitivity", "docs/adaptive", "README"])
def test_an_estimator_example_runs_and_learns(page):
    names = {}
    exec("".join(examples(f"{page}.md")), names)
    pyplot.close("all")
    assert names["model"].score(names["X"], names["y"]) > 0.9


def recipe(heading):
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    return re.search(rf"## {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1]


def test_a_kernel_is_added_as_described(monkeypatch):
    exec(recipe("A kernel"), names := dict(vars(kernels)))
    monkeypatch.setattr(recipes, "Mondrian", lambda n_inputs: names["Matern"]())
    X = np.random.default_rng(0).uniform(-2, 2, (160, 2))
    y = np.abs(X[:, 0] + X[:, 1])
    model = from_state(to_state(AdaptiveSRFRegressor(0).fit(X[:60], y[:60])))
    assert "matern.scale" in model._processes[1].parameters
    assert model.score(X[60:], y[60:]) > 0.95


def test_a_baseline_is_added_as_described(tmp_path, monkeypatch):
    entry = eval(f"{{{recipe('A baseline')}}}", vars(methods) | vars(ensemble))
    monkeypatch.setitem(methods.METHODS, *entry.popitem())
    run = Run("added", Settings(results=str(tmp_path), jobs=1))
    problems = [Simulation("a", n_inputs=3, n_train=40)]
    results = evaluate(run, problems, methods=["Extra Trees", "Mean"], replications=1, seed=0)
    table = tables.error_table(results, "mse", "model")
    assert "<b>" in table.loc["Extra Trees", ("(a)", "ours")].html


def test_the_notebook_example_runs_and_saves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SRFSTUDY_JOBS", "1")
    exec(recipe("A notebook"), names := {})
    assert names["errors"][3].idxmin() == "SRF-I"
    assert len(pd.read_csv("results/name.csv")) == 12


def test_a_data_set_is_added_as_described(tmp_path, monkeypatch):
    entry = eval(f"{{{recipe('A data set')}}}", vars(catalogue))
    monkeypatch.setitem(catalogue.CATALOGUE, *entry.popitem())
    monkeypatch.setenv("SRFSTUDY_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(
        np.random.default_rng(0).random((1030, 3)), columns=["cement", "water", "age"]
    )
    rows.assign(strength=rows["cement"]).to_csv("concrete.csv", index=False)

    run = Run("added", Settings(jobs=1))
    problems = splits_of(available_datasets(run, ["concrete"]), max_rows=60)
    results = evaluate(run, problems, methods=["Lasso", "Mean"], replications=2, seed=0)
    assert "<b>" in tables.error_table(results, "mse", "dataset").loc["Lasso", "concrete"].html


def test_the_readme_quotes_the_committed_verdicts():
    headlines = (COMMITTED_RESULTS / "headlines.md").read_text(encoding="utf-8")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert "| does not hold" in headlines or "| holds" in headlines
    assert " ".join(headlines.split()) in " ".join(readme.split())
