"""Timings, always as ratios within one run. Nothing here is cached."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "beside_peers": "peers",
    "one_thread": "timing",
    "two_threads": "timing",
    "new_process": "timing",
    "many_rows": "growth",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
