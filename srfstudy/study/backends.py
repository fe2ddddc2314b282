"""Where replications run: on local cores, or on a Dask cluster through joblib's backend."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

CONNECT_SECONDS = 10
WORKER_SECONDS = 12


class RunError(RuntimeError):
    """A run that the machines cannot go on with. The cause lies outside the code."""

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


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
def _while_workers_live(client: Any, address: str) -> Iterator[None]:
    """Cancel the tasks once the cluster has been empty for a while: Dask would wait for ever."""
    from distributed import Future, KilledWorker

    finished, deserted = threading.Event(), threading.Event()

    def watch() -> None:
        while not finished.wait(1):
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                deserted.set()
                client.cancel([Future(key, client) for key in list(client.futures)], force=True)
            except Exception:  # The client has closed.
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception as error:
        found_empty = isinstance(error, TimeoutError) and not client.nthreads()  # By joblib.
        if deserted.is_set() or found_empty or isinstance(error, KilledWorker):
            raise RunError(
                f"The Dask workers at {address} have died. Start `dask worker {address}`; the same "
                "command then resumes from the cache."
            ) from None
        raise
    finally:
        finished.set()


@contextmanager
def backend(jobs: int, scheduler: str) -> Iterator[None]:
    """Make joblib use the Dask `scheduler`, or else `jobs` processes of one thread each."""
    if scheduler:
        with (
            _connect(scheduler) as client,
            _while_workers_live(client, scheduler),
            parallel_config(backend="dask", n_jobs=-1),
        ):
            yield
        return
    with parallel_config(backend="loky", n_jobs=jobs, inner_max_num_threads=1, max_nbytes=None):
        # loky replaces a worker that has grown by 300 MB, and warns although no task is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        yield
