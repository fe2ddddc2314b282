"""A user's table, from file to report."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "Analysis": "report",
    "Request": "request",
    "TableError": "request",
    "load_model": "saving",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
