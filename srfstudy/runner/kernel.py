"""A kernel that is this interpreter, and that takes its workers with it when it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from srfstudy.runner import watchdog

_COMMAND = [
    sys.executable,
    *("-m", "ipykernel", "--InteractiveShellApp.ignore_cwd=True"),
    "--HistoryManager.enabled=False",
    *("-f", "{connection_file}"),
]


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
def running_kernel(variables: Mapping[str, str], log: Path) -> Iterator[OwnKernel]:
    """Start a kernel in the current folder, with `variables` added to its environment.

    What it writes outside any cell goes to `log`, beside which it keeps its own files.
    """
    environment = {
        **os.environ,
        **variables,
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        # With ignore_cwd: a user's random.py must not be imported by the kernel or its workers.
        "PYTHONSAFEPATH": "1",
        # An empty profile, so that the user's start-up scripts cannot change a result.
        "IPYTHONDIR": str(log.parent),
    }
    kernel = OwnKernel(connection_file=str(log.with_name("connection.json")))
    with log.open("wb") as stream:
        run_sync(kernel.start_kernel)(env=environment, stdout=stream, stderr=stream)
    try:
        guard = _followed if os.name == "nt" else _watched
        with guard(kernel.provisioner.process):  # type: ignore[union-attr]
            yield kernel
    finally:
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
