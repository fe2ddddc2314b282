"""Execute a notebook with papermill, and accept nothing short of its last cell."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode

from srfstudy.runner.catalog import Notebook
from srfstudy.runner.errors import NotebookFailed
from srfstudy.runner.kernel import running_kernel

_START_SECONDS = 300


def execute(
    notebook: Notebook,
    parameters: Mapping[str, Any],
    *,
    variables: Mapping[str, str],
    scratch: Path,
    timeout: int,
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
        details = strip_ansi("\n".join(error["traceback"]))
        raise NotebookFailed(notebook.name, place, reason, "" if details == reason else details)

    log = scratch / "kernel.log"
    try:
        with running_kernel(variables, log) as kernel:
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
