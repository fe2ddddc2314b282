"""The HTML pages: one report a notebook, and the index. Each is a single file with no script."""

from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from srfstudy.runner.catalog import RUNS_LAST, notebook_files
from srfstudy.runner.markdown import computed_text, prose


def render_report(
    executed: NotebookNode, name: str, entry: Mapping[str, Any], *, in_index: bool
) -> str:
    """The page of an executed notebook, which ends with its manifest `entry`."""
    return _TEMPLATES.get_template("report.html").render(
        cells=executed.cells,
        name=name,
        entry=entry,
        in_index=in_index,
        show_code=executed.metadata.get("srfstudy", {}).get("show_code", False),
    )


def render_index(manifest: Mapping[str, Any], summary: str) -> str:
    """The page that opens with the `summary` fragment and links to each report."""
    entries, failures = manifest["notebooks"], manifest["failures"]
    names = [name for name in notebook_files() | entries if name in entries]
    judged = entries.get(RUNS_LAST, {}).get("finished")
    return _TEMPLATES.get_template("index.html").render(
        entries={name: entries[name] for name in names},
        failures=failures,
        summary=Markup(summary),
        newer_than_summary=[
            name for name in names if judged and entries[name]["finished"] > judged
        ],
    )


def duration(seconds: float) -> str:
    """Seconds, or minutes from two minutes on."""
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _python(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("srfstudy.runner"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    prose=prose, computed_text=computed_text, python=_python, duration=duration, literal=repr
)
