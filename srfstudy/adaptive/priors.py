"""Hyperparameters by name, and their priors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srfstudy._numerics.arrays import Matrix

Parameters = dict[str, Any]  # Arrays, some of them without dimensions.


@dataclass(frozen=True)
class Prior:
    """Independent Gaussians on an array of hyperparameters. The search starts at their centre.

    Attributes
    ----------
    centre, deviation : float or ndarray
    pace : float
        The length of the search's steps, relative to those of a log scale.
    by_input : bool
        The first axis counts the inputs. Only the rows of leading inputs move.
    """

    centre: Matrix | float
    deviation: Matrix | float
    pace: float = 1.0
    by_input: bool = False


def centres(priors: dict[str, Prior]) -> Parameters:
    """The most probable hyperparameters before any data."""
    return {name: np.array(prior.centre, dtype=float) for name, prior in priors.items()}


def prefixed(prefix: str, items: dict) -> dict:
    """`items` under the names ``prefix.name``."""
    return {f"{prefix}.{name}": item for name, item in items.items()}


def part(prefix: str, parameters: Parameters) -> Parameters:
    """The inverse of `prefixed`, for the names that have the prefix."""
    start = f"{prefix}."
    return {name[len(start) :]: v for name, v in parameters.items() if name.startswith(start)}
