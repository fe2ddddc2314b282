"""The experiments on sensitivity-weighted random feature expansions."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "Experiments": "experiments",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
