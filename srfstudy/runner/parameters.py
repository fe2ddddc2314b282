"""The values that replace a notebook's defaults: the profile's, then those of ``-p``.

papermill only warns of a misspelt name and guesses the type of a value, so both are settled here.
"""

import math
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import yaml

from srfstudy import paths
from srfstudy.runner.catalog import RUNS_LAST, Notebook, find_notebooks
from srfstudy.runner.errors import RequestError

PROFILES = ("quick", "paper")
DEFAULT_TIMEOUT = 24 * 3600  # seconds a cell; one at the paper's size can take hours

Plan = dict[str, dict[str, Any]]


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
