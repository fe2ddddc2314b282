"""Input scaling that a stray value cannot hijack."""

from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector

FENCE_WIDTHS = 1.5
SPARSE_SHARE = 0.75  # A column is sparse if one value fills more than this share of its rows.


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


def fit_scaling(X: Matrix, method: str | None, *, centre: bool, sparse: bool = False) -> Scaling:
    """Fit z-scores (``"standard"``), ``"minmax"``, or no scaling (``"none"`` or None).

    With `centre`, the result is also shifted to mean zero and divided by one common factor.
    That changes no angle, and lets float32 hold it. With `sparse`, z-scores take a sparse
    column's fences and spread from its filled rows. Its own small standard deviation would put
    those rows far out along every direction, where a smoother has nothing to average.
    """
    lower, upper = fences(X)
    least_scale = np.zeros(X.shape[1])
    if sparse and method == "standard":
        usual = np.median(X, axis=0)
        shares = (usual == X).mean(axis=0)
        for j in np.flatnonzero((shares > SPARSE_SHARE) & (shares < 1)):
            filled = X[X[:, j] != usual[j], j]
            low, high = fences(np.append(filled, usual[j]))
            lower[j], upper[j] = min(lower[j], low), max(upper[j], high)
            least_scale[j] = np.sqrt(np.mean((filled.clip(low, high) - usual[j]) ** 2))
    inside = np.clip(X, lower, upper)
    low, span = inside.min(axis=0), np.ptp(inside, axis=0)
    mean = np.where(span > 0, inside.mean(axis=0), low)
    if method == "standard":
        offset, scale = mean, np.maximum(inside.std(axis=0), least_scale)
    elif method == "minmax":
        offset, scale = low, span
    else:
        common = span.max() if centre else 1.0
        offset, scale = np.zeros_like(low), np.full_like(low, common)
    scale = np.where((span > 0) & (scale > 0), scale, 1.0)
    return Scaling(lower, upper, mean if centre else offset, scale)
