"""Every name of a release imports from its old path, and takes its old arguments in order."""

import ast
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import srfstudy

RELEASED = Path(__file__).with_name("c41b1ed.txt").read_text().splitlines()
LIBRARY = Path(srfstudy.__file__).parent


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line.partition("(")[0])
def test_a_released_name_keeps_its_arguments(line):
    path, _, arguments = line.removesuffix(")").partition("(")
    module, name = path.split(":")
    value = getattr(import_module(module), name)
    if arguments:
        old = arguments.split(", ")
        parameters = list(inspect.signature(value).parameters.values())
        assert [parameter.name for parameter in parameters[: len(old)]] == old
        assert all(added.default is not added.empty for added in parameters[len(old) :])


def test_a_moved_name_warns_at_the_callers_line_and_is_todays_object():
    with pytest.warns(DeprecationWarning, match="srfstudy.core.ridge.dual_ridge has moved") as seen:
        from srfstudy.core.ridge import dual_ridge
    assert dual_ridge is import_module("srfstudy._numerics.ridge").dual_ridge
    assert seen[0].filename == __file__


def test_an_old_module_imports_from_its_old_package_and_with_a_star():
    code = "from srfstudy.core import sobol; from srfstudy.core.arrays import *; chunks, sobol"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_unknown_name_is_still_an_import_error():
    with pytest.raises(ImportError):
        from srfstudy.core.ridge import lasso  # noqa: F401


def test_only_the_top_package_imports_from_compat():
    importers = {
        file.relative_to(LIBRARY).as_posix()
        for file in LIBRARY.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom) and "_compat" in ast.unparse(node)
    }
    assert {file for file in importers if not file.startswith("_compat/")} == {"__init__.py"}
