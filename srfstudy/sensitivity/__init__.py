"""The method of "Weighting Inputs by Sensitivity in Random Feature Expansions"."""

from srfstudy.sensitivity.anova_kernel import WeightedANOVAKernel
from srfstudy.sensitivity.regressor import SensitivityRFERegressor
from srfstudy.sensitivity.report import (
    DependentInputsWarning,
    DesignWarning,
    InputLawWarning,
    PoorSurrogateWarning,
)

__all__ = [
    "DependentInputsWarning",
    "DesignWarning",
    "InputLawWarning",
    "PoorSurrogateWarning",
    "SensitivityRFERegressor",
    "WeightedANOVAKernel",
]
