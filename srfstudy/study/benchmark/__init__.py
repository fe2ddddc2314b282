"""The benchmark of adaptive SRF against untuned peers."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "regressors": "entrants",
    "classifiers": "entrants",
    "simulations": "suites",
    "regression_tables": "suites",
    "class_tables": "suites",
    "RealRows": "rows",
    "arena_splits": "arena",
    "DefaultCatBoost": "arena",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
