"""Test functions on boxes, with their Sobol' indices where those are known exactly.

"Weighting Inputs by Sensitivity in Random Feature Expansions" prints Griewank and Dixon-Price
in forms that differ from the usual ones. Both forms are here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector


@dataclass(frozen=True)
class BoxFunction:
    """A function of independent inputs that are uniform between `low` and `high`.

    `first_order` and `total` hold its exact Sobol' indices, or None.
    """

    title: str
    evaluate: Callable[[Matrix], Vector]
    n_inputs: int
    low: float
    high: float
    first_order: Vector | None = None
    total: Vector | None = None

    @property
    def bounds(self) -> Matrix:
        """A (low, high) row for each input."""
        return np.tile([self.low, self.high], (self.n_inputs, 1))

    def sample(self, n_rows: int, rng: np.random.Generator) -> tuple[Matrix, Vector]:
        """Uniform points and the function's values there."""
        X = rng.uniform(self.low, self.high, (n_rows, self.n_inputs))
        return X, self.evaluate(X)


def _positions(X: Matrix) -> Vector:
    return np.arange(1, X.shape[1] + 1)


def griewank(X: Matrix) -> Vector:
    """The function sum x_k^2 / 4000 - prod cos(x_k / sqrt k) + 1."""
    return (X**2).sum(axis=1) / 4000 - np.cos(X / np.sqrt(_positions(X))).prod(axis=1) + 1


def griewank_printed(X: Matrix) -> Vector:
    """The function sum x_k^2 / 4000 + prod (cos(x_k / sqrt k) + 1).

    The product holds most of the variance, in spikes so rare that samples hardly ever meet one.
    """
    return (X**2).sum(axis=1) / 4000 + (np.cos(X / np.sqrt(_positions(X))) + 1).prod(axis=1)


def dixon_price(X: Matrix) -> Vector:
    """(x_1 - 1)^2 + sum k (2 x_k^2 - x_{k-1})^2."""
    return (X[:, 0] - 1) ** 2 + (2 * X[:, 1:] ** 2 - X[:, :-1]) ** 2 @ _positions(X)[1:]


def dixon_price_printed(X: Matrix) -> Vector:
    """(x_1 - 1)^2 + sum k (2 x_k - x_{k-1})^2."""
    return (X[:, 0] - 1) ** 2 + (2 * X[:, 1:] - X[:, :-1]) ** 2 @ _positions(X)[1:]


def sobol_g(X: Matrix) -> Vector:
    """The function prod (|4 x_k - 2| + a_k) / (1 + a_k), with a_k = (k - 2) / 2."""
    a = (_positions(X) - 2) / 2
    return ((np.abs(4 * X - 2) + a) / (1 + a)).prod(axis=1)


def friedman_1(X: Matrix) -> Vector:
    """10 sin(pi x_1 x_2) + 20 (x_3 - 1/2)^2 + 10 x_4 + 5 x_5."""
    x1, x2, x3, x4, x5 = X[:, :5].T
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def ishigami(X: Matrix) -> Vector:
    """The function sin x_1 + 7 sin^2 x_2 + 0.1 x_3^4 sin x_1."""
    x1, x2, x3 = X[:, :3].T
    return np.sin(x1) * (1 + 0.1 * x3**4) + 7 * np.sin(x2) ** 2


def diagonal_wave(X: Matrix) -> Vector:
    """The function sin(2 sum(x) / sqrt d), whose inputs matter only through their sum."""
    return np.sin(2 * X.sum(axis=1) / np.sqrt(X.shape[1]))


def _sobol_g_indices(n_inputs: int) -> tuple[Vector, Vector]:
    parts = 1 / (3 * (np.arange(1, n_inputs + 1) / 2) ** 2)
    second_moment = np.prod(1 + parts)
    first_order = parts / (second_moment - 1)
    return first_order, first_order * second_moment / (1 + parts)


def _ishigami_indices(n_inputs: int) -> tuple[Vector, Vector]:
    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    parts = np.array([[first, second, 0], [first + joint, second, joint]])
    first_order, total = np.pad(parts, ((0, 0), (0, n_inputs - 3))) / (first + second + joint)
    return first_order, total


def _dixon_price_indices(n_inputs: int, half_width: float, power: int) -> tuple[Vector, Vector]:
    """For the terms k (2 x_k^power - x_{k-1})^2, from the moments of the uniform law."""
    x = np.polynomial.Polynomial([0, half_width])

    def mean(polynomial: np.polynomial.Polynomial) -> float:
        return polynomial.integ(lbnd=-1)(1) / 2

    def variance(polynomial: np.polynomial.Polynomial) -> float:
        return mean(polynomial**2) - mean(polynomial) ** 2

    as_later, as_earlier = 4 * x ** (2 * power), x**2 - 4 * mean(x**power) * x
    effects = [(x - 1) ** 2, *(k * as_later for k in range(2, n_inputs + 1))]
    for k in range(2, n_inputs + 1):
        effects[k - 2] += k * as_earlier
    alone = np.array([variance(effect) for effect in effects])
    pairs = 16 * np.arange(2, n_inputs + 1) ** 2 * variance(x**power) * variance(x)
    whole = alone.sum() + pairs.sum()
    return alone / whole, (alone + np.append(pairs, 0) + np.append(0, pairs)) / whole


FUNCTIONS = {
    "griewank": BoxFunction("Griewank", griewank, 50, -600, 600),
    "griewank_printed": BoxFunction("Griewank, as printed", griewank_printed, 50, -600, 600),
    "dixon_price": BoxFunction(
        "Dixon-Price", dixon_price, 50, -10, 10, *_dixon_price_indices(50, 10, 2)
    ),
    "dixon_price_printed": BoxFunction(
        "Dixon-Price, as printed",
        dixon_price_printed,
        50,
        -10,
        10,
        *_dixon_price_indices(50, 10, 1),
    ),
    "sobol_g": BoxFunction("Sobol' g", sobol_g, 10, 0, 1, *_sobol_g_indices(10)),
    "friedman_1": BoxFunction("Friedman 1", friedman_1, 20, 0, 1),
    "ishigami": BoxFunction("Ishigami", ishigami, 10, -np.pi, np.pi, *_ishigami_indices(10)),
    "diagonal_wave": BoxFunction("Diagonal wave", diagonal_wave, 10, -1, 1),
}
