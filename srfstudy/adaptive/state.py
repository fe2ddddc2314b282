"""A fitted estimator as arrays and plain values, and back. No code is stored or run."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from srfstudy._numerics.scaling import Scaling
from srfstudy.adaptive import migration
from srfstudy.adaptive.base import AdaptiveSRF
from srfstudy.adaptive.classifier import AdaptiveSRFClassifier
from srfstudy.adaptive.columns import Column
from srfstudy.adaptive.counts import Rate
from srfstudy.adaptive.encoding import Encoding
from srfstudy.adaptive.kernels import Covariance, Kernel
from srfstudy.adaptive.probabilities import Probabilities
from srfstudy.adaptive.process import Process
from srfstudy.adaptive.quantities import NoiseScale, Quantity, Scores
from srfstudy.adaptive.regressor import AdaptiveSRFRegressor
from srfstudy.adaptive.solver import Posterior
from srfstudy.adaptive.stacking import Stack
from srfstudy.adaptive.warps import Link, PiecewiseWarp, SmoothWarp

FORMAT = 2
# The format is these names, each kernel's `name`, and the parts' fields. A class may be renamed
# freely; a change to its fields needs a new format and a step in `migration`.
_PARTS: dict[str, type] = {
    "classifier": AdaptiveSRFClassifier, "regressor": AdaptiveSRFRegressor, "column": Column,
    "encoding": Encoding, "scaling": Scaling, "process": Process, "covariance": Covariance,
    "smooth warp": SmoothWarp, "piecewise warp": PiecewiseWarp, "posterior": Posterior,
    "quantity": Quantity, "rate": Rate, "probabilities": Probabilities, "link": Link,
    "stack": Stack, "scores": Scores, "noise scale": NoiseScale,
    "quantity 1": migration.Quantity1, "rate 1": migration.Rate1,
}  # fmt: skip
_NOT_KEPT = ("held_out_predictions_", "_metadata_request", "_draft")


def to_state(model: AdaptiveSRF) -> dict[str, Any]:
    """A fitted adaptive estimator as nested dicts and lists of arrays and plain values.

    The state holds the encoded inputs of the distinct training rows, up to `max_directions` of
    them, with weights from which their targets can be worked out.
    """
    names = {kind: name for name, kind in (_PARTS | _kernels(Kernel)).items()}
    return {"format": FORMAT, **_flatten(model, names)}


def from_state(state: dict[str, Any]) -> AdaptiveSRF:
    """The estimator that `to_state` described, in any release. Only our own parts are built."""
    if (found := state.get("format", 1)) > FORMAT:
        raise ValueError(f"The state's format, {found}, is newer than {FORMAT}. Upgrade srfstudy.")
    model = _build(migration.upgraded(state) if found == 1 else state, _PARTS | _kernels(Kernel))
    if not isinstance(model, AdaptiveSRF):
        raise ValueError("The state is not that of an adaptive estimator.")
    return model


def _kernels(kind: Any) -> dict[str, type]:
    found = {f"{kind.name} kernel": kind} if hasattr(kind, "name") else {}
    for subclass in kind.__subclasses__():
        found = _kernels(subclass) | found
    return found


def _flatten(value: Any, names: dict[type, str]) -> Any:
    if isinstance(value, AdaptiveSRF):
        items = {name: item for name, item in vars(value).items() if name not in _NOT_KEPT}
        if not isinstance(items["random_state"], int | np.integer):
            items["random_state"] = None
        if np.ndim(items["categorical_features"]):
            items["categorical_features"] = list(items["categorical_features"])
        name = next(names[kind] for kind in type(value).__mro__ if kind in names)
        return {"part": name, "fields": _flatten(items, names)}
    if is_dataclass(value):
        items = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"part": names[type(value)], "fields": _flatten(items, names)}
    if isinstance(value, dict):
        return {name: _flatten(item, names) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_flatten(item, names) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"part": "objects", "fields": _flatten(value.tolist(), names)}
    return value.item() if isinstance(value, np.generic) else value


def _build(value: Any, kinds: dict[str, type]) -> Any:
    if isinstance(value, list):
        return [_build(item, kinds) for item in value]
    if not isinstance(value, dict):
        return value
    if "part" not in value:
        return {name: _build(item, kinds) for name, item in value.items()}
    name, items = value["part"], _build(value["fields"], kinds)
    if name == "objects":
        return np.array(items, dtype=object)
    if name not in kinds:
        raise ValueError(f"The state has an unknown part, {name.capitalize()!r}.")
    if is_dataclass(kinds[name]):
        return kinds[name](**items)
    model = kinds[name]()
    vars(model).update(items)
    return model
