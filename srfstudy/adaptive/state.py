"""A fitted estimator as arrays and plain values, and back. No code is stored or run."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from srfstudy.adaptive.base import AdaptiveSRF
from srfstudy.adaptive.classifier import AdaptiveSRFClassifier
from srfstudy.adaptive.columns import Column
from srfstudy.adaptive.counts import Rate
from srfstudy.adaptive.covariance import Covariance
from srfstudy.adaptive.design import Design
from srfstudy.adaptive.encoding import Encoding
from srfstudy.adaptive.errors import NoiseScale, Scores
from srfstudy.adaptive.expectation import Bands
from srfstudy.adaptive.kernels import Kernel
from srfstudy.adaptive.link import Link
from srfstudy.adaptive.probabilities import Probabilities
from srfstudy.adaptive.process import Process
from srfstudy.adaptive.quantities import Mean, Quantity, Units
from srfstudy.adaptive.regressor import AdaptiveSRFRegressor
from srfstudy.adaptive.solver import Posterior
from srfstudy.adaptive.stacking import Stack
from srfstudy.adaptive.warps import Scaler, Warp

# The names of these classes and of their fields are a stored format: renaming one needs a
# migration in `from_state`.
_PARTS = (
    AdaptiveSRFClassifier, AdaptiveSRFRegressor, Bands, Column, Covariance, Design, Encoding,
    Kernel, Link, Mean, NoiseScale, Posterior, Probabilities, Process, Quantity, Rate, Scaler,
    Scores, Stack, Units, Warp,
)  # fmt: skip
_NOT_KEPT = ("held_out_predictions_", "_metadata_request")


def to_state(model: AdaptiveSRF) -> dict[str, Any]:
    """A fitted adaptive estimator as nested dicts and lists of arrays and plain values.

    The state holds the encoded inputs of the distinct training rows, up to `max_directions` of
    them, with weights from which their targets can be worked out.
    """
    return _flatten(model)


def from_state(state: dict[str, Any]) -> AdaptiveSRF:
    """The estimator that `to_state` described. Only this package's own parts are built."""
    model = _build(state, {kind.__name__: kind for kind in _with_subclasses(_PARTS)})
    if not isinstance(model, AdaptiveSRF):
        raise ValueError("The state is not that of an adaptive estimator.")
    return model


def _with_subclasses(kinds: Any) -> list[type]:
    return [each for kind in kinds for each in (kind, *_with_subclasses(kind.__subclasses__()))]


def _flatten(value: Any) -> Any:
    if isinstance(value, AdaptiveSRF):
        items = {name: item for name, item in vars(value).items() if name not in _NOT_KEPT}
        if not isinstance(items["random_state"], int | np.integer):
            items["random_state"] = None
        if np.ndim(items["categorical_features"]):
            items["categorical_features"] = list(items["categorical_features"])
        return {"part": type(value).__name__, "fields": _flatten(items)}
    if is_dataclass(value):
        items = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"part": type(value).__name__, "fields": _flatten(items)}
    if isinstance(value, dict):
        return {name: _flatten(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_flatten(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"part": "objects", "fields": _flatten(value.tolist())}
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
        raise ValueError(f"The state has an unknown part, {name!r}.")
    if is_dataclass(kinds[name]):
        return kinds[name](**items)
    model = kinds[name]()
    vars(model).update(items)
    return model
