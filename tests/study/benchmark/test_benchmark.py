import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

from srfstudy.datasets.benchmark_tables import read_tables
from srfstudy.study.benchmark import scores, targets
from srfstudy.study.benchmark.entrants import OURS, REFERENCE
from srfstudy.study.benchmark.suites import CLASS_TABLES, CONFIRMATION, DEVELOPMENT
from srfstudy.study.benchmark.trial import Shuffled, trial


def planted(problems, ours, replications=1):
    rows = [
        {"problem": problem, "method": method, "replication": replication, "loss": loss}
        for problem in problems
        for replication in range(replications)
        for method, loss in [(OURS, ours.get(problem, 0.1)), (REFERENCE, 1.0), ("Forest", 2.0)]
    ]
    shared = {"seconds": 1.0, "coverage": 0.9, "n_train": 800, "n_inputs": 100, "kept": "x1 x2 x3"}
    return pd.DataFrame(rows).assign(**shared)


def test_targets_are_missed_exactly_where_planted_and_only_judged_at_full_size():
    parts = [
        planted("abcd", {"c": 0.16}, 5),
        planted("ac", {}, 10),
        planted(DEVELOPMENT + CONFIRMATION, {"pol": 1.5}),
        planted(CLASS_TABLES, {}),
    ]
    table = targets.target_table(*parts)
    assert list(table.loc[table["Verdict"] != "met", "Measure"]) == [
        "Median MSE on (c)",
        "Worst RMSE over the best peer's",
    ]
    small = targets.target_table(*(part.assign(n_train=100, n_inputs=12) for part in parts))
    assert set(small["Verdict"]) == {"not comparable"}


def test_losses_are_named():
    text = scores.wins_and_losses(scores.pivot(planted(["u", "v", "w"], {"v": 1.01, "w": 1.5})))
    assert "wins 1, is within 2% on 1, and **loses 1**" in text
    assert "1.50 times GP-ARD's" in text


def test_a_trial_scores_in_the_units_of_the_target():
    X = np.random.default_rng(0).standard_normal((4000, 2))
    row = trial(DummyRegressor(), Shuffled("t", X, 100 + 3 * X[:, 0]), 0, 0)
    assert (row["n_train"], row["n_test"], row["loss"]) == (800, 2000, pytest.approx(9, rel=0.1))
    row = trial(DummyClassifier(), Shuffled("t", X, np.arange(4000) % 3), 0, 0)
    assert row["loss"] == pytest.approx(np.log(3), rel=0.01)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,y\n" + "1,2\n" * 20 + "?,3\n", "column 'a' is missing .* data row 21"),
        ("a;y\n" + "1;2\n" * 20, "1 comma-separated columns"),
        ("a,y\n" + "1,2\n" * 20, "'y', is constant"),
        ("", "cannot be read"),
    ],
)
def test_an_unclean_table_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(ValueError, match=f"mine.csv.*{words}"):
        read_tables(tmp_path)


def test_labels_may_be_text(tmp_path):
    (tmp_path / "mine.csv").write_text("a,y\n" + "1,rock\n2,mine\n" * 10, encoding="utf-8-sig")
    (table,) = read_tables(tmp_path, classes=True)
    assert (table.name, list(table.y[:2])) == ("mine", [1, 0])
