"""A kernel that is this interpreter, and that takes its workers with it when it ends."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
        with _watched(kernel.provisioner.process):  # type: ignore[union-attr]
            yield kernel
    finally:
        if kernel.opened is not None:
            kernel.opened.stop_channels()
        run_sync(kernel.cleanup_resources)()


@contextmanager
def _watched(kernel: subprocess.Popen) -> Iterator[None]:
    if os.name == "nt":  # Windows has no process groups to signal.
        try:
            yield
        finally:
            kernel.kill()
            kernel.wait()
        return
    # Jupyter makes a kernel the leader of a new process group, which its workers inherit.
    command = [sys.executable, "-I", "-S", watchdog.__file__, str(kernel.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.stdin.close()  # type: ignore[union-attr]
            kernel.wait()
