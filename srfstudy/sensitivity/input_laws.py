"""The laws of the inputs under which sensitivity is defined, and the map onto them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike
from scipy.special import chdtri, ndtr

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.sensitivity.distributions import Marginal

FENCE = 4.0  # In widths of a column's central 90%: values beyond it do not set the range.
MARGIN = 0.25  # In widths of the range: how far beyond it the expansion is followed.
BOUNDS_TOLERANCE = 0.01  # Allows for bounds and data that were rounded differently.


@dataclass(frozen=True)
class InputLaw:
    """A symmetric law of one input.

    Attributes
    ----------
    characteristic : callable
        E[cos(w x)] as a function of w.
    poincare : float
        The least C with Var g(x) <= C E[g'(x)^2] for every g.
    variance : float
    sample : callable
        Takes a generator and a shape.
    """

    characteristic: Callable[[Matrix], Matrix]
    poincare: float
    variance: float
    sample: Callable[[np.random.Generator, tuple[int, int]], Matrix]


def _sinc(w: Matrix) -> Matrix:
    return np.divide(np.sin(w), w, out=np.ones_like(w), where=w != 0)


def _bell(w: Matrix) -> Matrix:
    return np.exp(-(w**2) / 2)


def _sample_uniform(rng: np.random.Generator, shape: tuple[int, int]) -> Matrix:
    return rng.uniform(-1, 1, shape)


def _sample_gaussian(rng: np.random.Generator, shape: tuple[int, int]) -> Matrix:
    return rng.standard_normal(shape)


LAWS = {
    "uniform": InputLaw(_sinc, 4 / np.pi**2, 1 / 3, _sample_uniform),
    "gaussian": InputLaw(_bell, 1.0, 1.0, _sample_gaussian),
}


@dataclass(frozen=True)
class QuadratureLaw:
    """A law of its own for each input, as nodes and their weights. It need not be symmetric."""

    nodes: list[Vector]
    weights: list[Vector]

    @property
    def variances(self) -> Vector:
        """Each input's variance."""
        pairs = zip(self.nodes, self.weights, strict=True)
        return np.array([p @ (x - p @ x) ** 2 for x, p in pairs])


@dataclass(frozen=True)
class InputMap:
    """Takes the columns that varied in training to [-1, 1], or to standard scores."""

    varying: Vector
    centre: Vector
    unit: Vector
    lowest: Vector
    highest: Vector

    def __call__(self, X: Matrix) -> Matrix:
        """Map rows. Values far outside the training range are clipped first."""
        return (np.clip(X[:, self.varying], self.lowest, self.highest) - self.centre) / self.unit


def fit_input_map(X: Matrix, *, law: str, bounds: ArrayLike | None = None) -> InputMap:
    """The map of `X` onto `law`, from `bounds` or else from the data without far outliers."""
    varying = np.flatnonzero(np.ptp(X, axis=0) > 1e-14 * np.abs(X).max(axis=0))
    summaries = np.array([_summarise(X[:, column]) for column in varying]).reshape(-1, 4)
    low, high, mean, deviation = summaries.T
    if bounds is not None:
        if law != "uniform":
            raise ValueError(f"bounds describe uniform inputs, but input_law is {law!r}.")
        low, high = _checked_bounds(bounds, X)[varying].T
    centre, unit = ((low + high) / 2, (high - low) / 2) if law == "uniform" else (mean, deviation)
    margin = MARGIN * (high - low)
    return InputMap(varying, centre, unit, low - margin, high + margin)


def map_marginals(input_map: InputMap, marginals: list[Marginal]) -> tuple[InputMap, QuadratureLaw]:
    """The map, widened so that it clips little of the distributions, and their law under it."""
    own = [marginals[column] for column in input_map.varying]
    low, high = np.array([each(np.array([-3.5, 3.5])) for each in own]).reshape(-1, 2).T
    # No further than the runs' own width, since a heavy tail would take the expansion anywhere.
    reach = (input_map.highest - input_map.lowest) / 3
    lowest = np.clip(low, input_map.lowest - reach, input_map.lowest)
    highest = np.clip(high, input_map.highest, input_map.highest + reach)
    rules = [each.quadrature() for each in own]
    nodes = [
        (np.clip(x, lowest[i], highest[i]) - input_map.centre[i]) / input_map.unit[i]
        for i, (x, _) in enumerate(rules)
    ]
    law = QuadratureLaw(nodes, [weights for _, weights in rules])
    return replace(input_map, lowest=lowest, highest=highest), law


def contradicting_inputs(X: Matrix, law: str) -> Vector:
    """The columns of the mapped rows `X` that clearly do not follow `law`.

    This is Neyman's smooth test of order 4, with a floor on the size of the departure. Slight
    departures that many columns share count too.
    """
    uniform = np.clip(X, -1, 1) if law == "uniform" else 2 * ndtr(X) - 1
    # The ends of a range that was taken from the data are no evidence.
    inner = np.sort(uniform, axis=0)[1:-1]
    if not inner.size:
        return np.zeros(0, dtype=int)
    moments = np.array([legvander(column, 4)[:, 1:].mean(axis=0) for column in inner.T])
    departures = moments**2 @ [3, 5, 7, 9]
    (n, d), least = inner.shape, 0.02
    clear = departures > max(chdtri(4, 1e-3 / d) / n, least)
    if not clear.any() and departures.mean() > max(chdtri(4 * d, 1e-3) / n / d, least):
        clear = departures >= departures.mean()
    return np.flatnonzero(clear)


def _summarise(column: Vector) -> tuple[float, float, float, float]:
    # Quantiles of the distinct values, so that a column that is mostly one value keeps the rest.
    distinct = np.unique(column)
    low, high = np.quantile(distinct, [0.05, 0.95], method="lower")
    if high > low:
        reach = FENCE * (high - low)
        column = column[(column >= low - reach) & (column <= high + reach)]
    return column.min(), column.max(), column.mean(), column.std()


def _checked_bounds(bounds: ArrayLike, X: Matrix) -> Matrix:
    expected = f"bounds must be one (low, high) pair, or one for each of the {X.shape[1]} inputs"
    try:
        box = np.asarray(bounds, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}; got {bounds!r}.") from error
    if box.shape not in {(2,), (1, 2), (X.shape[1], 2)}:
        raise ValueError(f"{expected}; got shape {box.shape}.")
    box = np.broadcast_to(box, (X.shape[1], 2))
    low, high = box.T
    if not (np.isfinite(box).all() and (low < high).all()):
        raise ValueError("bounds must be finite, with each low below its high.")
    slack = BOUNDS_TOLERANCE * (high - low)
    outside = np.flatnonzero((X.min(axis=0) < low - slack) | (X.max(axis=0) > high + slack))
    if outside.size:
        first = outside[0]
        raise ValueError(
            f"Column {first} of X runs from {X[:, first].min():g} to {X[:, first].max():g}, "
            f"outside its bounds ({low[first]:g}, {high[first]:g})."
        )
    return box
