"""Every name that the last release's docs offer is there, and takes its arguments in order."""

import inspect
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released_names.txt").read_text().splitlines()


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line.partition("(")[0])
def test_a_released_name_keeps_its_arguments(line):
    path, _, arguments = line.removesuffix(")").partition("(")
    module, name = path.split(":")
    value = reduce(getattr, name.split("."), import_module(module))
    if arguments:
        old = arguments.split(", ")
        parameters = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
        kept = [parameter.name for parameter in parameters if parameter.name in old]
        positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        assert kept == old
        assert [name for name in positional if name in old] == positional[
            : len(set(positional) & set(old))
        ]
        added = [p for p in parameters if p.name not in old and p.kind is not p.VAR_KEYWORD]
        assert all(parameter.default is not parameter.empty for parameter in added)
