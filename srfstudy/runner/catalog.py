"""The notebooks on disk: their names, what each asks, and their parameters."""

import ast
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srfstudy import paths
from srfstudy.runner.errors import RequestError

# It reads the results of all the others.
RUNS_LAST = "claims"


@dataclass(frozen=True)
class Notebook:
    """A notebook as its first cell and its ``parameters`` cell describe it."""

    path: Path
    title: str
    question: str
    defaults: dict[str, Any]
    comments: dict[str, str]
    options: dict[str, Any]  # Its metadata under "srfstudy".

    @property
    def name(self) -> str:
        """The file's name without its number and suffix."""
        return _bare_name(self.path)


def notebook_files() -> dict[str, Path]:
    """Each notebook's file by its bare name, in reading order."""
    return {_bare_name(path): path for path in sorted(paths.NOTEBOOKS.glob("[!.]*.ipynb"))}


def find_notebooks(names: Sequence[str] = ()) -> list[Notebook]:
    """The notebooks with these names, or all of them, in reading order."""
    files = notebook_files()
    if unknown := [name for name in names if name not in files]:
        raise RequestError(
            f"There is no notebook {unknown[0]!r}. The notebooks are: {', '.join(files)}."
        )
    return [_describe(path) for name, path in files.items() if name in names or not names]


def _bare_name(path: Path) -> str:
    number, _, rest = path.stem.partition("_")
    return rest if number.isdigit() and rest else path.stem


def _describe(path: Path) -> Notebook:
    try:
        # As plain JSON: nbformat takes seconds to import, which listing and refusing do not need.
        content = json.loads(path.read_bytes())
        cells, options = content["cells"], content["metadata"].get("srfstudy", {})
    except (KeyError, ValueError) as error:
        raise RequestError(f"{path.name} is not a readable notebook: {error}") from error
    heading, _, text = "".join(cells[0]["source"] if cells else "").partition("\n")
    if not heading.startswith("# ") or cells[0]["cell_type"] != "markdown":
        raise RequestError(f"{path.name} must open with a Markdown cell that starts '# Title'.")
    question = " ".join(text.strip().split("\n\n")[0].split())
    tagged = [cell["source"] for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    try:
        defaults, comments = _read_parameters("".join(tagged[0]) if tagged else "")
    except (SyntaxError, ValueError) as error:
        raise RequestError(
            f"The parameters cell of {path.name} may hold only lines of 'name = literal'."
        ) from error
    return Notebook(path, heading[2:].strip(), question, defaults, comments, options)


def _read_parameters(source: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The value of each parameter, and the comment after it or else on the line above."""
    # The columns of a syntax tree count bytes.
    lines = [b"", *source.encode().splitlines()]
    defaults, comments = {}, {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                defaults[name] = ast.literal_eval(value)
            case _:
                raise ValueError(ast.unparse(statement))
        after = lines[statement.end_lineno or 0][statement.end_col_offset :].strip()
        comment = (after or lines[statement.lineno - 1]).decode()
        comments[name] = comment[1:].strip() if comment.startswith("#") else ""
    return defaults, comments
