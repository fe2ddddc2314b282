"""Where replications run: on local cores, or on a Dask cluster through joblib's backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

CONNECT_SECONDS = 10
WORKER_SECONDS = 12


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ConnectionError(
            "A scheduler needs Dask: install srfstudy with its `cluster` extra."
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answered at {address} within {CONNECT_SECONDS} seconds. Check "
            "the address (tcp://HOST:PORT), and that `dask scheduler` is running there."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(
                f"The Dask scheduler at {address} has no workers. Start `dask worker {address}`."
            ) from error
        yield client


def check_scheduler(address: str) -> None:
    """Raise `ConnectionError`, within 30 seconds, unless a scheduler with workers answers."""
    with _connect(address):
        pass


@contextmanager
def backend(jobs: int, scheduler: str) -> Iterator[None]:
    """Make joblib use the Dask `scheduler`, or else `jobs` processes of one thread each."""
    if scheduler:
        with _connect(scheduler), parallel_config(backend="dask", n_jobs=-1):
            yield
    else:
        with parallel_config(backend="loky", n_jobs=jobs, inner_max_num_threads=1, max_nbytes=None):
            yield
