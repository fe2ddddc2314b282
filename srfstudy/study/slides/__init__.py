"""The experiments on sensitivity-weighted random feature expansions."""

from srfstudy.study.slides.experiments import Approximation, Experiments

__all__ = ["Approximation", "Experiments"]
