"""The notebooks on disk, and the values for their parameters: the profile's, then those of ``-p``.

papermill only warns of a misspelt name and guesses the type of a value, so both are settled here.
"""

import ast
import json
import math
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from srfstudy import paths
from srfstudy.runner.errors import RequestError

RUNS_LAST = "claims"  # It reads the results of all the others.
PROFILES = ("quick", "paper")
DEFAULT_TIMEOUT = 24 * 3600  # seconds a cell; one at the paper's size can take hours

Plan = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Notebook:
    """A notebook as its first cell and its ``parameters`` cell describe it."""

    name: str  # The file's, without its number and suffix.
    path: Path
    title: str
    question: str
    defaults: dict[str, Any]
    comments: dict[str, str]
    options: dict[str, Any]  # Its metadata under "srfstudy".


def notebook_files() -> dict[str, Path]:
    """Each notebook's file by its bare name, in the order of their numbers."""
    files = sorted(paths.NOTEBOOKS.glob("[!.]*.ipynb"))
    return {re.sub(r"^\d+_(?=.)", "", path.stem): path for path in files}


def find_notebooks(names: Sequence[str] = ()) -> list[Notebook]:
    """The notebooks with these names, or all of them, in the order of their numbers."""
    files = notebook_files()
    if unknown := [name for name in names if name not in files]:
        raise RequestError(
            f"There is no notebook {unknown[0]!r}. The notebooks are: {', '.join(files)}."
        )
    return [_describe(name, path) for name, path in files.items() if name in names or not names]


def _describe(name: str, path: Path) -> Notebook:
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
    return Notebook(name, path, heading[2:].strip(), question, defaults, comments, options)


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


def plan_run(names: Sequence[str], profile: str, given: Mapping[str, str]) -> Plan:
    """The values to inject into each named notebook (or all), in running order.

    Each text in `given` goes to every notebook that has the parameter, as the type of its default.
    """
    notebooks = sorted(find_notebooks(names), key=lambda notebook: notebook.name == RUNS_LAST)
    check_names(given, notebooks)
    chosen = {}
    for notebook in notebooks:
        values = profile_parameters(notebook, profile)
        for name, text in given.items():
            if name not in notebook.defaults:
                continue
            try:
                values[name] = parse_value(text, notebook.defaults[name])
            except ValueError as error:
                raise RequestError(
                    f"Parameter {name!r} of {notebook.name}: {error}. "
                    f"Its default is {notebook.defaults[name]!r}."
                ) from error
        chosen[notebook.name] = values
    return chosen


def profile_parameters(notebook: Notebook, profile: str) -> dict[str, Any]:
    """The values that a profile sets. The quick profile is the notebook's own defaults."""
    if profile == "quick":
        return {}
    try:
        with (paths.NOTEBOOKS / "profiles.toml").open("rb") as file:
            values = tomllib.load(file).get(notebook.name, {})
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise RequestError(f"Cannot read profiles.toml: {error}") from error
    check_names(values, [notebook], where=" (set in profiles.toml)")
    return values


def check_names(names: Iterable[str], notebooks: Sequence[Notebook], *, where: str = "") -> None:
    """Refuse a name that none of the notebooks has, and list the valid ones."""
    for name in names:
        if not any(name in notebook.defaults for notebook in notebooks):
            valid = "".join(
                f"\n  {notebook.name}: {', '.join(notebook.defaults) or 'none'}"
                for notebook in notebooks
            )
            raise RequestError(f"There is no parameter {name!r}{where}. Valid names:{valid}")


def parse_value(text: str, default: Any) -> Any:
    """Read `text` as the type of `default`, or raise ValueError.

    A list is written ``[1, 2]`` or ``[a, b]``; its items take the types of the default's items.
    """
    if not isinstance(default, list):
        return _scalar(text, {type(default)})
    try:
        # The node tree keeps each item as text, where loading would make "no" a bool.
        node = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.YAMLError:
        node = None
    if not isinstance(node, yaml.SequenceNode):
        raise ValueError(f"{text!r} is not a list in square brackets")
    return _convert(node, [default])


def _convert(node: yaml.Node, examples: list[Any]) -> Any:
    """Convert a node to one of the types that the default has at the same depth."""
    kinds = {type(example) for example in examples} or {*_READERS, list}
    if isinstance(node, yaml.SequenceNode) and list in kinds:
        items = [item for example in examples if isinstance(example, list) for item in example]
        return [_convert(child, items) for child in node.value]
    if not isinstance(node, yaml.ScalarNode) or kinds == {list}:
        raise ValueError("its items are not nested like those of the default")
    is_quoted = bool(node.style)
    return _scalar(node.value, {str} if is_quoted and str in kinds else kinds)


def _scalar(text: str, kinds: Collection[type]) -> Any:
    readers = [entry for kind, entry in _READERS.items() if kind in kinds] or _READERS.values()
    for read, _ in readers:
        with suppress(KeyError, ValueError):
            return read(text)
    raise ValueError(f"{text!r} is not {' or '.join(wanted for _, wanted in readers)}")


def _finite_number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _whole_number(text: str) -> int:
    if not _finite_number(text).is_integer():
        raise ValueError(text)
    return int(Decimal(text))  # a float would round a long seed


# In the order in which they are tried.
_READERS: dict[type, tuple[Any, str]] = {
    bool: (lambda text: {"true": True, "false": False}[text.lower()], "true or false"),
    int: (_whole_number, "a whole number"),
    float: (_finite_number, "a finite number"),
    str: (str, "text"),
}
