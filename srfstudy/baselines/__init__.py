"""What the methods are compared with, as scikit-learn estimators."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "GPARDRegressor": "gaussian_process",
    "HardThresholdRegressor": "hard_threshold",
    "NetworkRegressor": "networks",
    "ReLURegressor": "relu",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
