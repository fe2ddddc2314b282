"""Two ways to climb a gradient: Adam for noisy ones, Rprop for exact ones."""

from dataclasses import dataclass, field

import numpy as np

from srfstudy._compat.adaptive.law import Parameters

# Most parameters are logs of scales. These are not, and take shorter steps.
PACES = {"warp": 0.3, "warp_level": 0.3, "directions": 0.7, "link": 0.5, "decay": 0.5}
FIRST_STRIDE, LONGEST_STRIDE = 0.12, 0.5


@dataclass
class Adam:
    """Adam with a short memory, at a `rate` that falls to zero over the second half of `steps`."""

    rate: float
    steps: int
    taken: int = 0
    means: Parameters = field(default_factory=dict)
    squares: Parameters = field(default_factory=dict)

    def __call__(self, slopes: Parameters) -> Parameters:
        """The next move of each parameter."""
        self.taken += 1
        rate = self.rate * min(1, 2 * (self.steps + 1 - self.taken) / self.steps)
        moves = {}
        for name, slope in slopes.items():
            self.means[name] = 0.7 * self.means.get(name, 0.0) + 0.3 * slope
            self.squares[name] = 0.9 * self.squares.get(name, 0.0) + 0.1 * slope**2
            typical = np.sqrt(self.squares[name] / (1 - 0.9**self.taken)) + 0.1
            mean = self.means[name] / (1 - 0.7**self.taken)
            moves[name] = rate * PACES.get(name, 1.0) * mean / typical
        return moves


@dataclass
class Rprop:
    """Strides that grow while a slope keeps its sign and halve when it turns.

    They shrink to suit nearly noise-free data, where Adam's would not.
    """

    strides: Parameters = field(default_factory=dict)
    signs: Parameters = field(default_factory=dict)

    def __call__(self, slopes: Parameters) -> Parameters:
        """The next move of each parameter."""
        for name, slope in slopes.items():
            agreement = np.sign(slope) * self.signs.get(name, 0.0)
            growth = np.where(agreement > 0, 1.3, np.where(agreement < 0, 0.5, 1.0))
            stride = self.strides.get(name, FIRST_STRIDE * PACES.get(name, 1.0))
            self.strides[name] = np.minimum(stride * growth, LONGEST_STRIDE)
            self.signs[name] = np.sign(slope) * (agreement >= 0)
        return {name: self.strides[name] * self.signs[name] for name in slopes}
