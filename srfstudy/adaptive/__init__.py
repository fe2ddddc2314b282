"""Adaptive SRF, this package's own method."""

from srfstudy.adaptive.base import INGREDIENTS
from srfstudy.adaptive.estimators import AdaptiveSRFClassifier, AdaptiveSRFRegressor

__all__ = ["INGREDIENTS", "AdaptiveSRFClassifier", "AdaptiveSRFRegressor"]
