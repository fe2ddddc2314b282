import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

from srfstudy.datasets.benchmark_tables import read_tables
from srfstudy.study.benchmark.problems import Shuffled
from srfstudy.study.replication import replicate


def test_a_trial_scores_in_the_units_of_the_target():
    X = np.random.default_rng(0).standard_normal((4000, 2))
    (row,) = replicate(DummyRegressor(), Shuffled("t", X, 100 + 3 * X[:, 0]), 0, 0)
    assert (row["n_train"], row["n_test"], row["loss"]) == (800, 2000, pytest.approx(9, rel=0.1))
    (row,) = replicate(DummyClassifier(), Shuffled("t", X, np.arange(4000) % 3), 0, 0)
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
