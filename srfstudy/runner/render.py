"""The HTML pages: one report a notebook, and the index. Each is a single file with no script."""

import inspect
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import nbformat
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

import srfstudy
from srfstudy import paths
from srfstudy.runner.catalog import RUNS_LAST, notebook_files
from srfstudy.runner.markdown import PageText

Entry = Mapping[str, Any]


def render_folder(manifest: Entry, out: Path, *, site: str = "") -> dict[str, bytes]:
    """The pages of the run in `out`, linked to each other. Nothing is executed or written.

    `site` leads from `out` to the manual, if the pages are published with it.
    """
    entries = {name: entry for *_, part in _parts(manifest) for name, entry in part.items()}
    pages = {"index.html": render_index(manifest, out, site=site)}
    for name, entry in entries.items():
        with suppress(FileNotFoundError):  # The page outlived its notebook, and stays as it is.
            executed = nbformat.read(out / f"{name}.ipynb", as_version=4)
            pages[f"{name}.html"] = render_report(executed, name, entry, entries, site=site)
    return {name: page.encode() for name, page in pages.items()}


def render_report(
    executed: nbformat.NotebookNode, name: str, entry: Entry, run: Entry, *, site: str = ""
) -> str:
    """The page of a notebook. `run` has the index's entries in order, and is empty without one."""
    return _TEMPLATES.get_template("report.html").render(
        notebook=executed,
        name=name,
        entry=entry,
        run=run,
        site=site,
        text=PageText({*run} - {name}),
    )


def render_index(manifest: Entry, out: Path, *, site: str = "") -> str:
    """The page that opens with the findings of ``claims``, and links to each report."""
    findings, overview = out / "results" / "findings.md", out / "results" / "overview.png"
    return _TEMPLATES.get_template("index.html").render(
        entries=manifest["notebooks"],
        failures=manifest["failures"],
        parts=_parts(manifest),
        claims=manifest["notebooks"].get(RUNS_LAST, {}),
        findings=findings.read_text(encoding="utf-8") if findings.exists() else "",
        overview=b64encode(overview.read_bytes()).decode() if overview.exists() else "",
        estimators={name: inspect.getdoc(getattr(srfstudy, name)) for name in srfstudy.__all__},
        site=site,
        text=PageText(manifest["notebooks"]),
    )


def _parts(manifest: Entry) -> list[tuple[str, str, Entry]]:
    """Each section of the notebooks' README, as title, introduction and entries; then the rest."""
    readme, left = paths.NOTEBOOKS / "README.md", dict(manifest["notebooks"])
    sections = readme.read_text(encoding="utf-8").split("\n## ")[1:] if readme.exists() else []
    paragraphs = [section.split("\n\n", 2) for section in sections]
    parts = [(title, text, re.findall(r"\[`(\w+)`\]", items)) for title, text, items in paragraphs]
    parts.append(("More reports", "", [*notebook_files(), *left]))
    return [
        (title, introduction, {name: left.pop(name) for name in names if name in left})
        for title, introduction, names in parts
    ]


def duration(seconds: float) -> str:
    """Seconds, or minutes from two minutes on."""
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("srfstudy.runner"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    python=lambda source: highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)),
    duration=duration,
    literal=repr,
)
