"""Checks of an estimator's arguments. Each error names the argument."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil
from sklearn.utils import check_random_state


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise `ValueError` unless `value` is one of the `choices`."""
    if np.ndim(value) or value not in list(choices):
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Raise `ValueError` unless `value` is a whole number of at least `least`."""
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")


def check_number(name: str, value: Any, least: float, most: float = np.inf) -> None:
    """Raise `ValueError` unless `value` is a finite number from `least` to `most`."""
    if not (
        isinstance(value, Real) and np.isfinite(float(value)) and least <= float(value) <= most
    ):
        limits = f"from {least:g} to {most:g}" if most < np.inf else f"of at least {least:g}"
        raise ValueError(f"{name} must be a number {limits}; got {value!r}.")


def seed_of(random_state: Any) -> int:
    """A seed from scikit-learn's kinds of `random_state`: an int, a ``RandomState`` or None."""
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError as error:
        raise ValueError(f"random_state is unusable: {error}.") from None


def require_memory(n_bytes: float, *, lower: str) -> None:
    """Raise `MemoryError`, naming the argument to `lower`, unless `n_bytes` are available."""
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"This fit needs about {n_bytes / 1e9:,.1f} GB of memory and "
            f"{available / 1e9:,.1f} GB are available. Lower {lower}."
        )
