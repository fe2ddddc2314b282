"""What a fit has learnt, read from its slopes: importances, directions, and their plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.encoding import NUMBER, Encoding
from srfstudy.adaptive.process import Process, Training

N_POINTS, N_LEADING, N_BINS, N_NAMED = 200, 10, 15, 3


def slopes_of(process: Process, training: Training) -> Matrix:
    """The mean's gradient between random sites, shape (n_outputs, n_points, n_inputs).

    At the sites themselves, a flag's or a grid's slopes could all be zero.
    """
    rng, count = np.random.default_rng(training.seed), min(N_POINTS, 4 * len(training.rows))
    ends = (training.encoding(rng.choice(training.rows, count)) for _ in range(2))
    first, second = map(process.inputs, ends)
    points, basis = first + rng.random((count, 1)) * (second - first), process.posterior.basis
    pullback = process.covariance.differentiate(process.parameters, points, basis, np.float64)[1]
    return np.array([pullback(np.tile(dual, (count, 1)))[1] for dual in process.posterior.duals.T])


def steepness(process: Process, slopes: Matrix) -> Vector:
    """How far z moves over each input's spread. Squared slopes would overrate a steep step."""
    return np.linalg.norm(np.abs(slopes).mean(axis=1), axis=0) * process.posterior.basis.std(axis=0)


def principal_directions(slopes: Matrix, encoding: Encoding, used: Vector) -> tuple[Matrix, Vector]:
    """The slopes' principal axes in the `used` numeric columns, and their shares of the squares."""
    is_number, slopes = (encoding.kinds == NUMBER) & used, slopes.reshape(-1, len(used))
    _, singular, axes = np.linalg.svd(slopes[:, is_number], full_matrices=False)
    directions = np.zeros((len(axes[:N_LEADING]), len(encoding.columns)))
    for direction, axis in zip(directions, axes, strict=False):
        direction[encoding.sources[is_number]] = axis * np.sign(axis[np.abs(axis).argmax()])
    return directions, singular[:N_LEADING] ** 2 / ((slopes**2).sum() or 1.0)


def plot_directions(model: Any, X: Any, y: Vector, n_directions: int) -> Any:
    """A panel for each leading direction: the targets, and the mean prediction in bins."""
    from matplotlib import pyplot  # Here, so that fitting does not load matplotlib.

    positions, predicted = model.project(X)[:, :n_directions], model.predict(X)
    names = getattr(model, "feature_names_in_", [f"x{i}" for i in range(model.n_features_in_)])
    count, shares = positions.shape[1], model.direction_importances_
    if count == 0:
        raise ValueError("There is no direction to plot: none was asked for, or no input was kept.")
    figure, panels = pyplot.subplots(
        1, count, figsize=(3 * count, 3), sharey=True, squeeze=False, layout="constrained"
    )
    for k, (panel, along) in enumerate(zip(panels[0], positions.T, strict=True)):
        bins = np.array_split(np.argsort(along), min(N_BINS, len(along)))
        panel.plot(along, y, ".", color="#8A8F98", alpha=0.4, label="observed")
        centres, means = ([values[rows].mean() for rows in bins] for values in (along, predicted))
        panel.plot(centres, means, color="#0072B2", label="mean prediction")
        panel.set_title(f"Direction {k + 1}: {shares[k]:.1%} of squared slopes", fontsize=9.5)
        panel.set_xlabel(_formula(model.directions_[k], names), parse_math=False)
    panels[0, 0].set_ylabel("target")
    panels[0, 0].legend()
    return figure


def _formula(direction: Vector, names: Sequence[str]) -> str:
    heavy = [i for i in np.argsort(-np.abs(direction)) if abs(direction[i]) >= 0.05]
    terms = " ".join(f"{direction[i]:+.2f} {names[i]}" for i in heavy[:N_NAMED])
    return terms.removeprefix("+") + (" ..." if len(heavy) > N_NAMED or not heavy else "")
