"""The output folder of ``srfstudy analyze``, which may also hold files of the user's."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from srfstudy.runner.errors import RequestError
from srfstudy.settings import Settings

RECORD = "analysis.json"
_TABLES = ("scores.csv", "importance.csv", "sensitivity.csv", "predictions.csv")
_FILES = ("index.html", "index.ipynb", *_TABLES, RECORD)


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
