"""Adaptive SRF, this package's own method: kernels, likelihoods, a solver and a search."""

from srfstudy.adaptive.classifier import AdaptiveSRFClassifier
from srfstudy.adaptive.recipes import INGREDIENTS
from srfstudy.adaptive.regressor import AdaptiveSRFRegressor
from srfstudy.adaptive.state import from_state, to_state

__all__ = ["INGREDIENTS", "AdaptiveSRFClassifier", "AdaptiveSRFRegressor", "from_state", "to_state"]
