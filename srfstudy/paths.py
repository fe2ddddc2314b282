"""Where the project's files are, in a checkout and in an installed wheel."""

import os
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
