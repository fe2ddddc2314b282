"""Supervised and sensitivity-weighted random features, as scikit-learn estimators."""

import time
from importlib import import_module
from typing import Any

__version__ = "0.1.0"
_LOADED_AT = time.time()  # A source file that is newer may differ from the code in memory.

# Imported on first use, so that the command line starts without numba and scikit-learn.
_HOMES = {
    "SRFRegressor": "srfstudy.models.srf",
    "SensitivityRFERegressor": "srfstudy.models.sensitivity_rfe",
    "AdaptiveSRFRegressor": "srfstudy.models.adaptive",
    "AdaptiveSRFClassifier": "srfstudy.models.adaptive",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'srfstudy' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
