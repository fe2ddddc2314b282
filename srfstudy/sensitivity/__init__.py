"""The method of "Weighting Inputs by Sensitivity in Random Feature Expansions"."""

from srfstudy._uncertainty.report import DependentInputsWarning, DesignWarning, PoorSurrogateWarning
from srfstudy.sensitivity.frequencies import WeightedANOVAKernel
from srfstudy.sensitivity.regressor import InputLawWarning, SensitivityRFERegressor

__all__ = [
    "DependentInputsWarning",
    "DesignWarning",
    "InputLawWarning",
    "PoorSurrogateWarning",
    "SensitivityRFERegressor",
    "WeightedANOVAKernel",
]
