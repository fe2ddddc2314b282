from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.weightstats import DescrStatsW

from srfstudy.study import intervals
from srfstudy.study.paper import Claim, Comparison, Measure, all_claims, as_published, judge
from srfstudy.study.paper.verdicts import (
    FAILS,
    HOLDS,
    NOT_RECOVERED,
    NOT_RUN,
    UNCONFIRMED,
    UNDECIDED,
)

CLAIMS = {claim.key: claim for claim in all_claims()}


def planted(errors, file="simulations", n=100, noise=0.05, seed=0, **labels):
    """Results in which each method's errors are its given level, times shared and own noise."""
    rng = np.random.default_rng(seed)
    shared = rng.lognormal(sigma=1, size=n)
    frames = [
        pd.DataFrame({"mse": level * shared * rng.lognormal(sigma=noise, size=n)})
        .assign(scaled_mse=lambda rows: rows["mse"], method=method, n_train=80, n_test=20)
        .assign(**labels or {"model": "c"})
        .reset_index(names="replication")
        for method, level in errors.items()
    ]
    return {file: pd.concat(frames).sample(frac=1, random_state=0)}


def against(*others, within=(0, 1), file="simulations", column="mse", **where):
    error = Measure(file, column, where or {"model": "c"})
    return [Comparison(m, error.but(method="SRF-II"), error.but(method=m), *within) for m in others]


def verdict(comparisons, results, **options):
    return judge([Claim("k", "here", "text", comparisons, **options)], results)[0].iloc[0]


@pytest.mark.parametrize(
    ("levels", "of_all", "of_any"),
    [
        ({"NN-1": 2, "NN-2": 2}, HOLDS, HOLDS),
        ({"NN-1": 2, "NN-2": 0.9}, FAILS, HOLDS),
        ({"NN-1": 0.9, "NN-2": 0.9}, FAILS, FAILS),
        ({"NN-1": 2, "NN-2": 1}, UNDECIDED, HOLDS),
        ({"NN-1": 0.9, "NN-2": 1}, FAILS, UNDECIDED),
        ({"NN-1": 2}, NOT_RUN, HOLDS),
        ({"NN-1": 0.9}, FAILS, NOT_RUN),
    ],
)
def test_each_verdict_on_planted_results(levels, of_all, of_any):
    comparisons, results = against("NN-1", "NN-2"), planted({"SRF-II": 1} | levels)
    assert verdict(comparisons, results)["verdict"] == of_all
    assert verdict(comparisons, results, any_of=True)["verdict"] == of_any


@pytest.mark.parametrize(("level", "expected"), [(1, HOLDS), (1.25, UNDECIDED), (2, FAILS)])
def test_a_claim_of_likeness(level, expected):
    alike = against("NN-2", within=(0.8, 1.25))
    assert verdict(alike, planted({"SRF-II": level, "NN-2": 1}))["verdict"] == expected


class Drawn(Comparison):
    """A comparison whose results are its paired ratios, so that thousands of runs are quick."""

    def estimate(self, results, alpha):
        return intervals.paired_ratio(results[self.label], 1, alpha=alpha)


def verdict_rates(truths, any_of, runs=1000):
    """How often each verdict comes, for a claim that these true ratios are below 1."""
    rng, counts = np.random.default_rng(0), Counter()
    comparisons = [Drawn(k, Measure("top", k), Measure("bottom", k)) for k in range(len(truths))]
    claim = Claim("k", "here", "text", comparisons, any_of)
    for _ in range(runs):
        ratios = rng.lognormal(np.log(truths), 0.1, (10, len(truths))).T
        counts[claim.verdict(c.verdict(claim.estimate(c, ratios)) for c in comparisons)] += 1 / runs
    return counts[HOLDS], counts[FAILS]


@pytest.mark.parametrize(
    ("truths", "any_of", "holds", "fails"),
    [
        ([1], False, 0.025, 0.025),
        ([1, 1, 1, 1], False, 0, 0.025),  # Four chances to refute it cost no more than one.
        ([1, 0.5, 0.5], False, 0.025, 0.025 / 3),  # To hold, it needs no correction.
        ([1, 1, 1, 1], True, 0.025, 0),
    ],
)
def test_a_borderline_claim_gets_a_verdict_at_the_stated_rate(truths, any_of, holds, fails):
    for found, stated in zip(verdict_rates(truths, any_of), (holds, fails), strict=True):
        assert abs(found - stated) <= 3 * np.sqrt(stated / 1000)


@pytest.mark.parametrize("any_of", [False, True])
def test_true_and_false_claims_get_their_verdicts(any_of):
    assert_allclose(verdict_rates([0.8, 0.8], any_of, runs=100), (1, 0))
    assert_allclose(verdict_rates([1.25, 1.25], any_of, runs=100), (0, 1))


def test_other_claims_do_not_widen_an_interval():
    results = planted({"SRF-II": 1.1, "NN-1": 1})
    claim = Claim("k", "here", "text", against("NN-1"))
    alone, among_all = (judge([claim, *rest], results)[0] for rest in ([], [CLAIMS["best_real"]]))
    assert alone["low"][0] == among_all["low"][0]


def test_one_replication_decides_nothing():
    assert verdict(against("NN-1"), planted({"SRF-II": 1, "NN-1": 9}, n=1))["verdict"] == UNDECIDED


def test_overlapping_splits_widen_the_interval():
    levels = {"SRF-II": 0.97, "NN-1": 1}
    results = planted(levels) | planted(levels, "real_data", dataset="mpg")
    simulated = verdict(against("NN-1"), results)
    real = verdict(against("NN-1", file="real_data", dataset="mpg"), results)
    assert (simulated["verdict"], real["verdict"]) == (HOLDS, UNDECIDED)
    width = np.log(simulated["high"] / simulated["low"])
    assert_allclose(np.log(real["high"] / real["low"]), width * np.sqrt(1 + 100 * 20 / 80))


def test_the_paired_interval_is_statsmodels_t_interval():
    top, bottom = np.random.default_rng(0).lognormal(size=(2, 12))
    expected = DescrStatsW(np.log(top / bottom)).tconfint_mean(0.01)
    assert_allclose(intervals.paired_ratio(top, bottom, alpha=0.01)[1:], np.exp(expected))


@pytest.mark.parametrize(
    ("runs", "expected"), [(0, FAILS), (3, FAILS), (17, UNDECIDED), (47, HOLDS)]
)
def test_a_ranking_is_judged_by_how_often_an_input_is_in_the_top_third(runs, expected):
    weights = {"weight": 9.0, "displacement": np.where(np.arange(50) < runs, 8, 0)}
    weights |= {f"x{i}": 1.0 + i for i in range(4)}
    rows = pd.DataFrame(weights).reset_index(names="replication")
    rows = rows.melt("replication", value_name="direction_weight")
    results = {"variable_rankings": rows.assign(dataset="mpg", method="SRF-II")}
    row = verdict(CLAIMS["variables_mpg"].comparisons, results)
    assert row["verdict"] == expected
    assert_allclose(row["ratio"], (runs / 50) / (2 / 6), atol=1e-9)


def test_a_claim_can_be_put_to_other_rows():
    results = planted({"SRF-II": 1, "NN-1": 2}) | planted({"SRF-II": 3, "NN-1": 2}, "other")
    claim = Claim("k", "here", "text", against("NN-1"))
    moved = claim.about(lambda measure: replace(measure, file="other"))
    assert list(judge([claim, moved], results)[0]["verdict"]) == [HOLDS, FAILS]


def test_the_two_verdicts_read_their_own_results():
    comparisons = against("NN-1", file="real_data", dataset="mpg", split="random")
    claim = Claim("k", "here", "text", comparisons)
    tuned = planted({"SRF-II": 2, "NN-1": 1}, "real_data", dataset="mpg", split="random")
    untuned = planted({"SRF-II": 1, "NN-1": 2}, "as_published_real_data", dataset="mpg")
    for results, expected in [(tuned | untuned, [FAILS, HOLDS]), (tuned, [FAILS, NOT_RUN])]:
        assert list(judge([claim, as_published(claim)], results)[0]["verdict"]) == expected


@pytest.mark.parametrize(
    ("levels", "recovered", "expected"),
    [
        ([0.5, 0.6, 0.9], True, HOLDS),
        ([2, 1.5, 1.1], True, FAILS),
        ([2, 1.5, 0.9], True, UNCONFIRMED),
        ([0.5, 1.5], True, UNCONFIRMED),
        ([2], True, UNCONFIRMED),
        ([1, 2], True, UNDECIDED),
        ([2, 2], False, NOT_RECOVERED),
        ([0.5, 0.5], False, NOT_RECOVERED),
    ],
)
def test_a_verdict_as_published_needs_its_cells_and_the_other_readings(levels, recovered, expected):
    fits = [
        planted({"SRF-II": level, "NN-1": 1}, model="c", reading=reading)["simulations"]
        for reading, level in enumerate(levels, start=1)
    ]
    cells = pd.DataFrame({"method": ["SRF-II", "NN-1"], "recovered": [True, recovered]})
    results = {
        "as_published_simulations": pd.concat(fits),
        "as_published_cells": cells.assign(problem="c", metric="mse"),
    }
    claim = as_published(Claim("k", "here", "text", against("NN-1")))
    assert judge([claim], results)[0]["verdict"][0] == expected
