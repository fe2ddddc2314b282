"""Where the project's files are, in a checkout and in a wheel, and how files are written."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries these folders inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent

NOTEBOOKS = _ROOT / "notebooks"
PUBLISHED = _ROOT / "data" / "published"
COMMITTED_RESULTS = _ROOT / "reports" / "paper" / "results"


def cache_folder() -> Path:
    """The disposable cache of downloads and replications; ``SRFSTUDY_CACHE`` moves it."""
    if chosen := os.environ.get("SRFSTUDY_CACHE"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "srfstudy"


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all under other names and then rename, so that a full disk spoils no earlier file.

    Folders are made as needed, and a symbolic link is written through.
    """
    drafts = {}
    try:
        for name, content in files.items():
            target = (folder / name).resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.part")
            drafts[target].write_bytes(content)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
