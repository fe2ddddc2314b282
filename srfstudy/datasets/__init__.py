"""Simulations, test functions and published data sets."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "simulate": "simulations",
    "correlation_matrix": "simulations",
    "FUNCTIONS": "functions",
    "BoxFunction": "functions",
    "DATASETS": "real",
    "Dataset": "real",
    "DatasetUnavailable": "real",
    "load_dataset": "real",
    "arena_index": "arena",
    "arena_errors": "arena",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
