"""Compilation of the inner loops that BLAS cannot do."""

from collections.abc import Callable
from typing import Any

import numba

# No "nnan" or "ninf": the kernels' clamps must keep their meaning for any input.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial, GIL-free kernel, which is safe under threads and fork."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # A read-only install with no writable home has nowhere to cache.
        return numba.njit(**_OPTIONS)(function)
