"""Rounds that learn, from SRF's own total Sobol' indices, which inputs a direction should hold."""

from dataclasses import replace

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.srf.blocks import Block, fit_block
from srfstudy.srf.directions import draw_directions
from srfstudy.srf.smoothers import Smoother
from srfstudy.srf.tuning import ridge_grid

ROUND_DIRECTIONS = 600
ROUND_BANDWIDTHS = (1.0, 0.4)
INDEX_ROWS = 128
SIZE = 4.0  # The sum of the weights: about as many inputs as a few hundred rows fit jointly.
SMALLEST_WEIGHT = 1e-9


def weighting_rounds(
    X: Matrix, y: Vector, out: Vector, smoother: Smoother, n_rounds: int, rng: np.random.Generator
) -> tuple[Matrix, Vector]:
    """Each round's input weights, and the error on the rows `out` of SRF-I fitted to the others.

    Round 0 is dense. It may learn nothing, and then its indices say nothing, so round 1 starts
    afresh with sparse directions.
    """
    p = X.shape[1]
    weights, errors = [np.ones(p), np.full(p, min(1, SIZE / 2 / p))], []
    for k in range(n_rounds + 1):
        directions = draw_directions(ROUND_DIRECTIONS, p, rng, weights[k])
        block, error = _best_block(directions, X, y, out, smoother)
        errors.append(error)
        if 0 < k < n_rounds:
            sample = X[rng.permutation(np.flatnonzero(~out))[:INDEX_ROWS]]
            weights.append(input_weights(total_variances(block, sample), n_rounds - k))
    return np.array(weights[: n_rounds + 1]), np.array(errors)


def input_weights(sensitivities: Vector, rounds_left: int) -> Vector:
    """The chance that a direction holds each input, from the inputs' total `sensitivities`.

    Early rounds spread half the weight evenly, to find inputs that act only beside a known one.
    The last but one follows the sensitivities alone, which sheds the idle inputs. The last follows
    their roots, so that weak and strong inputs meet in one direction.
    """
    even = np.full(len(sensitivities), 1 / len(sensitivities))
    shares = np.sqrt(sensitivities) if rounds_left == 1 else sensitivities
    shares = shares / shares.sum() if shares.any() else even
    if rounds_left > 2:
        shares = (shares + even) / 2
    return np.clip(SIZE * shares, SMALLEST_WEIGHT, 1)


def total_variances(block: Block, X: Matrix) -> Vector:
    """Each input's total Sobol' index times the variance of `block`, by Jansen's formula.

    That is half the mean squared change in the prediction when a row takes the input from the row
    before it, so the rows must be in random order. Only the directions that hold an input
    change, and one pass moves one input of every direction.
    """
    moves = (np.roll(X, 1, axis=0) - X).T
    changes = np.zeros(moves.shape)
    for part, curves in block.curves:
        directions = block.directions[part]
        projections = directions @ X.T
        features = curves(projections)
        held_first = np.argsort(directions == 0, axis=1, kind="stable")
        for inputs in held_first.T[: np.count_nonzero(directions, axis=1).max()]:
            entries = np.take_along_axis(directions, inputs[:, None], axis=1)
            moved = curves(projections + entries * moves[inputs])
            np.add.at(changes, inputs, block.coef[part] * (moved - features))
    return np.mean(changes**2, axis=1) / 2


def _best_block(
    directions: Matrix, X: Matrix, y: Vector, out: Vector, smoother: Smoother
) -> tuple[Block, float]:
    """SRF-I at the bandwidth and ridge that best predict the rows `out`, and its error there."""
    seen, fits = (X[~out], y[~out]), []
    for bandwidth in ROUND_BANDWIDTHS:
        ridges = ridge_grid(directions, *seen, smoother, bandwidth)
        path = fit_block(directions, *seen, smoother=smoother, bandwidth=bandwidth, ridges=ridges)
        errors = np.mean((path.predict(X[out]) - y[out, None]) ** 2, axis=0)
        best = [np.nanargmin(errors)]
        block = replace(path, coef=path.coef[:, best], intercepts=path.intercepts[best])
        fits.append((block, float(errors[best[0]])))
    return min(fits, key=lambda fit: fit[1])
