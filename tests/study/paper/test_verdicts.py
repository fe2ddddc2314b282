import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.weightstats import DescrStatsW

from srfstudy.settings import Settings
from srfstudy.study import intervals
from srfstudy.study.paper import judging
from srfstudy.study.paper.claims import all_claims, ratios
from srfstudy.study.paper.verdicts import FAILS, HOLDS, NOT_RUN, UNDECIDED, Claim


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


def verdict(comparisons, results, **options):
    return judging.judge([Claim("k", "here", "text", comparisons, **options)], results)[0].iloc[0]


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
    comparisons = ratios("c", [("SRF-II", "NN-1"), ("SRF-II", "NN-2")], ["mse"])
    results = planted({"SRF-II": 1} | levels)
    assert verdict(comparisons, results)["verdict"] == of_all
    assert verdict(comparisons, results, any_of=True)["verdict"] == of_any


@pytest.mark.parametrize(("level", "expected"), [(1, HOLDS), (1.25, UNDECIDED), (2, FAILS)])
def test_a_claim_of_likeness(level, expected):
    alike = ratios("c", [("NN-1", "NN-2")], ["mse"], (0.8, 1.25))
    assert verdict(alike, planted({"NN-1": level, "NN-2": 1}))["verdict"] == expected


def test_one_replication_decides_nothing():
    comparison = ratios("c", [("NN-1", "NN-2")], ["mse"])
    assert verdict(comparison, planted({"NN-1": 1, "NN-2": 9}, n=1))["verdict"] == UNDECIDED


def test_overlapping_splits_and_many_comparisons_widen_the_interval():
    levels, pair = {"SRF-II": 0.97, "NN-1": 1}, [("SRF-II", "NN-1")]
    results = planted(levels) | planted(levels, "real_data", dataset="mpg", split="random")
    simulated, real = (verdict(ratios([p], pair, ["mse"]), results) for p in ("c", "mpg"))
    assert (simulated["verdict"], real["verdict"]) == (HOLDS, UNDECIDED)
    width = np.log(simulated["high"] / simulated["low"])
    assert_allclose(np.log(real["high"] / real["low"]), width * np.sqrt(1 + 100 * 20 / 80))

    many = [Claim("many", "", "", ratios("cabd", pair))]
    _, among_many = judging.judge(many, results)
    assert np.log(among_many["high"][0] / among_many["low"][0]) > 1.35 * width


def test_the_paired_interval_is_statsmodels_t_interval():
    top, bottom = np.random.default_rng(0).lognormal(size=(2, 12))
    expected = DescrStatsW(np.log(top / bottom)).tconfint_mean(0.01)
    assert_allclose(intervals.paired_ratio(top, bottom, alpha=0.01)[1:], np.exp(expected))


def test_another_reading_gives_a_second_opinion():
    results = planted({"SRF-II": 1, "SRF-II, in-sample": 3, "NN-1": 2})
    row = verdict(ratios("c", [("SRF-II", "NN-1")]), results)
    assert (row["verdict"], row["in_sample_verdict"], row["variance_verdict"]) == (HOLDS, FAILS, "")


def test_the_papers_own_tables():
    judged, comparisons = judging.judge(all_claims(), {})
    assert set(judged["verdict"]) == {NOT_RUN}
    own = judged.set_index("claim")["own_tables"]
    assert own["best_scaled"] == own["reduction_scaled_mse"] == "support it"
    assert own["maxmin"] == ""
    against = comparisons.query("claim == 'reduction_mse' and own_tables_agree == False")
    assert [label.split(", ")[-1] for label in against["comparison"]] == ["Abalone", "MPG"]


def test_which_results_are_read(tmp_path, monkeypatch):
    for name in ("committed", "current", "empty"):
        (tmp_path / name).mkdir()
    for name in ("committed", "current"):
        (tmp_path / name / "simulations.csv").write_text(f"source\n{name}\n")
    monkeypatch.setattr(judging, "COMMITTED_RESULTS", tmp_path / "committed")
    for folder, source in [("current", "current"), ("empty", "committed")]:
        results, origin = judging.find_results("", Settings(results=str(tmp_path / folder)))
        assert results["simulations"]["source"][0] == source
        assert ("committed" in origin) == (source == "committed")
    with pytest.raises(FileNotFoundError, match="empty"):
        judging.find_results(str(tmp_path / "empty"), Settings())


def with_exact_spread(level, n, **options):
    """Results whose log-ratio of NN-1 to NN-2 has mean log(level) and deviation 0.1."""
    ((file, rows),) = planted({"NN-1": 1, "NN-2": 1}, n=n, **options).items()
    noise = np.arange(n) % 2
    ratio = level * np.exp(0.1 * (noise - noise.mean()) / noise.std(ddof=1))
    return {
        file: rows.assign(mse=np.where(rows["method"] == "NN-1", ratio[rows["replication"]], 1))
    }


@pytest.mark.parametrize(("level", "leans"), [(0.97, HOLDS), (1.04, FAILS)])
def test_the_forecast_is_the_first_size_that_decides(level, leans):
    comparison = ratios("c", [("NN-1", "NN-2")], ["mse"])
    row = verdict(comparison, with_exact_spread(level, 6))
    assert (row["verdict"], row["replications"], row["leans"]) == (UNDECIDED, 6, leans)
    needed = int(row["replications_needed"])
    assert verdict(comparison, with_exact_spread(level, needed))["verdict"] == leans
    assert verdict(comparison, with_exact_spread(level, needed - 1))["verdict"] == UNDECIDED


def test_no_number_of_overlapping_splits_decides_a_small_difference():
    results = with_exact_spread(0.97, 6, file="real_data", dataset="mpg", split="random")
    row = verdict(ratios(["mpg"], [("NN-1", "NN-2")], ["mse"]), results)
    assert row["replications_needed"] == np.inf


def test_one_counter_example_is_enough_but_support_needs_every_ratio():
    results = with_exact_spread(0.97, 6)

    def needed(*bounds, **options):
        each = [ratios("c", [("NN-1", "NN-2")], ["mse"], (0, high))[0] for high in bounds]
        return verdict(each, results, **options)["replications_needed"]

    assert needed(1, 1.02) == needed(1) > needed(1.02) == needed(1, 1.02, any_of=True)
    assert needed(1, 0.92, 0.96) == needed(0.92)


def test_the_two_verdicts_read_their_own_results():
    claim = Claim("k", "here", "text", ratios(["mpg"], [("SRF-II", "NN-1")]))
    tuned = planted({"SRF-II": 2, "NN-1": 1}, "real_data", dataset="mpg", split="random")
    untuned = planted({"SRF-II": 1, "NN-1": 2}, "as_published_real_data", dataset="mpg")
    for results, expected in [(tuned | untuned, [FAILS, HOLDS]), (tuned, [FAILS, NOT_RUN])]:
        judged, _ = judging.judge([claim, judging.as_published(claim)], results)
        assert list(judged["verdict"]) == expected
