"""Going: import from `srfstudy._numerics.arguments`."""

from srfstudy._numerics.arguments import require_memory

__all__ = ["require_memory"]
