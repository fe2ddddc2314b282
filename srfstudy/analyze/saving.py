"""The saved model: one skops file that holds only dicts, lists, arrays and plain values."""

import json
import zipfile
from pathlib import Path
from typing import Any

from srfstudy import __version__
from srfstudy.adaptive import from_state, to_state
from srfstudy.analyze.final_model import Predictor
from srfstudy.analyze.folder import MODEL
from srfstudy.analyze.methods import Fitted
from srfstudy.analyze.request import TableError, quote

FORMAT = 1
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


def save_model(model: Predictor, file: Path) -> None:
    """Write `model`, whose estimator is adaptive SRF."""
    import skops.io  # Seconds to import.

    fitted = model.fitted
    state = {
        "format": FORMAT,
        "version": __version__,
        "estimator": to_state(fitted.estimator),
        "classes": list(fitted.classes),
        "is_counts": fitted.is_counts,
        "weight_unit": fitted.weight_unit,
        "ranges": list(model.ranges.values()),
        "reading": dict(model.reading),
        "cautions": list(model.cautions),
        "forecast": dict(model.forecast),
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    skops.io.dump(state, file, compression=zipfile.ZIP_DEFLATED)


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
        json.loads(archive.read("schema.json"), object_hook=_refuse_other_types)
    import skops.io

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
    estimator, reading = from_state(state["estimator"]), state["reading"]
    fitted = Fitted(estimator, tuple(state["classes"]), state["is_counts"], state["weight_unit"])
    names = [column["name"] for column in reading["inputs"]]
    ranges = dict(zip(names, state["ranges"], strict=True))
    return Predictor(fitted, ranges, reading, state["cautions"], state["forecast"])
