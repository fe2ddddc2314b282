"""The one harness that notebooks call: it runs, caches, seeds, summarises and shows."""

from srfstudy._numerics.lazy import lazy_names

_HOMES = {
    "Run": "run",
    "Markup": "run",
    "number": "run",
    "span": "run",
    "listing": "run",
    "table_html": "run",
    "PREVIEW": "run",
    "Task": "tasks",
    "compare": "experiment",
    "Entrant": "experiment",
    "Problem": "replication",
    "Split": "replication",
    "intervals": "intervals",
    "style": "style",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
