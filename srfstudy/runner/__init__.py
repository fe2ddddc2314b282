"""Executes notebooks with papermill and renders them as HTML. It knows no statistics."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "make_report": "report",
    "NotebookFailed": "errors",
    "RequestError": "errors",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
