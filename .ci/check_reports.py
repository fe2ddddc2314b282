"""Check a finished run of all the notebooks: python .ci/check_reports.py FOLDER."""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from srfstudy import paths
from srfstudy.runner.catalog import notebook_files

# Stated here, not imported, so that dropping a method from the registry fails this check.
PAPER_METHODS = ("Relu-I", "SRF-I", "Relu-II", "SRF-II", "Random Forest", "NN-1", "NN-2")
# Wine and Song need a download.
REQUIRED_PROBLEMS = {
    "simulations": ("model", {"a", "b", "c", "d"}),
    "real_data": ("dataset", {"abalone", "boston", "mpg"}),
}


def problems(out: Path) -> Iterator[str]:
    """Everything that is wrong with the run in `out`."""
    manifest = json.loads((out / "manifest.json").read_bytes())
    yield from (failure["message"] for failure in manifest["failures"].values())
    index = _page(out / "index.html")
    if not index.select(".findings li"):
        yield "index.html: no findings"
    for name in notebook_files():
        if name not in manifest["notebooks"] or not index.find("a", href=f"{name}.html"):
            yield f"{name}: missing from the manifest or the index"
            continue
        yield from (f"{name}: {problem}" for problem in _missing_content(out, name))
        for method in set(PAPER_METHODS) & set(manifest["notebooks"][name].get("not_run", ())):
            yield f"{name}: {method} was not run"
    for page in sorted(out.glob("*.html")):
        yield from (f"{page.name}: {problem}" for problem in _not_self_contained(page))
    for page in sorted(out.rglob("*.html")):
        yield from (f"{page.name}: {problem}" for problem in _unusable(page))
    for file in [*out.glob("*.html"), *out.glob("*.ipynb"), out / "manifest.json"]:
        text = file.read_text(encoding="utf-8")
        for folder in [sys.prefix, paths.NOTEBOOKS.parent, paths.cache_folder(), out.resolve()]:
            if f"{folder}/" in text:
                yield f"{file.name}: holds the path {folder}"
    for name, (column, required) in REQUIRED_PROBLEMS.items():
        yield from _missing_scores(out / "results" / f"{name}.csv", column, required)


def _page(path: Path) -> BeautifulSoup:
    return _parsed(path.read_bytes())


@cache  # Every anchor is looked up in its page.
def _parsed(html: bytes) -> BeautifulSoup:
    return BeautifulSoup(html, "html.parser")


def _missing_content(out: Path, name: str) -> Iterator[str]:
    """Each unconditional call of ``run.table`` or ``run.figure`` must have left its mark."""
    page = _page(out / f"{name}.html")
    cells = nbformat.read(notebook_files()[name], as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    found = {
        "table": len(page.select("figure.table:has(td)")),
        "figure": len(page.select("img[src^='data:image/png;base64,iVBOR']")),
    }
    if not any(found.values()):
        yield "no table and no figure"
    for kind, count in found.items():
        if count < (calls := len(re.findall(rf"^run\.{kind}\(", code, re.MULTILINE))):
            yield f"{count} of {calls} {kind}s"
    if re.search(r"\d+%\|", page.text):
        yield "a progress bar"


def _not_self_contained(path: Path) -> Iterator[str]:
    page = _page(path)
    loaders = (
        "script, iframe, object, [srcset], [src]:not([src^='data:']), link:not([href^='data:'])"
    )
    for tag in page.select(loaders):
        yield f"loads {str(tag)[:80]}"
    styles = [tag.text for tag in page("style")] + [tag["style"] for tag in page.select("[style]")]
    if any("url(" in style or "@import" in style for style in styles):
        yield "loads a file from its style"


def _unusable(path: Path) -> Iterator[str]:
    page = _page(path)
    for link in page("a", href=True):
        target = urlsplit(link["href"])
        file = path.parent / unquote(target.path) if target.path else path
        if target.scheme:
            continue
        if not file.is_file() or (target.fragment and not _page(file).find(id=target.fragment)):
            yield f"a dead link to {link['href']}"
    for image in page.select("img[src^='data:']"):
        if len(image.get("alt", "").split()) < 4:
            yield f"an image's alt text, {image.get('alt')!r}, does not say what it shows"


def _missing_scores(path: Path, column: str, required: set[str]) -> Iterator[str]:
    if not path.exists():
        yield f"{path.name}: missing"
        return
    results = pd.read_csv(path)
    for problem in sorted(required | set(results[column])):
        for method in PAPER_METHODS:
            scores = results["mse"][(results[column] == problem) & (results["method"] == method)]
            if scores.empty or not np.isfinite(scores).all():
                yield f"{path.name}: {method} lacks a score on {problem}"


if __name__ == "__main__":
    if found := list(problems(Path(sys.argv[1]))):
        sys.exit("\n".join(found))
    print(f"All {len(notebook_files())} reports are complete and self-contained.")
