"""The one harness that notebooks call: it runs, caches, seeds, summarises and shows."""

from srfstudy.study import intervals, style
from srfstudy.study.prose import Markup, listing, number, span, table_html
from srfstudy.study.replication import (
    Entrant,
    Problem,
    Split,
    compare,
    comparison_tasks,
    mse,
    scaled_mse,
    stream,
)
from srfstudy.study.run import PREVIEW, Run
from srfstudy.study.tasks import Task, magnifies_rounding

__all__ = [
    "PREVIEW",
    "Entrant",
    "Markup",
    "Problem",
    "Run",
    "Split",
    "Task",
    "compare",
    "comparison_tasks",
    "intervals",
    "listing",
    "magnifies_rounding",
    "mse",
    "number",
    "scaled_mse",
    "span",
    "stream",
    "style",
    "table_html",
]
