"""Mark up the manual's pages so that their figures, tables and options suit a phone."""

from functools import cache
from html import escape
from pathlib import Path

import nbformat
from docutils import nodes
from report_pages import RUN
from sphinx.application import Sphinx

LONG_CELL = 45  # Characters. In a squeezed column, more than this would be a tower of words.


@cache
def narrow_form(file_name: str) -> str:
    """In base 64, the narrow form of a figure that a notebook of the run saved, if it has one."""
    for notebook in sorted(RUN.glob("*.ipynb")):
        for cell in nbformat.read(notebook, 4).cells:
            for output in cell.get("outputs", []):
                picture = output.get("metadata", {}).get("image/png", {})
                if picture.get("saved_as") == file_name:
                    return picture["narrow"]
    return ""


def add_narrow_forms(app: Sphinx, document: nodes.document) -> None:
    """Put before each figure of the run the form that its report shows on a phone."""
    for image in list(document.findall(nodes.image)):
        path = Path(image["uri"])
        if path.suffix == ".png" and (png := narrow_form(path.name)):
            alt = escape(image.get("alt", ""))
            html = f'<img class="narrow" alt="{alt}" src="data:image/png;base64,{png}">'
            image.parent.insert(image.parent.index(image), nodes.raw(text=html, format="html"))


def mark_long_cells(app: Sphinx, document: nodes.document) -> None:
    """Name the cells that hold a sentence, since a style cannot ask how long a text is."""
    for cell in document.findall(nodes.entry):
        if len(cell.astext()) > LONG_CELL:
            cell["classes"].append("long")


def mark_options(app: Sphinx, document: nodes.document) -> None:
    """Name the code that holds an option, which a browser would break after its dashes."""
    for code in document.findall(nodes.literal):
        if "--" in code.astext():
            code["classes"].append("option")


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.connect("doctree-read", add_narrow_forms)
    app.connect("doctree-read", mark_long_cells)
    app.connect("doctree-read", mark_options)
