"""A simulator's runs, with the file of its input distributions."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from srfstudy.analyze import Request, TableError
from srfstudy.analyze.preparation import prepare
from srfstudy.analyze.simulator import sensitivity_of

NORMAL = '[inputs]\na = { distribution = "normal", mean = 0, sd = 1 }\n'


@pytest.fixture
def request_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def request_for(text, runs=None):
        if runs is None:
            runs = pd.DataFrame(
                np.random.default_rng(0).uniform(-3, 3, (50, 2)), columns=["a", "b"]
            )
            runs["y"] = runs.sum(axis=1).where(runs["b"] < 2.4)
        runs.to_csv("runs.csv", index=False)
        Path("inputs.toml").write_text(text)
        return Request(file="runs.csv", target="y", inputs="inputs.toml")

    return request_for


def test_indices_follow_the_given_distributions_and_failed_runs_are_named(request_for):
    text = NORMAL + 'b = { distribution = "normal", mean = 0, sd = 0.5 }'
    read = prepare(request_for(text))
    found = sensitivity_of(read.table, read.distributions, read.correlation, seed=2026)
    assert list(found.indices)[:5] == ["column", "first_order", "total", "shapley", "derivative"]
    assert list(found.indices["total"]) == pytest.approx([0.8, 0.2], abs=0.01)
    assert any("failed" in doubt and "b" in doubt for doubt in found.doubts)


def test_only_independent_inputs_get_a_derivative_index(request_for):
    def derivatives(text):
        read = prepare(request_for(text))
        found = sensitivity_of(read.table, read.distributions, read.correlation, seed=2026)
        return found.indices["derivative"]

    text = NORMAL + 'b = { distribution = "normal", mean = 0, sd = 0.5 }\n'
    assert list(derivatives(text)) == pytest.approx([0.8, 0.2], abs=0.01)
    assert derivatives(text + "[correlations]\na.b = -0.8").isna().all()


def test_the_documented_file_is_read(request_for):
    page = (Path(__file__).parents[2] / "docs" / "your-data.md").read_text(encoding="utf-8")
    (text,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    u = np.random.default_rng(0).uniform(0.2, 0.4, (30, 5)) * [300, 17, 1, 20, 1]
    runs = pd.DataFrame(u, columns=["load", "span", "wall depth", "wind", "y"])
    read = prepare(request_for(text, runs.assign(grade=[1, 2, 3] * 10)))
    given = read.distributions
    assert [given["load"].mean(), given["load"].std()] == pytest.approx([100, 20])
    assert given["wall depth"].support() == pytest.approx((0.2, 0.4))
    assert given["grade"].mean() == pytest.approx(1.7)
    assert read.correlation.loc["span", "load"] == 0.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: normal", "needs TOML"),
        ("a = 1", r"needs an \[inputs\] table"),
        (NORMAL.replace("a =", "c ="), "'c' is not among the inputs"),
        (NORMAL.replace("normal", "describe"), "'a' needs a distribution"),
        (NORMAL.replace("sd = 1", "sd = -1"), "'a' is normal, which needs mean and sd"),
        (NORMAL.replace("sd", "sigma"), "'a' is normal, which needs mean and sd"),
        ('[inputs]\na = { distribution = "uniform", low = 0, high = 1 }', "'a'"),
        (NORMAL + "[correlations]\na.b = 2", "not between -1 and 1"),
        (NORMAL + "[correlations]\na.b = 0.1\nb.a = 0.2", "must be one number"),
    ],
)
def test_a_bad_file_gets_one_line(request_for, text, cause):
    with pytest.raises(TableError, match=f"^inputs.toml: .*{cause}.*$"):
        prepare(request_for(text))
