"""Write docs/reference/ from each package's `__all__`, and link the manual's names to it."""

import inspect
import pkgutil
import shutil
from collections.abc import Collection
from importlib import import_module
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

import srfstudy


def public_names() -> dict[str, str]:
    """Each public name's full path, under the first package that offers it."""
    packages = [
        info.name for info in pkgutil.walk_packages(srfstudy.__path__, "srfstudy.") if info.ispkg
    ]
    found = {}
    for package in map(import_module, ["srfstudy", *packages]):
        for name in getattr(package, "__all__", ()):
            if "._" not in (path := f"{package.__name__}.{name}"):
                found.setdefault((name, id(getattr(package, name))), path)
    return {path: name for (name, _), path in found.items()}


NAMES = public_names()
# Python keeps no docstring for a constant.
CONSTANTS = {
    "DATASETS": "The names of the paper's real tables.",
    "FUNCTIONS": "The test functions by name. Each has its ``bounds``, and can ``sample`` itself.",
    "INGREDIENTS": "The parts of adaptive SRF that can be switched off, to measure what each adds.",
    "IN_SAMPLE": "The name, in result files, of SRF-II with its second layer fitted in-sample.",
    "METHODS": "The methods of the paper's contest and those that we add, each a `Method` by name.",
    "OUR_CHECK": "The ``where`` of a `Claim` that is ours, and has no place in the paper.",
    "PAPER_METHODS": "The names of the methods that the paper compares, in its tables' order.",
    "PREVIEW": "The HTML of the note that opens a report made at the quick size.",
    "SIXTEEN": "The names of the test simulators on which `Surrogate` is measured.",
    "STRUCTURES": "The functions of known structure, each a `Structure` by name.",
}


def entry(path: str) -> str:
    """The directive that documents one name."""
    value = pkgutil.resolve_name(path)
    if inspect.ismodule(value):
        # Without a heading, its functions would seem to be the package's own.
        return f"{path}\n{'-' * len(path)}\n\n.. automodule:: {path}\n   :members:\n"
    if inspect.isclass(value):
        return f".. autoclass:: {path}\n   :members:\n   :inherited-members:\n"
    if callable(value):
        return f".. autofunction:: {path}\n"
    description = CONSTANTS.get(NAMES[path], "")
    if isinstance(value, Collection) and not isinstance(value, str):
        description += f" It holds {', '.join(f'``{item!r}``' for item in value)}."
    return f".. py:data:: {path}\n\n   {description.strip()}\n"


def write_pages(app: Sphinx) -> None:
    """One page for each estimator of the top package, and one for each other package."""
    pages: dict[str, list[str]] = {}
    # A module comes last, since its section runs to the end of the page.
    for path in sorted(NAMES, key=lambda path: inspect.ismodule(pkgutil.resolve_name(path))):
        name = NAMES[path]
        package = path.rpartition(".")[0]
        title = name if package == "srfstudy" else package
        opening = (
            f"``from srfstudy import {name}``" if title == name else f".. automodule:: {package}"
        )
        pages.setdefault(title, [f"{title}\n{'=' * len(title)}\n", f"{opening}\n"]).append(
            entry(path)
        )
    folder = app.srcdir / "reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for title, parts in pages.items():
        (folder / f"{title}.rst").write_text("\n".join(parts), encoding="utf-8")


def is_foreign(app: Sphinx, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out what a class inherits from another library, such as `set_fit_request`."""
    function = getattr(member, "fget", getattr(member, "func", member))
    return None if (getattr(function, "__module__", "") or "").startswith("srfstudy") else True


def link_names(app: Sphinx, document: nodes.document) -> None:
    """Link packages and public names, other than plain words, to the reference."""
    paths = {
        name: path for path, name in reversed(NAMES.items()) if name[0].isupper() or "_" in name
    }
    paths |= {package: package for package, _, _ in (path.rpartition(".") for path in NAMES)}
    for code in list(document.findall(nodes.literal)):
        if code.astext() in paths and isinstance(code.parent, nodes.paragraph):
            link = addnodes.pending_xref(
                refdomain="py", reftype="obj", reftarget=paths[code.astext()]
            )
            code.replace_self(link)
            link.append(code)


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-skip-member", is_foreign)
    app.connect("doctree-read", link_names)
