"""The method of "Supervised Random Feature Regression via Projection Pursuit"."""

from srfstudy.srf.regressor import SRFRegressor

__all__ = ["SRFRegressor"]
