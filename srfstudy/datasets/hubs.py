"""Downloads from the UCI repository and Kaggle, with a bounded wait."""

import logging
import tempfile
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future

import pandas as pd
from tqdm import TqdmWarning

WAIT_SECONDS = 60.0


class HubError(Exception):
    """A hub gave no table; the message says why."""


def from_uci(identifier: int) -> pd.DataFrame:
    """Every column of a data set of the UCI Machine Learning Repository."""
    from ucimlrepo import fetch_ucirepo

    return fetch_ucirepo(id=identifier).data.original


def from_kaggle(handle: str, file_name: str) -> pd.DataFrame:
    """One CSV file of a Kaggle data set."""
    # Under Jupyter, importing kagglehub makes tqdm ask for ipywidgets, which nothing here uses.
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        import kagglehub

    # Its notices would print this machine's paths into a report.
    logging.getLogger("kagglehub").setLevel(logging.ERROR)
    # kagglehub's own cache would keep a broken download, where our checks cannot remove it.
    with tempfile.TemporaryDirectory() as folder:
        return pd.read_csv(kagglehub.dataset_download(handle, file_name, output_dir=folder))


def download(fetch: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Call `fetch`, and raise `HubError` if it fails or outlasts `WAIT_SECONDS`.

    Neither client takes a time-out, so the call runs in a daemon thread that can be abandoned.
    """
    outcome: Future[pd.DataFrame] = Future()

    def work() -> None:
        try:
            outcome.set_result(fetch())
        except Exception as error:
            outcome.set_exception(HubError(_first_cause(error)))

    threading.Thread(target=work, daemon=True).start()
    try:
        return outcome.result(timeout=WAIT_SECONDS)
    except TimeoutError:
        raise HubError(f"no answer within {WAIT_SECONDS:g} seconds") from None


def _first_cause(error: BaseException) -> str:
    # ucimlrepo reports a bad certificate or a lost connection as "data set not found".
    while cause := error.__cause__ or error.__context__:
        error = cause
    return f"{type(error).__name__}: {error}"
