"""The inputs' joint distribution, a Gaussian copula on their marginals, and groups of inputs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import qmc

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.sensitivity.distributions import Marginal


def normal_points(n_points: int, n_columns: int, seed: int) -> Matrix:
    """Scrambled Sobol' points as standard normal scores. `n_points` is a power of two."""
    return ndtri(qmc.Sobol(n_columns, seed=seed).random(n_points) + 2.0**-31)


@dataclass(frozen=True)
class JointDistribution:
    """Inputs are their marginals of normal scores, which have this correlation matrix.

    `ranks` gives each input's coordinate of the Sobol' points, whose first ones are the most even.
    """

    marginals: list[Marginal]
    correlation: Matrix
    ranks: Vector | slice = field(default_factory=lambda: slice(None))

    @property
    def independent(self) -> bool:
        """Whether the correlation is the identity."""
        return np.count_nonzero(self.correlation) == len(self.marginals)

    def correlate(self, white: Matrix) -> Matrix:
        """Normal scores, from independent ones."""
        white = white[:, self.ranks]
        return white if self.independent else white @ np.linalg.cholesky(self.correlation).T

    def values(self, scores: Matrix) -> Matrix:
        """The inputs at these normal scores."""
        return np.column_stack([f(z) for f, z in zip(self.marginals, scores.T, strict=True)])

    def sample(self, n_points: int, seed: int) -> Matrix:
        """Quasi-random rows of inputs."""
        return self.values(self.correlate(normal_points(n_points, len(self.marginals), seed)))

    def ranked_for(self, f: Callable[[Matrix], Vector], seed: int) -> Self:
        """The same distribution, with the first coordinates for the inputs that move `f` most."""
        a, b = np.split(self.sample(128, seed), 2)
        start, columns = f(a), np.arange(a.shape[1])
        moves = np.array([np.sum((f(np.where(columns == i, b, a)) - start) ** 2) for i in columns])
        return replace(self, ranks=np.argsort(-moves).argsort())

    def redraw(self, scores: Matrix, fresh: Matrix, which: Vector) -> Matrix:
        """`scores` with the columns in the mask `which` drawn anew, given the other columns.

        The new columns keep the residuals that those of `fresh` have about their regression.
        """
        kept, R = ~which, self.correlation
        slopes = np.linalg.solve(R[np.ix_(kept, kept)], R[np.ix_(kept, which)])
        mixed = scores.copy()
        mixed[:, which] = fresh[:, which] + (scores - fresh)[:, kept] @ slopes
        return mixed


def read_correlation(correlation: Any, names: Vector) -> Matrix:
    """The checked matrix, in the order of `names`; a labelled data frame is aligned to them."""
    if correlation is None:
        return np.eye(len(names))
    if isinstance(correlation, pd.DataFrame) and correlation.columns.inferred_type == "string":
        labels = list(correlation.columns)
        if odd := sorted(set(labels) ^ set(names)):
            raise ValueError(f"correlation and X must name the same inputs; only one has {odd}.")
        rows = correlation if set(correlation.index) == set(labels) else None
        rows = correlation.set_axis(labels) if rows is None else rows
        correlation = rows.loc[list(names), list(names)]
    try:
        matrix = np.array(correlation, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"correlation must be a matrix of numbers; got {correlation!r}.") from None
    if matrix.shape != (len(names),) * 2:
        raise ValueError(
            f"correlation must be {len(names)} by {len(names)}, for the inputs {list(names)}; "
            f"got shape {matrix.shape}."
        )
    faults = {
        "is not between -1 and 1": ~(np.abs(matrix) <= 1 + 1e-6),
        "must be 1": np.diag(np.abs(np.diag(matrix) - 1) > 1e-6),
        "differs from its mirror image: it must be symmetric": np.abs(matrix - matrix.T) > 1e-6,
    }
    for fault, where in faults.items():
        for i, j in np.argwhere(where):
            raise ValueError(
                f"The correlation of {names[i]!r} with {names[j]!r}, {matrix[i, j]:g}, {fault}."
            )
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < 1e-10:
        involved = names[np.abs(vectors[:, 0]) > 0.2 * np.abs(vectors[:, 0]).max()]
        raise ValueError(
            f"correlation is not positive definite: its entries for {list(involved)} contradict "
            "each other, or make one input a function of the others."
        )
    return matrix


def read_groups(groups: Any, names: Vector) -> dict[str, Vector]:
    """A mask of inputs for each group. An input that is in no group stands alone."""
    position = {name: i for i, name in enumerate(names)}
    masks: dict[str, Vector] = {}
    free = np.ones(len(names), dtype=bool)
    for label, members in _labelled(groups, names):
        mask = np.zeros(len(names), dtype=bool)
        for member in [members] if isinstance(members, str | Integral) else members:
            i = int(member) if isinstance(member, Integral) else position.get(member, -1)
            if not 0 <= i < len(names):
                raise ValueError(f"groups names {member!r}, not among the inputs {list(names)}.")
            if not free[i]:
                raise ValueError(f"Input {names[i]!r} is in groups twice.")
            mask[i], free[i] = True, False
        if not mask.any():
            raise ValueError(f"The group {label!r} is empty.")
        masks[" + ".join(names[mask]) if label is None else label] = mask
    for i in np.flatnonzero(free).tolist():
        if names[i] in masks:
            raise ValueError(f"The group {names[i]!r} has the name of an input outside it.")
        masks[names[i]] = np.arange(len(names)) == i
    return masks


def _labelled(groups: Any, names: Vector) -> Iterable[tuple[Any, Any]]:
    if groups is None or isinstance(groups, Mapping):
        return (groups or {}).items()
    if isinstance(groups, Iterable) and not isinstance(groups, str):
        listed = list(groups)
        if not all(isinstance(entry, str | Integral) for entry in listed):
            return [(None, members) for members in listed]
        if len(listed) == len(names):
            return [
                (label, [i for i, own in enumerate(listed) if own == label])
                for label in dict.fromkeys(listed)
            ]
    raise ValueError(
        "groups must be a dict from a group's name to its inputs, a list of lists of inputs, or "
        f"a label for each of the {len(names)} inputs; got {groups!r}."
    )
