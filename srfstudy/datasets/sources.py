"""Find a whole copy of a published data set: a folder, the cache, a wheel, then a hub."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from srfstudy.datasets.catalogue import CATALOGUE, Publication
from srfstudy.datasets.hubs import HubError, download
from srfstudy.paths import cache_folder
from srfstudy.settings import from_variable


class DatasetUnavailable(RuntimeError):
    """A data set cannot be had. The message gives the reason and the remedy."""


def find_table(name: str) -> tuple[pd.DataFrame, str]:
    """The complete rows of a data set under tidy column names, and where they came from.

    A damaged file is refused, never passed over: its owner should hear of it.
    """
    publication = CATALOGUE[name]
    if setting := os.environ.get("SRFSTUDY_DATA"):
        folder = Path(setting).expanduser()
        if not folder.is_dir():
            raise DatasetUnavailable(
                f"SRFSTUDY_DATA is {setting}, which is not a folder. Correct it or unset it."
            )
        for file_name, read in publication.files.items():
            if (folder / file_name).is_file():
                remedy = f"Replace it with the file from {publication.page}"
                table = _read_file(folder / file_name, read, publication, remedy)
                return table, f"{file_name} in SRFSTUDY_DATA"

    cached = cache_folder() / "datasets" / f"{name}.csv"
    if cached.is_file():
        remedy = "Delete it, and it will be downloaded again."
        return _read_file(cached, pd.read_csv, publication, remedy), "the download cache"

    reasons = []
    if publication.wheel:
        package, load = publication.wheel
        try:
            return _tidy(load(), publication), f"the {package} package"
        except ImportError:
            reasons.append(f"{package}, which holds a copy, is not installed")
    if publication.hub:
        hub, fetch = publication.hub
        if is_offline():
            reasons.append(f"SRFSTUDY_OFFLINE is set, so {hub} was not asked")
        else:
            try:
                table = _tidy(download(fetch), publication)
            except (HubError, ValueError) as error:
                reasons.append(f"the download from {hub} failed ({error})")
            else:
                store(table, cached)
                return table, f"downloaded from {hub}"
    raise DatasetUnavailable(
        f"No copy of {name} was found: {'; '.join(reasons)}. "
        f"Get {next(iter(publication.files))} from {publication.page} "
        "and set SRFSTUDY_DATA to its folder."
    )


def is_offline() -> bool:
    """Whether ``SRFSTUDY_OFFLINE`` forbids downloads."""
    return bool(os.environ.get("SRFSTUDY_OFFLINE") and from_variable("SRFSTUDY_OFFLINE", bool))


def _read_file(
    path: Path, read: Callable[[Path], pd.DataFrame], publication: Publication, remedy: str
) -> pd.DataFrame:
    try:
        return _tidy(read(path), publication)
    except (ValueError, OSError) as error:
        raise DatasetUnavailable(f"{path} is refused: {str(error).strip()}. {remedy}") from error


def _tidy(raw: pd.DataFrame, publication: Publication) -> pd.DataFrame:
    """The same frame from any source, or a ValueError if the copy is not whole."""
    raw = raw.rename(columns=lambda column: str(column).lower().replace(" ", "_"))
    titles = [publication.title] if publication.title else []
    if absent := [column for column in publication.columns + titles if column not in raw]:
        raise ValueError(f"it has no column {absent[0]}")
    # Copies differ in a float's last bits (0.0975 against 0.09749999999999999). No source has
    # more than ten significant digits.
    numbers = raw[publication.columns].astype(float).dropna().map(lambda x: float(f"{x:.10g}"))
    if len(numbers) != publication.n_rows:
        raise ValueError(f"it has {len(numbers):,} complete rows, not {publication.n_rows:,}")
    return numbers.join(raw[titles].fillna("").astype(str)).reset_index(drop=True)


def store(table: pd.DataFrame, path: Path) -> None:
    """Put a whole download into the cache."""
    # A cache that cannot be written costs a later download, not this result.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            table.to_csv(draft, index=False)
            draft.replace(path)
