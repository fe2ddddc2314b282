"""States of format 1: their conversion, and the formulas that only they still use."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from srfstudy._numerics.arrays import Matrix, Vector
from srfstudy.adaptive.counts import Rate
from srfstudy.adaptive.ensemble import MEMBERS, SMOOTH, Moments, Rows
from srfstudy.adaptive.kernels import Linear
from srfstudy.adaptive.pairs import Pairs
from srfstudy.adaptive.quantities import Quantity
from srfstudy.adaptive.recipes import INGREDIENTS
from srfstudy.adaptive.settings import Parameters

LADDER = np.geomspace(0.7, 8, 6)
_RENAMED = {
    "SquaredExponential": "smooth kernel", "Exponential": "rough kernel", "Linear": "linear kernel",
    "Mondrian": "tilted kernel", "Additive": "axis kernel", "SmoothWarp": "smooth warp",
    "PiecewiseWarp": "piecewise warp", "NoiseScale": "noise scale", "Quantity": "quantity 1",
    "Rate": "rate 1",
}  # fmt: skip


def upgraded(value: Any) -> Any:
    """A state of format 1, or a part of one, in format 2."""
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if not isinstance(value, dict) or "part" not in value:
        return value
    name, old = value["part"], value["fields"]
    if name == "objects":
        return value
    new = {key: upgraded(item) for key, item in old.items()}
    if name.startswith("AdaptiveSRF"):
        new["without"] = [each for each in new["without"] if each in INGREDIENTS]
        new["_processes"] = dict(zip(MEMBERS, new["_processes"], strict=False))
        steepness = new.pop("_steepness")
        new["_target"]["fields"] |= {"steepness": steepness} if "loss" in new else {}
    elif name == "Encoding":
        design, scaler = new.pop("design")["fields"], new.pop("scaler")["fields"]
        *numbers, ranges = (scaler[key] for key in ("low", "high", "centres", "units", "seen"))
        scaling = dict(zip(("lower", "upper", "offset", "scale"), numbers, strict=True))
        new |= {"sources": design["columns"], "kinds": design["kinds"], "values": design["values"]}
        new |= {"scaling": {"part": "scaling", "fields": scaling}, "ranges": ranges}
    elif name == "Process":
        items = old["parameters"].items()
        new["parameters"] = {key.replace("mondrian", "tilted"): item for key, item in items}
    elif name == "Scores":
        new["sizes"] = np.full(2, np.sqrt(np.mean(old["values"] ** 2)))
    elif name == "Stack":
        new |= {"weights": np.append(old["weights"], [0, 0])[:3], "slope": new.pop("trust")}
    elif name == "Quantity":
        mean = new.pop("mean")["fields"]
        new |= mean.pop("units")["fields"] | mean
        new["mean_weight"], new["bands"] = new.pop("weight"), (mean["bands"] or {}).get("fields")
        stack = new["stack"]["fields"]
        stack["reach"] *= new["unit"]
        stack["level"] = new["level"] + new["unit"] * stack["level"]
    elif name == "Rate":
        new |= {"levels": old["levels"][:, [0, -1, 0]], "limits": np.array([0, np.inf])}
    elif name == "Probabilities":
        trust, curve = new.pop("trust"), new.pop("curve")
        first, second = trust * np.append(new.pop("weights"), 0)[:2]
        new["slopes"] = np.array([[first, second * curve[0], 0, second * curve[1], 0]])
        new["intercepts"] = second * curve[None, 2:] + (1 - trust) * np.log(old["shares"])
        new["smoothing"] = new.pop("doubt")
    for unused in ("order", "optimism", "n_directions"):
        new.pop(unused, None)
    return {"part": _RENAMED.get(name, name.removeprefix("AdaptiveSRF").lower()), "fields": new}


@dataclass(frozen=True)
class Additive(Linear):
    """Waves of each of the `axes` alone. It only predicts."""

    name = "axis"
    axes: Vector

    def evaluate(self, own: Parameters, scales: Vector, pairs: Pairs) -> tuple[Matrix, Any]:
        """The covariances."""
        return pairs.mapped(lambda rows: self._waves(own, scales, rows)).products()[0], None

    def variances(self, own: Parameters, scales: Vector, inputs: Matrix) -> Vector:
        """Each row's prior variance."""
        return (self._waves(own, scales, inputs) ** 2).sum(axis=1)

    def _waves(self, own: Parameters, scales: Vector, rows: Matrix) -> Matrix:
        heights = scales[self.axes, None] * (LADDER / LADDER[0]) ** own["decay"]
        waves = heights * np.exp(1j * rows[:, self.axes, None] * LADDER)
        return np.hstack([waves.real, waves.imag]).reshape(len(rows), -1)


def _beyond(rows: Rows, steepness: Vector) -> Vector:
    """The squared change in z that clipping hides, and a share of the rest outside the data."""
    scaling, design = rows.encoding.scaling, rows.encoding.design(rows.X)
    inside = design.clip(scaling.lower, scaling.upper)
    excess = np.abs(design - inside) + 0.15 * np.abs(inside - inside.clip(*rows.encoding.ranges))
    return np.minimum(excess / scaling.scale @ steepness, 1e50) ** 2


@dataclass(frozen=True, kw_only=True)
class Rate1(Rate):
    """A rate whose intervals widen beyond the data by the inputs' `steepness`."""

    steepness: Vector

    def _hidden(self, rows: Rows) -> Vector:
        return _beyond(rows, self.steepness)


@dataclass(frozen=True, kw_only=True)
class Quantity1(Quantity):
    """Likewise a quantity, whose smooth member's mean reweights `bands` of the target's range."""

    steepness: Vector
    bands: dict[str, Any] | None

    def members(self, moments: Moments, is_known: Vector | bool = False) -> Matrix:
        """Each member's mean target."""
        members, nodes = Quantity.members(self, moments), self._nodes(moments[SMOOTH])
        if self.bands:
            parts = [nodes.clip(*band).mean(axis=1) for band in pairwise(self.bands["edges"])]
            banded = self._restore(self.bands["weights"] @ parts + self.bands["offset"])
            members[:, 0] = np.where(is_known, members[:, 0], banded)
        return members

    def _scattered(self, rows: Rows, means: Vector, noise: Any, levels: Vector) -> Matrix:
        variances, places = rows.moments[SMOOTH][1, :, 0], (rows.sites >= 0).astype(int)
        factors = self.scale(rows.encoding(rows.X)) if self.scale else 1.0
        scores = np.array([each.quantiles(np.append(0.5, levels)) for each in self.scores])[places]
        median, offsets = np.hsplit((factors * np.sqrt(variances + noise))[:, None] * scores, [1])
        untested = np.maximum(variances - self.tested_variance, 0) + _beyond(rows, self.steepness)
        reach = np.maximum(abs(offsets - median), abs(np.outer(np.sqrt(untested), ndtri(levels))))
        centres, deviations = rows.moments[SMOOTH][0, :, 0], np.sqrt(variances + self.noise)
        low, high = self.link.to_target(centres + np.outer([-1, 1], deviations))
        moves = (means - self.level) / self.unit - self._nodes(rows.moments[SMOOTH]).mean(axis=1)
        centres = centres + moves * 2 * deviations / np.maximum(high - low, 1e-300)
        latent = centres[:, None] + median + np.sign(levels - 0.5) * reach
        return self.level + self.unit * self.link.to_target(latent)
