"""The log posterior of a law on a sample of rows: the parameters' state, and their gradient."""

from dataclasses import dataclass, field

import numpy as np

from srfstudy._compat.adaptive.censoring import StandIns
from srfstudy._compat.adaptive.evidence import evidence
from srfstudy._compat.adaptive.law import Law, Parameters, prior_centres, prior_gradient
from srfstudy._compat.adaptive.warping import Link, blend
from srfstudy._numerics.arrays import Matrix, Vector

MAX_PRINCIPAL, MAX_AXES = 20, 12
WHITENING = 0.7  # Full whitening would let rounding noise in the last principal axes dominate.
NUDGE = 1e-5


@dataclass
class Objective:
    """The rows that the law is learnt on, and its current parameters.

    Attributes
    ----------
    views : ndarray of shape (2, n_rows, n_inputs)
        Zero outside `support`.
    support, leading : ndarray of bool, shape (n_inputs,)
        The inputs still in use, and those that have a warp, exceptions and direction weights.
    duals, left_out : ndarray of shapes (n_rows,) and (2, n_rows)
        Each row's dual coefficient, and its leave-one-out mean and variance, when last visited.
    """

    views: Matrix
    y: Vector
    stand_ins: StandIns
    parameters: Parameters = field(init=False)

    def __post_init__(self) -> None:
        n, p = self.views.shape[1:]
        self.leading = np.ones(p, dtype=bool)
        self.keep(np.ptp(self.views[0], axis=0) > 0)
        raw, scores = self.views
        self.agreement = (raw * scores).mean(axis=0)
        _, singular, axes = np.linalg.svd(raw / np.sqrt(n), full_matrices=False)
        self.principal_axes = (axes.T / (singular + 1e-3) ** WHITENING)[:, :MAX_PRINCIPAL].copy()
        self.parameters = prior_centres(*self.principal_axes.shape)
        self.axes = np.arange(p if p <= MAX_AXES else 0)
        self.duals, self.left_out = np.zeros(n), np.zeros((2, n))

    @property
    def law(self) -> Law:
        """The law under the current parameters."""
        return Law.of(self.parameters, self.principal_axes, self.axes)

    @property
    def link(self) -> Link:
        """The link under the current parameters."""
        return Link.of(self.y, self.parameters["link"])

    @property
    def warp_shares(self) -> Vector:
        """How far each input is moved towards its normal scores."""
        return self.parameters["warp_level"] + self.parameters["warp"]

    def keep(self, inputs: Vector) -> None:
        """Drop every input outside the mask `inputs`."""
        self.support = inputs
        self.leading &= inputs
        self.views = self.views * inputs

    def problem(self) -> tuple[Matrix, Vector, Vector]:
        """The warped inputs, the latent targets, and the stand-ins' extra variances."""
        offsets, extra = self.stand_ins.moments(np.arange(len(self.y)))
        inputs = blend(self.views, self.warp_shares, self.agreement)[0]
        return inputs, self.link.to_latent(self.y) + offsets, extra

    def gradient(self, rows: Vector) -> Parameters:
        """The gradient of the log posterior on `rows`; also refreshes their stand-ins."""
        law, link, y = self.law, self.link, self.y[rows]
        inputs, by_shares = blend(self.views[:, rows], self.warp_shares, self.agreement)
        plain, latent = law.plain(inputs), link.to_latent(y)
        offsets, extra = self.stand_ins.moments(rows)
        found = evidence(
            law.coordinates(inputs), law.amplitudes, plain, law.noise + extra, latent + offsets
        )
        margins = offsets - found.dual / found.precisions
        variances = np.maximum(1 / found.precisions - extra, law.noise)
        self.stand_ins.update(rows, margins, variances)
        self.duals[rows], self.left_out[:, rows] = found.dual, (latent + margins, variances)

        n_directions = self.parameters["directions"].shape[1]
        gradient, by_inputs = law.pull_back(found, inputs, plain, n_directions)
        gradient["warp"] = (by_inputs * by_shares).sum(axis=0)
        gradient["warp_level"] = gradient["warp"].sum()
        gradient["noise"] = np.exp(2 * self.parameters["noise"]) * np.sum(
            found.dual**2 - found.precisions
        )
        gradient["link"], exact = np.zeros(2), y[self.stand_ins.sides[rows] == 0]
        for entry, nudge in enumerate(NUDGE * np.eye(2)):
            moved = Link.of(self.y, self.parameters["link"] + nudge)
            stretch = (moved.log_slope(exact) - link.log_slope(exact)).sum()
            gradient["link"][entry] = (stretch - found.dual @ (moved.to_latent(y) - latent)) / NUDGE

        prior = prior_gradient(self.parameters, self.leading.sum() / len(self.y))
        gradient = {name: gradient[name] + prior[name] for name in self.parameters}
        # Free parameters on idle inputs would only fit noise.
        gradient["warp"] *= self.leading
        gradient["exception"] *= self.leading
        gradient["directions"] *= self.leading[:, None]
        return gradient
