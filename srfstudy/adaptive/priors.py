"""Hyperparameters by name, and their priors."""

from dataclasses import dataclass
from typing import Any

from srfstudy._numerics.arrays import Matrix

Parameters = dict[str, Any]  # Arrays, some of them without dimensions.


@dataclass(frozen=True)
class Prior:
    """Independent Gaussians on an array of hyperparameters. The search starts at their centre.

    The search's steps are `pace` times those of a log scale. With `by_input` the first axis counts
    the inputs, and only the rows of leading inputs move.
    """

    centre: Matrix | float
    deviation: Matrix | float
    pace: float = 1.0
    by_input: bool = False


def prefixed(prefix: str, items: dict) -> dict:
    """`items` under the names ``prefix.name``."""
    return {f"{prefix}.{name}": item for name, item in items.items()}


def part(prefix: str, parameters: Parameters) -> Parameters:
    """The inverse of `prefixed`, for the names that have the prefix."""
    start = f"{prefix}."
    return {name[len(start) :]: v for name, v in parameters.items() if name.startswith(start)}
