"""`Surrogate` against sparse polynomial chaos, on standard test simulators."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {"SIXTEEN": "problems", "benchmark": "experiment"}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
