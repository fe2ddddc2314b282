"""The column to predict, with what belongs to its rows."""

from dataclasses import dataclass, replace

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector


@dataclass(frozen=True)
class Target:
    """A quantity, or codes of `classes`, with the rows' `weights` and `groups`.

    Both are scored by squared distance from `truth`: the squared error, or the Brier score. With
    `is_counts`, the values are counts and the weights their exposures. In a sample, a row stands
    for the number of rows that `thinning` gives for its class.
    """

    values: Vector
    classes: tuple[str, ...] = ()
    weights: Vector | None = None
    is_counts: bool = False
    groups: Vector | None = None
    thinning: Vector | None = None

    @property
    def truth(self) -> Matrix:
        """One column for a quantity; an indicator column for each class."""
        return np.eye(len(self.classes))[self.values] if self.classes else self.values[:, None]

    @property
    def exposures(self) -> Vector:
        """What turns each row's rate into its count; 1 for other targets."""
        return self.weights if self.is_counts and self.weights is not None else np.ones(len(self))

    @property
    def score_weights(self) -> Vector:
        """Each row's part in a score. A count already grows with its exposure."""
        weights = np.ones(len(self)) if self.is_counts or self.weights is None else self.weights
        return weights if self.thinning is None else weights * self.thinning[self.values]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Vector) -> "Target":
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, values=self.values[rows], weights=weights, groups=groups)

    def losses(self, predictions: Matrix) -> Vector:
        """Each row's loss."""
        return ((predictions - self.truth) ** 2).sum(axis=-1)

    def sample(self, size: int, seed: int) -> tuple[Vector, "Target"]:
        """The positions and the target of about `size` random rows. Rare classes stay whole."""
        if len(self) <= size:
            return np.arange(len(self)), self
        order = np.random.default_rng(seed).permutation(len(self))
        strata = self.values[order] if self.classes else np.zeros(len(self), dtype=int)
        counts = np.bincount(strata)
        least = np.minimum(counts, max(5, size // (4 * len(counts))))
        taken = np.maximum(counts * size // len(self), least)
        rows = np.sort(np.concatenate([order[strata == k][:n] for k, n in enumerate(taken)]))
        return rows, replace(self[rows], thinning=counts / taken if self.classes else None)

    def unthinned(self, predictions: Matrix) -> Matrix:
        """The predictions of a model of this sample, for the whole table, by Bayes' rule."""
        if self.thinning is None:
            return predictions
        return predictions * self.thinning / (predictions @ self.thinning)[:, None]
