"""The law that features are drawn from: its parameters, their prior, and the chain rule.

Four families of ridge functions act on the warped inputs u:

- smooth: cosines along Gaussian directions, stretched by input, along a few learned
  directions, and along the inputs' principal axes;
- rough: cosines along heavy-tailed directions, stretched by input;
- linear: u itself;
- axis: a ladder of cosines of each leading input alone.

The log scale of input i in family f is ``family[f] + relevance[i] + exception[f, i]``.
"""

from dataclasses import dataclass

import numpy as np

from srfstudy._compat.adaptive.evidence import Evidence
from srfstudy._numerics.arrays import Matrix, Vector

Parameters = dict[str, Matrix]

SMOOTH, ROUGH, LINEAR, AXIS = range(4)
LADDER = np.geomspace(0.7, 8, 6)
RUNGS = np.log(LADDER / LADDER[0])
PRIOR_DEVIATIONS: dict[str, float | Vector] = {
    "family": 2.0,
    "amplitude": 3.0,
    "noise": 5.0,
    "decay": 1.0,
    "exception": 1.0,
    "directions": 1.0,
    "principal": 1.5,
    "principal_level": 3.0,
    "warp": 0.4,
    "warp_level": 0.5,
    "link": np.array([1.0, 1.5]),
}
PER_INPUT = ("exception", "directions", "warp")
CAUTION = 50  # The per-input priors tighten by this much for each leading input to a row.


def prior_centres(n_inputs: int, n_principal: int) -> Parameters:
    """The most likely parameters before any data, which are also where the climb starts."""
    return {
        "family": np.log(np.array([1, 1, 0.3, 0.15]) / np.sqrt(n_inputs)),
        "relevance": np.zeros(n_inputs),
        "exception": np.zeros((4, n_inputs)),
        "amplitude": np.array([0.0, -1.0]),
        "noise": np.array(-1.0),
        "decay": np.array(-1.0),
        "directions": np.zeros((n_inputs, 0)),
        "principal": np.zeros(n_principal),
        "principal_level": np.array(-3.0),
        "warp": np.zeros(n_inputs),
        "warp_level": np.array(0.3),
        "link": np.array([0.0, 1.5]),
    }


def relevance_prices(relevance: Vector) -> Vector:
    """What singling out each input costs in log prior."""
    return np.log(len(relevance) + 1) / 2 * np.log1p(relevance**2)


def prior_gradient(parameters: Parameters, inputs_per_row: float) -> Parameters:
    """The gradient of the log prior.

    Relevances have a heavy-tailed prior: inputs stay level unless the data single them out,
    at a price that grows with the log of their number. The rest is Gaussian, and tighter for
    per-input parameters when there are many inputs to a row.
    """
    relevance = parameters["relevance"]
    centres = prior_centres(len(relevance), len(parameters["principal"]))
    gradient = {"relevance": -np.log(len(relevance) + 1) * relevance / (1 + relevance**2)}
    for name, deviation in PRIOR_DEVIATIONS.items():
        if name in PER_INPUT:
            gradient[name] = -(1 + CAUTION * inputs_per_row) * parameters[name] / deviation**2
        else:
            gradient[name] = (centres[name] - parameters[name]) / deviation**2
    return gradient


@dataclass(frozen=True)
class Law:
    """Parameters turned into the matrices that shape each family.

    Attributes
    ----------
    scales : ndarray of shape (4, n_inputs)
    stretches : ndarray of shape (n_inputs, n_directions + n_principal)
        The smooth family's coordinates beyond the scaled inputs.
    axes, ladder : ndarray
        The inputs in the axis family, and the amplitude of each of their rungs.
    amplitudes : ndarray of shape (2,)
        Of the smooth and the rough family.
    noise : float
        The variance of the noise on the latent scale.
    """

    scales: Matrix
    stretches: Matrix
    axes: Vector
    ladder: Matrix
    amplitudes: Vector
    noise: float

    @classmethod
    def of(cls, parameters: Parameters, principal_axes: Matrix, axes: Vector) -> "Law":
        """Apply `parameters`, given the inputs' principal axes and the leading inputs."""
        scales = np.exp(
            parameters["family"][:, None] + parameters["relevance"] + parameters["exception"]
        )
        learned = scales[SMOOTH, :, None] * parameters["directions"]
        principal = principal_axes * np.exp(parameters["principal_level"] + parameters["principal"])
        ladder = scales[AXIS, axes, None] * np.exp(parameters["decay"] * RUNGS)
        amplitudes = np.exp(parameters["amplitude"])
        # The floor follows the signal, which keeps the Gram matrix factorisable.
        signal = (amplitudes**2).sum() + (scales[LINEAR] ** 2).sum() + (ladder**2).sum()
        noise = np.exp(2 * parameters["noise"]) + 1e-8 + 1e-10 * signal
        return cls(scales, np.hstack([learned, principal]), axes, ladder, amplitudes, float(noise))

    @property
    def reach(self) -> Vector:
        """Roughly, the prior variance of the response that each input brings."""
        smooth = self.scales[SMOOTH] ** 2 + (self.stretches**2).sum(axis=1)
        reach = self.amplitudes**2 @ [smooth, self.scales[ROUGH] ** 2] + self.scales[LINEAR] ** 2
        reach[self.axes] += (self.ladder**2).sum(axis=1)
        return reach

    def coordinates(self, inputs: Matrix) -> list[Matrix]:
        """The spaces in which the smooth and the rough directions are isotropic."""
        smooth = np.hstack([inputs * self.scales[SMOOTH], inputs @ self.stretches])
        return [smooth, inputs * self.scales[ROUGH]]

    def plain(self, inputs: Matrix) -> Matrix:
        """The features that need no drawing: linear, axis cosines, axis sines, a constant."""
        phases = (inputs[:, self.axes, None] * LADDER).astype(np.float32)
        waves = [(wave(phases) * self.ladder).reshape(len(inputs), -1) for wave in (np.cos, np.sin)]
        return np.column_stack([inputs * self.scales[LINEAR], *waves, np.ones(len(inputs))])

    def pull_back(
        self, found: Evidence, inputs: Matrix, plain: Matrix, n_directions: int
    ) -> tuple[Parameters, Matrix]:
        """The evidence's gradient in the law's parameters, and in the warped inputs."""
        n, p = inputs.shape
        by_smooth, by_rough = found.by_coordinates
        by_stretches = inputs.T @ by_smooth[:, p:]
        by_log_stretches = by_stretches * self.stretches
        by_scaled = (by_smooth[:, :p], by_rough, found.by_plain[:, :p])
        by_inputs = by_smooth[:, p:] @ self.stretches.T
        by_scales = np.zeros_like(self.scales)
        for family, by_family in enumerate(by_scaled):
            by_inputs += by_family * self.scales[family]
            by_scales[family] = (by_family * inputs).sum(axis=0) * self.scales[family]
        by_scales[SMOOTH] += by_log_stretches[:, :n_directions].sum(axis=1)

        shape = (n, 2, *self.ladder.shape)
        waves, by_waves = plain[:, p:-1].reshape(shape), found.by_plain[:, p:-1].reshape(shape)
        by_ladder = (waves * by_waves).sum(axis=(0, 1))
        by_scales[AXIS, self.axes] = by_ladder.sum(axis=1)
        turning = by_waves[:, 1] * waves[:, 0] - by_waves[:, 0] * waves[:, 1]
        by_inputs[:, self.axes] += turning @ LADDER

        by_principal = by_log_stretches[:, n_directions:].sum(axis=0)
        gradient = {
            "family": by_scales.sum(axis=1),
            "relevance": by_scales.sum(axis=0),
            "exception": by_scales,
            "amplitude": found.by_amplitudes,
            "decay": by_ladder.sum(axis=0) @ RUNGS,
            "directions": self.scales[SMOOTH, :, None] * by_stretches[:, :n_directions],
            "principal": by_principal,
            "principal_level": by_principal.sum(),
        }
        return gradient, by_inputs
