"""The saved model: one skops file that holds only dicts, lists, arrays and plain values."""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from srfstudy import __version__
from srfstudy.adaptive import from_state, to_state
from srfstudy.analyze.folder import MODEL
from srfstudy.analyze.predictor import Predictor
from srfstudy.analyze.request import TableError, quote
from srfstudy.analyze.series import Forecast

FORMAT = 2  # Format 1 lacks some of a forecast's fields, whose defaults give its intervals.
# A model packs to about half, so a large one that packs this well is no model.
MAX_BYTES, MAX_PACKING = 2**30, 50
# By default skops would also build scikit-learn's estimators and numpy's functions.
_TRUSTED = {
    ("DictNode", "builtins", "dict"),
    ("ListNode", "builtins", "list"),
    ("TupleNode", "builtins", "tuple"),
    ("JsonNode", "builtins", "str"),
    *(("TypeNode", "builtins", name) for name in ("str", "int")),
    *(
        ("NdArrayNode", "numpy", name)
        for name in ("ndarray", "float64", "float32", "int64", "int32", "bool", "str_")
    ),
}


def model_bytes(model: Predictor) -> bytes:
    """The file of a `model` whose estimator is adaptive SRF."""
    import skops.io  # Seconds to import.

    state = {
        "format": FORMAT,
        "version": __version__,
        "estimator": to_state(model.estimator),
        "classes": list(model.classes),
        "is_counts": model.is_counts,
        "weight_unit": model.weight_unit,
        "ranges": list(model.ranges.values()),
        "reading": dict(model.reading),
        "cautions": list(model.cautions),
        "forecast": asdict(model.forecast) if model.forecast else {},
    }
    return skops.io.dumps(state, compression=zipfile.ZIP_DEFLATED)


def load_model(path: str | Path) -> Predictor:
    """Load the model that ``srfstudy analyze`` saved. No code in the file is run.

    Parameters
    ----------
    path : str or Path
        The folder of the report, or its ``model.skops``.

    Returns
    -------
    Predictor
        Its ``predict`` takes a file or a data frame.

    Raises
    ------
    TableError
        On one line, if the file is absent, damaged, in a newer format, or holds any other type
        than arrays and plain values.
    """
    file = Path(path, MODEL) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise TableError(f"{file}: there is no saved model. `srfstudy analyze` writes one.")
    try:
        return _restore(_read(file))
    except TableError as error:
        raise TableError(f"{file}: {error}") from error
    except OSError as error:
        raise TableError(f"{file}: {error.strerror or 'it is damaged'}.") from error
    except Exception as error:  # Damage can surface in zlib, json, numpy, skops or the estimator.
        raise TableError(
            f"{file}: it is damaged, or is no model of srfstudy's ({type(error).__name__}). "
            "Copy it again, or repeat the analysis."
        ) from error


def _read(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(MAX_BYTES, MAX_PACKING * file.stat().st_size):
            raise TableError(f"it would unpack to {unpacked / 2**30:.1f} GB, and is no model.")
        schema = archive.read("schema.json")
    import skops.io

    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(None))) as own:
        if json.loads(schema)["protocol"] > json.loads(own.read("schema.json"))["protocol"]:
            raise TableError("a later release of skops wrote it. Update skops.")
    json.loads(schema, object_hook=_refuse_other_types)
    return skops.io.load(file, trusted=[f"{module}.{name}" for _, module, name in _TRUSTED])


def _refuse_other_types(node: dict[str, Any]) -> dict[str, Any]:
    kind = tuple(node.get(key) for key in ("__loader__", "__module__", "__class__"))
    if kind[0] is not None and kind not in _TRUSTED:
        raise TableError(
            f"it holds a {quote(f'{kind[1]}.{kind[2]}')}, which is not trusted: a model of "
            "srfstudy's holds only arrays and plain values."
        )
    return node


def _restore(state: dict[str, Any]) -> Predictor:
    if state["format"] > FORMAT:
        raise TableError(
            f"its format, {state['format']}, is newer than the {FORMAT} that srfstudy "
            f"{__version__} reads. Upgrade srfstudy."
        )
    names = [column["name"] for column in state["reading"]["inputs"]]
    return Predictor(
        from_state(state["estimator"]),
        classes=tuple(state["classes"]),
        ranges=dict(zip(names, state["ranges"], strict=True)),
        forecast=Forecast(**state["forecast"]) if state["forecast"] else None,
        **{name: state[name] for name in ("is_counts", "weight_unit", "reading", "cautions")},
    )
