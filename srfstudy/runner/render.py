"""The HTML pages: one report a notebook, and the index. Each is a single file with no script."""

import posixpath
import re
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

_LOCAL_LINK = re.compile(r'<a href="(?P<file>[^":#]+)(?P<rest>[#"][^>]*>)(?P<text>.*?)</a>', re.S)


def render_report(
    executed: NotebookNode, name: str, entry: Mapping[str, Any], *, in_index: bool
) -> str:
    """The page of an executed notebook, which ends with its manifest `entry`."""
    return _page(
        "report.html",
        cells=executed.cells,
        name=name,
        entry=entry,
        in_index=in_index,
        show_code=executed.metadata.get("srfstudy", {}).get("show_code", False),
    )


def render_index(manifest: Mapping[str, Any], summary: str) -> str:
    """The page that opens with the `summary` fragment and links to each report.

    The fragment lies in ``results/``, and its links start there. One to a report that this run
    lacks becomes plain text.
    """
    entries, failures = manifest["notebooks"], manifest["failures"]
    names = [name for name in notebook_files() | entries if name in entries]
    judged = entries.get(RUNS_LAST, {}).get("finished")
    files = {"index.html", *(file for entry in entries.values() for file in entry["files"])}

    def relink(link: re.Match) -> str:
        # Format 1 linked from the index's own folder.
        targets = [posixpath.normpath(f"results/{link['file']}"), link["file"]]
        found = [target for target in targets if target in files]
        return f'<a href="{found[0]}{link["rest"]}{link["text"]}</a>' if found else link["text"]

    return _page(
        "index.html",
        entries={name: entries[name] for name in names},
        failures=failures,
        summary=Markup(_LOCAL_LINK.sub(relink, summary)),
        newer_than_summary=[
            name for name in names if judged and entries[name]["finished"] > judged
        ],
    )


def _page(template: str, **values: Any) -> str:
    """A page on which a tap enlarges any image: its label ticks a box that the style watches."""
    page = _TEMPLATES.get_template(template).render(**values)
    box = '<input type="checkbox" aria-label="Enlarge the figure">'
    return re.sub(r"<img [^>]*>", rf'<label class="zoom">{box}\g<0></label>', page)


def _last_heading(markdown: str) -> str:
    return ["", *re.findall(r"^#+ (.+)", markdown, re.MULTILINE)][-1]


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
    prose=prose,
    computed_text=computed_text,
    python=_python,
    duration=duration,
    literal=repr,
    last_heading=_last_heading,
)
