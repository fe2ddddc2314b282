"""What the runs leave in doubt: where they failed, where there are none, and their law."""

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import hypergeom
from sklearn.tree import DecisionTreeClassifier

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._uncertainty import designs, report
from srfstudy._uncertainty.law import JointLaw, Marginal
from srfstudy.surrogate.emulator import Emulator

CHANCE = 1e-3  # How rarely a sample of the stated distributions may set off a warning.
CLEAR_GAP = 0.2  # Between two variances, as a share of the larger.


class SampleDistributionWarning(UserWarning):
    """No distribution was given for an input, so its distribution in the sample is used."""


class FailedRunsWarning(UserWarning):
    """Some runs have no finite output."""


class ExtrapolationWarning(UserWarning):
    """A result rests on the surrogate where there are no runs to check it."""


def of_runs(X: Matrix, Y: Matrix, marginals: list[Marginal], names: Vector) -> list[Warning]:
    """The warnings that `fit` gives."""
    failed, found = np.isnan(Y).sum(axis=1) > 0, list[Warning]()
    notes = [describe_failures(X, failed, names)] if failed.any() else []
    if n_infinite := np.isinf(Y[~failed]).any(axis=1).sum():
        notes.append(
            f"{n_infinite} of {len(X)} runs have an infinite output. They count in probabilities "
            "and quantiles; indices and moments describe the finite outputs."
        )
    if notes:
        found.append(FailedRunsWarning(" ".join(notes)))
    if beyond := unexplored(X, marginals, names):
        found.append(ExtrapolationWarning(beyond))
    return found + designs.blind_spot(X[~failed], names, marginals)


def of_law(law: JointLaw, names: Vector) -> list[Warning]:
    """The warning, if it is due, that the law is the sample's."""
    estimated = list(names[law.estimated])
    which = "any input" if len(estimated) == len(names) else estimated
    text = (
        f"No distribution was given for {which}, so the results are for the law in the sample. "
        "Give distributions if the runs are a design."
    )
    return [SampleDistributionWarning(text)] if estimated else []


def of_fit(errors: pd.Series) -> list[Warning]:
    """The warning, if it is due, of the worst fit. A small output's hides in the overall error."""
    of = f"the variance of output {errors.idxmax()}" if len(errors) > 1 else "the variance"
    return report.poor_fit(errors.max(), of)


def of_dependence(
    X: Matrix, Y: Matrix, law: JointLaw, emulator: Emulator, names: Vector
) -> list[Warning]:
    """The warning, if it is due, that the sample has a dependence which its law lacks."""
    rows = designs.unrelated(X)
    pairs = [(x, m) for x, m in zip(rows.T, law.marginals, strict=True) if not m.discrete]
    levels = np.array([ndtr(np.interp(x, m.values, m.scores)) for x, m in pairs])
    if len(designs.far_from_uniform(levels.T)):  # The runs are plainly a design, and no sample.
        return []
    found = report.dependence(designs.dependent_inputs(rows, law.correlation), names)
    if found or not (law.estimated.all() and np.isfinite(Y).all()):
        return found

    # Whatever its form, a dependence that matters shows in the output's variance.
    under_law = emulator.pooled_runs(law.sample(1024, 0), list(range(Y.shape[1])), 0)
    squares = [((each - each.mean(axis=0)) ** 2).sum(axis=1) for each in (Y, under_law)]
    seen, implied = (each.mean() for each in squares)
    chance = 3.3 * max(each.std() for each in squares) * np.sqrt(1 / len(rows) + 1 / len(under_law))
    text = (
        f"The output's standard deviation is {seen**0.5:.3g} in the runs, but {implied**0.5:.3g} "
        "under the inputs' estimated law, which may lack a dependence that the sample has. "
        "The indices leave it out; moments and probabilities are those of the runs."
    )
    is_clear = abs(seen - implied) > max(chance, CLEAR_GAP * max(seen, implied))
    return [report.DependentInputsWarning(text)] if is_clear and np.ptp(Y, axis=0).any() else []


def describe_failures(X: Matrix, failed: Vector, names: Vector) -> str:
    """How many runs failed, and the boxes of up to two inputs in which failures gather."""
    regions: list[tuple[str, int, int]] = []
    # On ranks, since trees work in float32; equal values must share a rank.
    levels = [np.unique(column) for column in X.T]
    ranks = np.column_stack([np.searchsorted(v, x) for v, x in zip(levels, X.T, strict=True)])
    model = DecisionTreeClassifier(criterion="entropy", max_depth=2, random_state=0)
    tree, paths = model.fit(ranks, failed).tree_, model.decision_path(ranks).toarray() > 0

    def visit(node: int, conditions: list[str]) -> None:
        inside = failed[paths[:, node]]
        chance = hypergeom.sf(inside.sum() - 1, len(X), failed.sum(), len(inside))
        n_boxes = (2 * X.shape[1] * len(X) ** 0.5) ** len(conditions)  # As if so many were tried.
        clear = chance * n_boxes < 0.05
        found = len(regions)
        if tree.children_left[node] >= 0 and inside.mean() < 0.9:
            i, cut = tree.feature[node], int(tree.threshold[node])
            value = f"{(levels[i][cut] + levels[i][cut + 1]) / 2:.4g}"
            visit(tree.children_left[node], [*conditions, f"{names[i]} < {value}"])
            visit(tree.children_right[node], [*conditions, f"{names[i]} > {value}"])
        covered = sum(count for _, count, _ in regions[found:])
        if clear and covered < 0.9 * inside.sum():
            regions[found:] = [(" and ".join(conditions), inside.sum(), len(inside))]

    visit(0, [])
    counted = f"{failed.sum()} of {len(X)} runs failed (their output is NaN) and were left out."
    if not regions:
        return f"{counted} They gather in no clear region of the inputs."
    where = "; ".join(f"{box} ({count} of the {size} runs there)" for box, count, size in regions)
    return f"{counted} They gather where {where}. Results there are extrapolated."


def unexplored(X: Matrix, marginals: list[Marginal], names: Vector) -> str | None:
    """An input with far more of its distribution beyond the runs than a sample would leave."""
    n_distinct = len(np.unique(X, axis=0))
    allowed = max(0.1, 1 - (CHANCE / X.shape[1] / n_distinct) ** (1 / n_distinct))
    for column, marginal, name in zip(X.T, marginals, names, strict=True):
        nodes, weights = marginal.quadrature()
        slack = 0.01 * np.ptp(column) + 1e-6 * np.abs(column).max()
        beyond = weights[(nodes < column.min() - slack) | (nodes > column.max() + slack)].sum()
        if unseen := [v for code, v in enumerate(marginal.labels) if code not in column]:
            return f"No run has the label {unseen[0]!r} of {name!r}, so its output is a guess."
        if beyond > allowed:
            return (
                f"The runs take {name!r} from {column.min():g} to {column.max():g}, and "
                f"{beyond:.0%} of its distribution lies beyond. The error there cannot be "
                "estimated from the runs, and may be far above relative_error_."
            )
    return None
