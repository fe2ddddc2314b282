"""The processes that adaptive SRF fits: their warps, kernels and schedules of search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix
from srfstudy.adaptive.kernels import Exponential, Kernel, Linear, Mondrian, SquaredExponential
from srfstudy.adaptive.likelihoods import Classes
from srfstudy.adaptive.search import Search
from srfstudy.adaptive.settings import SETTINGS
from srfstudy.adaptive.warps import PiecewiseWarp, SmoothWarp, Warp

INGREDIENTS = (
    "relevance", "directions", "pairs", "pruning", "principal_axes", "rough", "warp", "link",
    "plateaus", "mondrian", "isotropic", "uneven_noise", "limits",
)  # fmt: skip
# The hyperparameters that leaving out an ingredient holds, and at what value.
PINS = {
    "relevance": {"relevance": 0.0, "exception": 0.0},
    "directions": {"directions": 0.0},
    "principal_axes": {"principal_level": -30.0},
    "warp": {"shares": 0.0, "level": 0.0, "stretches": 0.0},
}


@dataclass(frozen=True)
class Recipe:
    """How to make a process. `warp` and `kernels` take the standard scores of `most_sites`."""

    warp: Callable[[Matrix], Warp]
    kernels: Callable[[Matrix], tuple[Kernel, ...]]
    schedule: Callable[[Search], None]
    pinned: dict[str, float]
    most_sites: int


def smooth_recipe(without: frozenset[str]) -> Recipe:
    """Ridge functions of smoothly warped inputs. Its search also selects the inputs."""

    def kernels(scores: Matrix) -> tuple[Kernel, ...]:
        every = SquaredExponential(_principal_axes(scores)), Exponential(), Linear()
        return tuple(kernel for kernel in every if kernel.name not in without)

    def schedule(search: Search) -> None:
        pairs = not without & {"relevance", "pairs"}
        search.climb(SETTINGS.screen, exceptions=False)
        search.admit_leaders(pairs=pairs, restart=True)
        search.add_directions()
        search.climb(SETTINGS.shape)
        search.admit_leaders(pairs=pairs)
        search.add_directions()
        # Labels say too little for more steps to pay: they would overfit.
        if not isinstance(search.model.likelihood, Classes):
            search.settle(SETTINGS.most_rounds, prunes="pruning" not in without)
        elif "pruning" not in without:
            search.prune()

    return Recipe(SmoothWarp.of, kernels, schedule, _pins(without), SETTINGS.smooth_sites)


def mondrian_recipe(without: frozenset[str]) -> Recipe:
    """Axis-parallel steps, at thresholds that a piecewise warp brings out."""
    return Recipe(
        PiecewiseWarp.of,
        lambda scores: (Mondrian(), Linear()),
        lambda search: search.climb(*SETTINGS.mondrian),
        _pins(without),
        SETTINGS.mondrian_sites,
    )


def isotropic_recipe(without: frozenset[str]) -> Recipe:
    """All inputs alike and unwarped, which suits signals that are many and weak."""
    return Recipe(
        SmoothWarp.of,
        lambda scores: (SquaredExponential(_principal_axes(scores)), Linear()),
        lambda search: search.climb(SETTINGS.brief),
        _pins(without | {"relevance", "warp"}),
        SETTINGS.smooth_sites,
    )


def noise_recipe() -> Recipe:
    """A plain smooth function, for the log size of the errors."""
    return Recipe(
        SmoothWarp.of,
        lambda scores: (SquaredExponential(np.zeros((scores.shape[1], 0))),),
        lambda search: search.climb(SETTINGS.brief, exceptions=False),
        {"shares": 0.0, "level": 0.7},
        SETTINGS.noise_sites,
    )


def _principal_axes(scores: Matrix) -> Matrix:
    _, singular, axes = np.linalg.svd(scores / np.sqrt(len(scores)), full_matrices=False)
    # An axis without variance is set by rounding alone.
    whitened = (axes.T / (singular + 1e-3) ** SETTINGS.whitening)[:, singular > 1e-9]
    return whitened[:, : SETTINGS.most_principal_axes].copy()


def _pins(without: frozenset[str]) -> dict[str, float]:
    return {name: value for each in without for name, value in PINS.get(each, {}).items()}
