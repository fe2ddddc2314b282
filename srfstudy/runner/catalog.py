"""The notebooks on disk: the study's, which are known by name, and a reader's, by its path."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srfstudy import paths
from srfstudy.runner.errors import RequestError

RUNS_LAST = "claims"  # It reads the results of all the others.
DEFAULT_TIMEOUT = 24 * 3600  # Seconds a cell; one at the paper's size can take hours.


@dataclass(frozen=True)
class Notebook:
    """A notebook as its first cell and its ``parameters`` cell describe it."""

    name: str  # That of its report, and of its entry in the manifest.
    path: Path
    is_shipped: bool  # One of the study's, and not a reader's own.
    title: str
    question: str  # The first paragraph under the title.
    defaults: dict[str, Any]  # Each parameter's value,
    comments: dict[str, str]  # and the comment beside it.
    # What the runner reads here is listed in docs/extending.md.
    options: dict[str, Any]  # Its metadata under "srfstudy".


def notebook_files() -> dict[str, Path]:
    """The study's notebooks by name, which is the file's without its number, in their order."""
    files = sorted(paths.NOTEBOOKS.glob("[!.]*.ipynb"))
    return {re.sub(r"^\d+_(?=.)", "", path.stem): path for path in files}


def find_notebooks(requested: Sequence[str | Path] = ()) -> list[Notebook]:
    """The notebooks with these names or paths, or else all of the study's.

    The study's come first, in the order of their numbers.
    """
    shipped = {path.resolve(): name for name, path in notebook_files().items()}
    chosen = dict.fromkeys(map(_file_of, requested)) or shipped
    notebooks = [_describe(name, path, True) for path, name in shipped.items() if path in chosen]
    taken = {"index", *shipped.values()}
    for path in chosen:
        if path in shipped:
            continue
        if path.stem.lower() in taken:  # Some file systems ignore case.
            raise RequestError(f"Another report is called {path.stem!r}. Rename {path.name}.")
        taken.add(path.stem.lower())
        notebooks.append(_describe(path.stem, path, False))
    return notebooks


def _file_of(request: str | Path) -> Path:
    shipped = notebook_files()
    if isinstance(request, str) and request in shipped:
        return shipped[request].resolve()
    path = Path(request).expanduser()
    if not path.exists():
        raise RequestError(
            f"There is no notebook {str(request)!r}. Give the path of an .ipynb file, or one of "
            f"these names: {', '.join(shipped)}."
        )
    if path.is_dir():
        raise RequestError(f"{request} is a folder, not a notebook. Give the .ipynb file in it.")
    if path.suffix.lower() != ".ipynb":
        raise RequestError(f"{request} is not a notebook. Give the path of an .ipynb file.")
    return path.resolve()


def _describe(name: str, path: Path, is_shipped: bool) -> Notebook:
    try:
        # As plain JSON: nbformat takes seconds to import, which listing and refusing do not need.
        content = json.loads(path.read_bytes())
        cells = content["cells"]
        sources = ["".join(cell["source"]) for cell in cells]
        tags = [cell["metadata"].get("tags", []) for cell in cells]
        opens_with_text = bool(cells) and cells[0]["cell_type"] == "markdown"
        language = content["metadata"].get("kernelspec", {}).get("language", "python")
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise RequestError(
            f"{path.name} is not a readable notebook ({type(error).__name__}: {error})."
        ) from error
    if language.lower() != "python":
        raise RequestError(f"{path.name} is a notebook in {language}. Only Python can be run.")

    title, question, _ = split_opening(sources[0] if opens_with_text else "")
    tagged = [source for source, own in zip(sources, tags, strict=True) if "parameters" in own]
    try:
        defaults, comments = _read_parameters(tagged[0] if tagged else "")
    except (SyntaxError, ValueError) as error:
        raise RequestError(
            f"The parameters cell of {path.name} may hold only lines of 'name = literal'."
        ) from error
    options = content["metadata"].get("srfstudy", {})
    return Notebook(name, path, is_shipped, title or name, question, defaults, comments, options)


def split_opening(markdown: str) -> tuple[str, str, str]:
    """A first cell's ``# Title``, the paragraph under it, and the rest. All may be empty."""
    heading, _, text = markdown.partition("\n")
    if not heading.startswith("# "):
        return "", "", markdown
    question, _, rest = text.strip().partition("\n\n")
    return heading.removeprefix("# ").strip(), " ".join(question.split()), rest


def _read_parameters(source: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The value of each parameter, and the comment after it or else on the line above."""
    # A syntax tree counts lines from 1, and columns in bytes.
    lines = [b"", *source.encode().splitlines()]
    defaults = {}
    comments = {}
    for statement in ast.parse(source).body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                defaults[name] = ast.literal_eval(value)
            case _:
                raise ValueError(ast.unparse(statement))
        after = lines[statement.end_lineno or 0][statement.end_col_offset :].strip()
        above = lines[statement.lineno - 1]
        comment = (after or above).decode()
        comments[name] = comment[1:].strip() if comment.startswith("#") else ""
    return defaults, comments
