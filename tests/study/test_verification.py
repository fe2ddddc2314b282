"""A record of replications passes as it was made, and fails if any method's scores are changed."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from srfstudy.settings import RECORD, Sample, Settings
from srfstudy.study import Run, Task, compare, magnifies_rounding
from srfstudy.study.paper import Simulation

PROCESSOR = {"spread": 0.0, "seed": 0}  # How far its rounding moves a single result.


def steady(replication):
    return {"error": 1.0 + replication, "seconds": np.random.default_rng().random()}


@magnifies_rounding
def sensitive(replication):
    rounding = np.random.default_rng([PROCESSOR["seed"], replication]).normal()
    return {"error": (1.0 + replication) * np.exp(PROCESSOR["spread"] * rounding)}


def replications(function, count=12):
    def experiment(run):
        labels = [{"method": "Mine", "replication": i} for i in range(count)]
        run.compute([Task(function, {"replication": i}, labels[i]) for i in range(count)])

    return experiment


@pytest.fixture
def check(tmp_path, monkeypatch):
    def check(
        experiment,
        factor=1.0,
        column="error",
        *,
        spread=0.0,
        elsewhere=True,
        seed=0,
        only="",
        size_label="",
    ):
        """The findings, once `column` is multiplied by `factor` where the labels hold `only`."""
        monkeypatch.setitem(PROCESSOR, "spread", 0.0)
        settings = Settings("paper", str(tmp_path), str(tmp_path), jobs=1, fresh=True)
        experiment(Run("mine", settings))
        file = tmp_path / f"mine{RECORD}"
        lines = [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
        for labels, (row,) in lines:
            row[column] *= factor if only in labels else 1
        file.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
        monkeypatch.setitem(PROCESSOR, "spread", spread)
        monkeypatch.setitem(PROCESSOR, "seed", seed)
        sample = Sample(1, seed, 1e-3, elsewhere, size_label)
        run = Run("mine", replace(settings, sample=json.dumps(sample)))
        experiment(run)
        return run.provenance["replay"]

    return check


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [Ridge(), make_pipeline(magnifies_rounding(RandomForestRegressor(2)))],
    ids=["exact", "magnifying"],
)
def test_a_change_of_30_percent_fails(check, estimator, elsewhere):
    def experiment(run):
        compare(run, {"Mine": estimator}, [Simulation("a", n_inputs=3, n_train=20)], 3, 0)

    found = check(experiment, 1, "mse", elsewhere=elsewhere)
    assert found == {"differences": [], "unchecked": [], "recomputed": 1}
    for factor in (0.7, 1.3):
        (difference,) = check(experiment, factor, "mse", elsewhere=elsewhere)["differences"]
        as_a_sample = elsewhere and not isinstance(estimator, Ridge)
        assert (f"mse is {factor} times" if as_a_sample else "mse is ") in difference


@pytest.mark.parametrize("seed", range(5))
def test_magnified_rounding_agrees_as_a_sample_and_hides_no_change(check, seed):
    experiment, there = replications(sensitive), {"spread": 0.04, "seed": seed}
    assert check(experiment, **there) == {"differences": [], "unchecked": [], "recomputed": 8}
    assert check(experiment, 0.7, **there)["differences"]
    assert check(experiment, 1.3, **there)["differences"]


@pytest.mark.parametrize("factor", [0.1, 0.7, 1.3])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_change_on_one_problem_of_ten_is_not_drowned(check, factor, elsewhere):
    def experiment(run):
        cases = [{"problem": p, "replication": 8 * p + i} for p in range(10) for i in range(8)]
        run.compute([Task(sensitive, {"replication": each["replication"]}, each) for each in cases])

    there = {"spread": 0.03 * elsewhere, "elsewhere": elsewhere}
    assert check(experiment, **there) == {"differences": [], "unchecked": [], "recomputed": 10}
    (difference,) = check(experiment, factor, only="problem=7", **there)["differences"]
    assert "(problem=7" in difference


def test_only_a_declared_size_shares_a_draw_and_each_problem_keeps_its_own(check):
    def experiment(run):
        cases = [{"problem": p, "n_rows": n} for p in range(4) for n in (10, 20, 30)]
        run.compute([Task(sensitive, {"replication": i}, each) for i, each in enumerate(cases)])

    assert check(experiment, elsewhere=False)["recomputed"] == 12
    found = check(experiment, 0.1, only="problem=2", elsewhere=False, size_label="n_rows")
    assert found["recomputed"] == 4
    assert len(found["differences"]) == 1


def test_on_the_same_processor_rounding_is_no_excuse(check):
    assert check(replications(sensitive), spread=0.04, elsewhere=False)["differences"]


@pytest.mark.parametrize(("spread", "count"), [(0.8, 12), (0.04, 1)])
def test_what_could_hide_a_change_is_not_checked(check, spread, count):
    found = check(replications(sensitive, count), spread=spread)
    assert found["unchecked"] == ["Mine: rounding could hide a change of 30% in error"]
    assert not found["differences"]


def test_a_wild_method_still_fails_if_it_is_a_hundred_times_off(check):
    assert check(replications(sensitive), 100, spread=0.8)["differences"]


def test_over_seeds_every_replication_is_drawn(check):
    experiment = replications(steady, 4)
    assert not check(experiment)["differences"]
    drawn = {check(experiment, 1.01, seed=seed)["differences"][0] for seed in range(20)}
    assert len(drawn) == 4
