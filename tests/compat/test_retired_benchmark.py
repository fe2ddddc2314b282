import pandas as pd

from srfstudy._compat.study import benchmark_scores as scores
from srfstudy._compat.study import benchmark_targets as targets
from srfstudy._compat.study.benchmark_suites import CLASS_TABLES, CONFIRMATION, DEVELOPMENT
from srfstudy.study.benchmark.entrants import OURS, REFERENCE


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
