"""The settings of a whole run, which the runner hands to each kernel in its environment.

They say where and how to compute, never what, so they are not notebook parameters and no
machine path or address ends up in an executed notebook.
"""

import math
import os
import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import click

ANSWER = "srfstudy_answer"  # In the metadata of the output that a report opens with.
RECORD = ".replications.jsonl.gz"  # After a run's name: the file with the rows of all its tasks.
# At Python's 700, looking for garbage takes a tenth of the time of importing the libraries.
OBJECTS_PER_COLLECTION = 50_000
MEASURED = re.compile("seconds|gigabytes", re.IGNORECASE)  # Columns that no seed fixes.
FOLDER_VARIABLES = (
    "SRFSTUDY_CACHE",
    "SRFSTUDY_DATA",
    "SRFSTUDY_ARENA",
    "SRFSTUDY_TABLES",
    "SRFSTUDY_CLASSES",
)


def from_variable(name: str, default: Any) -> Any:
    """An environment variable, read as the command line reads an option with that `default`."""
    try:
        return click.types.convert_type(type(default))(os.environ.get(name) or default)
    except click.BadParameter as error:
        raise ValueError(f"{name}: {error.message}") from None


@dataclass(frozen=True)
class Settings:
    """How a notebook is run. Each field is the variable ``SRFSTUDY_<FIELD>``."""

    profile: str = "quick"  # "quick" marks the report as a preview.
    results: str = "results"  # The folder that the notebook writes to.
    earlier_results: str = ""  # That of the notebooks that have finished; `results` if empty.
    jobs: int = -1  # Local worker processes; -1 for one a core.
    scheduler: str = ""  # The address of a Dask scheduler, or empty for local cores.
    strict: bool = False  # Fail where a method or data set would be reported as not run.
    fresh: bool = False  # Ignore cached replications.
    sample: str = ""  # For `srfstudy verify`, a `Sample` in JSON: replay `earlier_results`.

    @classmethod
    def from_environment(cls) -> "Settings":
        """Read the settings; a variable that is empty or not set keeps its default."""
        values = {
            name: from_variable(f"SRFSTUDY_{name.upper()}", default)
            for name, default in asdict(cls()).items()
        }
        return cls(**values)

    def to_environment(self) -> dict[str, str]:
        """The variables from which `from_environment` rebuilds these settings."""
        return {f"SRFSTUDY_{name.upper()}": str(value) for name, value in asdict(self).items()}


class Sample(NamedTuple):
    """How many replications of each method to recompute, and how closely they must agree."""

    rows: int
    seed: int
    tolerance: float
    elsewhere: bool = False  # The run had another processor, or other numerical packages.
    size_label: str = ""  # Tasks that differ only in this label and their seed are one problem's.

    def agree(self, stored: Any, fresh: Any) -> bool:
        """Whether two values are the same text, or numbers that differ by rounding."""
        if str(stored) == str(fresh):
            return True
        try:
            return math.isclose(float(stored), float(fresh), rel_tol=self.tolerance, abs_tol=1e-9)
        except (TypeError, ValueError):
            return False
