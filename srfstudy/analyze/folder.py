"""The output folder of ``srfstudy analyze``, which may also hold files of the user's."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from srfstudy.analyze.request import TableError
from srfstudy.runner.errors import RequestError
from srfstudy.settings import Settings

RECORD = "analysis.json"
MODEL = "model.skops"
# The tables that not every analysis writes, and how each begins.
_HEADERS = {"sensitivity.csv": b"column,first_order,", "predictions.csv": b"row,prediction,"}
_TABLES = ("scores.csv", "importance.csv", "effects.csv", *_HEADERS)
_FILES = ("index.html", "index.ipynb", *_TABLES, MODEL, RECORD)


def holds_table(path: Path, name: str) -> bool:
    """Whether `path` begins as the table `name` of an analysis does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(50).removeprefix(b"\xef\xbb\xbf").startswith(_HEADERS[name])


def remove_stale_tables(folder: Path, inputs: Iterable[Path]) -> None:
    """Delete what an earlier table left in a notebook's folder, unless it is now an input."""
    sources = {path.resolve() for path in inputs}
    for name in _HEADERS:
        if holds_table(folder / name, name) and (folder / name).resolve() not in sources:
            (folder / name).unlink()


def check_folder(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder that cannot be written, or where a file that is not ours would be lost."""
    ours, sources = _written_earlier(out), {path.resolve() for path in inputs}
    for path in (out / name for name in _FILES):
        if path.exists() and (path.name not in ours or path.resolve() in sources):
            raise RequestError(f"{path} would be overwritten. Give another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=out).cleanup()
    except OSError as error:
        raise RequestError(f"Cannot write to {out}: {error.strerror}.") from error


def check_predictions_file(out: Path, source: Path) -> None:
    """Refuse to write predictions over anything but earlier ones, or under a misleading name."""
    if out.suffix.lower() in {".xlsx", ".xls", ".parquet", ".tsv"}:
        raise TableError(f"Predictions are written as CSV. Give --out {out.with_suffix('.csv')}.")
    try:
        is_other = out.is_file() and out.stat().st_size and not holds_table(out, "predictions.csv")
    except OSError as error:
        raise TableError(f"Cannot write to {out}: {error.strerror}.") from error
    if is_other or out.resolve() == source.resolve():
        raise TableError(f"{out} would be overwritten. Give another --out.")


def write_predictions(out: Path, text: str) -> None:
    """Replace `out` only once all of `text` is written."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.exists() and not out.is_file():  # A pipe, or the terminal.
            out.write_bytes(text.encode())
            return
        with TemporaryDirectory(dir=out.parent) as folder:
            (draft := Path(folder, out.name)).write_bytes(text.encode())
            draft.replace(out.resolve())
    except OSError as error:
        raise TableError(f"Cannot write to {out}: {error.strerror}.") from error


def write_analysis(parameters: Mapping[str, Any], out: Path, jobs: int) -> dict[str, Any]:
    """Run the ``your_data`` notebook, and replace the earlier analysis in `out` if it succeeds."""
    # Imported here, since papermill takes seconds and `check_folder` should answer at once.
    from srfstudy.runner.report import make_report, write_files

    settings = replace(Settings(), profile="paper", jobs=jobs)
    with TemporaryDirectory(prefix="srfstudy-") as folder:
        entry = make_report("your_data", parameters, Path(folder, "index.html"), settings=settings)
        files = {Path(name).name: Path(folder, name).read_bytes() for name in entry["files"]}
    # The tables go beside the page, not under results/.
    files["index.html"] = files["index.html"].replace(b'<a href="results/', b'<a href="')
    entry["files"] = [*files, RECORD]
    files[RECORD] = json.dumps(entry, indent=1).encode()
    stale = _written_earlier(out) - set(files)
    write_files(out, files)
    for name in stale:
        (out / name).unlink(missing_ok=True)
    return entry


def _written_earlier(out: Path) -> set[str]:
    try:
        return set(json.loads((out / RECORD).read_bytes())["files"]) & set(_FILES)
    except (OSError, ValueError, KeyError, TypeError):
        return set()
