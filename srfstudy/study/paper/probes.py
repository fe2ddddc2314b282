"""What the paper's Figures 2 and 3 read off a fitted SRF, kept with each replication."""

from typing import Any

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.study.replication import Split
from srfstudy.study.tasks import magnifies_rounding

N_RANKS = 20


def weight_indices(sizes: Matrix, weights: Vector, rng: np.random.Generator) -> dict[str, float]:
    """The share of the 20 ranks at which each index's left side is the larger; chance is 0.5.

    `sizes` holds the directions' absolute entries. The first three inputs are the active ones.
    """
    order, n_ranks = np.argsort(-weights), min(N_RANKS, len(weights))
    heavy, light = sizes[order[:n_ranks]], sizes[order[::-1][:n_ranks]]
    random = sizes[rng.choice(len(sizes), n_ranks, replace=False)]
    inactive, shuffled = rng.permuted(heavy[:, 3:], axis=1), rng.permuted(heavy, axis=1)
    sides = {
        "Maxmin": (heavy, light),
        "Ranmin": (random, light),
        "Fixpos": (heavy, heavy[:, 3:]),
        "Ranpos": (heavy, inactive),
        "Ranran": (shuffled, shuffled[:, 3:]),
    }
    return {
        name: float(np.mean(left[:, :3].sum(axis=1) > right[:, :3].sum(axis=1)))
        for name, (left, right) in sides.items()
    }


@magnifies_rounding
def directions(model: Any, split: Split, rng: np.random.Generator) -> dict[str, Any]:
    """The settings chosen, the five indices, and each input's size in the heaviest directions."""
    sizes, weights = np.abs(model.directions_), model.direction_importances_
    return {
        "bandwidth": model.bandwidth_,
        "ridge": model.ridge_,
        "indices": weight_indices(sizes, weights, rng) if sizes.shape[1] >= 6 else {},
        "direction_weight": sizes[np.argsort(-weights)[:N_RANKS]].sum(axis=0),
    }
