import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from srfstudy.analyze.command import analyze, predict
from srfstudy.paths import cache_folder

TARGET = "cost $ <b>'007\""


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).random((45, 2)), columns=["=load", "idle"])
    table[TARGET] = 5 * table["=load"]
    table["rig"] = np.resize(["a", "b", "c"], 45)
    table.to_csv("my {runs}.csv", index=False)
    (tmp_path / "new.csv").write_text("idle,=load\n0.5,0.8\n0.5,0.2\n0.5,7\n")


def invoke(*options, file="my {runs}.csv", target=TARGET):
    return CliRunner().invoke(analyze, [file, "--target", target, "--jobs", "1", *options])


def test_a_whole_analysis(tmp_path):
    result = invoke("--sensitivity", "--predict", "new.csv", "--group", "rig")
    assert result.exit_code == 0, result.output
    out = tmp_path / "reports" / "my {runs}"
    scores = pd.read_csv(out / "scores.csv", index_col="method")
    assert len(scores) == 6
    assert scores.loc["Adaptive SRF", "r2"] > 0.95 > 0 > scores.loc["Mean", "r2"]
    assert list(pd.read_csv(out / "importance.csv")["column"]) == ["'=load", "idle", "rig"]
    assert list(pd.read_csv(out / "sensitivity.csv")["total"]) == pytest.approx([1, 0], abs=0.02)
    predictions = pd.read_csv(out / "predictions.csv")
    assert list(predictions["prediction"][:2]) == pytest.approx([4, 1], abs=0.1)
    assert list(predictions["outside_training_range"]) == [False, False, True]
    again = CliRunner().invoke(predict, [str(out), "new.csv", "--out", "again.csv"])
    assert "outside the training range: 1" in again.output
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), predictions)
    page = (out / "index.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 4
    assert 'href="scores.csv"' in page
    assert "<b>'007" not in page
    assert not list(cache_folder().rglob("*.json"))


@pytest.fixture
def quick_report(monkeypatch):
    calls = []

    def make_report(name, parameters, page, settings):
        calls.append(parameters)
        names = [page.name, *(["predictions.csv"] if parameters["predict"] else [])]
        for name in names:
            page.with_name(name).write_text("new")
        return {"files": names, "findings": ""}

    monkeypatch.setattr("srfstudy.runner.report.make_report", make_report)
    return calls


@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        ([], {"target": "idel"}, "Nearest: 'idle'"),
        ([], {"file": "absent.csv"}, "no such file"),
        ([], {"file": ""}, "name is empty"),
        (["--predict", "new.csv"], {}, "no column 'rig'"),
        (["--decimal", ";"], {}, "--decimal"),
        (["--out", "new.csv/report"], {}, "Cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_no_kernel(quick_report, options, arguments, cause):
    result = invoke(*options, **arguments)
    assert result.exit_code == 1
    (line,) = result.output.splitlines()
    assert cause in line
    assert not quick_report


def test_check_describes_the_table_and_writes_nothing(quick_report, tmp_path):
    assert "45 rows and 4 columns" in invoke("--check").output
    assert not quick_report
    assert not (tmp_path / "reports").exists()


def test_a_users_file_is_never_overwritten(quick_report, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    assert "scores.csv would be overwritten" in invoke("--out", ".").output
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_a_second_run_leaves_no_stale_predictions(quick_report, tmp_path):
    invoke("--out", ".", "--predict", "my {runs}.csv")
    assert (tmp_path / "predictions.csv").exists()
    assert invoke("--out", ".").exit_code == 0
    assert not (tmp_path / "predictions.csv").exists()
    assert json.loads((tmp_path / "analysis.json").read_text())["files"][0] == "index.html"
