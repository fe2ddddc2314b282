"""Executes notebooks with papermill and renders them as HTML. It knows no statistics."""

from typing import Any

from srfstudy.runner.errors import NotebookFailed, RequestError

__all__ = ["NotebookFailed", "RequestError", "make_report"]


def __getattr__(name: str) -> Any:
    # Jupyter takes seconds to import, which the command's help and refusals should not wait for.
    if name != "make_report":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from srfstudy.runner.report import make_report

    return make_report
