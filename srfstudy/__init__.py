"""Supervised and sensitivity-weighted random features, as scikit-learn estimators."""

import time

from srfstudy._numerics.lazy import lazy_names

__version__ = "0.1.0"
_LOADED_AT = time.time()  # A source file that is newer may differ from the code in memory.

_HOMES = {
    "SRFRegressor": "srf",
    "SensitivityRFERegressor": "sensitivity",
    "AdaptiveSRFRegressor": "adaptive",
    "AdaptiveSRFClassifier": "adaptive",
    "Surrogate": "surrogate",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
