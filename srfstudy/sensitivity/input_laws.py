"""The laws of the inputs under which sensitivity is defined, and the map onto them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy._numerics.scaling import Scaling, fences
from srfstudy._uncertainty.law import Marginal

MARGIN = 0.25  # In widths of the range: how far beyond it the expansion is followed.
BOUNDS_TOLERANCE = 0.01  # Allows for bounds and data that were rounded differently.

# From some inputs, a frequency k and its partners l: phi(w_k + w_l), and then phi(w_k - w_l).
OfSums = Callable[[Vector, int, Vector], Matrix]


@dataclass(frozen=True)
class InputLaw:
    """A symmetric law that all inputs share.

    `phi` is its characteristic function, and `poincare` the least C with Var g(x) <= C E[g'(x)^2].
    """

    phi: Callable[[Matrix], Matrix]
    poincare: float

    def characteristics(self, W: Matrix) -> tuple[Matrix, OfSums]:
        """The characteristic function at `W`, (n_inputs, n_frequencies), and at its sums."""

        def of_sums(inputs: Vector, k: int, partners: Vector) -> Matrix:
            theirs = W[inputs].take(partners, axis=1)
            return self.phi(W[inputs, k, None] + np.hstack([theirs, -theirs]))

        return self.phi(W), of_sums


def _sinc(w: Matrix) -> Matrix:
    return np.divide(np.sin(w), w, out=np.ones_like(w), where=w != 0)


def _bell(w: Matrix) -> Matrix:
    return np.exp(-(w**2) / 2)


LAWS = {"uniform": InputLaw(_sinc, 4 / np.pi**2), "gaussian": InputLaw(_bell, 1.0)}


@dataclass(frozen=True)
class QuadratureLaw:
    """A law of its own for each input, as nodes and their weights. It need not be symmetric."""

    nodes: list[Vector]
    weights: list[Vector]

    @property
    def poincare(self) -> Vector:
        """Each input's variance, which stands in for the constant."""
        pairs = zip(self.nodes, self.weights, strict=True)
        return np.array([p @ (x - p @ x) ** 2 for x, p in pairs])

    def characteristics(self, W: Matrix) -> tuple[Matrix, OfSums]:
        """As for `InputLaw`, but complex. Only frequencies that use an input need its waves."""
        waves = [np.exp(1j * np.outer(w[w != 0], x)) for w, x in zip(W, self.nodes, strict=True)]
        used, phi = W != 0, np.ones(W.shape, dtype=complex)
        for i, weights in enumerate(self.weights):
            phi[i, used[i]] = waves[i] @ weights

        def of_sums(inputs: Vector, k: int, partners: Vector) -> Matrix:
            J = np.repeat(phi[inputs, k, None], 2 * len(partners), axis=1)
            for row, i in zip(J, inputs, strict=True):
                later = waves[i][used[i, :k].sum() :]
                own = later[0] * self.weights[i]
                row[np.tile(used[i, partners], 2)] = np.r_[later @ own, (later @ own.conj()).conj()]
            return J

        return phi, of_sums


Law = InputLaw | QuadratureLaw


@dataclass(frozen=True)
class InputMap:
    """Takes the columns that varied in training to [-1, 1], or to standard scores."""

    varying: Vector
    scaling: Scaling

    def __call__(self, X: Matrix) -> Matrix:
        """Map rows. Values far outside the training range are clipped first."""
        return self.scaling(X[:, self.varying])


def fit_input_map(X: Matrix, *, law: str, bounds: ArrayLike | None = None) -> InputMap:
    """The map of `X` onto `law`, from `bounds` or else from the data without far outliers."""
    varying = np.flatnonzero(np.ptp(X, axis=0) > 1e-14 * np.abs(X).max(axis=0))
    lower, upper = fences(X[:, varying])
    inside = np.ma.masked_array(X[:, varying], (X[:, varying] < lower) | (X[:, varying] > upper))
    low, high = np.asarray(inside.min(axis=0)), np.asarray(inside.max(axis=0))
    mean, deviation = np.asarray(inside.mean(axis=0)), np.asarray(inside.std(axis=0))
    if bounds is not None:
        if law != "uniform":
            raise ValueError(f"bounds describe uniform inputs, but input_law is {law!r}.")
        low, high = _checked_bounds(bounds, X)[varying].T
    centre, unit = ((low + high) / 2, (high - low) / 2) if law == "uniform" else (mean, deviation)
    margin = MARGIN * (high - low)
    return InputMap(varying, Scaling(low - margin, high + margin, centre, unit))


def widened(input_map: InputMap, marginals: list[Marginal]) -> InputMap:
    """The map, with clipping moved out towards the tails of the distributions."""
    ends = [marginals[column](np.array([-3.5, 3.5])) for column in input_map.varying]
    (low, high), old = np.reshape(ends, (-1, 2)).T, input_map.scaling
    # No further than the runs' own width, since a heavy tail would take the expansion anywhere.
    reach = (old.upper - old.lower) / 3
    lower, upper = low.clip(old.lower - reach, old.lower), high.clip(old.upper, old.upper + reach)
    return replace(input_map, scaling=replace(old, lower=lower, upper=upper))


def mapped_law(input_map: InputMap, marginals: list[Marginal]) -> QuadratureLaw:
    """The law of the mapped inputs."""
    rules, by = [marginals[column].quadrature() for column in input_map.varying], input_map.scaling
    nodes = [
        (x.clip(by.lower[i], by.upper[i]) - by.offset[i]) / by.scale[i]
        for i, (x, _) in enumerate(rules)
    ]
    return QuadratureLaw(nodes, [weights for _, weights in rules])


def _checked_bounds(bounds: ArrayLike, X: Matrix) -> Matrix:
    box = np.asarray(bounds, dtype=float)
    if box.shape not in {(2,), (1, 2), (X.shape[1], 2)}:
        raise ValueError(
            f"bounds must be one (low, high) pair, or one for each of the {X.shape[1]} inputs; "
            f"got shape {box.shape}."
        )
    box = np.broadcast_to(box, (X.shape[1], 2))
    low, high = box.T
    if not (np.isfinite(box).all() and (low < high).all()):
        raise ValueError("bounds must be finite, with each low below its high.")
    slack = BOUNDS_TOLERANCE * (high - low)
    for i in np.flatnonzero((X.min(axis=0) < low - slack) | (X.max(axis=0) > high + slack)):
        raise ValueError(
            f"Column {i} of X runs from {X[:, i].min():g} to {X[:, i].max():g}, "
            f"outside its bounds ({low[i]:g}, {high[i]:g})."
        )
    return box
