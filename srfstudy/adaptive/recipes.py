"""The processes that adaptive SRF fits: their warps, kernels and schedules of search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix
from srfstudy.adaptive.kernels import (
    Exponential,
    Kernel,
    Linear,
    Mondrian,
    SquaredExponential,
    Tilted,
)
from srfstudy.adaptive.likelihoods import Classes
from srfstudy.adaptive.model import Model
from srfstudy.adaptive.search import Search
from srfstudy.adaptive.settings import SETTINGS, Stage
from srfstudy.adaptive.warps import PiecewiseWarp, SmoothWarp, Warp

INGREDIENTS = (
    "relevance", "directions", "pairs", "pruning", "principal_axes", "rough", "warp", "link",
    "plateaus", "mondrian", "tilt", "isotropic", "uneven_noise", "limits",
)  # fmt: skip
# The hyperparameters that leaving out an ingredient holds, and at what value.
PINS = {
    "relevance": {"relevance": 0.0, "exception": 0.0},
    "directions": {"directions": 0.0},
    "principal_axes": {"principal_level": -30.0},
    "warp": {"shares": 0.0, "level": 0.0, "stretches": 0.0},
    "own shapes": {"shares": 0.0, "level": 0.7, "exception": 0.0},
}


@dataclass(frozen=True)
class Recipe:
    """How to make a process. `warp` and `kernels` take the standard scores of `most_sites`."""

    warp: Callable[[Matrix], Warp]
    kernels: Callable[[Matrix], tuple[Kernel, ...]]
    stages: tuple[Stage, ...]
    most_sites: int
    without: frozenset[str]

    def climb(self, model: Model, rng: np.random.Generator) -> Search:
        """Search for the hyperparameters. With no `stages` of its own it also selects inputs."""
        pinned = {key: v for name in self.without for key, v in PINS.get(name, {}).items()}
        search, pairs = Search(model, pinned, rng), not self.without & {"relevance", "pairs"}
        for stage in self.stages:
            search.climb(stage)
        if self.stages:
            return search
        for stage, is_first in ((SETTINGS.screen, True), (SETTINGS.shape, False)):
            search.climb(stage, exceptions=not is_first)
            search.admit_leaders(pairs=pairs, restart=is_first)
            search.add_directions()
        # Labels say too little for more steps to pay: they would overfit.
        if not isinstance(model.likelihood, Classes):
            search.settle(prunes="pruning" not in self.without)
        elif "pruning" not in self.without:
            search.prune()
        return search


def smooth_recipe(without: frozenset[str]) -> Recipe:
    """Ridge functions of smoothly warped inputs. Its search also selects the inputs."""

    def kernels(scores: Matrix) -> tuple[Kernel, ...]:
        every = SquaredExponential(_principal_axes(scores)), Exponential(), Linear()
        return tuple(kernel for kernel in every if kernel.name not in without)

    return Recipe(SmoothWarp.of, kernels, (), SETTINGS.exact_sites, without)


def mondrian_recipe(without: frozenset[str]) -> Recipe:
    """Axis-parallel steps, at thresholds that a piecewise warp brings out."""

    def kernels(scores: Matrix) -> tuple[Kernel, ...]:
        return Mondrian() if "tilt" in without else Tilted(scores.shape[1]), Linear()

    return Recipe(PiecewiseWarp.of, kernels, SETTINGS.mondrian, SETTINGS.sampled_sites, without)


def isotropic_recipe(without: frozenset[str]) -> Recipe:
    """All inputs alike and unwarped, which suits signals that are many and weak."""
    return Recipe(
        lambda scores: SmoothWarp.of(0 * scores),  # It finds nothing to warp.
        lambda scores: (SquaredExponential(_principal_axes(scores)), Linear()),
        (SETTINGS.brief,),
        SETTINGS.exact_sites,
        without | {"relevance"},
    )


# A plain smooth function, for the log size of the errors.
NOISE_RECIPE = Recipe(
    SmoothWarp.of,
    lambda scores: (SquaredExponential(np.zeros((scores.shape[1], 0))),),
    (SETTINGS.brief,),
    SETTINGS.exact_sites,
    frozenset({"own shapes"}),
)


def _principal_axes(scores: Matrix) -> Matrix:
    _, singular, axes = np.linalg.svd(scores / np.sqrt(len(scores)), full_matrices=False)
    # An axis without variance is set by rounding alone.
    whitened = (axes.T / (singular + 1e-3) ** SETTINGS.whitening)[:, singular > 1e-9]
    return whitened[:, : SETTINGS.most_principal_axes].copy()
