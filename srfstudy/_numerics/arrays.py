"""Names for array shapes, and the slices that keep work in bounded chunks."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Vector = NDArray[Any]
Matrix = NDArray[Any]


def chunks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` items that cover ``range(length)``."""
    size = max(1, size)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
