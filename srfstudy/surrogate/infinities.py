"""Where runs give an infinite output, as when a structure collapses."""

from collections.abc import Iterator

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from srfstudy._numerics.arrays import Matrix

N_TREES = 50
BAG_SHARE = 0.5  # Full bootstraps mostly keep the runs that place a border, and agree too well.


class Infinities:
    """Bagged trees of the outputs' `signs`: 1 for infinity, -1 for its negative, and else 0.

    Each tree is one draw. It may also split along its runs' linear discriminant.
    """

    def __init__(self, scores: Matrix, signs: Matrix, seed: int) -> None:
        rng, self._trees = np.random.default_rng(seed), []
        for _ in range(N_TREES):
            rows = rng.choice(len(signs), int(np.ceil(BAG_SHARE * len(signs))))
            X, total = scores.T[rows], signs[rows].sum(axis=1)
            direction = np.linalg.lstsq(X - X.mean(axis=0), total, rcond=1e-6)[0]
            tree = DecisionTreeRegressor(random_state=seed)
            self._trees.append((direction, tree.fit(np.c_[X, X @ direction], signs[rows])))

    def votes(self, scores: Matrix) -> Iterator[Matrix]:
        """Each tree's signs, shape (n_rows, n_outputs)."""
        for direction, tree in self._trees:
            yield tree.predict(np.c_[scores.T, direction @ scores]).reshape(scores.shape[1], -1)

    def chance(self, scores: Matrix) -> Matrix:
        """The chance of an infinity, with its sign."""
        return np.asarray(sum(self.votes(scores))) / N_TREES


def with_infinities(values: Matrix, chances: Matrix, levels: Matrix | float) -> Matrix:
    """The quantiles at `levels` of outputs that are these `values` unless they are infinite."""
    return np.where(chances > 1 - levels, np.inf, np.where(-chances > levels, -np.inf, values))
