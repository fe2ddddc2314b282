"""The paper's two measures of error."""

import numpy as np

from srfstudy._numerics.arrays import Vector


def mse(y: Vector, predicted: Vector) -> float:
    """The mean squared error."""
    return float(np.mean((predicted - y) ** 2))


def scaled_mse(y: Vector, predicted: Vector) -> float:
    """The root mean square of ``(predicted - y) / (y / 2)``, over the rows where y is not zero.

    Despite its name it is a root of relative errors. Predicting zero scores exactly 2.
    """
    defined = y != 0
    if not defined.any():
        return float("nan")
    return float(2 * np.sqrt(np.mean((predicted[defined] / y[defined] - 1) ** 2)))
