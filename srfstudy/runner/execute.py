"""Execute notebooks with papermill, in kernels that take their workers with them when they end."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
import psutil
from joblib import effective_n_jobs
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from srfstudy.runner import watchdog
from srfstudy.runner.catalog import DEFAULT_TIMEOUT, Notebook
from srfstudy.runner.errors import NotebookFailed
from srfstudy.settings import Settings

_START_SECONDS = 300
_COMMAND = [
    sys.executable,
    *("-m", "ipykernel", "--InteractiveShellApp.ignore_cwd=True"),
    "--HistoryManager.enabled=False",
    *("-f", "{connection_file}"),
]
_live_kernels: set[subprocess.Popen] = set()
_lane = threading.local()  # What `side_by_side` adds to the environment of a thread's kernels.


def side_by_side(
    work: Callable[[str, int], Any], names: Sequence[str], jobs: int
) -> Iterator[tuple[str, Any]]:
    """Each name with ``work(name, its share of the jobs)``, as they finish.

    Small notebooks spend their time on imports and figures, which workers cannot share. So the
    cores go to as many notebooks as there are, and only those left over to their workers.
    """
    cores = effective_n_jobs(jobs)
    lanes = max(1, min(cores, len(names)))
    share = cores // lanes

    def in_lane(name: str) -> tuple[str, Any]:
        if lanes > 1:
            threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(share))
            _lane.variables = threads | {"TQDM_DISABLE": "1"}  # Bars would overwrite each other.
        return name, work(name, share)

    with ThreadPoolExecutor(lanes) as pool:
        futures = [pool.submit(in_lane, name) for name in names]
        try:
            yield from (future.result() for future in as_completed(futures))
        finally:  # Ctrl-C reaches only this thread. The others end once their kernels have.
            running = [future for future in futures if not future.cancel()]
            while wait(running, timeout=0.1).not_done:
                for process in list(_live_kernels):
                    process.kill()


def execute(
    notebook: Notebook,
    parameters: Mapping[str, Any],
    settings: Settings,
    timeout: int = DEFAULT_TIMEOUT,
) -> NotebookNode:
    """Run every cell and return the notebook with its outputs, or raise `NotebookFailed`.

    The kernel's standard error, progress bars included, is passed on as it arrives.
    `timeout` is in seconds a cell.
    """
    source = nbformat.read(notebook.path, as_version=4)
    numbers = {cell.get("id"): number for number, cell in enumerate(source.cells, start=1)}
    place = "before its first cell"

    def enter_cell(cell: NotebookNode, cell_index: int) -> None:
        nonlocal place
        # The file's own numbering, which papermill's injected cell would shift.
        place = f"in cell {numbers.get(cell.get('id'), cell_index + 1)}"

    def refuse_error(cell: NotebookNode, cell_index: int, execute_reply: dict) -> None:
        # Left to papermill, sys.exit(0) would skip the remaining cells and count as success.
        error = execute_reply["content"]
        reason = f"{error['ename']}: {error['evalue']}".removesuffix(": ")
        details = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error["traceback"]))  # No colours.
        raise NotebookFailed(notebook.name, place, reason, "" if details == reason else details)

    with (
        TemporaryDirectory(prefix="srfstudy-") as scratch,
        running_kernel(settings, log := Path(scratch, "kernel.log")) as kernel,
    ):
        try:
            # Given a node, papermill has no path in which to take braces for a template.
            return papermill.execute_notebook(
                source,
                None,
                parameters=dict(parameters),
                km=kernel,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                stderr_file=sys.stderr,
                start_timeout=_START_SECONDS,
                execution_timeout=timeout,
                on_cell_execute=enter_cell,
                on_cell_error=refuse_error,
            )
        except NotebookFailed:
            raise
        except CellTimeoutError as error:
            reason = f"still running after {timeout} s; --timeout allows longer"
            raise NotebookFailed(notebook.name, place, reason) from error
        except RuntimeError as error:
            died = isinstance(error, DeadKernelError)
            reason = "the kernel died, perhaps for lack of memory" if died else str(error)
            last_words = log.read_text(errors="replace")[-2000:]
            raise NotebookFailed(notebook.name, place, reason, last_words) from error


def take_facts(results: Path) -> dict[str, Any]:
    """What a notebook recorded for the manifest. Its files for that are removed from `results`."""
    facts = {}
    for path in sorted(results.glob("*.provenance.json")):
        facts.update(json.loads(path.read_bytes()))
        path.unlink()
    return facts


class OwnKernel(AsyncKernelManager):
    """Starts this interpreter, whatever kernels Jupyter has on its search path."""

    opened: AsyncKernelClient | None = None

    @property
    def kernel_spec(self) -> KernelSpec:
        """A specification made here, never looked up by name."""
        return KernelSpec(argv=_COMMAND, language="python")

    def client(self, **options: Any) -> AsyncKernelClient:  # type: ignore[override]
        """Remember the client, since papermill leaves that of a borrowed kernel open."""
        self.opened = super().client(**options)
        return self.opened


@contextmanager
def running_kernel(settings: Settings, log: Path) -> Iterator[OwnKernel]:
    """Start a kernel in the current folder, with the `settings` in its environment.

    What it writes outside any cell goes to `log`, beside which it keeps its own files.
    """
    environment = {
        **os.environ,
        # In a log, each update of a progress bar is a line.
        **({} if sys.stderr.isatty() else {"TQDM_MININTERVAL": "30"}),
        **getattr(_lane, "variables", {}),
        # A sample is drawn a few tasks at a time, too few for a bar.
        **({"TQDM_DISABLE": "1"} if settings.sample else {}),
        **settings.to_environment(),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        # With ignore_cwd: a user's random.py must not be imported by the kernel or its workers.
        "PYTHONSAFEPATH": "1",
        # An empty profile, so that the user's start-up scripts cannot change a result.
        "IPYTHONDIR": str(log.parent),
    }
    kernel = OwnKernel(connection_file=str(log.with_name("connection.json")))
    with log.open("wb") as stream:
        run_sync(kernel.start_kernel)(env=environment, stdout=stream, stderr=stream)
    _live_kernels.add(process := kernel.provisioner.process)  # type: ignore[union-attr]
    try:
        with _followed(process) if os.name == "nt" else _watched(process):
            yield kernel
    finally:
        _live_kernels.remove(process)
        if kernel.opened is not None:
            kernel.opened.stop_channels()
        run_sync(kernel.cleanup_resources)()


@contextmanager
def _followed(kernel: subprocess.Popen) -> Iterator[None]:
    """Windows has no process groups, and a dead kernel no children: note them while it lives."""
    family, finished = {parent := psutil.Process(kernel.pid)}, threading.Event()

    def follow() -> None:
        with suppress(psutil.Error):
            while not finished.wait(0.2):
                family.update(parent.children(recursive=True))
            family.update(parent.children(recursive=True))

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        kernel.wait()
        psutil.wait_procs(family, timeout=watchdog.GRACE_SECONDS)


@contextmanager
def _watched(kernel: subprocess.Popen) -> Iterator[None]:
    # Jupyter makes a kernel the leader of a new process group, which its workers inherit.
    command = [sys.executable, "-I", "-S", watchdog.__file__, str(kernel.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.stdin.close()  # type: ignore[union-attr]
            kernel.wait()
