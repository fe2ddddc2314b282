"""The project's targets for adaptive SRF, each against its measured figure."""

from collections.abc import Iterator

import pandas as pd

from srfstudy._compat.study import benchmark_scores as scores
from srfstudy._compat.study.benchmark_suites import CLASS_TABLES, CONFIRMATION, DEVELOPMENT
from srfstudy.study.benchmark.entrants import OURS, REFERENCE
from srfstudy.study.benchmark.problems import FRIEDMAN
from srfstudy.study.paper.tables import listing
from srfstudy.study.run import number

MET, MISSED, NOT_COMPARABLE = "met", "missed", "not comparable"
SIMULATION_TARGETS = {"a": 0.12, "b": 0.62, "c": 0.15, "d": 4.0, FRIEDMAN: 1.34}
FULL_ROWS, FULL_INPUTS, FULL_REPLICATIONS, FULL_SELECTIONS = 800, 100, 5, 10

Row = tuple[str, str, str, bool]


def target_table(
    simulated: pd.DataFrame, selections: pd.DataFrame, tables: pd.DataFrame, classes: pd.DataFrame
) -> pd.DataFrame:
    """A row a target. One is judged only on the problems and at the sizes that it was set for."""
    sections = [
        (_on_simulations(simulated), _is_full_simulation(simulated, FULL_REPLICATIONS)),
        (_on_selections(selections), _is_full_simulation(selections, FULL_SELECTIONS)),
        (_on_tables(tables), _is_full_suite(tables, DEVELOPMENT + CONFIRMATION)),
        (_on_classes(classes), _is_full_suite(classes, CLASS_TABLES)),
    ]
    rows = [
        (measure, target, found, (MET if met else MISSED) if full else NOT_COMPARABLE)
        for section, full in sections
        for measure, target, found, met in section
    ]
    return pd.DataFrame(rows, columns=["Measure", "Target", "Measured", "Verdict"])


def target_sentence(table: pd.DataFrame) -> str:
    """How many targets were met, and which were missed."""
    judged = table[table["Verdict"] != NOT_COMPARABLE]
    if judged.empty:
        return "No target is judged: they are set for other tables or for larger sizes than these."
    missed = judged[judged["Verdict"] == MISSED]
    named = (f"{row.Measure} ({row.Measured})" for row in missed.itertuples())
    return (
        f"Of the {len(judged)} targets that this run can judge, {len(judged) - len(missed)} are "
        f"met. **Missed:** {listing(named)}."
    )


def _is_full_simulation(trials: pd.DataFrame, replications: int) -> bool:
    return (
        trials["n_inputs"].max() == FULL_INPUTS and trials["replication"].nunique() >= replications
    )


def _is_full_suite(trials: pd.DataFrame, names: tuple[str, ...]) -> bool:
    return set(trials["problem"]) == set(names) and trials["n_train"].max() == FULL_ROWS


def _on_simulations(trials: pd.DataFrame) -> Iterator[Row]:
    for name, error in scores.pivot(trials, how="median")[OURS].items():
        most = SIMULATION_TARGETS[name]
        yield (
            f"Median MSE on {scores.TITLES[name]}",
            f"at most {most}",
            number(error),
            error <= most,
        )


def _on_selections(trials: pd.DataFrame) -> Iterator[Row]:
    total, counts = trials["replication"].nunique(), scores.exact_selections(trials)
    for name in "ac":
        found = f"{counts[name]} of {total}"
        yield f"Exact selection on ({name})", "9 of 10", found, 10 * counts[name] >= 9 * total


def _on_tables(trials: pd.DataFrame) -> Iterator[Row]:
    errors = scores.rmse(trials)
    ratio = scores.geometric_mean(errors[OURS] / errors[REFERENCE])
    yield f"RMSE over {REFERENCE}'s, geometric mean", "at most 0.88", number(ratio), ratio <= 0.88

    ranks = errors.rank(axis=1).mean()
    peers = ranks.drop(OURS)
    found = f"{ranks[OURS]:.2f}; {peers.idxmin()} has {peers.min():.2f}"
    yield "Mean rank", "the best", found, ranks[OURS] < peers.min()

    ratios = scores.against_best_peer(errors)
    found = f"{ratios.max():.2f} on {ratios.idxmax()}"
    yield "Worst RMSE over the best peer's", "at most 1.2", found, ratios.max() <= 1.2

    seconds = scores.pivot(trials, "seconds").mean()
    found = f"{seconds[OURS]:.2f} s against {seconds[REFERENCE]:.2f} s"
    yield "Mean fit time", f"at most {REFERENCE}'s", found, seconds[OURS] <= seconds[REFERENCE]

    coverage = scores.pivot(trials, "coverage")[OURS]
    mean, least = coverage.mean(), coverage.min()
    yield "Mean coverage of 90% intervals", "87% to 94%", f"{mean:.1%}", 0.87 <= mean <= 0.94
    yield "Least coverage", "at least 83%", f"{least:.1%} on {coverage.idxmin()}", least >= 0.83


def _on_classes(trials: pd.DataFrame) -> Iterator[Row]:
    loss = scores.geometric_mean(scores.pivot(trials)[OURS])
    yield "Log loss, geometric mean", "at most 0.20", number(loss), loss <= 0.20
