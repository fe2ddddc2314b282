"""Joining the processes, by how well each predicts the sites that it was held out from."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.settings import SETTINGS


def minimum(loss: Callable[[Vector], float], start: Vector) -> Vector:
    """Where a smooth `loss` of a few parameters is least."""
    return minimize(loss, start, jac="3-point").x


def stacking_weights(predictions: Matrix, y: Vector, weights: Vector) -> Vector:
    """Weights that sum to 1 for the rows of held-out `predictions`, by least squares.

    The likelihood is tempered, since each process's hyperparameters saw the held-out sites.
    """
    errors = predictions - y
    products = (errors * weights) @ errors.T
    products /= np.trace(products) or 1.0

    def loss(logits: Vector) -> float:
        shares = softmax(logits)
        misfit = len(y) / 2 * np.log(shares @ products @ shares + 1e-30)
        return misfit / SETTINGS.stack_temper + logits @ logits / 2

    return softmax(minimum(loss, np.zeros(len(predictions))))
