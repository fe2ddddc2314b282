"""The method of "Supervised Random Feature Regression via Projection Pursuit", and ours on it."""

from srfstudy.srf.regressor import SRFRegressor
from srfstudy.srf.weighted import WeightedSRFRegressor

__all__ = ["SRFRegressor", "WeightedSRFRegressor"]
