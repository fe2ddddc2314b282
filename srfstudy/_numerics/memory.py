"""Refusal of sizes that cannot fit in memory, before any work is done."""

import psutil


def require_memory(n_bytes: float, *, lower: str) -> None:
    """Raise `MemoryError`, naming the argument to `lower`, unless `n_bytes` are available."""
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"This fit needs about {n_bytes / 1e9:,.1f} GB of memory and "
            f"{available / 1e9:,.1f} GB are available. Lower {lower}."
        )
