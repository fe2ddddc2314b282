"""`Surrogate` against sparse polynomial chaos, on standard test simulators."""

from srfstudy.study.simulators.experiment import benchmark
from srfstudy.study.simulators.problems import SIXTEEN, Simulator, load

__all__ = ["SIXTEEN", "Simulator", "benchmark", "load"]
