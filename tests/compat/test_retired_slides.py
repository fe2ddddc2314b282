import numpy as np
import pandas as pd
import pytest

from srfstudy._compat.study import slides_sentences as sentences
from srfstudy._compat.study import slides_tables as tables
from srfstudy.datasets.functions import FUNCTIONS
from srfstudy.study.slides.experiments import GP, PLAIN, WEIGHTED


def planted(weighted_errors):
    rows = [
        {"function": function, "method": method, "error": error, "seconds": seconds}
        for function in FUNCTIONS
        for method, error, seconds in [
            (PLAIN, 0.5, 1.0),
            (WEIGHTED, weighted_errors.get(function, 1e-4), 2.0),
            (GP, 0.2, 1.0 if function == "griewank" else 4.0),
        ]
    ]
    return pd.DataFrame(rows)


def test_goals_are_missed_exactly_where_the_planted_results_miss_them():
    indices = pd.DataFrame(
        {"function": ["sobol_g", "ishigami"], "total": [0.55, 0.49], "method": WEIGHTED}
    ).assign(exact=0.5, low=0.0, high=1.0, runs=500, warned=False, replication=0)
    goals = tables.goals(planted({"sobol_g": 0.46, "diagonal_wave": 0.52}), indices)
    assert list(goals.loc[~goals["met"], "case"]) == [
        "Error on Sobol' g",
        "Total-index error on Ishigami",
        "Time of a fit on Griewank, over GP-ARD's",
    ]
    assert set(tables.goal_table(goals, judged=False)["Verdict"]) == {"not judged at this size"}


def test_a_comparison_names_wins_ties_and_losses():
    text = sentences.comparison(planted({"sobol_g": 0.52, "ishigami": 1}), WEIGHTED, PLAIN, "", "")
    assert "Lower on Griewank (1/5,000)" in text
    assert text.endswith("Within 10% on Sobol' g (1.04 times). Higher on Ishigami (2.00 times).")


def test_the_slope_of_a_power_law_is_its_exponent():
    counts = np.array([50, 100, 400])
    curve = pd.DataFrame({"n_frequencies": counts, "error": 3 * counts**-0.7})
    slopes = tables.slopes(curve.assign(function="sobol_g", method=PLAIN))
    assert slopes.at["sobol_g", PLAIN] == pytest.approx(-0.7)
