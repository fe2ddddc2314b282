"""Input scaling that a stray value cannot hijack."""

from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector

FENCE_WIDTHS = 1.5


@dataclass(frozen=True)
class Scaling:
    """The map ``(clip(X, lower, upper) - offset) / scale``, column by column."""

    lower: Vector
    upper: Vector
    offset: Vector
    scale: Vector

    def __call__(self, X: Matrix) -> Matrix:
        """Scaled float64 inputs."""
        scaled = np.clip(X, self.lower, self.upper, dtype=np.float64)
        scaled -= self.offset
        scaled /= self.scale
        return scaled


def fences(X: Matrix) -> tuple[Vector, Vector]:
    """Each column's central 98%, widened by 1.5 times its width on both sides.

    That is 9 standard deviations for a Gaussian column. A column that is constant in its
    central part, such as a rare flag, keeps its whole range.
    """
    ordered = np.sort(X, axis=0)
    trimmed = max(1, len(X) // 100) if len(X) >= 10 else 0
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    margin = FENCE_WIDTHS * (high - low)
    return (
        np.where(margin > 0, low - margin, ordered[0]),
        np.where(margin > 0, high + margin, ordered[-1]),
    )


def fit_scaling(X: Matrix, method: str | None, *, centre: bool) -> Scaling:
    """Fit z-scores (``"standard"``), ``"minmax"``, or no scaling (``"none"`` or None).

    With `centre`, the result is also shifted to mean zero and divided by one common factor.
    That changes no angle, and lets float32 hold it.
    """
    lower, upper = fences(X)
    inside = np.clip(X, lower, upper)
    low, span = inside.min(axis=0), np.ptp(inside, axis=0)
    mean = np.where(span > 0, inside.mean(axis=0), low)
    if method == "standard":
        offset, scale = mean, inside.std(axis=0)
    elif method == "minmax":
        offset, scale = low, span
    else:
        common = span.max() if centre else 1.0
        offset, scale = np.zeros_like(low), np.full_like(low, common)
    scale = np.where((span > 0) & (scale > 0), scale, 1.0)
    return Scaling(lower, upper, mean if centre else offset, scale)
