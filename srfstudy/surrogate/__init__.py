"""From a simulator's runs to predictions, sensitivity indices and the output's statistics."""

from srfstudy.surrogate.doubts import (
    ExtrapolationWarning,
    FailedRunsWarning,
    SampleDistributionWarning,
)
from srfstudy.surrogate.estimator import Surrogate

__all__ = ["ExtrapolationWarning", "FailedRunsWarning", "SampleDistributionWarning", "Surrogate"]
