"""Start Jupyter kernels, several at once, that take their workers with them when they end."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from joblib import effective_n_jobs
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from srfstudy.runner import watchdog
from srfstudy.settings import FOLDER_VARIABLES, OBJECTS_PER_COLLECTION, Settings

_AS_UNDER_JUPYTER = ("-m", "ipykernel_launcher")  # It imports from the folder that it runs in.
_ISOLATED = (
    *("-m", "ipykernel", "--InteractiveShellApp.ignore_cwd=True"),
    f"--InteractiveShellApp.exec_lines=import gc; gc.set_threshold({OBJECTS_PER_COLLECTION})",
)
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


class OwnKernel(AsyncKernelManager):
    """Starts this interpreter, whatever kernels Jupyter has on its search path."""

    launcher: tuple[str, ...] = _ISOLATED
    opened: AsyncKernelClient | None = None

    @property
    def kernel_spec(self) -> KernelSpec:
        """A specification made here, never looked up by name."""
        options = ["--HistoryManager.enabled=False", "-f", "{connection_file}"]
        return KernelSpec(argv=[sys.executable, *self.launcher, *options], language="python")

    def client(self, **options: Any) -> AsyncKernelClient:  # type: ignore[override]
        """Remember the client, since papermill leaves that of a borrowed kernel open."""
        self.opened = super().client(**options)
        return self.opened


@contextmanager
def running_kernel(settings: Settings, log: Path, home: Path | None) -> Iterator[OwnKernel]:
    """Start a kernel with the `settings` in its environment.

    With a `home`, it runs in that folder and imports from it, as under JupyterLab. Without, it
    runs in the current folder and imports nothing from there. What it writes outside any cell goes
    to `log`, beside which it keeps its own files.
    """
    environment = _environment(settings)
    # An empty profile, so that the user's start-up scripts cannot change a result.
    environment["IPYTHONDIR"] = str(log.parent)
    kernel = OwnKernel(connection_file=str(log.with_name("connection.json")))
    if home:
        kernel.launcher = _AS_UNDER_JUPYTER
    else:  # A stray random.py must not be imported by the kernel or its workers.
        environment["PYTHONSAFEPATH"] = "1"
    with log.open("wb") as stream:
        run_sync(kernel.start_kernel)(env=environment, cwd=home, stdout=stream, stderr=stream)
    process = kernel.provisioner.process  # type: ignore[union-attr]
    _live_kernels.add(process)
    try:
        with _followed(process) if os.name == "nt" else _watched(process):
            yield kernel
    finally:
        _live_kernels.remove(process)
        if kernel.opened is not None:
            kernel.opened.stop_channels()
        run_sync(kernel.cleanup_resources)()


def _environment(settings: Settings) -> dict[str, str]:
    environment = os.environ | getattr(_lane, "variables", {}) | settings.to_environment()
    environment["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    if not sys.stderr.isatty():  # In a log, each update of a progress bar is a line.
        environment["TQDM_MININTERVAL"] = "30"
    if settings.sample:  # A sample is drawn a few tasks at a time, too few for a bar.
        environment["TQDM_DISABLE"] = "1"
    for name in FOLDER_VARIABLES:  # The kernel may run in another folder than the command.
        if environment.get(name):
            environment[name] = str(Path(environment[name]).expanduser().absolute())
    return environment


@contextmanager
def _followed(kernel: subprocess.Popen) -> Iterator[None]:
    """Windows has no process groups, and a dead kernel no children: note them while it lives."""
    parent = psutil.Process(kernel.pid)
    family = {parent}
    finished = threading.Event()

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
